package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"

	"github.com/stemma-store/stemma/store"
)

// A thread keeps the version of the sub-agent tools that it began with. Codex
// notes it in each turn_context, and takes a thread that has none for "v1".
const multiAgentKey = `"multi_agent_version"`

// multiAgentVersions are those that Codex knows. It cannot read a rollout that begins with another.
var multiAgentVersions = []string{"disabled", "v1", "v2"}

// WithMultiAgentVersion adds a thread's version to one of its lines, for a history that has no turn_context.
func WithMultiAgentVersion(line json.RawMessage, version string) json.RawMessage {
	if version == "" {
		return line
	}
	fields := bytes.TrimSuffix(bytes.TrimSpace(line), []byte("}"))
	return slices.Concat(fields, []byte(","+multiAgentKey+":"), marshal(version), []byte("}"))
}

// lastMultiAgentVersion returns the last that the entries name, or "".
func lastMultiAgentVersion(entries iter.Seq2[store.Entry, error]) (version string, _ error) {
	type versioned struct {
		Version string `json:"multi_agent_version"`
	}
	for e, err := range entries {
		if err != nil {
			return "", err
		}
		if !bytes.Contains(e.Payload, []byte(multiAgentKey)) {
			continue
		}
		var line struct {
			versioned
			Payload versioned
		}
		unmarshal(e.Payload, &line)
		if named := cmp.Or(line.Version, line.Payload.Version); slices.Contains(multiAgentVersions, named) {
			version = named
		}
	}
	return version, nil
}
