package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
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
	Type      string          `json:"type"`
	Role      string          `json:"role,omitempty"`
	Content   []codexBlock    `json:"content,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"` // a string, or blocks
	Origin    codexOrigin     `json:"internal_chat_message_metadata_passthrough,omitzero"`
}

type codexBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
}

// codexOrigin tells a person's prompt from context that Codex injected.
type codexOrigin struct {
	Kinds []string `json:"content_item_kinds"`
}

// begin asks for paginated history: without it, Codex prints each later reply twice.
// Codex reads such a rollout from its end back to a session_meta, so there must be no second one.
func (c codexEncoder) begin() {
	meta := map[string]string{
		"id": c.ID, "timestamp": millis(c.Created), "cwd": cmp.Or(c.Cwd, "/"),
		"originator": "stemma", "cli_version": "0.0.0", "history_mode": "paginated",
	}
	var version string
	if c.recent != nil {
		version, c.err = lastMultiAgentVersion(c.recent)
	}
	if version != "" {
		meta["multi_agent_version"] = version
	}
	c.line(c.Created, "session_meta", meta)
}

func (c codexEncoder) message(m *message) {
	switch m.kind {
	case store.EntryUserMessage:
		prompt := codexItem{Type: "message", Role: "user", Content: c.input(m.text, m.media)}
		prompt.Origin.Kinds = []string{"user.text"}
		c.line(m.time, "response_item", prompt)
	case store.EntryCompaction:
		c.line(m.time, "compacted", struct {
			Message string      `json:"message"`
			History []codexItem `json:"replacement_history"`
		}{m.text, []codexItem{{Type: "message", Role: "user", Content: c.input(m.text, nil)}}})
	}
	var outputs []*part
	for _, p := range m.parts {
		if c.part(p) {
			outputs = append(outputs, p)
		}
	}
	for _, p := range outputs {
		c.result(p)
	}
}

// part writes a reply's text or call, as Codex's own item if the entry has
// that. It reports whether a result must follow.
func (c codexEncoder) part(p *part) (hasResult bool) {
	own := codexItemIn(p.record)
	switch kind := own.text("type"); {
	case p.call == nil && p.text == "": // one that keeps chose
		c.carried += int64(len(mediaIn(store.Entry{Payload: p.record})))
	case p.call == nil && own.text("role") != "assistant":
		c.line(p.time, "response_item", codexItem{Type: "message", Role: "assistant", Content: []codexBlock{{Type: "output_text", Text: p.text}}})
		return false
	case p.call == nil, kind == "web_search_call": // the provider ran the search, and keeps its result
	case codexOutputs[kind] != "":
		own["call_id"], hasResult = marshal(p.call.id), true
	default:
		c.line(p.time, "response_item", codexItem{Type: "function_call", Name: p.call.name, Arguments: string(p.call.arguments), CallID: p.call.id})
		return true
	}
	c.line(p.time, "response_item", own)
	return hasResult
}

// codexOutputs has the type of the item that answers each type of call.
var codexOutputs = map[string]string{
	"function_call": "function_call_output", "local_shell_call": "function_call_output",
	"custom_tool_call": "custom_tool_call_output", "tool_search_call": "tool_search_output",
}

func (c codexEncoder) result(p *part) {
	call := p.call
	kind := cmp.Or(codexOutputs[codexItemIn(p.record).text("type")], "function_call_output")
	if own := codexItemIn(call.record); own.text("type") == kind && call.output != noOutput && !own.hasOldOutput() {
		own["call_id"] = marshal(call.id)
		c.carried += int64(len(call.media))
		c.line(call.time, "response_item", own)
		return
	}
	if kind == "tool_search_output" {
		c.line(call.time, "response_item", codexFields{
			"type": marshal(kind), "call_id": marshal(call.id), "status": marshal("completed"), "execution": marshal("client"), "tools": []byte("[]"),
		})
		return
	}
	item := codexItem{Type: kind, CallID: call.id, Output: marshal(call.output)}
	if blocks := c.input(call.output, call.media); len(blocks) > 1 || blocks[0].ImageURL != "" {
		item.Output = marshal(blocks)
	}
	c.line(call.time, "response_item", item)
}

// input returns the blocks of a prompt or a result, of which there is at least one.
func (c codexEncoder) input(text string, media []medium) (blocks []codexBlock) {
	text, media = c.carry(text, media, medium.isImage)
	if text != "" {
		blocks = append(blocks, codexBlock{Type: "input_text", Text: text})
	}
	for _, m := range media {
		blocks = append(blocks, codexBlock{Type: "input_image", ImageURL: "data:" + m.mediaType + ";base64," + m.data})
	}
	return blocks
}

// keeps chooses the items, apart from the conversation, that Codex sends its
// model and does not make anew when it resumes.
func (codexEncoder) keeps(e store.Entry) bool {
	own := codexItemIn(e.Payload)
	switch own.text("type") {
	case "web_search_call", "agent_message":
		return true
	case "message":
		return own.text("role") == "user" && (len(mediaIn(e)) > 0 ||
			hasAnyPrefix(e.Content, "<subagent_notification>", "<turn_aborted>", "<user_shell_command>", "<skill>"))
	}
	return false
}

func (c codexEncoder) line(t time.Time, kind string, payload any) {
	c.record(codexLine{millis(t), c.count, kind, payload})
}

// codexFields is an item that Codex wrote. It is a map so that fields unknown to Stemma go back too.
type codexFields map[string]json.RawMessage

// codexItemIn returns the item in a line of a rollout, or nil for any other
// record. It drops the item's id, by which a provider would look for the
// reasoning that went with it, and whatever else only that provider can read.
func codexItemIn(record json.RawMessage) codexFields {
	var line struct {
		Type    string
		Payload codexFields
	}
	if !bytes.Contains(record, []byte(`"response_item"`)) || json.Unmarshal(cleanEscapes(record), &line) != nil || line.Type != "response_item" {
		return nil
	}
	for name := range line.Payload {
		if name == "id" || strings.HasPrefix(name, "encrypted_") {
			delete(line.Payload, name)
		}
	}
	return line.Payload
}

func (f codexFields) text(name string) string { return rawText(f[name]) }

// hasOldOutput reports whether the output is in an object, as early versions wrote it and no provider takes it.
func (f codexFields) hasOldOutput() bool { return bytes.HasPrefix(f["output"], []byte("{")) }
