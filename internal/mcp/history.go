package mcp

import (
	"context"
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
	Text        string          `json:"text"`
	Attachments []string        `json:"attachments,omitempty"`
	// NextOffset is set if the text was cut.
	NextOffset int `json:"next_offset,omitempty"`

	isFirst bool
}

// newEntry shows at most limit bytes of an entry's text, from offset.
func newEntry(e store.Entry, offset, limit int) entry {
	shown := entry{
		ID: e.ID, Time: timestamp(e.Time), Type: e.Type, Author: shorten(e.Author, maxTitleBytes), Tool: shorten(e.ToolName, maxTitleBytes),
		Text: strings.Clone(clip(e.Content[offset:], limit)), isFirst: e.Seq == 1, // a page would otherwise hold on to each whole text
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
	return historyResult{quotation: quoted, SessionID: sessionID, Entries: []entry{newEntry(e, in.Offset, maxPartBytes)}}, nil
}

// readPage reads forward from After, or else back from Before or the end.
func readPage(ctx context.Context, s *store.Store, sessionID string, in historyInput) (historyResult, error) {
	limit, err := in.size()
	if err != nil {
		return historyResult{}, err
	}
	p := store.HistoryParams{SessionID: sessionID, After: in.After, Before: in.Before}
	forward := in.After != ""
	if !forward {
		p.Last = limit
	}
	page := historyResult{quotation: quoted, SessionID: sessionID, Entries: []entry{}}
	for e, err := range s.History(ctx, p) {
		if err != nil {
			return historyResult{}, err
		}
		if len(page.Entries) == limit {
			page.NextAfter = page.Entries[limit-1].ID
			break
		}
		page.Entries = append(page.Entries, newEntry(e, 0, shownBytes(e.Type)))
	}
	page.fit(forward)
	return page, nil
}

func shownBytes(kind store.EntryType) int {
	if kind == store.EntryUserMessage || kind == store.EntryAgentMessage || kind == store.EntryCompaction {
		return maxMessageBytes
	}
	return maxDetailBytes
}

// fit drops entries from the far end until the page is small enough, and says where to go on from.
func (page *historyResult) fit(forward bool) {
	for len(page.Entries) > 0 {
		if first := page.Entries[0]; !forward && !first.isFirst {
			page.NextBefore = first.ID
		}
		if len(encode(page)) <= maxResultBytes {
			return
		}
		if forward {
			page.Entries = page.Entries[:len(page.Entries)-1]
			page.NextAfter = page.Entries[len(page.Entries)-1].ID
		} else {
			page.Entries = page.Entries[1:]
		}
	}
}
