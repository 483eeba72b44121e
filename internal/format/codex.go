package format

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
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
			return f.has("payload") && slices.Contains([]string{"session_meta", "response_item", "event_msg"}, f.kind())
		},
		identify: identifyCodex,
		codec:    func(*Transcript) codec { return codec{keys: []string{"type", "payload"}, decoder: codexDecoder} },
		encoder:  func(o *output) encoder { return codexEncoder{o} },
	}
}

type codexRecord struct {
	Timestamp stamp  `json:"timestamp"`
	Ordinal   *int   `json:"ordinal"`
	Type      string `json:"type"`
	Payload   struct {
		Type      string          `json:"type"`
		Role      string          `json:"role"`
		Content   blocks          `json:"content"`
		Summary   blocks          `json:"summary"`
		Name      string          `json:"name"`
		CallID    string          `json:"call_id"`
		Arguments json.RawMessage `json:"arguments"`
		Input     json.RawMessage `json:"input"`
		Action    json.RawMessage `json:"action"`
		Output    blocks          `json:"output"`
		Origin    codexOrigin     `json:"internal_chat_message_metadata_passthrough"`
		Message   string          `json:"message"`
		Model     string          `json:"model"`
		Turns     int             `json:"num_turns"`
		Usage     codexUsage      `json:"usage"`
		Info      struct {
			Total codexUsage `json:"total_token_usage"`
			Last  codexUsage `json:"last_token_usage"`
		} `json:"info"`
	} `json:"payload"`
	Metadata struct {
		IsSummary bool `json:"compaction_output"`
	} `json:"metadata"`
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

func codexDecoder(r *reader) func(record) {
	var (
		turns    prompts
		itemised bool       // usage has its own records, which token_count events repeat
		total    codexUsage // an event is sent again when only rate limits change
	)
	if r.Shares {
		r.tip = r.ForkedAt
	}
	return func(rec record) {
		var l codexRecord
		d := decoded{badField: unmarshal(rec.raw, &l), time: l.Timestamp, parent: r.tip}
		// A fork's ordinals go on from its source's, so these ids are unique in its tree.
		if d.id = "item-" + strconv.Itoa(r.emitted); l.Ordinal != nil {
			d.id = recordID(*l.Ordinal)
		}
		switch p := &l.Payload; {
		case l.Type == "response_item":
			d.entries = l.entries()
			if len(d.entries) > 0 && d.entries[0].Type == store.EntryUserMessage {
				turns = append(turns, r.tip)
			}
		case l.Type == "compacted" && p.Message != "":
			d.entries = []store.Entry{store.Compaction(p.Message, "")}
		case l.Type == "compacted":
			r.problem(rec.line, Note, "this compaction has no readable summary, so the history before it stays in effect")
		case l.Type == "turn_context":
			r.Model = cmp.Or(p.Model, r.Model)
		case l.Type == "token_usage_record":
			d.usage, itemised = p.Usage.usage(), true
		case p.Type == "token_count" && !itemised && p.Info.Total != total && p.Info.Total != codexUsage{}:
			d.usage, total = p.Info.Last.usage(), p.Info.Total
		case p.Type == "thread_rolled_back":
			d.parent = turns.undo(p.Turns, r.tip)
		}
		r.emit(rec, d)
	}
}

func (l *codexRecord) entries() []store.Entry {
	var e store.Entry
	switch p := &l.Payload; p.Type {
	case "message":
		switch text := p.Content.text(); {
		case p.Role == "assistant" && !l.Metadata.IsSummary:
			e = store.AgentMessage(text)
		case p.Role == "user" && p.Origin.isPrompt(text):
			e = store.UserMessage(text)
		default:
			e = other(p.Role, text)
		}
	case "reasoning":
		e = store.Entry{Type: store.EntryThinking, Content: cmp.Or(p.Summary.text(), p.Content.text())}
	case "function_call", "custom_tool_call", "local_shell_call":
		e = store.ToolCall(p.CallID, cmp.Or(p.Name, "shell"), arguments(p.Arguments, p.Input, p.Action))
	case "function_call_output", "custom_tool_call_output":
		e = store.ToolResult(p.CallID, "", p.Output.unwrap().text())
	default:
		return nil
	}
	return []store.Entry{e}
}

// isPrompt goes by Codex's own label, and in files from before it, by the text.
func (o codexOrigin) isPrompt(text string) bool {
	if len(o.Kinds) > 0 && o.Kinds[0] != "unknown" {
		return slices.ContainsFunc(o.Kinds, func(kind string) bool { return strings.HasPrefix(kind, "user.") })
	}
	return !hasAnyPrefix(text, "<environment_context>", "<user_instructions>", "# AGENTS.md instructions",
		"<subagent_notification>", "<turn_aborted>", "<user_shell_command>", "<skill>")
}

func identifyCodex(t *Transcript, head []record) error {
	t.Archived = path.Base(path.Dir(t.Path)) == "archived_sessions"
	const uuidLength = 36
	if tail := t.ID[max(0, len(t.ID)-uuidLength):]; IsUUID(tail) {
		t.ID = tail
	}
	for _, rec := range head {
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
		if unmarshal(rec.raw, &l); l.Type != "session_meta" {
			continue
		}
		p := l.Payload
		t.ID, t.Cwd, t.Provider, t.Created = cmp.Or(p.ID, t.ID), p.Cwd, p.Provider, cmp.Or(p.Timestamp.Time, t.Created)
		t.Owner, t.ForkedFrom = cmp.Or(p.Owner, p.Source.Subagent.Spawn.Owner), cmp.Or(p.Base.Thread, p.ForkedFrom)
		if p.Base.Thread != "" && p.Base.End > 0 {
			t.ForkedAt, t.Shares = recordID(p.Base.End-1), true
		}
		break
	}
	return nil
}
