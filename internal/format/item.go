package format

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// openAIAgents is the format of the items in a session of the OpenAI Agents SDK. It has no files, so it is not in [All].
const openAIAgents Name = "openai-agents"

// item has the fields of both spellings: TypeScript's own, and Python's, which is that of the Responses API.
type item struct {
	Type        string `json:"type"`
	Role        string `json:"role"`
	ID          string `json:"id"`
	Name        string `json:"name"`
	Status      string `json:"status"`
	CallID      string `json:"callId"`
	SnakeCallID string `json:"call_id"`

	Content    blocks `json:"content"`
	RawContent blocks `json:"rawContent"`
	Summary    blocks `json:"summary"`

	// Each kind of call has its arguments in one of these.
	Arguments json.RawMessage `json:"arguments"`
	Input     json.RawMessage `json:"input"`
	Action    json.RawMessage `json:"action"`
	Operation json.RawMessage `json:"operation"`
	Queries   json.RawMessage `json:"queries"`
	Code      json.RawMessage `json:"code"`
	Output    json.RawMessage `json:"output"`
}

// encryptedSummary is the content of a compaction that only its provider can read.
const encryptedSummary = "(The conversation so far was compacted into a summary that only its provider can read.)"

// DecodeItems returns one entry for each item, with the item as its payload.
func DecodeItems(items []json.RawMessage) []store.Entry {
	entries, tools := make([]store.Entry, len(items)), map[string]string{}
	for i, raw := range items {
		var it item
		unmarshal(raw, &it)
		e := it.entry()
		if e.Type == store.EntryToolCall {
			tools[e.ToolCallID] = e.ToolName
		}
		if e.Type == store.EntryToolResult {
			e.ToolName = cmp.Or(e.ToolName, tools[e.ToolCallID])
		}
		e.Role, e.ToolName = fitName(e.Role), fitName(e.ToolName)
		e.ToolCallID, _ = textio.Cut(e.ToolCallID, store.MaxFieldBytes)
		e.Content, _ = textio.Cut(e.Content, max(0, store.MaxEntryBytes-len(raw)))
		e.OperationID, e.Payload = openAIAgents.Operation(), raw
		entries[i] = e
	}
	return entries
}

func (it *item) entry() store.Entry {
	callID, isMessage := cmp.Or(it.CallID, it.SnakeCallID, it.ID), it.Type == "message" || it.Type == ""
	switch {
	case isMessage && it.Role == "user":
		return store.UserMessage(it.Content.text())
	case isMessage && it.Role == "assistant":
		return store.AgentMessage(it.reply())
	case it.Type == "reasoning":
		return store.Entry{Type: store.EntryThinking, Content: cmp.Or(it.Summary.text(), it.Content.text(), it.RawContent.text())}
	case it.Type == "compaction":
		return store.Compaction(encryptedSummary, "")
	case strings.HasSuffix(it.Type, "_call"):
		tool := cmp.Or(it.Name, strings.TrimSuffix(it.Type, "_call"))
		return store.ToolCall(callID, tool, arguments(it.Arguments, it.Input, it.Action, it.Operation, it.Queries, it.Code))
	case strings.HasSuffix(it.Type, "_output"), strings.HasSuffix(it.Type, "_result"):
		return toolResult(callID, it.Name, it.output(), it.Status == "failed" || it.Status == "incomplete")
	}
	return other(it.Role, it.Content.text())
}

// reply returns a reply's text, which for a refusal or a spoken one is in a field of its own.
func (it *item) reply() string {
	for i, b := range it.Content {
		it.Content[i].Text = cmp.Or(b.Text, b.Refusal, b.Transcript)
	}
	return it.Content.text()
}

// output returns a result's text, or else its JSON.
func (it *item) output() string {
	var parts blocks
	if len(it.Output) > 0 {
		unmarshal(it.Output, &parts)
	}
	return cmp.Or(parts.text(), arguments(it.Output))
}

// ItemOf returns an entry's item, or nil if it has none. A message that came
// another way is written as one that both languages take.
func ItemOf(e store.Entry) json.RawMessage {
	type message struct {
		Type    string `json:"type"`
		Role    string `json:"role"`
		Status  string `json:"status,omitempty"`
		Content any    `json:"content"` // a string, or blocks
	}
	switch {
	case e.OperationID == openAIAgents.Operation():
		return e.Payload
	case !isSpoken(e):
		return nil
	case e.Type == store.EntryUserMessage:
		return marshal(message{Type: "message", Role: "user", Content: ModelText(e)})
	}
	return marshal(message{Type: "message", Role: "assistant", Status: "completed", Content: textBlocks("output_text", e.Content)})
}

// IsFunctionCall reports whether an entry's item is the function call with this id.
func IsFunctionCall(e store.Entry, callID string) bool {
	return e.Type == store.EntryToolCall && e.ToolCallID == callID &&
		e.OperationID == openAIAgents.Operation() && fieldsOf(e.Payload).kind() == "function_call"
}

// escapes matches an escaped backslash, a surrogate pair, or half of one.
var escapes = regexp.MustCompile(`\\\\|(?i:\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..)`)

// CanonicalItem returns one text for all the spellings of an item. It is only for comparing.
func CanonicalItem(raw json.RawMessage) string {
	// Half of a pair would not survive decoding, so it becomes a noncharacter and its number.
	return jsonio.Canonical(escapes.ReplaceAllStringFunc(string(raw), func(escape string) string {
		if len(escape) != len(`\ud800`) {
			return escape
		}
		return `\uffff` + strings.ToLower(escape[2:])
	}))
}
