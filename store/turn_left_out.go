package store

import (
	"encoding/json"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
)

// LeftOut counts what an agent lacks of the effective history. The history itself has it all.
type LeftOut struct {
	// Messages are user and agent messages.
	Messages int64 `json:"messages,omitempty"`
	// Refused are those of the Messages that were passed over because the provider would not take them.
	Refused int64 `json:"refused,omitempty" doc:"Those of the messages that were passed over because the provider would not take them."`
	// Shortened are entries of which the agent has only part.
	Shortened int64 `json:"shortened,omitempty"`
	// ToolCalls are calls with their results, and results that have no call.
	ToolCalls int64 `json:"tool_calls,omitempty"`
	// Images also counts documents and other media.
	Images int64 `json:"images,omitempty"`
	// Thinking is the model's reasoning, which is valid only with the provider that made it.
	Thinking int64 `json:"thinking,omitempty"`
}

// String lists the counts for people, as in "3 messages and 1 image".
func (l LeftOut) String() string {
	var parts []string
	for _, c := range []struct {
		count     int64
		one, many string
	}{
		{l.Messages, "earlier message", "earlier messages"},
		{l.Shortened, "long message's full text", "long messages' full text"},
		{l.ToolCalls, "tool call", "tool calls"},
		{l.Images, "image", "images"},
		{l.Thinking, "block of thinking", "blocks of thinking"},
	} {
		if c.count > 0 {
			parts = append(parts, textio.Count(c.count, c.one, c.many))
		}
	}
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

// Forgets reports whether any of the conversation is lacking. Thinking is no part of that.
func (l LeftOut) Forgets() bool { return l != LeftOut{Thinking: l.Thinking} }

func (l LeftOut) check() error {
	if min(l.Messages, l.Refused, l.Shortened, l.ToolCalls, l.Images, l.Thinking) < 0 {
		return fault.Invalidf("left_out has a negative count")
	}
	return nil
}

// stored returns the value of a left_out column.
func (l LeftOut) stored() json.RawMessage {
	if l == (LeftOut{}) {
		return nil
	}
	text, _ := json.Marshal(l) // it holds only numbers
	return text
}

// leftOutColumns reads the left_out column of a query into a LeftOut field.
const leftOutColumns = `
	left_out ->> 'messages' AS "left_out.messages", left_out ->> 'shortened' AS "left_out.shortened",
	left_out ->> 'tool_calls' AS "left_out.tool_calls", left_out ->> 'images' AS "left_out.images",
	left_out ->> 'thinking' AS "left_out.thinking", left_out ->> 'refused' AS "left_out.refused"`
