package format

import (
	"cmp"
	"time"

	"github.com/stemma-store/stemma/store"
)

type codexEncoder struct{ *output }

type codexLine struct {
	Timestamp string `json:"timestamp"`
	Ordinal   int64  `json:"ordinal"`
	Type      string `json:"type"`
	Payload   any    `json:"payload"`
}

type codexItem struct {
	Type      string      `json:"type"`
	Role      string      `json:"role,omitempty"`
	Content   []textBlock `json:"content,omitempty"`
	Name      string      `json:"name,omitempty"`
	Arguments string      `json:"arguments,omitempty"`
	CallID    string      `json:"call_id,omitempty"`
	Output    string      `json:"output,omitempty"`
	Origin    codexOrigin `json:"internal_chat_message_metadata_passthrough,omitzero"`
}

// codexOrigin tells a person's prompt from context that Codex injected.
type codexOrigin struct {
	Kinds []string `json:"content_item_kinds"`
}

// begin asks for paginated history: without it, Codex prints each later reply twice.
func (c codexEncoder) begin() {
	c.line(c.Created, "session_meta", map[string]string{
		"id": c.ID, "timestamp": millis(c.Created), "cwd": cmp.Or(c.Cwd, "/"),
		"originator": "stemma", "cli_version": "0.0.0", "history_mode": "paginated",
	})
}

func (c codexEncoder) message(m *message) {
	prompt := codexItem{Type: "message", Role: "user", Content: textBlocks("input_text", m.text)}
	switch m.kind {
	case store.EntryUserMessage:
		prompt.Origin.Kinds = []string{"user.text"}
		c.line(m.time, "response_item", prompt)
	case store.EntryCompaction:
		c.line(m.time, "compacted", struct {
			Message string      `json:"message"`
			History []codexItem `json:"replacement_history"`
		}{m.text, []codexItem{prompt}})
	}
	for _, p := range m.parts {
		item := codexItem{Type: "message", Role: "assistant", Content: textBlocks("output_text", p.text)}
		if p.call != nil {
			item = codexItem{Type: "function_call", Name: p.call.name, Arguments: string(p.call.arguments), CallID: p.call.id}
		}
		c.line(p.time, "response_item", item)
	}
	for _, call := range m.calls() {
		c.line(call.time, "response_item", codexItem{Type: "function_call_output", CallID: call.id, Output: call.output})
	}
}

func (c codexEncoder) line(t time.Time, kind string, payload any) {
	c.record(codexLine{millis(t), c.count, kind, payload})
}
