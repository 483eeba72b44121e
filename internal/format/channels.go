package format

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
)

// Channels is a JSON object from channel to native session id.
const Channels Name = "channels"

func channelsFormat() Format {
	return Format{Name: Channels, Aliases: []Name{"channel-map"}, claim: claimChannelMap}
}

// claimChannelMap takes a map only by name, since an agent's home has other files of the same shape.
func claimChannelMap(in *Input, at location) bool {
	if !at.named || at.isDir || !in.wants(Channels) {
		return false
	}
	if in.Format == "" {
		t, _, err := in.peek(at.path)
		if err != nil || t.Format != "" || !in.isChannelMap(at.path) {
			return false
		}
	}
	in.ChannelMaps = append(in.ChannelMaps, at.path)
	return true
}

// Mapping is a line of a channel map: a channel, and an agent's own id for its session.
type Mapping struct{ Channel, NativeID string }

// ChannelMap reads a flat JSON object from channel to native session id, in
// order and with any repeats.
func (in *Input) ChannelMap(name string) ([]Mapping, error) {
	data, err := in.readSmall(name)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(jsonError(data, json.Unmarshal(data, new(json.RawMessage))), jsonio.Check(data)); err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil, fault.Invalidf("a channel map is a JSON object from channel to native session id")
	}
	var mappings []Mapping
	for dec.More() {
		key, _ := dec.Token() // the text is valid, so this is a string
		m := Mapping{}
		m.Channel, _ = key.(string)
		if dec.Decode(&m.NativeID) != nil {
			return nil, fault.Invalidf("channel %.64q: the native session id must be a string", m.Channel)
		}
		mappings = append(mappings, m)
	}
	return mappings, nil
}

func (in *Input) isChannelMap(name string) bool {
	_, err := in.ChannelMap(name)
	return err == nil
}
