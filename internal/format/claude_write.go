package format

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
)

type claudeEncoder struct{ *output }

type claudeLine struct {
	Parent        *string             `json:"parentUuid"`
	LogicalParent *string             `json:"logicalParentUuid,omitempty"`
	IsSidechain   bool                `json:"isSidechain"`
	Type          string              `json:"type"`
	Subtype       string              `json:"subtype,omitempty"`
	Content       string              `json:"content,omitempty"`
	Compact       *claudeCause        `json:"compactMetadata,omitempty"`
	Message       *claudeBody         `json:"message,omitempty"`
	TurnUsage     *claudeUsage        `json:"turnUsage,omitempty"`
	UsageOf       store.ExportedEntry `json:"usageOf,omitzero"`
	IsSummary     bool                `json:"isCompactSummary,omitempty"`
	PromptSource  string              `json:"promptSource,omitempty"`
	UUID          string              `json:"uuid"`
	Timestamp     string              `json:"timestamp"`
	Cwd           string              `json:"cwd,omitempty"`
	SessionID     string              `json:"sessionId"`
}

type claudeCause struct {
	Trigger   string `json:"trigger"`
	PreTokens int    `json:"preTokens"`
}

type claudeBody struct {
	ID         string       `json:"id,omitempty"`
	Type       string       `json:"type,omitempty"`
	Role       string       `json:"role"`
	Model      string       `json:"model,omitempty"`
	Content    any          `json:"content"` // a string, or blocks
	StopReason string       `json:"stop_reason,omitempty"`
	Usage      *claudeUsage `json:"usage,omitempty"`
}

type claudeUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

type claudeBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   any             `json:"content,omitempty"` // a string, or blocks
	IsError   bool            `json:"is_error,omitempty"`
	Source    *claudeSource   `json:"source,omitempty"`
}

type claudeSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

const (
	// maxClaudeImage is the most base64 that Anthropic takes for one image.
	maxClaudeImage = 5 << 20
	// maxClaudeContext is well under the size at which Claude Code compacts.
	maxClaudeContext = 100_000
)

func (c claudeEncoder) begin() {
	if c.Title != "" {
		c.record(map[string]string{"type": "custom-title", "customTitle": c.Title, "sessionId": c.ID})
	}
}

func (c claudeEncoder) message(m *message) {
	switch m.kind {
	case store.EntryUserMessage:
		c.line(m.time, claudeLine{Type: "user", PromptSource: "sdk", Message: &claudeBody{Role: "user", Content: c.content(m.text, m.media)}})
	case store.EntryCompaction:
		if before := c.last; before != "" {
			c.last = ""
			c.line(m.time, claudeLine{
				Type: "system", Subtype: "compact_boundary", Content: "Conversation compacted",
				LogicalParent: &before, Compact: &claudeCause{Trigger: "manual"},
			})
		}
		c.line(m.time, claudeLine{Type: "user", IsSummary: true, Message: &claudeBody{Role: "user", Content: m.text}})
	default:
		c.reply(m)
	}
}

// reply writes all blocks in one record and all results in the next, which
// keeps parallel calls on one chain.
func (c claudeEncoder) reply(m *message) {
	var blocks, results []claudeBlock
	stop, answered := "end_turn", m.time
	for _, p := range m.parts {
		if p.call == nil {
			blocks = append(blocks, claudeBlock{Type: "text", Text: p.text})
			continue
		}
		blocks = append(blocks, claudeBlock{Type: "tool_use", ID: p.call.id, Name: p.call.name, Input: p.call.arguments})
		result := claudeBlock{Type: "tool_result", ToolUseID: p.call.id, Content: p.call.output, IsError: p.call.failed}
		if !result.IsError { // an error may hold only text
			result.Content = c.content(p.call.output, p.call.media)
		}
		results = append(results, result)
		stop, answered = "tool_use", p.call.time
	}
	line := claudeLine{Type: "assistant", UsageOf: m.usageOf, Message: &claudeBody{
		ID: "msg_" + strings.ReplaceAll(c.nextUUID(), "-", ""), Type: "message", Role: "assistant",
		Model: cmp.Or(c.Model, "unknown"), Content: blocks, StopReason: stop,
		Usage: &claudeUsage{m.usage.InputTokens, m.usage.OutputTokens, m.usage.CacheReadTokens, m.usage.CacheWriteTokens},
	}}
	// Claude Code takes a message's usage for the size of its context, and the
	// store's may be the sum of a whole turn. A large one goes where it does not look.
	if u := line.Message.Usage; u.Input+u.Output+u.CacheRead+u.CacheWrite > maxClaudeContext {
		line.TurnUsage, line.Message.Usage = u, &claudeUsage{}
	}
	c.line(m.time, line)
	if results != nil {
		c.line(answered, claudeLine{Type: "user", Message: &claudeBody{Role: "user", Content: results}})
	}
}

// content returns text as it is, or as blocks if there are media to go with it.
func (c claudeEncoder) content(text string, media []medium) any {
	text, media = c.carry(text, media, func(m medium) bool {
		return m.isImage() && len(m.data) <= maxClaudeImage || m.mediaType == "application/pdf" && m.data != ""
	})
	if len(media) == 0 {
		return text
	}
	var blocks []claudeBlock
	if text != "" {
		blocks = append(blocks, claudeBlock{Type: "text", Text: text})
	}
	for _, m := range media {
		block := claudeBlock{Type: "image", Source: &claudeSource{Type: "base64", MediaType: m.mediaType, Data: m.data}}
		if !m.isImage() {
			block.Type = "document"
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// RecordOf returns an entry's record in a log of the Claude Agent SDK, or nil if it has
// none. A message that came another way is written as one, under the record before.
func RecordOf(e store.Entry, nativeID string, before func() string) json.RawMessage {
	if e.OperationID == Claude.Operation() {
		return e.Payload
	}
	id := UUIDOf(e)
	if id == "" {
		return nil
	}
	l := claudeLine{Type: "user", PromptSource: "sdk", Message: &claudeBody{Role: "user", Content: cleanText(ModelText(e))}}
	if e.Type == store.EntryAgentMessage {
		l = claudeLine{Type: "assistant", Message: &claudeBody{
			ID: "msg_" + strings.ReplaceAll(id, "-", ""), Type: "message", Role: "assistant", Model: "unknown",
			Content: textBlocks("text", cleanText(e.Content)), StopReason: "end_turn", Usage: &claudeUsage{},
		}}
	}
	l.UUID, l.Timestamp, l.SessionID = id, millis(e.Time), nativeID
	if parent := before(); parent != "" {
		l.Parent = &parent
	}
	return marshal(l)
}

// BlankRecord returns a record from which the Claude Agent SDK resumes an empty conversation. The model is not
// sent it. With no records the SDK would resume from a stale file of its own, and with no uuid among them it would fail.
func BlankRecord(nativeID string) json.RawMessage {
	return marshal(struct {
		Parent    *string `json:"parentUuid"`
		Type      string  `json:"type"`
		Subtype   string  `json:"subtype"`
		Level     string  `json:"level"`
		Content   string  `json:"content"`
		UUID      string  `json:"uuid"`
		SessionID string  `json:"sessionId"`
	}{Type: "system", Subtype: "informational", Level: "info", Content: "The conversation starts again here.", UUID: UUID("blank " + nativeID), SessionID: nativeID})
}

// UUIDOf returns the uuid of the record that [RecordOf] gives, if there is one and it has one.
func UUIDOf(e store.Entry) string {
	switch {
	case e.OperationID == Claude.Operation() && e.Payload != nil && !strings.HasPrefix(e.ID, recordPrefix):
		return e.ID
	case e.OperationID != Claude.Operation() && isSpoken(e):
		return UUID("entry " + e.ID)
	}
	return ""
}

// isSpoken reports whether an entry is a message that is not blank.
func isSpoken(e store.Entry) bool {
	return e.Type == store.EntryUserMessage && cleanText(ModelText(e)) != "" || e.Type == store.EntryAgentMessage && cleanText(e.Content) != ""
}

func (c claudeEncoder) line(t time.Time, l claudeLine) {
	l.UUID, l.Parent = c.link(c.nextUUID())
	l.Timestamp, l.Cwd, l.SessionID = millis(t), c.Cwd, c.ID
	c.record(l)
}
