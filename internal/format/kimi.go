package format

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// Kimi is the format of kimi-code.
const Kimi Name = "kimi"

func kimiFormat() Format {
	return Format{
		Name: Kimi, Aliases: []Name{"kimi-code"}, Program: "kimi-code", OwnSessionsOnly: true,
		Paths: func(env Env) []string {
			home := env.dir("KIMI_CODE_HOME", ".kimi-code")
			return []string{filepath.Join(home, "sessions"), filepath.Join(home, "cron")}
		},
		claim: claimKimi,
		detect: func(f fields) bool {
			return f.has("protocol_version") && f.kind() == "metadata" || strings.HasPrefix(f.kind(), "context.")
		},
		identify: identifyKimi,
		codec:    func(*Transcript) codec { return codec{keys: []string{"type", "time"}, decoder: kimiDecoder} },
		encoder:  func(o *output) encoder { return kimiEncoder{o} },
	}
}

// identifyKimi names a log that came without its folder, since every log has the same file name.
func identifyKimi(t *Transcript, head []record) error {
	if t.ID == sidecar(kimiLog) && len(head) > 0 {
		t.ID = "session_" + UUID(string(head[0].raw))
	}
	return nil
}

type kimiRecord struct {
	Type    string      `json:"type"`
	Time    stamp       `json:"time"`
	Message kimiMessage `json:"message"`
	Event   struct {
		Type       string          `json:"type"`
		Part       block           `json:"part"`
		ToolCallID string          `json:"toolCallId"`
		Name       string          `json:"name"`
		Args       json.RawMessage `json:"args"`
		Result     struct {
			Output  blocks `json:"output"`
			IsError bool   `json:"isError"`
		} `json:"result"`
		Usage struct {
			Input      int64 `json:"inputOther"`
			Output     int64 `json:"output"`
			CacheRead  int64 `json:"inputCacheRead"`
			CacheWrite int64 `json:"inputCacheCreation"`
		} `json:"usage"`
	} `json:"event"`

	Count          int    `json:"count"`
	CompactedCount int    `json:"compactedCount"`
	KeptPrompts    *int   `json:"keptUserMessageCount"`
	Summary        blocks `json:"summary"` // text, or in old records a message
	Model          string `json:"model"`
	Provider       string `json:"provider"`

	Task Task     `json:"task"`
	IDs  []string `json:"ids"`
}

type kimiMessage struct {
	Role       string     `json:"role"`
	Content    blocks     `json:"content"`
	ToolCalls  []kimiCall `json:"toolCalls"`
	ToolCallID string     `json:"toolCallId"`
	IsError    bool       `json:"isError"`
	Origin     struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	} `json:"origin"`
}

type kimiCall struct {
	block
	Function block `json:"function"` // in version 1.0
}

// kimiReader replays a wire log.
type kimiReader struct {
	*reader
	// context has the first record of each message that the model would be sent.
	context []int
	prompts prompts
	sizes   []int // of the context before each prompt
}

// kimiDecoder saves no state: what counts back in the context needs the whole log.
func kimiDecoder(r *reader) decoder {
	return decoder{decode: (&kimiReader{reader: r}).decode, state: &struct{}{}}
}

func (k *kimiReader) decode(rec record) {
	var l kimiRecord
	d := decoded{flaws: unmarshal(rec.raw, &l), time: l.Time, parent: k.tip}
	switch l.Type {
	case "context.append_message":
		d.entries = l.Message.entries()
		if len(d.entries) > 0 && d.entries[0].Type == store.EntryUserMessage {
			k.prompts, k.sizes = append(k.prompts, k.tip), append(k.sizes, len(k.context))
		}
		k.context = append(k.context, k.emitted)
	case "context.append_loop_event":
		k.event(&l, &d)
	case "context.undo":
		k.needsAll()
		d.parent = k.prompts.undo(l.Count, k.tip)
		if n := len(k.prompts); n < len(k.sizes) {
			k.context, k.sizes = k.context[:k.sizes[n]], k.sizes[:n]
		}
	case "context.clear":
		d.parent, k.context, k.prompts, k.sizes = "", nil, nil, nil
	case "context.apply_compaction":
		k.needsAll()
		d.entries = []store.Entry{k.compact(&l)}
	case "llm.request":
		k.Model, k.Provider = cmp.Or(l.Model, k.Model), cmp.Or(l.Provider, k.Provider)
	case "forked":
		k.ForkedAt = k.tip
	case "cron.add":
		k.removeTasks(l.Task.ID)
		k.Tasks = append(k.Tasks, l.Task)
	case "cron.delete":
		k.removeTasks(l.IDs...)
	default:
		d.foreign = strings.HasPrefix(l.Type, "context.") || l.Type == "" || l.Message.Role != ""
	}
	d.named = len(d.entries) > 1 // a compaction may name its first part
	k.emit(rec, d)
}

func (k *kimiReader) removeTasks(ids ...string) {
	k.Tasks = slices.DeleteFunc(k.Tasks, func(t Task) bool { return slices.Contains(ids, t.ID) })
}

func (k *kimiReader) event(l *kimiRecord, d *decoded) {
	switch e := &l.Event; e.Type {
	case "step.begin":
		k.context = append(k.context, k.emitted)
	case "content.part":
		d.entries = blocks{e.Part}.reply()
	case "tool.call":
		d.entries = []store.Entry{store.ToolCall(e.ToolCallID, e.Name, arguments(e.Args))}
	case "tool.result":
		d.entries = []store.Entry{toolResult(e.ToolCallID, "", e.Result.Output.text(), e.Result.IsError)}
		k.context = append(k.context, k.emitted)
	case "step.end":
		d.hasUsage = true
		d.usage = store.Usage{InputTokens: e.Usage.Input, OutputTokens: e.Usage.Output, CacheReadTokens: e.Usage.CacheRead, CacheWriteTokens: e.Usage.CacheWrite}
	}
}

// compact handles both kinds of compaction: a recent one summarises
// everything, and an old one only the first so many messages.
func (k *kimiReader) compact(l *kimiRecord) store.Entry {
	e := store.Compaction(l.Summary.unwrap().text(), "")
	var kept []int
	if n := cmp.Or(l.CompactedCount, l.Count); l.KeptPrompts == nil && n > 0 && n < len(k.context) {
		kept = k.context[n:]
		e.FirstKept = cmp.Or(k.firstEntry(recordID(kept[0])), recordID(kept[0]))
	}
	k.context, k.prompts, k.sizes = append([]int{k.emitted}, kept...), nil, nil
	return e
}

func (m *kimiMessage) entries() []store.Entry {
	origin := m.Origin
	switch {
	case m.Role == "assistant" && origin.Kind != "compaction_summary":
		entries := m.Content.reply()
		for _, c := range m.ToolCalls {
			entries = append(entries, store.ToolCall(c.ID, cmp.Or(c.Name, c.Function.Name), arguments(c.Arguments, c.Function.Arguments)))
		}
		return entries
	case m.Role == "tool":
		return []store.Entry{toolResult(m.ToolCallID, "", m.Content.text(), m.IsError)}
	case m.Role == "user" && (origin.Kind == "" || origin.Kind == "user" || origin.Kind == "system_trigger" && origin.Name == "subagent"):
		return []store.Entry{store.UserMessage(m.Content.text())}
	}
	return []store.Entry{other(m.Role, m.Content.text())}
}
