package format

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store"
)

// Claude is the format of Claude Code.
const Claude Name = "claude"

func claudeFormat() Format {
	return Format{
		Name: Claude, Aliases: []Name{"claude-code"}, Program: "Claude Code", Agent: "claude", NeedsUUID: true,
		Paths: func(env Env) []string {
			return []string{filepath.Join(env.dir("CLAUDE_CONFIG_DIR", ".claude"), "projects")}
		},
		detect: func(f fields) bool {
			return f.has("parentUuid") || f.kind() != "" && f.has("sessionId") || f.has("leafUuid")
		},
		headKey:  "uuid",
		identify: identifyClaude,
		codec: func(*Transcript) codec {
			return codec{keys: []string{"type", "sessionId"}, idKey: "uuid", decoder: claudeDecoder}
		},
		encoder: func(o *output) encoder { return claudeEncoder{o} },
	}
}

type claudeRecord struct {
	Type          string `json:"type"`
	Subtype       string `json:"subtype"`
	UUID          string `json:"uuid"`
	Parent        string `json:"parentUuid"`
	LogicalParent string `json:"logicalParentUuid"`
	Timestamp     stamp  `json:"timestamp"`
	Cwd           string `json:"cwd"`
	IsSidechain   bool   `json:"isSidechain"`
	IsMeta        bool   `json:"isMeta"`
	IsSummary     bool   `json:"isCompactSummary"`
	IsAPIError    bool   `json:"isApiErrorMessage"`
	PromptSource  string `json:"promptSource"`
	RequestedIn   string `json:"requestSessionId"`
	CustomTitle   string `json:"customTitle"`
	AITitle       string `json:"aiTitle"`
	Summary       string `json:"summary"`
	Origin        struct {
		Kind string `json:"kind"`
	} `json:"origin"`
	ForkedFrom struct {
		SessionID string `json:"sessionId"`
	} `json:"forkedFrom"`
	Message struct {
		ID      string      `json:"id"`
		Model   string      `json:"model"`
		Content blocks      `json:"content"`
		Usage   claudeUsage `json:"usage"`
	} `json:"message"`
	Attachment struct {
		Type   string `json:"type"`
		Mode   string `json:"commandMode"`
		IsMeta bool   `json:"isMeta"`
		Prompt blocks `json:"prompt"`
	} `json:"attachment"`
	Compact struct {
		Preserved struct {
			UUIDs []string `json:"uuids"`
		} `json:"preservedMessages"`
		Segment struct {
			Head string `json:"headUuid"`
		} `json:"preservedSegment"`
	} `json:"compactMetadata"`
}

// claudeReader straightens Claude Code's tree, which branches where the
// conversation does not: at parallel tool results, and at bookkeeping records.
type claudeReader struct {
	*reader
	recent    map[string]bool // the last record of conversation, and those since
	step      map[string]bool // the records of the last reply and since; true from its first result on
	answered  bool
	replyID   string
	counted   claudeUsage // each record of a reply repeats its usage
	firstKept string
	mainHead  string // the last record outside a sidechain
	titled    bool
}

func claudeDecoder(r *reader) func(record) {
	c := &claudeReader{reader: r, recent: map[string]bool{}, step: map[string]bool{}}
	return c.decode
}

func (c *claudeReader) decode(rec record) {
	var l claudeRecord
	d := decoded{badField: unmarshal(rec.raw, &l), id: l.UUID, time: l.Timestamp}
	if c.postpone(rec, l.Parent) {
		return
	}
	c.describe(&l)
	repeated := c.known(l.UUID)
	d.entries = c.entries(rec, &l)
	d.parent = c.place(rec, &l, d.entries)
	if !repeated {
		c.track(&l, &d)
	}
	c.emit(rec, d)
	if repeated {
		c.recent[l.UUID] = true
	}

	// Early versions wrote sub-agents into the main file, as other roots.
	if !l.IsSidechain && l.UUID != "" || c.mainHead == d.parent && l.UUID == "" || c.Owner != "" {
		c.mainHead = c.tip
	}
	c.Head = cmp.Or(c.mainHead, c.tip)
	if source := cmp.Or(l.ForkedFrom.SessionID, l.RequestedIn); source != "" && source != c.ID && c.Owner == "" {
		c.ForkedFrom, c.ForkedAt = source, c.tip
	}
}

func (c *claudeReader) describe(l *claudeRecord) {
	c.Cwd = cmp.Or(c.Cwd, l.Cwd)
	switch {
	case l.Type == "custom-title":
		c.Title, c.titled = l.CustomTitle, true
	case (l.Type == "ai-title" || l.Type == "summary") && !c.titled:
		c.Title = cmp.Or(l.AITitle, l.Summary)
	case l.Subtype == "compact_boundary":
		c.firstKept = c.firstEntry(l.Compact.Segment.Head)
		if kept := l.Compact.Preserved.UUIDs; len(kept) > 0 {
			c.firstKept = c.firstEntry(kept[0])
		}
	}
}

func (c *claudeReader) entries(rec record, l *claudeRecord) []store.Entry {
	content := l.Message.Content
	switch {
	case l.Type == "assistant" && (l.IsAPIError || l.Message.Model == "<synthetic>"):
		return []store.Entry{other("assistant", content.text())}
	case l.Type == "assistant":
		c.Model = cmp.Or(l.Message.Model, c.Model)
		return content.reply()
	case l.Attachment.Type == "queued_command" && l.Attachment.Mode == "prompt" && !l.Attachment.IsMeta:
		// A prompt typed while the agent was working.
		return []store.Entry{l.prompt(l.Attachment.Prompt.text())}
	case l.Type != "user":
		return nil
	case l.IsSummary:
		kept := c.firstKept
		c.firstKept = ""
		return []store.Entry{store.Compaction(content.text(), kept)}
	}
	var entries []store.Entry
	for _, b := range content {
		if b.Type == "tool_result" {
			output := b.Content.text()
			entries = append(entries, toolResult(b.ToolUseID, "", output, b.IsError))
			c.attachSpilled(rec, output)
		}
	}
	if text := content.text(); text != "" || entries == nil {
		entries = append(entries, l.prompt(text))
	}
	return entries
}

// prompt tells what a person sent from what Claude Code put in the user's role.
func (l *claudeRecord) prompt(text string) store.Entry {
	injected := l.IsMeta || l.PromptSource == "system" || l.Origin.Kind == "task-notification" ||
		l.PromptSource == "" && hasAnyPrefix(text, "<command-name>", "<command-message>", "<local-command-", "<bash-input>",
			"<bash-stdout>", "<bash-stderr>", "<task-notification>", "[Request interrupted by user") ||
		l.PromptSource == "" && hasAnyPrefix(text, "<system-reminder>") && strings.HasSuffix(strings.TrimSpace(text), "</system-reminder>")
	if injected {
		return other("user", text)
	}
	return store.UserMessage(text)
}

// place returns the entry that a record goes under.
func (c *claudeReader) place(rec record, l *claudeRecord, entries []store.Entry) string {
	parent := l.Parent
	if parent == "" && c.known(l.LogicalParent) {
		parent = l.LogicalParent
	}
	afterResult, inStep := c.step[parent]
	isResult := len(entries) > 0 && entries[0].Type == store.EntryToolResult
	sameReply := l.Message.ID != "" && l.Message.ID == c.replyID
	switch {
	case l.UUID == "", len(c.nodes) == 0 && parent == "", parent == "" && l.Subtype == "compact_boundary":
		return c.tip
	case c.recent[parent], inStep && (afterResult || isResult || sameReply || entries == nil):
		return c.tip
	}
	clear(c.recent)
	clear(c.step)
	return c.parent(rec, l.UUID, parent)
}

// track notes the record for place, and counts each reply's usage once.
func (c *claudeReader) track(l *claudeRecord, d *decoded) {
	if l.UUID == "" {
		return
	}
	has := func(kind store.EntryType) bool {
		return slices.ContainsFunc(d.entries, func(e store.Entry) bool { return e.Type == kind })
	}
	newReply := l.Type == "assistant" && (l.Message.ID == "" || l.Message.ID != c.replyID)
	const maxTracked = 4096
	if newReply || has(store.EntryUserMessage) || len(c.step) == maxTracked {
		clear(c.step)
		c.answered = false
	}
	if len(d.entries) > 0 && d.entries[0].Type != store.EntryOther || len(c.recent) == maxTracked {
		clear(c.recent)
	}
	c.answered = c.answered || has(store.EntryToolResult)
	c.recent[l.UUID], c.step[l.UUID] = true, c.answered
	if newReply {
		c.replyID, c.counted = l.Message.ID, claudeUsage{}
	}
	if l.Type == "assistant" {
		more := func(total int64, counted *int64) int64 {
			n := max(0, total-*counted)
			*counted += n
			return n
		}
		u := l.Message.Usage
		d.usage = store.Usage{
			InputTokens: more(u.Input, &c.counted.Input), OutputTokens: more(u.Output, &c.counted.Output),
			CacheReadTokens: more(u.CacheRead, &c.counted.CacheRead), CacheWriteTokens: more(u.CacheWrite, &c.counted.CacheWrite),
		}
	}
}

var spilledOutput = regexp.MustCompile(`[/\\]([\w-]+)[/\\]tool-results[/\\](\w[\w.-]*)`)

// attachSpilled finds the file that a result was too large for. A fork's is in
// its source's folder, so it is looked for beside the transcript by its last names.
func (c *claudeReader) attachSpilled(rec record, output string) {
	if !strings.HasPrefix(output, "<persisted-output>") || c.Owner != "" {
		return
	}
	m := spilledOutput.FindStringSubmatch(output)
	if m == nil {
		return
	}
	f := File{Name: "tool-results/" + m[2], Path: path.Join(path.Dir(c.Path), m[1], "tool-results", m[2])}
	if slices.ContainsFunc(c.Files, func(have File) bool { return have.Name == f.Name }) {
		return
	}
	if info, err := fs.Lstat(c.in.FS, f.Path); err == nil && info.Mode().IsRegular() {
		c.Files = append(c.Files, f)
	} else {
		c.problem(rec.line, Note, "the tool's full output is in %s/%s, which is not here", m[1], f.Name)
	}
}

var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// IsUUID reports whether id is a UUID.
func IsUUID(id string) bool { return uuidPattern.MatchString(id) }

// identifyClaude follows Claude Code, for which the file's name is the id,
// unless the file has been renamed to something that cannot be one.
func identifyClaude(t *Transcript, head []record) error {
	var session, agent string
	for _, rec := range head {
		var l struct {
			SessionID   string `json:"sessionId"`
			AgentID     string `json:"agentId"`
			UUID        string `json:"uuid"`
			IsSidechain bool   `json:"isSidechain"`
		}
		unmarshal(rec.raw, &l)
		session = cmp.Or(l.SessionID, session)
		if l.UUID != "" {
			if l.IsSidechain {
				agent = l.AgentID
			}
			break
		}
	}
	dir := path.Dir(t.Path)
	switch {
	case path.Base(dir) == "subagents":
		t.Owner = session
		if folder := path.Base(path.Dir(dir)); IsUUID(folder) || session == "" {
			t.Owner = folder
		}
	case agent != "":
		t.ID, t.Owner = "agent-"+agent, session
	case !IsUUID(t.ID):
		t.ID = cmp.Or(session, t.ID)
	}
	if t.Owner != "" {
		var meta struct{ Description string }
		if data, err := t.in.readSmall(sidecar(t.Path) + ".meta.json"); err == nil && json.Unmarshal(data, &meta) == nil {
			t.Title = meta.Description
		}
	}
	t.findClaudeSidecar()
	return nil
}

// findClaudeSidecar adds the sub-agents and files in the folder beside a transcript.
func (t *Transcript) findClaudeSidecar() {
	dir := sidecar(t.Path)
	if t.Owner != "" || dir == t.Path || !t.in.exists(dir) {
		return
	}
	t.in.walkFiles(t, dir, func(f File) {
		if strings.HasPrefix(f.Name, "subagents/") && strings.HasPrefix(path.Base(f.Name), "agent-") && path.Ext(f.Name) == ".jsonl" {
			t.related = append(t.related, f.Path)
		} else {
			t.Files = append(t.Files, f)
		}
	})
}

// sidecar returns a transcript's path without its extension: the folder of its sub-agents and files.
func sidecar(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
