package format

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// Pi is the format of pi, and Pigo that of pigo, which descends from it.
const (
	Pi   Name = "pi"
	Pigo Name = "pigo"
)

func piFormat() Format {
	return Format{
		Name: Pi, Program: "pi", Agent: "pi",
		Paths: func(env Env) []string {
			if env.Getenv("PI_CODING_AGENT_SESSION_DIR") != "" {
				return []string{env.dir("PI_CODING_AGENT_SESSION_DIR")}
			}
			return []string{filepath.Join(env.dir("PI_CODING_AGENT_DIR", ".pi", "agent"), "sessions")}
		},
		detect: func(f fields) bool {
			return f.kind() == "session" && f.has("id") || f.kind() == "message" && f.has("parentId")
		},
		identify: func(t *Transcript, head []record) error {
			t.ID = piSessionID(t.Path)
			return identifyPi(t, head)
		},
		codec: func(*Transcript) codec {
			return codec{keys: []string{"type", "parentId"}, idKey: "id", decoder: piDecoder}
		},
		encoder: func(o *output) encoder { return piEncoder{o} },
	}
}

func pigoFormat() Format {
	return Format{
		Name: Pigo, Program: "pigo",
		Paths: func(env Env) []string { return []string{filepath.Join(env.dir("PIGO_HOME", ".pigo"), "sessions")} },
		detect: func(f fields) bool {
			return f.kind() == "" && f.has("id") && (f.has("version") && f.has("createdAt") || f.has("message") && f.has("timestamp"))
		},
		identify: identifyPi,
		codec: func(t *Transcript) codec {
			if t.version < newestPi {
				return codec{keys: []string{"role"}, idKey: "id", decoder: piDecoder}
			}
			return codec{keys: []string{"id", "message"}, idKey: "id", decoder: piDecoder}
		},
		encoder: newPigoEncoder,
	}
}

// piRecord is a record of pi or of pigo, which descends from it.
type piRecord struct {
	Type      string    `json:"type"`
	ID        string    `json:"id"`
	Parent    string    `json:"parentId"`
	Timestamp stamp     `json:"timestamp"`
	Message   piMessage `json:"message"`
	Role      string    `json:"role"` // of a bare message

	Summary   string `json:"summary"`
	FirstKept string `json:"firstKeptEntryId"`
	KeptIndex int    `json:"firstKeptEntryIndex"` // in version 1; the header is 0
	Name      string `json:"name"`
	Provider  string `json:"provider"`
	ModelID   string `json:"modelId"`
	Content   blocks `json:"content"`
}

type piMessage struct {
	Role       string `json:"role"`
	Content    blocks `json:"content"`
	Summary    string `json:"summary"`
	Command    string `json:"command"`
	Error      string `json:"errorMessage"`
	Provider   string `json:"provider"`
	Model      string `json:"model"`
	ToolCallID string `json:"toolCallId"`
	ToolName   string `json:"toolName"`
	IsError    bool   `json:"isError"`
	Usage      struct {
		piUsage
		pigoUsage
	} `json:"usage"`
	UsageOf exportedEntry `json:"usageOf"`
}

// piHeader is the first record of pi or pigo.
type piHeader struct {
	Type, ID, Cwd, Model, Provider  string
	SystemPrompt, ParentSession     string
	ModelID, BranchedFrom           string // in pi's version 1
	Version                         *int
	Timestamp, CreatedAt, UpdatedAt stamp
}

func (h *piHeader) isHeader() bool {
	return h.Type == "session" || h.Type == "" && (h.version() != 0 || h.CreatedAt != stamp{})
}

func (h *piHeader) version() int {
	if h.Version == nil {
		return 0
	}
	return *h.Version
}

var piRoles = []string{"user", "assistant", "toolResult", "compaction", "bashExecution", "custom"}

func piDecoder(r *reader) decoder {
	var state struct{ PastHeader bool }
	return decoder{state: &state, decode: func(rec record) {
		if !state.PastHeader && string(rec.raw) == string(r.Preamble) {
			state.PastHeader = true
			return
		}
		var l piRecord
		d := decoded{flaws: unmarshal(rec.raw, &l), id: l.ID, named: true, time: l.Timestamp}
		if r.postpone(rec, l.Parent) {
			return
		}
		if l.Role != "" {
			d.flaws = unmarshal(rec.raw, &l.Message)
		}
		// A record that is not part of the tree, such as a second header, must not start one.
		d.parent = r.parent(rec, l.ID, l.Parent)
		if l.ID == "" || l.Type == "session" || l.Type == "" && l.Message.Role == "" && l.Parent == "" {
			d.parent = r.tip
		}
		switch l.Type {
		case "message", "":
			if !slices.Contains(piRoles, l.Message.Role) {
				r.unknown(rec, "role", l.Message.Role)
			}
			u := l.Message.Usage
			d.entries, d.use.ExportedFrom = l.Message.entries(), l.Message.UsageOf.entry()
			d.usage = store.Usage{
				InputTokens: u.Input + u.InputTokens, OutputTokens: u.Output + u.OutputTokens,
				CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite, CostUSD: u.Cost.Total,
			}
			if l.ID != "" && !l.Timestamp.IsZero() { // an id is unique only in its file
				d.use.Key = useKey(Pi, l.ID+":"+millis(l.Timestamp.Time))
			}
			if l.Type != "" { // pigo's records have no type, and it keeps its header current
				r.Model, r.Provider = cmp.Or(l.Message.Model, r.Model), cmp.Or(l.Message.Provider, r.Provider)
			}
		case "compaction":
			if l.FirstKept == "" && l.KeptIndex > 0 {
				l.FirstKept = recordID(l.KeptIndex - 1)
			}
			d.entries = []store.Entry{store.Compaction(l.Summary, r.firstEntry(l.FirstKept))}
		case "branch_summary", "custom_message":
			d.entries = []store.Entry{other("user", l.Summary+l.Content.text())}
		case "model_change":
			r.Model, r.Provider = l.ModelID, l.Provider
		case "session_info":
			r.setTitle(l.Name)
		case "thinking_level_change", "label", "custom":
		default:
			r.unknown(rec, "type", l.Type)
		}
		r.emit(rec, d)
	}}
}

func (m *piMessage) entries() []store.Entry {
	switch m.Role {
	case "user":
		return []store.Entry{store.UserMessage(m.Content.text())}
	case "assistant":
		if len(m.Content) == 0 {
			return []store.Entry{other("assistant", m.Error)}
		}
		return m.Content.reply()
	case "toolResult":
		return []store.Entry{toolResult(m.ToolCallID, m.ToolName, m.Content.text(), m.IsError)}
	case "compaction":
		return []store.Entry{store.Compaction(m.Summary, "")}
	}
	return []store.Entry{other(m.Role, cmp.Or(m.Content.text(), m.Command))}
}

// newestPi is the newest version of pi's format, and of pigo's.
const newestPi = 3

func identifyPi(t *Transcript, head []record) error {
	t.version = newestPi
	for _, rec := range head {
		var h piHeader
		bad := unmarshal(rec.raw, &h)
		switch {
		case !h.isHeader():
			continue
		case bad.number != "", h.Version != nil && *h.Version < 1:
			return t.lookAlike(rec.line)
		case h.version() > newestPi:
			return fault.Invalidf("line %d: this is version %d of %s's format; Stemma reads up to version %d", rec.line, h.version(), t.Format, newestPi)
		}
		t.Preamble, t.version = rec.raw, h.version()
		t.Header = Header{
			ID: cmp.Or(h.ID, t.ID), Cwd: h.Cwd, Model: cmp.Or(h.Model, h.ModelID), Provider: h.Provider, SystemPrompt: h.SystemPrompt,
			ForkedFrom: cmp.Or(h.ParentSession, h.BranchedFrom), Created: cmp.Or(h.CreatedAt.Time, h.Timestamp.Time, t.Created), Updated: h.UpdatedAt.Time,
		}
		if strings.HasSuffix(t.ForkedFrom, ".jsonl") {
			t.ForkedFrom = piSessionID(t.ForkedFrom)
		}
		if t.ForkedFrom != "" {
			t.copiedBefore = cmp.Or(h.CreatedAt.Time, h.Timestamp.Time)
		}
		if bad := cmp.Or(h.CreatedAt.unreadable, h.UpdatedAt.unreadable, h.Timestamp.unreadable); bad != "" {
			t.Add(t.Path, rec.line, Repaired, "time %.64q is not RFC 3339 or a Unix time, and is ignored", bad)
		}
		return nil
	}
	t.Add(t.Path, 1, Repaired, "the header is missing, so the session is named after the file")
	return nil
}

// piSessionID returns the id in a path that ends <time>_<id>.jsonl.
func piSessionID(name string) string {
	stem := sidecar(path.Base(strings.ReplaceAll(name, `\`, "/")))
	if _, id, ok := strings.Cut(stem, "Z_"); ok {
		return id
	}
	return stem
}
