package format

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// Codex is the format of Codex's rollouts.
const Codex Name = "codex"

func codexFormat() Format {
	return Format{
		Name: Codex, Program: "Codex", Agent: "codex", NeedsUUID: true,
		Paths: func(env Env) []string {
			home := env.dir("CODEX_HOME", ".codex")
			return []string{filepath.Join(home, "sessions"), filepath.Join(home, "archived_sessions")}
		},
		detect: func(f fields) bool {
			return isOldCodexHeader(f) || f.has("record_type") && len(f) == 1 || f.has("payload") && slices.Contains([]string{"session_meta", "response_item", "event_msg"}, f.kind())
		},
		headKey:  "type",
		identify: identifyCodex,
		codec:    func(*Transcript) codec { return codec{keys: []string{"type", "payload"}, decoder: codexDecoder} },
		encoder:  func(o *output) encoder { return codexEncoder{o} },
	}
}

type codexRecord struct {
	Timestamp stamp        `json:"timestamp"`
	Ordinal   *int         `json:"ordinal"`
	Type      string       `json:"type"`
	Payload   codexPayload `json:"payload"`
	Metadata  struct {
		IsSummary bool `json:"compaction_output"`
	} `json:"metadata"`
}

type codexPayload struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Role      string          `json:"role"`
	Content   blocks          `json:"content"`
	Summary   blocks          `json:"summary"`
	Name      string          `json:"name"`
	CallID    string          `json:"call_id"`
	Arguments json.RawMessage `json:"arguments"`
	Input     json.RawMessage `json:"input"`
	Action    json.RawMessage `json:"action"`
	Output    blocks          `json:"output"`
	Tools     json.RawMessage `json:"tools"`
	Origin    codexOrigin     `json:"internal_chat_message_metadata_passthrough"`

	Message     string         `json:"message"`
	Replacement []codexPayload `json:"replacement_history"`
	Model       string         `json:"model"`
	Turns       int            `json:"num_turns"`

	Thread   string     `json:"thread_id"`
	Response string     `json:"response_id"`
	Usage    codexUsage `json:"usage"`
	Info     struct {
		Total codexUsage `json:"total_token_usage"`
		Last  codexUsage `json:"last_token_usage"`
	} `json:"info"`
}

type codexUsage struct {
	Input      int64 `json:"input_tokens"` // the cached ones too
	CacheRead  int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u codexUsage) usage() store.Usage {
	return store.Usage{InputTokens: u.Input - u.CacheRead - u.CacheWrite, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite}
}

// codexReader reads a rollout, in which each record follows the one before.
type codexReader struct {
	*reader
	codexState
	turns prompts
}

type codexState struct {
	// Itemised is set once usage has had its own records, which token_count events repeat.
	Itemised bool
	// Total is that of the last token_count, which is sent again when only rate limits change.
	Total codexUsage
	// Origin is the first session of a line of forks, each of which starts with a copy of the one before.
	Origin string
	// PromptBytes is the length of the last prompt.
	PromptBytes int
}

func codexDecoder(r *reader) decoder {
	c := &codexReader{reader: r, codexState: codexState{Origin: cmp.Or(r.ForkedFrom, r.ID)}}
	if r.Shares {
		r.tip, c.Origin = r.ForkedAt, r.ID
	}
	return decoder{decode: c.decode, state: &c.codexState}
}

func (c *codexReader) decode(rec record) {
	var l codexRecord
	d := decoded{flaws: unmarshal(rec.raw, &l), time: l.Timestamp, parent: c.tip, id: "item-" + strconv.Itoa(c.emitted)}
	if l.Ordinal != nil {
		d.id = recordID(*l.Ordinal) // a fork's go on from its source's, so these are unique in its tree
	}
	if c.version == oldCodex && !fieldsOf(rec.raw).has("payload") && l.Type != "" {
		l.Type, d.flaws = "response_item", unmarshal(rec.raw, &l.Payload)
	}
	switch p := &l.Payload; {
	case l.Type == "response_item":
		c.item(rec, &l, &d)
	case l.Type == "compacted":
		if summary := p.summary(); summary != "" {
			d.entries = []store.Entry{store.Compaction(summary, "")}
		} else {
			c.problem(rec.line, Note, "this compaction has no readable summary, so the history before it stays in effect")
		}
	case l.Type == "session_meta" && p.ID != "" && p.ID != c.ID:
		c.Origin = p.ID
	case l.Type == "turn_context":
		c.Model = cmp.Or(p.Model, c.Model)
	case l.Type == "token_usage_record", p.Type == "token_count":
		c.count(&l, &d)
	case p.Type == "thread_rolled_back":
		c.needsAll()
		d.parent = c.turns.undo(p.Turns, c.tip)
	default:
		d.foreign = p.Message != "" && p.Type == "agent_message" || len(p.Content) > 0
	}
	c.emit(rec, d)
}

var codexCwd = regexp.MustCompile(`^\s*<environment_context>\s*(?:<cwd>(.*)</cwd>|Current working directory: (.*))`)

func (c *codexReader) item(rec record, l *codexRecord, d *decoded) {
	e, ok := l.entry(d.id)
	if !ok {
		d.foreign = true
		// An agent_message item passes between agents. Any other that has text may have been shown to the person.
		if p := &l.Payload; len(p.Content) > 0 && p.Type != "agent_message" {
			c.unknown(rec, "type", p.Type)
		}
		return
	}
	d.entries = []store.Entry{e}
	if e.Type == store.EntryUserMessage {
		c.turns, c.PromptBytes = append(c.turns, c.tip), len(e.Content)
	}
	if c.Cwd == "" && c.version == oldCodex {
		if m := codexCwd.FindStringSubmatch(e.Content); m != nil {
			c.Cwd = m[1] + m[2]
		}
	}
}

// count takes the usage of one call to the model.
func (c *codexReader) count(l *codexRecord, d *decoded) {
	d.hasUsage = true
	switch p := &l.Payload; {
	case l.Type == "token_usage_record":
		d.usage, c.Itemised = p.Usage.usage(), true
		d.use.Copied = p.Thread != "" && p.Thread != c.ID
		if p.Response != "" {
			d.use.Key = fmt.Sprintf("codex:%s:%s:%d", cmp.Or(p.Thread, c.Origin), p.Response, c.PromptBytes)
		}
	case !c.Itemised && p.Info.Total != c.Total && p.Info.Total != codexUsage{}:
		d.usage, c.Total = p.Info.Last.usage(), p.Info.Total
		// A copy has new times and the event has no id. The prompt's length tells apart branches with equal totals.
		d.use.Key = fmt.Sprintf("codex:%s:%d:%d:%d", c.Origin, c.Total.Input, c.Total.Output, c.PromptBytes)
	}
}

// entry returns the entry for a response item. A call that has no id of any kind takes the record's.
func (l *codexRecord) entry(recordID string) (_ store.Entry, ok bool) {
	switch p := &l.Payload; p.Type {
	case "message":
		switch text := p.Content.text(); {
		case p.Role == "assistant" && !l.Metadata.IsSummary:
			return store.AgentMessage(text), true
		case p.Role == "user" && p.Origin.isPrompt(text):
			return store.UserMessage(text), true
		default:
			return other(p.Role, text), true
		}
	case "reasoning":
		return store.Entry{Type: store.EntryThinking, Content: cmp.Or(p.Summary.text(), p.Content.text())}, true
	case "function_call", "custom_tool_call", "local_shell_call":
		return store.ToolCall(p.CallID, cmp.Or(p.Name, "shell"), arguments(p.Arguments, p.Input, p.Action)), true
	case "web_search_call", "tool_search_call":
		return store.ToolCall(cmp.Or(p.CallID, p.ID, recordID), strings.TrimSuffix(p.Type, "_call"), arguments(p.Arguments, p.Action)), true
	case "function_call_output", "custom_tool_call_output":
		return store.ToolResult(p.CallID, "", p.Output.unwrap().text()), true
	case "tool_search_output":
		return store.ToolResult(p.CallID, "tool_search", arguments(p.Tools)), true
	}
	return store.Entry{}, false
}

// summary returns what the model sees after a compaction: the summary, and
// before it the messages that Codex keeps word for word.
func (p *codexPayload) summary() string {
	summary := p.Message
	var kept []string
	for i, item := range p.Replacement {
		switch text := item.Content.text(); {
		case item.Type != "message" || text == "":
		case slices.Contains(item.Origin.Kinds, "compaction.summary"):
			summary = cmp.Or(summary, text)
		case p.Message != "" && (text == p.Message || i == len(p.Replacement)-1 && strings.Contains(text, p.Message)):
			summary = text
		case item.Role == "assistant":
			kept = append(kept, "Assistant: "+text)
		case item.Role == "user" && item.Origin.isPrompt(text):
			kept = append(kept, "User: "+text)
		}
	}
	if summary == "" || kept == nil {
		return summary
	}
	return "Earlier messages, kept word for word:\n\n" + strings.Join(kept, "\n\n") + "\n\nSummary:\n\n" + summary
}

// isPrompt goes by Codex's own label, and in files from before it, by the text.
func (o codexOrigin) isPrompt(text string) bool {
	if len(o.Kinds) > 0 && o.Kinds[0] != "unknown" {
		return slices.ContainsFunc(o.Kinds, func(kind string) bool { return strings.HasPrefix(kind, "user.") })
	}
	return !hasAnyPrefix(text, "<environment_context>", "<user_instructions>", "# AGENTS.md instructions",
		"<subagent_notification>", "<turn_aborted>", "<user_shell_command>", "<skill>")
}

// oldCodex is the version of rollouts from before records had an envelope, as Codex 0.27 wrote them.
const oldCodex = -1

func isOldCodexHeader(f fields) bool {
	return f.has("id") && f.has("timestamp") && f.has("instructions") && !f.has("type")
}

func identifyCodex(t *Transcript, head []record) error {
	t.Archived = path.Base(path.Dir(t.Path)) == "archived_sessions"
	const uuidLength = 36
	if tail := t.ID[max(0, len(t.ID)-uuidLength):]; IsUUID(tail) {
		t.ID = tail
	}
	for _, rec := range head {
		if f := fieldsOf(rec.raw); isOldCodexHeader(f) || f.has("record_type") {
			t.version = oldCodex
			if first := fieldsOf(head[0].raw); !first.has("type") {
				t.ID = cmp.Or(rawText(first["id"]), t.ID)
			}
			break
		}
		var l struct {
			Type    string
			Payload struct {
				ID, Cwd    string
				Timestamp  stamp
				Provider   string `json:"model_provider"`
				Owner      string `json:"parent_thread_id"`
				ForkedFrom string `json:"forked_from_id"`
				Base       struct {
					Thread string `json:"thread_id"`
					End    int    `json:"end_ordinal_exclusive"`
				} `json:"history_base"`
				Source struct {
					Subagent struct {
						Spawn struct {
							Owner string `json:"parent_thread_id"`
						} `json:"thread_spawn"`
					}
				}
			}
		}
		bad := unmarshal(rec.raw, &l)
		if l.Type != "session_meta" {
			continue
		}
		if bad.number != "" {
			t.Add(t.Path, rec.line, Lost, "field %q is not a number that can be read, so the history before this fork is left out", bad.number)
		}
		p := l.Payload
		t.ID, t.Cwd, t.Provider, t.Created = cmp.Or(p.ID, t.ID), p.Cwd, p.Provider, cmp.Or(p.Timestamp.Time, t.Created)
		t.Owner, t.ForkedFrom = cmp.Or(p.Owner, p.Source.Subagent.Spawn.Owner), cmp.Or(p.Base.Thread, p.ForkedFrom)
		if p.Base.Thread != "" && p.Base.End > 0 {
			t.ForkedAt, t.Shares = recordID(p.Base.End-1), true
		} else if t.ForkedFrom != "" {
			t.copiedBefore = p.Timestamp.Time
		}
		break
	}
	return nil
}
