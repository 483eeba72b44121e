package format

import (
	"time"

	"github.com/stemma-store/stemma/store"
)

type kandevEncoder struct{ *output }

type kandevLine struct {
	Timestamp  time.Time       `json:"timestamp"`
	Type       store.EntryType `json:"type"`
	Role       string          `json:"role,omitempty"`
	Content    string          `json:"content,omitempty"`
	ToolName   string          `json:"tool_name,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	ToolStatus string          `json:"tool_status,omitempty"`
	SessionID  string          `json:"session_id"`
}

func (kandevEncoder) begin() {}

// message writes a summary as the agent's words, since kandev has no compaction.
func (k kandevEncoder) message(m *message) {
	switch m.kind {
	case store.EntryUserMessage:
		k.line(m.time, kandevLine{Type: m.kind, Role: "user", Content: m.text})
	case store.EntryCompaction:
		k.line(m.time, kandevLine{Type: store.EntryAgentMessage, Role: "assistant", Content: m.text})
	}
	for _, p := range m.parts {
		l := kandevLine{Type: store.EntryAgentMessage, Role: "assistant", Content: p.text}
		if c := p.call; c != nil {
			l = kandevLine{Type: store.EntryToolCall, Content: string(c.arguments), ToolName: c.name, ToolCallID: c.id}
		}
		k.line(p.time, l)
	}
	for _, c := range m.calls() {
		k.line(c.time, kandevLine{Type: store.EntryToolResult, Content: c.output, ToolName: c.name, ToolCallID: c.id, ToolStatus: toolStatus(c.failed)})
	}
}

func (k kandevEncoder) line(t time.Time, l kandevLine) {
	l.Timestamp, l.SessionID = t.UTC(), k.ID
	k.record(l)
}

func toolStatus(failed bool) string {
	if failed {
		return store.ToolError
	}
	return store.ToolComplete
}
