package format

import (
	"slices"

	"github.com/stemma-store/stemma/store"
)

// claudeTree straightens Claude Code's parent links, which branch in many places
// where the conversation does not: at parallel tool results, at bookkeeping,
// and where a version lost its place.
//
// Only a prompt can start a branch, and only by taking the place of an earlier
// prompt. So this is a tree of turns, and inside a turn records keep file order.
type claudeTree struct {
	turns   []claudeTurn // the first holds what precedes any prompt
	current int32
	anchors map[uint64]anchor // by the hash of a record's id
	count   int32             // of records so far
}

type claudeTurn struct {
	parent int32
	onPath bool   // it leads to the current turn
	last   string // its last entry
	// The numbers of four records.
	lastMessage int32 // its last prompt, reply or tool result
	lastShown   int32 // the same, or a command, if that is later
	lastReply   int32 // the start of its last reply
	exit        int32 // the parent of the prompt that last followed it; 0 if none has
}

// anchor is the place in the conversation that a record stands for.
type anchor struct {
	turn, record int32
	// indirect marks a record that is not a message, and whose parent is in another
	// turn. It is kept in the current turn, but stands for its parent's place.
	indirect bool
}

func newClaudeTree() claudeTree {
	return claudeTree{turns: []claudeTurn{{onPath: true}}, anchors: map[uint64]anchor{}}
}

// extend notes the last entry of the current turn.
func (t *claudeTree) extend(entryID string) { t.turns[t.current].last = entryID }

// moveTo makes a turn the current one.
func (t *claudeTree) moveTo(turn int32) {
	common := turn
	for !t.turns[common].onPath {
		common = t.turns[common].parent
	}
	for at := t.current; at != common; at = t.turns[at].parent {
		t.turns[at].onPath = false
	}
	for at := turn; at != common; at = t.turns[at].parent {
		t.turns[at].onPath = true
	}
	t.current = turn
}

// replacesPrompt reports whether a prompt under a, in an earlier turn, stands where the next prompt stood.
func (t *claudeTree) replacesPrompt(a anchor) bool {
	turn := t.turns[a.turn]
	if a.indirect {
		return a.record >= min(turn.exit, turn.lastShown)
	}
	return a.record >= min(turn.exit, turn.lastMessage)
}

// place returns the entry that a record goes under.
func (c *claudeReader) place(l *claudeParsed, entries []store.Entry) string {
	if c.batch != nil {
		return c.batch.place(l, entries, c.tip)
	}
	isPrompt := slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Type == store.EntryUserMessage })
	isMessage := slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Type != store.EntryOther })
	t, parent := &c.tree, c.tip
	from := c.anchorOf(l, isMessage)
	t.count++
	newReply := isMessage && l.Type == "assistant" && !slices.ContainsFunc(c.Replies, func(r claudeCounted) bool { return r.ID == l.Message.ID })
	switch {
	case from.turn == t.current && newReply && from.record < t.turns[t.current].lastReply:
		c.problem(l.line, Note, "this reply stands beside an earlier one, which it may have replaced; both stay in the history")
	case from.turn == t.current:
	case !isMessage:
		from.indirect = true
		t.anchors[hash(l.UUID)] = from
		return parent
	case c.needsAll():
	case !t.turns[from.turn].onPath:
		c.problem(l.line, Note, "this record goes on from a branch that had been left, so the history follows that branch; the other stays in the tree")
		t.moveTo(from.turn)
		parent, c.Recent = t.turns[from.turn].last, nil
	case isPrompt && t.replacesPrompt(from):
		t.moveTo(from.turn)
		parent = t.turns[from.turn].last
		if !from.indirect && from.record >= t.turns[from.turn].lastMessage {
			parent = fitName(l.Parent)
		}
	case entries[0].Type != store.EntryToolResult:
		c.problem(l.line, Note, "this message's parent is in an earlier turn, but not where a rewind would go, so the messages since then stay in the history")
	}

	if isPrompt {
		if from.turn == t.current {
			t.turns[t.current].exit = from.record
		}
		t.turns = append(t.turns, claudeTurn{parent: t.current, onPath: true})
		t.current, c.Recent = int32(len(t.turns)-1), nil
	}
	turn := &t.turns[t.current]
	if isMessage && entries[0].Type != store.EntryCompaction {
		turn.lastMessage = t.count
	}
	if newReply {
		turn.lastReply = t.count
	}
	if len(entries) > 0 && !l.IsMeta {
		turn.lastShown = t.count
	}
	const remembered = 24
	t.anchors[hash(l.UUID)] = anchor{turn: t.current, record: t.count}
	c.Recent = append(c.Recent[max(0, len(c.Recent)-remembered+1):], l.UUID)
	return parent
}

// anchorOf returns the place that a record's parent stands for. A record with
// no usable parent goes on from the end of the history.
func (c *claudeReader) anchorOf(l *claudeParsed, isMessage bool) anchor {
	t := &c.tree
	end := anchor{turn: t.current, record: t.count}
	if a, ok := t.anchors[hash(l.Parent)]; ok {
		return a
	}
	switch {
	case l.Parent == "":
		if isMessage && !l.IsSummary && c.understood {
			c.problem(l.line, Note, "this message has no parent, which may mean a new start or a lost link; the messages before it stay in the history")
		}
	case slices.Contains(c.Recent, l.Parent): // from before this reading
	case c.readBefore(l.Parent):
		c.needsAll()
	default:
		c.parent(l.record, l.UUID, l.Parent) // reports it, if it is missing
	}
	return end
}
