package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/stemma-store/stemma/store"
)

// geminiRecord is a line of the log. One with an id is a message, which replaces any earlier one with that id.
type geminiRecord struct {
	ID       string            `json:"id"`
	Messages []json.RawMessage `json:"messages"`
	RewindTo string            `json:"$rewindTo"`
	Set      struct {
		Summary  string            `json:"summary"`
		Messages []json.RawMessage `json:"messages"` // these replace all
	} `json:"$set"`
	Patch *struct {
		geminiUpdate
		Updates   []geminiUpdate `json:"updates"`
		RemoveIDs []string       `json:"removeIds"`
	} `json:"$patch"`
}

type geminiUpdate struct {
	ID      string          `json:"id"`
	Content json.RawMessage `json:"content"`
}

// geminiReader replays a log as entries that never change. A message that is
// written again yields only what it has gained, such as a call's result. If
// what was yielded is no longer true, a branch starts before that message.
type geminiReader struct {
	*reader
	geminiState

	order []*geminiSeen // the conversation as it stands
	seen  map[string]*geminiSeen
	reply *geminiSeen // the last, whose results the next user message repeats
	// changed is the place in order of the first message that is not as it was yielded; -1 for none.
	changed  int
	replayed int

	// opening are the records before the first prompt or reply. If none comes, they are no session.
	opening    []record
	begun      bool
	compaction *geminiCompaction // one that is being written
	// foreignReply is the line of the first reply that has another program's word for its type.
	foreignReply int
}

type geminiState struct {
	PastHeader bool
	// Recent are the lines of the last messages, which a later reading looks at again.
	Recent []extent
}

// geminiSeen is what is remembered of a message.
type geminiSeen struct {
	id      string
	index   int    // in order
	line    int    // of its last record
	at      extent // the same
	raw     span   // the same
	patched *span  // its content, if a patch has changed the text
	text    uint64 // a hash

	parent, first string // the entry before its first, and that one
	calls         map[string]*geminiSeenCall
	counted       store.Usage
	kind          store.EntryType // a user or agent message, or else other
	removed       bool            // Gemini no longer has it
	stays         bool            // it stays in the history if it is removed, as by compression
}

type geminiSeenCall struct {
	args, result uint64 // hashes; result is 0 unless the call's own record gave it
	answered     bool
}

func geminiDecoder(r *reader) decoder {
	g := &geminiReader{reader: r, seen: map[string]*geminiSeen{}, changed: -1}
	return decoder{decode: g.decode, finish: g.finish, state: &g.geminiState}
}

func (g *geminiReader) decode(rec record) {
	switch {
	case !g.PastHeader && bytes.Equal(rec.raw, g.Preamble):
		g.PastHeader = true
		return
	case g.begun:
	case g.resumed != nil:
		g.recall()
	case !hasGeminiConversation(rec) && len(g.opening) < maxListed:
		g.opening = append(g.opening, rec)
		return
	}
	g.begun = true
	for _, early := range g.opening {
		g.apply(early)
	}
	g.opening = nil
	g.apply(rec)
}

// hasGeminiConversation reports whether a record has anything but notices and injected context.
func hasGeminiConversation(rec record) bool {
	var l geminiRecord
	unmarshal(rec.raw, &l)
	return slices.ContainsFunc(slices.Concat(l.Messages, l.Set.Messages, []json.RawMessage{rec.raw}), func(raw json.RawMessage) bool {
		var m geminiMessage
		unmarshal(raw, &m)
		if m.Type == "user" {
			return m.Content.text("") != "" || m.Content.allText() == ""
		}
		return !slices.Contains([]string{"", "info", "warning", "error"}, m.Type) || m.Type == "" && m.ID != ""
	})
}

// recall brings back what a resumed reading has to know of the last messages.
func (g *geminiReader) recall() {
	for _, at := range g.Recent {
		rec, ok := g.recordAt(at)
		if !ok {
			g.needsAll()
			return
		}
		var m geminiMessage
		unmarshal(rec.raw, &m)
		s := g.add(m.ID)
		s.at = at
		g.gains(s, &m)
	}
}

func (g *geminiReader) finish() {
	if g.foreignReply > 0 && g.reply == nil && !g.needsAll() {
		g.fail(g.lookAlike(g.foreignReply))
	}
	if g.compaction != nil {
		g.state = nil // the rest of it may be on its way
		if !g.in.Live {
			g.endCompaction()
		}
	}
	if !g.begun {
		return
	}
	const remembered = 4
	g.Recent = nil
	for _, s := range g.order[max(0, len(g.order)-remembered):] {
		if s.at.End == 0 || s.removed || s.patched != nil {
			g.Recent = nil // it would not be recalled as it is
			continue
		}
		g.Recent = append(g.Recent, s.at)
	}
}

func (g *geminiReader) apply(rec record) {
	var l geminiRecord
	bad := unmarshal(rec.raw, &l)
	if l.Set.Summary != "" {
		g.setTitle(l.Set.Summary)
	}
	if l.ID != "" && l.Patch == nil {
		if g.put(rec, rec.raw) {
			return
		}
	} else if l.RewindTo != "" || l.Patch != nil || l.Messages != nil || l.Set.Messages != nil {
		g.edit(rec, &l)
	}
	g.branch(rec)
	g.emit(rec, decoded{parent: g.tip, flaws: bad})
}

// put takes a message, and reports whether it has yielded it with rec as the payload.
func (g *geminiReader) put(rec record, raw []byte) bool {
	var m geminiMessage
	bad := unmarshal(raw, &m)
	s := g.seen[m.ID]
	switch {
	case s == nil && g.readBefore(m.ID):
		g.needsAll()
	case s == nil && g.compaction != nil && !g.isCopy(&m):
		g.endCompaction()
	}
	differs := s != nil && s.differs(&m)
	if s == nil {
		s = g.add(m.ID)
	}
	at, err := g.in.spool.write(raw)
	g.fail(err)
	s.line, s.at, s.raw, s.patched = rec.line, rec.at, at, nil
	if differs {
		g.noteChange(s)
		return false
	}
	g.show(rec, s, &m, bad)
	return true
}

func (g *geminiReader) add(id string) *geminiSeen {
	s := &geminiSeen{id: id, index: len(g.order), parent: g.tip}
	g.order, g.seen[id] = append(g.order, s), s
	return s
}

// differs reports whether a message has changed in what has been yielded of it.
func (s *geminiSeen) differs(m *geminiMessage) bool {
	if s.kind == store.EntryOther {
		return false
	}
	return s.text != m.Content.textHash() || slices.ContainsFunc(m.calls(), func(c geminiCall) bool {
		was := s.calls[cmp.Or(c.ID, c.Name)]
		result, ended := c.result()
		return was != nil && (was.args != hash(arguments(c.Args)) || ended && was.result != 0 && was.result != hash(result.Content))
	})
}

// show yields what a message has gained.
func (g *geminiReader) show(rec record, s *geminiSeen, m *geminiMessage, bad flaws) {
	d := decoded{id: m.ID, parent: g.tip, time: m.Timestamp, flaws: bad, hasUsage: m.Tokens != nil}
	isFirst := s.kind == ""
	d.entries, d.usage = g.gains(s, m)
	if rec.raw == nil && !isFirst && d.entries == nil && d.usage == (store.Usage{}) {
		return
	}
	if g.known(m.ID) {
		d.id += againMark + strconv.Itoa(g.emitted)
	}
	if IsUUID(m.ID) {
		d.use.Key = useKey(Gemini, m.ID+":"+millis(m.Timestamp.Time))
	}
	switch m.Type {
	case "gemini":
		g.Model = cmp.Or(m.Model, g.Model)
	case "user":
		d.foreign = m.Content.allText() == "" && m.Content.responses() == nil
	case "info", "warning", "error":
	default:
		g.unknown(rec, "type", m.Type)
		if m.Model != "" {
			g.foreignReply = cmp.Or(g.foreignReply, rec.line)
		}
	}
	g.emit(rec, d)
	if isFirst {
		s.first = g.firstEntry(d.id)
	}
}

// gains returns what a message has that has not been yielded, and notes that it now has been.
func (g *geminiReader) gains(s *geminiSeen, m *geminiMessage) (entries []store.Entry, usage store.Usage) {
	if s.kind == "" {
		entries = g.open(s, m)
	}
	if g.compaction != nil && s.kind == store.EntryOther {
		return entries, usage
	}
	for _, response := range m.Content.responses() {
		if call := g.lastCall(cmp.Or(response.ID, response.Name)); call != nil && !call.answered {
			output, failed := response.output()
			entries, call.answered = append(entries, toolResult(response.ID, response.Name, output, failed)), true
		}
	}
	if s.kind != store.EntryAgentMessage {
		return entries, usage
	}
	var results []store.Entry
	for _, c := range m.calls() {
		key, args := cmp.Or(c.ID, c.Name), arguments(c.Args)
		if s.calls[key] == nil {
			if s.calls == nil {
				s.calls = map[string]*geminiSeenCall{}
			}
			entries, s.calls[key] = append(entries, store.ToolCall(c.ID, c.Name, args)), &geminiSeenCall{args: hash(args)}
		}
		if result, ended := c.result(); ended && !s.calls[key].answered {
			results, s.calls[key].answered, s.calls[key].result = append(results, result), true, hash(result.Content)
		}
	}
	return append(entries, results...), usageBeyond(&s.counted, m.usage())
}

// lastCall returns a call of the last reply, or nil.
func (g *geminiReader) lastCall(key string) *geminiSeenCall {
	if g.reply == nil {
		if g.begun {
			g.needsAll()
		}
		return nil
	}
	return g.reply.calls[key]
}

// open decides what a new message is, and returns its first entries.
func (g *geminiReader) open(s *geminiSeen, m *geminiMessage) []store.Entry {
	s.kind, s.text = store.EntryOther, m.Content.textHash()
	switch {
	case m.isSummary():
		g.compaction = &geminiCompaction{message: s, summary: m.Content.text("")}
		return nil
	case g.compaction != nil && g.isCopy(m):
		if m.isPrompt() {
			g.compaction.copiedPrompts++
		}
		return nil
	case m.isPrompt():
		s.kind = store.EntryUserMessage
		// On resuming, Gemini removes such prompts, which it takes for commands.
		s.stays = s.stays || hasAnyPrefix(m.Content.text(""), "/", "?")
	case m.Type == "gemini":
		s.kind, g.reply = store.EntryAgentMessage, s
	}
	return m.opening()
}
