package mcp

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// How much of an entry a page shows.
const (
	maxMessageBytes = 2000
	maxDetailBytes  = 300 // of a tool's call or result, or of reasoning
	// maxAttachmentsBytes is for the paths of its files. file_list has the rest.
	maxAttachmentsBytes = 500
)

type historyInput struct {
	inSession
	Before  string `json:"before,omitempty" jsonschema:"an entry's id: read what came before it"`
	After   string `json:"after,omitempty" jsonschema:"an entry's id: read what came after it"`
	EntryID string `json:"entry_id,omitempty" jsonschema:"read just this entry, in full"`
	Offset  int    `json:"offset,omitempty" jsonschema:"with entry_id, next_offset from the last result"`
	limited
}

type historyResult struct {
	quotation
	SessionID string  `json:"session_id"`
	Entries   []entry `json:"entries"`
	// One of these is set if there is more in the direction that was read.
	NextBefore string `json:"next_before,omitempty"`
	NextAfter  string `json:"next_after,omitempty"`
}

type entry struct {
	ID          string          `json:"entry_id"`
	Time        string          `json:"time"`
	Type        store.EntryType `json:"type"`
	Author      string          `json:"author,omitempty"`
	Tool        string          `json:"tool,omitempty"`
	Rewound     bool            `json:"taken_back,omitempty"`
	Text        string          `json:"text"`
	Attachments []string        `json:"attachments,omitempty"`
	// NextOffset is set if the text was cut.
	NextOffset int `json:"next_offset,omitempty"`

	seq int64
}

// newEntry shows at most limit bytes of an entry's text, from offset.
func newEntry(e store.Entry, offset, limit int) entry {
	shown := entry{
		seq: e.Seq, ID: e.ID, Time: timestamp(e.Time), Type: e.Type, Author: shorten(e.Author, maxTitleBytes), Tool: shorten(e.ToolName, maxTitleBytes),
		Text: strings.Clone(clip(e.Content[offset:], limit)), // a page would otherwise hold on to each whole text
	}
	if end := offset + len(shown.Text); end < len(e.Content) {
		shown.NextOffset = end
	}
	room := maxAttachmentsBytes
	for _, file := range e.Attachments {
		room -= len(encode(file.Path))
		if room >= 0 {
			shown.Attachments = append(shown.Attachments, file.Path)
		}
	}
	return shown
}

func history(ctx context.Context, s *store.Store, in historyInput) (historyResult, error) {
	id, err := in.session(ctx)
	switch {
	case err != nil:
		return historyResult{}, err
	case in.EntryID != "" && (in.Before != "" || in.After != ""):
		return historyResult{}, fault.Invalidf("give either entry_id, or before and after")
	case in.EntryID != "":
		return readEntry(ctx, s, id, in)
	case in.Offset != 0:
		return historyResult{}, fault.Invalidf("offset needs entry_id")
	}
	return readPage(ctx, s, id, in)
}

func readEntry(ctx context.Context, s *store.Store, sessionID string, in historyInput) (historyResult, error) {
	e, err := s.Entry(ctx, sessionID, in.EntryID)
	if err != nil {
		return historyResult{}, err
	}
	if in.Offset < 0 || in.Offset > len(e.Content) || in.Offset < len(e.Content) && !utf8.RuneStart(e.Content[in.Offset]) {
		return historyResult{}, fault.Invalidf("offset %d is not the start of a character in the entry's %d bytes", in.Offset, len(e.Content))
	}
	result := historyResult{quotation: quoted, SessionID: sessionID, Entries: []entry{newEntry(e, in.Offset, maxPartBytes)}}
	return result, markRewound(ctx, s, sessionID, in.EntryID, result.Entries)
}

// markRewound marks those entries, all on the path to lastID, that the history has left.
func markRewound(ctx context.Context, s *store.Store, sessionID, lastID string, entries []entry) error {
	branch, err := s.Window(ctx, store.WindowParams{SessionID: sessionID, EntryID: lastID})
	for i, e := range entries {
		entries[i].Rewound = branch.Rewound && e.seq > branch.Shared
	}
	return err
}

// readPage reads forward from After, or else back from Before or the end.
func readPage(ctx context.Context, s *store.Store, sessionID string, in historyInput) (historyResult, error) {
	limit, err := in.size()
	if err != nil {
		return historyResult{}, err
	}
	p := store.HistoryParams{SessionID: sessionID, After: in.After, Before: in.Before}
	forward, read := in.After != "", readBackward
	if forward {
		read = readForward
	}
	entries, err := read(ctx, s, p, limit+1) // one more shows that there is a next page
	if err == nil && in.Before != "" {       // any other page is of the history
		err = markRewound(ctx, s, sessionID, in.Before, entries)
	}
	page := historyResult{quotation: quoted, SessionID: sessionID, Entries: entries}
	page.fit(limit, forward)
	return page, err
}

// readForward returns the first count entries that are not blank.
func readForward(ctx context.Context, s *store.Store, p store.HistoryParams, count int) ([]entry, error) {
	entries := []entry{}
	for e, err := range s.History(ctx, p) {
		if err != nil || len(entries) == count {
			return entries, err
		}
		entries = appendShown(entries, e)
	}
	return entries, nil
}

// readBackward returns at least the last count entries that are not blank, if there are so many.
func readBackward(ctx context.Context, s *store.Store, p store.HistoryParams, count int) ([]entry, error) {
	entries := []entry{}
	p.Last = count
	for more := true; more && len(entries) < count; {
		var earlier []entry
		var firstID string
		for e, err := range s.History(ctx, p) {
			if err != nil {
				return nil, err
			}
			firstID, earlier = cmp.Or(firstID, e.ID), appendShown(earlier, e)
		}
		entries, p.Before, more = slices.Insert(entries, 0, earlier...), firstID, firstID != ""
	}
	return entries, nil
}

// appendShown leaves out a blank entry. An agent's transcript has many: its bookkeeping, and reasoning that is encrypted.
func appendShown(entries []entry, e store.Entry) []entry {
	if e.Content == "" && len(e.Attachments) == 0 && (e.Type == store.EntryOther || e.Type == store.EntryThinking) {
		return entries
	}
	return append(entries, newEntry(e, 0, shownBytes(e.Type)))
}

func shownBytes(kind store.EntryType) int {
	if kind == store.EntryUserMessage || kind == store.EntryAgentMessage || kind == store.EntryCompaction {
		return maxMessageBytes
	}
	return maxDetailBytes
}

// fit drops entries from the far end until the page is small enough, and says where to go on from.
func (page *historyResult) fit(limit int, forward bool) {
	for len(page.Entries) > 1 && (len(page.Entries) > limit || len(encode(page)) > maxResultBytes) {
		if forward {
			page.Entries = page.Entries[:len(page.Entries)-1]
			page.NextAfter = page.Entries[len(page.Entries)-1].ID
		} else {
			page.Entries = page.Entries[1:]
			page.NextBefore = page.Entries[0].ID
		}
	}
}
