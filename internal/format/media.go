package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// medium is an image or another file in the content of a message or a tool's result.
type medium struct {
	// mediaType and data, which is base64, are empty if the record only refers to the file.
	mediaType, data string
	// callID is set if the record holds several results, and this is in one of them.
	callID string
}

// isImage reports whether it is an image of a type that every provider takes.
func (m medium) isImage() bool {
	return m.data != "" && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, m.mediaType)
}

// mediaKinds are the words that block types have for media. An entry's text has one in brackets in a medium's place.
var mediaKinds = []string{"image", "audio", "video", "document"}

// mediaNode is any level of a provider's record on the way to its content blocks.
type mediaNode struct {
	Type      string `json:"type"`
	ToolUseID string `json:"tool_use_id"`

	Message    *mediaNode  `json:"message"`
	Payload    *mediaNode  `json:"payload"`
	Attachment *mediaNode  `json:"attachment"`
	Content    []mediaNode `json:"content"`
	Output     []mediaNode `json:"output"`
	Prompt     []mediaNode `json:"prompt"`

	Source struct { // Anthropic
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	} `json:"source"`
	ImageURL json.RawMessage `json:"image_url"` // OpenAI: a URL, or an object with one
	MimeType string          `json:"mimeType"`  // pi, MCP and ACP
	Data     string          `json:"data"`
}

// mediaIn returns the media in an entry's payload, whichever provider's record that is.
func mediaIn(e store.Entry) []medium {
	if !slices.ContainsFunc(mediaKinds, func(kind string) bool { return bytes.Contains(e.Payload, []byte(kind)) }) {
		return nil
	}
	// A field of another shape, such as content that is a string, stays zero.
	var record mediaNode
	if bytes.HasPrefix(e.Payload, []byte("[")) {
		_ = json.Unmarshal(e.Payload, &record.Content)
	} else {
		_ = json.Unmarshal(e.Payload, &record)
	}
	return record.appendMedia(nil, "")
}

func (n *mediaNode) appendMedia(media []medium, callID string) []medium {
	if n == nil {
		return media
	}
	callID = cmp.Or(n.ToolUseID, callID)
	if slices.ContainsFunc(mediaKinds, func(kind string) bool { return strings.Contains(n.Type, kind) }) {
		m := n.medium()
		m.callID = callID
		return append(media, m)
	}
	for _, inner := range []*mediaNode{n.Message, n.Payload, n.Attachment} {
		media = inner.appendMedia(media, callID)
	}
	for _, block := range slices.Concat(n.Content, n.Output, n.Prompt) {
		media = block.appendMedia(media, callID)
	}
	return media
}

func (n *mediaNode) medium() medium {
	if n.Source.Type == "base64" {
		return medium{mediaType: n.Source.MediaType, data: n.Source.Data}
	}
	var link struct{ URL string }
	if json.Unmarshal(n.ImageURL, &link.URL) != nil {
		_ = json.Unmarshal(n.ImageURL, &link)
	}
	if inline, ok := strings.CutPrefix(link.URL, "data:"); ok {
		mediaType, data, _ := strings.Cut(inline, ";base64,")
		return medium{mediaType: mediaType, data: data}
	}
	return medium{mediaType: n.MimeType, data: n.Data}
}

// CountMedia counts an entry's images and other files: those in its payload, or
// else those that only its text still names.
func CountMedia(e store.Entry) int64 {
	return int64(max(len(mediaIn(e)), countPlaceholders(e.Content)))
}

func isPlaceholder(line string) bool {
	line = strings.TrimSuffix(line, "\n")
	return len(line) > 2 && line[0] == '[' && line[len(line)-1] == ']' && slices.Contains(mediaKinds, line[1:len(line)-1])
}

func countPlaceholders(text string) (count int) {
	for line := range strings.Lines(text) {
		if isPlaceholder(line) {
			count++
		}
	}
	return count
}

// carry returns the media that a format takes, and the text to go with them:
// empty if it only stood in for them. It counts them as written.
func (o *output) carry(text string, media []medium, takes func(medium) bool) (string, []medium) {
	taken := slices.DeleteFunc(slices.Clone(media), func(m medium) bool { return !takes(m) })
	o.carried += int64(len(taken))
	if len(taken) == 0 || len(taken) < len(media) {
		return text, taken
	}
	return cleanText(strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), isPlaceholder), "")), taken
}
