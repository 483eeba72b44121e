package format

import (
	"time"

	"github.com/stemma-store/stemma/store"
)

// kimiEncoder only continues a log. A whole session would need its folder too.
type kimiEncoder struct{ *output }

type kimiBody struct {
	Role       string         `json:"role"`
	Content    []textBlock    `json:"content"`
	ToolCalls  []kimiFunction `json:"toolCalls"`
	ToolCallID string         `json:"toolCallId,omitempty"`
	IsError    bool           `json:"isError,omitempty"`
}

type kimiFunction struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (kimiEncoder) begin() {}

func (k kimiEncoder) message(m *message) {
	switch m.kind {
	case store.EntryUserMessage:
		k.line(m.time, kimiBody{Role: "user", Content: textBlocks("text", m.text)})
	case store.EntryCompaction:
		k.record(map[string]any{
			"type": "context.apply_compaction", "time": m.time.UnixMilli(),
			"summary": m.text, "compactedCount": 0, "keptUserMessageCount": 0,
		})
	default:
		reply := kimiBody{Role: "assistant", Content: []textBlock{}}
		for _, p := range m.parts {
			if c := p.call; c != nil {
				reply.ToolCalls = append(reply.ToolCalls, kimiFunction{"function", c.id, c.name, string(c.arguments)})
			} else {
				reply.Content = append(reply.Content, textBlock{"text", p.text})
			}
		}
		k.line(m.time, reply)
	}
	for _, c := range m.calls() {
		k.line(c.time, kimiBody{Role: "tool", Content: textBlocks("text", c.output), ToolCallID: c.id, IsError: c.failed})
	}
}

func (k kimiEncoder) line(t time.Time, body kimiBody) {
	if body.ToolCalls == nil {
		body.ToolCalls = []kimiFunction{}
	}
	k.record(struct {
		Type    string   `json:"type"`
		Message kimiBody `json:"message"`
		Time    int64    `json:"time"`
	}{"context.append_message", body, t.UnixMilli()})
}
