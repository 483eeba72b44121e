package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// shownEntry is what a page shows of an entry. It keeps neither the content nor the payload.
type shownEntry struct {
	store.Entry
	Size    int64  // of the content
	Whole   string // the address of all of it
	Preview string
	// Fields are its text. A message has one, which is Markdown if Prose is set.
	Fields []field
	Prose  bool
	Media  []medium
	// Spilled is the address of the file that has all of a tool's output.
	Spilled string
	// Target marks the entry that a link pointed at.
	Target bool
}

// Cut reports whether the page lacks some of the content.
func (e *shownEntry) Cut() bool {
	return slices.ContainsFunc(e.Fields, func(f field) bool { return f.Cut })
}

// shorten marks a query's words, if it is given one.
func shorten(sessionID string, e store.Entry, query string) shownEntry {
	s := shownEntry{Size: int64(len(e.Content)), Whole: link("/entry", "session", sessionID, "id", e.ID, "q", query)}
	switch e.Type {
	case store.EntryToolCall, store.EntryToolResult:
		s.Preview, s.Fields = previewOf(e.Content), fieldsOf(e.Content, query)
	case store.EntryAgentMessage, store.EntryCompaction:
		var text excerpt
		text, s.Prose = prose(e.Content, query)
		s.Fields = []field{{excerpt: text}}
	}
	if !s.Prose && e.Type != store.EntryToolCall && e.Type != store.EntryToolResult {
		s.Preview, s.Fields = line(160, e.Content), []field{{excerpt: excerptOf(e.Content, query, shownBytes)}}
	}
	e.Content, e.Payload = "", nil
	s.Entry = e
	return s
}

// blockKind is the template that shows a block.
type blockKind string

const (
	blockMessage     blockKind = "message"
	blockStep        blockKind = "step"  // folded: a call with its result, or a thought
	blockBookkeeping blockKind = "notes" // folded together
	blockBranches    blockKind = "branches"
	blockBoundary    blockKind = "boundary" // where a fork left its source
)

// block is a part of a transcript.
type block struct {
	Kind blockKind
	shownEntry
	SessionID string
	Result    *shownEntry
	SubAgent  heading
	Notes     []shownEntry
	Branches  []store.Branch
}

// Label says who speaks, or what the block is.
func (b *block) Label() string {
	return line(100, cmp.Or(b.ToolName, b.Author, format.Label(b.Type)))
}

// HasTarget reports whether a link pointed at something in the block.
func (b *block) HasTarget() bool {
	return b.Target || b.Result != nil && b.Result.Target || slices.ContainsFunc(b.Notes, func(e shownEntry) bool { return e.Target })
}

// Failed reports whether the block is a tool call that failed.
func (b *block) Failed() bool {
	return b.ToolStatus == store.ToolError || b.Result != nil && b.Result.ToolStatus == store.ToolError
}

// Took is the time from a call to its result, if that is long enough to tell.
func (b *block) Took() time.Duration {
	if b.Result == nil {
		return 0
	}
	return max(0, b.Result.Time.Sub(b.Time).Round(100*time.Millisecond))
}

// blockBuilder lays out a window's entries.
type blockBuilder struct {
	sessionID  string
	blocks     []block
	unanswered map[string]int // the blocks of calls, by call id
}

// add returns the index of the block that an entry went into.
func (b *blockBuilder) add(e shownEntry) int {
	last := len(b.blocks) - 1
	call, isAnswer := b.unanswered[e.ToolCallID]
	next := block{Kind: blockStep, shownEntry: e, SessionID: b.sessionID}
	switch e.Type {
	case store.EntryToolResult:
		if isAnswer {
			b.blocks[call].Result = &e
			delete(b.unanswered, e.ToolCallID)
			return call
		}
	case store.EntryToolCall:
		if e.ToolCallID != "" {
			b.unanswered[e.ToolCallID] = last + 1
		}
	case store.EntryOther:
		if last >= 0 && b.blocks[last].Kind == blockBookkeeping {
			b.blocks[last].Notes = append(b.blocks[last].Notes, e)
			b.blocks[last].Preview = cmp.Or(b.blocks[last].Preview, e.Preview)
			return last
		}
		next.Kind, next.Notes = blockBookkeeping, []shownEntry{e}
	case store.EntryUserMessage, store.EntryAgentMessage, store.EntryCompaction:
		if e.Size > 0 || len(e.Media) > 0 {
			next.Kind = blockMessage
		}
	}
	b.blocks = append(b.blocks, next)
	return last + 1
}

// addMark adds what stands between entries, after the one at a depth.
func (b *blockBuilder) addMark(kind blockKind, after int64, branches []store.Branch) {
	mark := block{Kind: kind, SessionID: b.sessionID, Branches: branches}
	mark.Seq = after
	b.blocks = append(b.blocks, mark)
}
