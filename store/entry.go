package store

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

// EntryType says what an entry is.
type EntryType string

// The entry types. User and agent messages are the conversation.
const (
	EntryUserMessage  EntryType = "user_message"  // sent by a person or a parent agent; starts a turn
	EntryAgentMessage EntryType = "agent_message" // the agent's reply
	EntryThinking     EntryType = "thinking"      // the model's reasoning
	EntryToolCall     EntryType = "tool_call"     // the content is the call's arguments
	EntryToolResult   EntryType = "tool_result"   // the content is the tool's output
	EntryCompaction   EntryType = "compaction"    // the content summarises what came before
	EntryOther        EntryType = "other"         // anything else worth keeping
)

// defaultRoles holds every entry type, with the role that it has unless given another.
var defaultRoles = map[EntryType]string{
	EntryUserMessage:  "user",
	EntryAgentMessage: "assistant",
	EntryThinking:     "assistant",
	EntryToolCall:     "assistant",
	EntryToolResult:   "tool",
	EntryCompaction:   "system",
	EntryOther:        "",
}

// The tool statuses that Stemma writes. A host may store others.
const (
	ToolComplete = "complete"
	ToolError    = "error"
)

// Entry is one immutable step of a history. To append one, only Type is required.
type Entry struct {
	// ID is unique in a session's tree. It defaults to a ULID.
	ID string `json:"id"`
	// Seq is the entry's depth, from 1. Append sets Seq, ParentID, Turn and Inherited.
	Seq int64 `json:"seq"`
	// ParentID is the entry before this one; empty for a root.
	ParentID string `json:"parent_id,omitempty"`
	// Turn counts the user messages up to and including this entry.
	Turn int64 `json:"turn"`
	// Inherited marks an entry from before the session was forked.
	Inherited bool `json:"inherited,omitempty"`

	Type EntryType `json:"type" enum:"user_message,agent_message,thinking,tool_call,tool_result,compaction,other"`
	Role string    `json:"role,omitempty"`
	// Author is who wrote it, where a conversation has several people.
	Author  string `json:"author,omitempty"`
	Content string `json:"content"`
	// Attachments are the files that came with it.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Time defaults to now, and comes back in UTC.
	Time time.Time `json:"time"`

	ToolName    string `json:"tool_name,omitempty"`
	ToolCallID  string `json:"tool_call_id,omitempty"`
	ToolStatus  string `json:"tool_status,omitempty"`
	OperationID string `json:"operation_id,omitempty"`
	Usage       Usage  `json:"usage,omitzero"`

	// FirstKept, on a compaction, is the earliest entry that the summary does
	// not replace. Empty means that it replaces them all.
	FirstKept string `json:"first_kept,omitempty"`
	// Key makes an append safe to retry: see [Store.Append].
	Key string `json:"key,omitempty"`
	// Payload is the provider's own JSON for this entry, kept byte for byte.
	Payload json.RawMessage `json:"payload,omitempty"`
}

// UserMessage returns an entry for what a person sent.
func UserMessage(text string) Entry { return Entry{Type: EntryUserMessage, Content: text} }

// AgentMessage returns an entry for what the agent replied.
func AgentMessage(text string) Entry { return Entry{Type: EntryAgentMessage, Content: text} }

// ToolCall returns an entry for a call to a tool, whose arguments are usually JSON.
func ToolCall(callID, tool, arguments string) Entry {
	return Entry{Type: EntryToolCall, ToolCallID: callID, ToolName: tool, Content: arguments}
}

// ToolResult returns an entry for the output of a call that succeeded. For one
// that failed, set its ToolStatus to [ToolError].
func ToolResult(callID, tool, output string) Entry {
	return Entry{Type: EntryToolResult, ToolCallID: callID, ToolName: tool, Content: output, ToolStatus: ToolComplete}
}

// Compaction returns an entry whose summary stands in for everything before
// the entry firstKept, or for everything so far if firstKept is empty.
func Compaction(summary, firstKept string) Entry {
	return Entry{Type: EntryCompaction, Content: summary, FirstKept: firstKept}
}

func (e *Entry) isMessage() bool { return e.Type == EntryUserMessage || e.Type == EntryAgentMessage }

func (e *Entry) size() int { return len(e.Content) + len(e.Payload) }

// Validate returns the error, if any, that [Store.Append] would give for the entry's own fields.
func (e *Entry) Validate() error {
	if _, ok := defaultRoles[e.Type]; !ok {
		return fault.Invalidf("type %.64q is not one of user_message, agent_message, thinking, tool_call, tool_result, compaction, other", e.Type)
	}
	if e.size() > MaxEntryBytes {
		return fault.TooLargef("content and payload are %d bytes; the limit is %d (store it as a file)", e.size(), MaxEntryBytes)
	}
	if e.FirstKept != "" && e.Type != EntryCompaction {
		return fault.Invalidf("first_kept is only for a compaction")
	}
	return cmp.Or(
		checkName("id", e.ID),
		checkName("role", e.Role),
		checkName("author", e.Author),
		checkAttachments(e.Attachments),
		checkString("content", e.Content, MaxEntryBytes),
		checkTime("time", e.Time),
		checkName("tool_name", e.ToolName),
		checkText("tool_call_id", e.ToolCallID), // some providers pack a signature into it
		checkName("tool_status", e.ToolStatus),
		checkName("operation_id", e.OperationID),
		e.Usage.check(),
		checkName("first_kept", e.FirstKept),
		checkName("key", e.Key),
		checkJSON("payload", e.Payload),
	)
}

// Usage is what a model used. InputTokens leaves out those read from or written to a cache.
type Usage struct {
	InputTokens      int64 `json:"input_tokens,omitempty"`
	OutputTokens     int64 `json:"output_tokens,omitempty"`
	CacheReadTokens  int64 `json:"cache_read_tokens,omitempty"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitempty"`
	// CostUSD is kept to a billionth of a dollar.
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Bounds on one entry's usage, which catch a mistaken unit or sign.
const (
	maxTokens  = 1 << 40
	maxCostUSD = 100_000
)

func (u Usage) check() error {
	for _, n := range []int64{u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens} {
		if n < 0 || n > maxTokens {
			return fault.Invalidf("usage: %d is not a token count from 0 to %d", n, int64(maxTokens))
		}
	}
	if math.IsNaN(u.CostUSD) || u.CostUSD < 0 || u.CostUSD > maxCostUSD {
		return fault.Invalidf("usage: cost_usd %v is not from 0 to %d", u.CostUSD, maxCostUSD)
	}
	return nil
}
