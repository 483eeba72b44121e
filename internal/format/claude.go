package format

import (
	"cmp"
	"path/filepath"
	"slices"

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
	Type         string `json:"type"`
	Subtype      string `json:"subtype"`
	UUID         string `json:"uuid"`
	Parent       string `json:"parentUuid"`
	Timestamp    stamp  `json:"timestamp"`
	Cwd          string `json:"cwd"`
	IsSidechain  bool   `json:"isSidechain"`
	AgentID      string `json:"agentId"`
	IsMeta       bool   `json:"isMeta"`
	IsSummary    bool   `json:"isCompactSummary"`
	IsAPIError   bool   `json:"isApiErrorMessage"`
	PromptSource string `json:"promptSource"`
	RequestedIn  string `json:"requestSessionId"`
	CustomTitle  string `json:"customTitle"`
	AITitle      string `json:"aiTitle"`
	Summary      string `json:"summary"`
	Leaf         string `json:"leafUuid"`
	Description  string `json:"description"`
	Origin       struct {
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
	// TurnUsage is where an export puts a usage that Claude Code must not take for its context's size.
	TurnUsage  claudeUsage   `json:"turnUsage"`
	UsageOf    exportedEntry `json:"usageOf"`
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

// claudeParsed is a record with its fields.
type claudeParsed struct {
	record
	claudeRecord
	flaws
}

type claudeReader struct {
	*reader
	claudeState
	tree claudeTree

	// waiting are records whose meaning depends on one that is still to come.
	waiting      []*claudeParsed
	waitingBytes int

	titles []LeafTitle             // in file order; LeafID is set only for a summary
	agents map[uint64]*inlineAgent // by the hash of a record's or an agent's id
}

type claudeState struct {
	// Recent are the last records from which the history simply goes on.
	Recent []string
	// Replies are the last few, since each record of a reply repeats its usage.
	Replies []claudeCounted
	// FirstKept is from a compaction's boundary, for the summary that follows.
	FirstKept string
	// Named is set once a person has given the session its title.
	Named bool
	// Launching is set between the model's call for a command and that command.
	Launching bool
}

type claudeCounted struct {
	ID    string
	Usage store.Usage
}

func claudeDecoder(r *reader) decoder { return newClaudeReader(r).decoder() }

func newClaudeReader(r *reader) *claudeReader {
	return &claudeReader{reader: r, tree: newClaudeTree(), agents: map[uint64]*inlineAgent{}}
}

func (c *claudeReader) decoder() decoder {
	return decoder{decode: func(rec record) { c.decodeParsed(parseClaude(rec)) }, finish: c.finish, state: &c.claudeState}
}

func parseClaude(rec record) *claudeParsed {
	l := &claudeParsed{record: rec}
	l.flaws = unmarshal(rec.raw, &l.claudeRecord)
	return l
}

// decodeParsed holds records back in two cases: after a command, until it is clear
// what kind that is; and at the start, until the file has more than summaries.
func (c *claudeReader) decodeParsed(l *claudeParsed) {
	if c.releasing { // nothing may wait any longer
		c.flush(outcomeUnknown)
		c.take(l, outcomeUnknown)
		return
	}
	if len(c.waiting) > 0 {
		outcome := l.commandOutcome()
		undecided := l.UUID == "" || c.waiting[0].UUID != "" && outcome == outcomeUnknown
		if undecided && c.waitingBytes < maxWaiting {
			c.waiting, c.waitingBytes = append(c.waiting, l), c.waitingBytes+len(l.raw)
			return
		}
		c.flush(outcome)
	}
	if l.isCommand() || l.UUID == "" && l.Type != "user" && l.Type != "assistant" && c.emitted == 0 {
		c.waiting = []*claudeParsed{l}
		return
	}
	c.take(l, outcomeUnknown)
}

func (c *claudeReader) flush(outcome commandOutcome) {
	waiting := c.waiting
	c.waiting, c.waitingBytes = nil, 0
	for _, l := range waiting {
		c.take(l, outcome)
	}
}

func (c *claudeReader) finish() {
	onlySummaries := c.emitted == 0 && c.batch == nil &&
		slices.ContainsFunc(c.waiting, func(l *claudeParsed) bool { return l.Type == "summary" && l.Leaf != "" }) &&
		!slices.ContainsFunc(c.waiting, func(l *claudeParsed) bool { return l.UUID != "" })
	if onlySummaries {
		for _, l := range c.waiting {
			c.describe(&l.claudeRecord)
		}
		c.waiting = nil
	}
	c.flush(outcomeUnknown)
	c.release()
	c.chooseTitle()
}

// take turns a record into entries.
func (c *claudeReader) take(l *claudeParsed, outcome commandOutcome) {
	if c.postpone(l.record, l.Parent) {
		return
	}
	if l.IsSidechain && c.Owner == "" {
		c.takeInline(l)
		return
	}
	c.describe(&l.claudeRecord)
	d := decoded{flaws: l.flaws, id: l.UUID, time: l.Timestamp, parent: c.tip}
	d.entries = c.entries(l, outcome)
	d.foreign = !c.understood && l.isForeign()
	if (l.Type == "user" || l.Type == "assistant") && l.Message.Content == nil && l.field == "" {
		c.problem(l.line, Repaired, "the message has no content, and is kept only in the payload")
		d.entries, d.foreign = nil, true
	}
	source := cmp.Or(l.ForkedFrom.SessionID, l.RequestedIn)
	copied := source != "" && source != c.ID && source != c.Owner
	if _, repeated := c.nodes[hash(l.UUID)]; l.UUID != "" && !repeated {
		d.parent = c.place(l, d.entries)
		if l.Type == "assistant" {
			d.usage, d.use = c.count(&l.claudeRecord), Use{Key: useKey(Claude, cmp.Or(l.Message.ID, l.UUID)), Copied: copied, ExportedFrom: l.UsageOf.entry()}
		}
	}
	c.emit(l.record, d)
	c.tree.extend(c.tip)
	if copied && c.Owner == "" {
		c.ForkedFrom, c.ForkedAt = source, c.tip
	}
}

// takeInline gives a sub-agent's record to a child, as version 1.0 wrote them in the main
// file. The owner keeps the record too, outside its history, so that it can be written back.
func (c *claudeReader) takeInline(l *claudeParsed) {
	if c.batch != nil { // a log has no branch that its SDK did not make
		c.emit(l.record, decoded{id: l.UUID, time: l.Timestamp, parent: c.tip})
		return
	}
	if c.needsAll() {
		return
	}
	agent := cmp.Or(c.agents[hash(l.AgentID)], c.agents[hash(l.Parent)])
	if agent == nil {
		agent = c.addInlineAgent(cmp.Or(l.AgentID, l.UUID, recordID(c.emitted)), l.Timestamp)
	}
	for _, id := range []string{l.AgentID, l.UUID} {
		if id != "" {
			c.agents[hash(id)] = agent
		}
	}
	c.fail(agent.records.add(l.record))

	d := decoded{id: l.UUID, time: stamp{Time: l.Timestamp.Time}}
	if c.known(l.Parent) {
		d.parent = fitName(l.Parent)
	}
	tip := c.tip
	c.emit(l.record, d)
	c.tip, c.Head = tip, tip
}

func (c *claudeReader) describe(l *claudeRecord) {
	c.Cwd = cmp.Or(c.Cwd, l.Cwd)
	switch {
	case l.Type == "custom-title":
		c.setTitle(l.CustomTitle)
		c.Named = true
	case l.Type == "ai-title", l.Type == "summary":
		c.titles = append(c.titles, LeafTitle{l.Leaf, cmp.Or(l.AITitle, l.Summary)})
	case l.Type == "agent_metadata" && c.Owner != "": // how the SDK sends a sub-agent's .meta.json
		c.Title = l.Description
	case l.Subtype == "compact_boundary":
		first := l.Compact.Segment.Head
		if kept := l.Compact.Preserved.UUIDs; len(kept) > 0 {
			first = kept[0]
		}
		c.FirstKept = c.firstEntry(first)
	}
}

// chooseTitle takes the last title that is this session's. A summary is of the
// session that has its leaf, which is often in another file.
func (c *claudeReader) chooseTitle() {
	for _, t := range c.titles {
		c.notePastTitle(t.Title)
		switch {
		case t.LeafID != "" && !c.known(t.LeafID):
			c.OtherTitles = append(c.OtherTitles, t)
		case !c.Named:
			c.Title = t.Title
		}
	}
}

func (c *claudeReader) entries(l *claudeParsed, outcome commandOutcome) []store.Entry {
	content := l.Message.Content
	switch {
	case l.Type == "assistant" && l.isSynthetic():
		return []store.Entry{other("assistant", content.text())}
	case l.Type == "assistant":
		c.Model, c.Launching = cmp.Or(l.Message.Model, c.Model), false
		return content.reply()
	case l.isQueuedPrompt():
		return []store.Entry{l.prompt(l.Attachment.Prompt.text())}
	case l.Type != "user":
		return nil
	case l.IsSummary:
		kept := c.FirstKept
		c.FirstKept = ""
		return []store.Entry{store.Compaction(content.text(), kept)}
	case l.isCommand() && !c.Launching:
		return []store.Entry{l.command(outcome)}
	}
	var entries []store.Entry
	for _, b := range content {
		if b.Type == "tool_result" {
			output, tool := b.Content.text(), c.calls[b.ToolUseID].Tool
			entries = append(entries, toolResult(b.ToolUseID, "", output, b.IsError))
			c.Launching = c.Launching || tool == "Skill" || tool == "SlashCommand"
			c.attachSpilled(l.record, output)
		}
	}
	c.Launching = c.Launching && (entries != nil || l.isCommand() || l.IsMeta)
	if text := content.text(); text != "" || entries == nil {
		entries = append(entries, l.prompt(text))
	}
	return entries
}

func (l *claudeRecord) isSynthetic() bool { return l.IsAPIError || l.Message.Model == "<synthetic>" }

// isQueuedPrompt reports whether this is a prompt that was typed while the agent was working.
func (l *claudeRecord) isQueuedPrompt() bool {
	return l.Attachment.Type == "queued_command" && l.Attachment.Mode == "prompt" && !l.Attachment.IsMeta
}

// isForeign reports whether a record has text under a type that Claude Code does not give to any.
func (l *claudeParsed) isForeign() bool {
	own := []string{"user", "assistant", "system", "attachment", "progress", "queue-operation", "api-request-blob"}
	return !slices.Contains(own, l.Type) && slices.ContainsFunc([]string{"message", "content", "parts", "text", "role"}, fieldsOf(l.raw).has)
}

// count returns the usage that a record adds to that of the earlier records of its reply.
func (c *claudeReader) count(l *claudeRecord) store.Usage {
	const remembered = 8
	i := slices.IndexFunc(c.Replies, func(r claudeCounted) bool { return r.ID == l.Message.ID && r.ID != "" })
	if i < 0 {
		c.Replies = append(c.Replies[max(0, len(c.Replies)-remembered+1):], claudeCounted{ID: l.Message.ID})
		i = len(c.Replies) - 1
	}
	u := cmp.Or(l.TurnUsage, l.Message.Usage)
	return usageBeyond(&c.Replies[i].Usage, store.Usage{InputTokens: u.Input, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite})
}
