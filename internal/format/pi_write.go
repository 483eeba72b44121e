package format

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/stemma-store/stemma/store"
)

// piLine is a record of pi or, without a type, of pigo.
type piLine struct {
	Type      string  `json:"type,omitempty"`
	ID        string  `json:"id"`
	Parent    *string `json:"parentId"`
	Timestamp string  `json:"timestamp"`
	Message   *piBody `json:"message,omitempty"`
	Name      string  `json:"name,omitempty"`

	Summary      string `json:"summary,omitempty"`
	FirstKept    string `json:"firstKeptEntryId,omitempty"`
	TokensBefore *int   `json:"tokensBefore,omitempty"`
}

type piBody struct {
	Role       string              `json:"role"`
	Content    []piBlock           `json:"content,omitempty"`
	Summary    string              `json:"summary,omitempty"`
	API        string              `json:"api,omitempty"`
	Provider   string              `json:"provider,omitempty"`
	Model      string              `json:"model,omitempty"`
	Usage      any                 `json:"usage,omitempty"` // piUsage or pigoUsage
	UsageOf    store.ExportedEntry `json:"usageOf,omitzero"`
	StopReason string              `json:"stopReason,omitempty"`
	ToolCallID string              `json:"toolCallId,omitempty"`
	ToolName   string              `json:"toolName,omitempty"`
	IsError    *bool               `json:"isError,omitempty"`
	Timestamp  int64               `json:"timestamp"`
}

type piBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

type piUsage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
	Total      int64 `json:"totalTokens"`
	Cost       struct {
		Input      float64 `json:"input"`
		Output     float64 `json:"output"`
		CacheRead  float64 `json:"cacheRead"`
		CacheWrite float64 `json:"cacheWrite"`
		Total      float64 `json:"total"`
	} `json:"cost"`
}

type pigoUsage struct {
	InputTokens  int64 `json:"inputTokens"`
	OutputTokens int64 `json:"outputTokens"`
}

type piEncoder struct{ *output }

// begin leaves out an unknown cwd, for which pi then uses its own.
func (p piEncoder) begin() {
	p.record(struct {
		Type      string `json:"type"`
		Version   int    `json:"version"`
		ID        string `json:"id"`
		Timestamp string `json:"timestamp"`
		Cwd       string `json:"cwd,omitempty"`
		Parent    string `json:"parentSession,omitempty"`
	}{"session", 3, p.ID, millis(p.Created), p.Cwd, p.ForkedFrom})
	if p.Title != "" {
		p.line(p.Created, piLine{Type: "session_info", Name: p.Title})
	}
}

func (p piEncoder) message(m *message) {
	if m.kind == store.EntryCompaction {
		// A compaction that names itself keeps nothing from before it.
		p.line(m.time, piLine{Type: "compaction", Summary: m.text, FirstKept: p.nextShortID(), TokensBefore: new(0)})
		return
	}
	// pi crashes on a reply without usage.
	u := piUsage{Input: m.usage.InputTokens, Output: m.usage.OutputTokens, CacheRead: m.usage.CacheReadTokens, CacheWrite: m.usage.CacheWriteTokens}
	u.Total, u.Cost.Total = u.Input+u.Output+u.CacheRead+u.CacheWrite, m.usage.CostUSD
	reply := piBody{API: "unknown", Provider: cmp.Or(p.Provider, "unknown"), Model: cmp.Or(p.Model, "unknown"), Usage: u}
	piBodies(m, reply, "stop", "toolUse", func(t time.Time, b *piBody) { p.line(t, piLine{Type: "message", Message: b}) })
}

func (p piEncoder) line(t time.Time, l piLine) {
	l.ID, l.Parent = p.link(p.nextShortID())
	l.Timestamp = millis(t)
	p.record(l)
}

// piBodies writes the messages that pi and pigo have in common. The fields in
// which their replies differ come in reply, and in the two reasons to stop.
func piBodies(m *message, reply piBody, done, toolUse string, write func(time.Time, *piBody)) {
	if m.kind == store.EntryUserMessage {
		write(m.time, &piBody{Role: "user", Content: []piBlock{{Type: "text", Text: m.text}}, Timestamp: m.time.UnixMilli()})
		return
	}
	reply.Role, reply.StopReason, reply.Timestamp, reply.UsageOf = "assistant", done, m.time.UnixMilli(), m.usageOf
	for _, p := range m.parts {
		block := piBlock{Type: "text", Text: p.text}
		if p.call != nil {
			block = piBlock{Type: "toolCall", ID: p.call.id, Name: p.call.name, Arguments: p.call.arguments}
			reply.StopReason = toolUse
		}
		reply.Content = append(reply.Content, block)
	}
	write(m.time, &reply)
	for _, c := range m.calls() {
		write(c.time, &piBody{
			Role: "toolResult", ToolCallID: c.id, ToolName: c.name, IsError: &c.failed,
			Content: []piBlock{{Type: "text", Text: c.output}}, Timestamp: c.time.UnixMilli(),
		})
	}
}

type pigoEncoder struct {
	*output
	bare bool // before version 3, messages have no wrapper
}

func newPigoEncoder(o *output) encoder {
	var first piHeader
	unmarshal(o.preamble, &first)
	return pigoEncoder{o, o.preamble != nil && first.version() < newestPi}
}

func (p pigoEncoder) begin() {
	p.record(struct {
		Version      int       `json:"version"`
		ID           string    `json:"id"`
		Created      time.Time `json:"createdAt"`
		Updated      time.Time `json:"updatedAt"`
		Model        string    `json:"model,omitempty"`
		Provider     string    `json:"provider,omitempty"`
		SystemPrompt string    `json:"systemPrompt,omitempty"`
		Parent       string    `json:"parentSession,omitempty"`
		Cwd          string    `json:"cwd,omitempty"`
	}{3, p.ID, p.Created.UTC(), p.Updated.UTC(), p.Model, p.Provider, p.SystemPrompt, p.ForkedFrom, p.Cwd})
}

func (p pigoEncoder) message(m *message) {
	if m.kind == store.EntryCompaction {
		p.line(m.time, &piBody{Role: "compaction", Summary: m.text, Timestamp: m.time.UnixMilli()})
		return
	}
	reply := piBody{Provider: p.Provider, Model: p.Model, Usage: pigoUsage{m.usage.InputTokens, m.usage.OutputTokens}}
	piBodies(m, reply, "end_turn", "tool_use", p.line)
}

func (p pigoEncoder) line(t time.Time, body *piBody) {
	if p.bare {
		p.record(body)
		return
	}
	l := piLine{Timestamp: t.UTC().Format(time.RFC3339Nano), Message: body}
	l.ID, l.Parent = p.link(p.nextShortID())
	p.record(l)
}
