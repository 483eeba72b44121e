package format

import (
	"slices"

	"github.com/stemma-store/stemma/store"
)

// edit applies a record that acts on several messages.
func (g *geminiReader) edit(rec record, l *geminiRecord) {
	if g.needsAll() {
		return
	}
	listed := map[string]bool{}
	for _, raw := range slices.Concat(l.Messages, l.Set.Messages) {
		if id := rawText(fieldsOf(raw)["id"]); id != "" {
			listed[id] = true
			g.put(record{line: rec.line}, raw)
		}
	}
	if l.Set.Messages != nil {
		for _, s := range g.order {
			if !listed[s.id] {
				g.remove(s)
			}
		}
	}
	if l.Patch != nil {
		for _, update := range append(l.Patch.Updates, l.Patch.geminiUpdate) {
			g.patch(update)
		}
		for _, id := range l.Patch.RemoveIDs {
			g.remove(g.seen[id])
		}
	}
	g.endCompaction()
	if l.RewindTo != "" {
		g.rewind(rec, l.RewindTo)
	}
}

// geminiCompaction is a compression of the chat. Gemini writes the summary, then
// copies of the messages that it keeps, and then it removes the earlier ones.
type geminiCompaction struct {
	message       *geminiSeen
	summary       string
	copiedPrompts int
}

// isCopy reports whether a message that follows a summary is one of those that are kept.
func (g *geminiReader) isCopy(m *geminiMessage) bool {
	if !m.isPrompt() {
		return m.Model == "" && m.Tokens == nil && !m.isSummary()
	}
	text := m.Content.textHash()
	return slices.ContainsFunc(g.order, func(s *geminiSeen) bool { return s.kind == store.EntryUserMessage && s.text == text })
}

// endCompaction yields the summary, now that it is known what it keeps.
func (g *geminiReader) endCompaction() {
	c := g.compaction
	if c == nil {
		return
	}
	g.compaction = nil
	before := g.order[:min(len(g.order), c.message.index)]
	anyRemoved := slices.ContainsFunc(before, func(s *geminiSeen) bool { return s.removed })
	firstKept := ""
	for _, s := range slices.Backward(before) {
		if s.kind == store.EntryUserMessage && (c.copiedPrompts > 0 || anyRemoved && !s.removed) {
			firstKept = s.first
			c.copiedPrompts--
		}
	}
	g.emit(record{line: c.message.line}, decoded{parent: g.tip, entries: []store.Entry{store.Compaction(c.summary, firstKept)}})
}

// patch takes new content for a message. Most patches restate it, or shorten a tool's output for the model.
func (g *geminiReader) patch(update geminiUpdate) {
	s := g.seen[update.ID]
	if s == nil || s.kind == store.EntryOther || update.Content == nil {
		return
	}
	var content geminiParts
	unmarshal(update.Content, &content)
	if content.textHash() == s.text || content.text("") == "" {
		return
	}
	at, err := g.in.spool.write(update.Content)
	g.fail(err)
	s.patched = &at
	g.noteChange(s)
}

func (g *geminiReader) remove(s *geminiSeen) {
	if s == nil || s.removed {
		return
	}
	s.removed, s.stays = true, s.stays || g.compaction != nil
	if s.kind != store.EntryOther && !s.stays {
		g.noteChange(s)
	}
}

func (g *geminiReader) noteChange(s *geminiSeen) {
	if !g.needsAll() && (g.changed < 0 || s.index < g.changed) {
		g.changed = s.index
	}
}

func (g *geminiReader) rewind(rec record, id string) {
	s := g.seen[id]
	if s == nil {
		g.problem(rec.line, Repaired, "this rewinds to %.64q, which is missing, so all messages stay in the history", id)
		return
	}
	g.cutAt(s.index)
}

// cutAt takes the conversation back to before a message, and returns that and the later ones.
func (g *geminiReader) cutAt(index int) []*geminiSeen {
	later := slices.Clone(g.order[index:])
	g.order, g.tip = g.order[:index], later[0].parent
	for _, s := range later {
		delete(g.seen, s.id)
	}
	return later
}

// branch yields the conversation anew from the first message that has changed, if any has.
func (g *geminiReader) branch(rec record) {
	from := g.changed
	g.changed = -1
	if from < 0 || from >= len(g.order) {
		return
	}
	// Each change costs all that follows it, so their total is held to a multiple of the file.
	if g.replayed+len(g.order)-from > 8*g.Records+maxListed {
		g.problem(rec.line, Repaired, "earlier messages change too often to make a branch for each change; this one is kept only in the payload")
		return
	}
	if from < len(g.order)-1 {
		g.problem(rec.line, Note, "this changes or removes an earlier message, so the history goes on from there on a new branch; the old one stays in the tree")
	}
	for _, old := range g.cutAt(from) {
		g.replayed++
		if old.removed && !old.stays {
			continue
		}
		m := g.load(old)
		if g.compaction != nil && !g.isCopy(m) {
			g.endCompaction()
		}
		s := g.add(old.id)
		s.line, s.at, s.raw, s.patched, s.removed, s.stays = old.line, old.at, old.raw, old.patched, old.removed, old.stays
		g.show(record{line: s.line}, s, m, flaws{})
	}
	g.endCompaction()
}

// load returns a message as it stands now.
func (g *geminiReader) load(s *geminiSeen) *geminiMessage {
	m := new(geminiMessage)
	raw, err := g.in.spool.read(s.raw)
	g.fail(err)
	unmarshal(raw, m)
	if s.patched != nil {
		raw, err = g.in.spool.read(*s.patched)
		g.fail(err)
		m.Typed = nil
		unmarshal(raw, &m.Content)
	}
	return m
}
