package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/fulltext"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// SearchParams says what to look for, and where. With only a Query, it is everywhere.
type SearchParams struct {
	// Query is words that an entry must all have, in any case and with any accents.
	// "Words in quotes" must be side by side, and so must the parts of main.go or
	// foo-bar. A word that ends in * matches any that begins with it.
	Query string
	// SessionID keeps to one session's history, with what it inherited.
	SessionID string
	// Channel, a name or a label with or without its #, keeps to the histories of the sessions
	// that it points at or once did. Scope narrows that to one scope, or alone stands for all its channels.
	Scope, Channel string
	// Rewound adds the branches that those sessions have left. A search that names no session, scope or channel always has them.
	Rewound bool
	// Agent keeps to the sessions that have it as their agent, or are bound to it.
	Agent string
	// CWD keeps to the sessions whose cwd is this directory, or is under it.
	CWD string
	// Type keeps to one type of entry. [SearchTypeFile] keeps to files.
	Type EntryType
	// Author keeps to the entries that say that this is who wrote them.
	Author string
	// Since and Until keep to the entries and files from one time, and from before another.
	Since, Until time.Time
	// NoLookUps leaves out the calls and results of the search and history tools of Stemma's MCP
	// server. They only repeat other entries, and in a turn each search would find its own call.
	NoLookUps bool
	// Files also searches the sessions' text files. Their hits alternate with those of entries.
	Files bool

	Limit int
	Page  string // the Next of the page before
}

// SearchTypeFile is the Type of a hit in a file. No entry has it.
const SearchTypeFile EntryType = "file"

// SearchHit is an entry or a file that a search found.
type SearchHit struct {
	// SessionID has the entry in its history. What forks share is found once.
	SessionID    string `json:"session_id"`
	SessionTitle string `json:"session_title,omitempty"`
	// SessionFirstPrompt is the start of the session's first prompt, if it has no title.
	SessionFirstPrompt string    `json:"session_first_prompt,omitempty"`
	EntryID            string    `json:"entry_id"`
	Seq                int64     `json:"seq"`
	Turn               int64     `json:"turn"`
	Type               EntryType `json:"type" enum:"user_message,agent_message,thinking,tool_call,tool_result,compaction,other,file"`
	ToolName           string    `json:"tool_name,omitempty"`
	// Author is who wrote the entry, if it says.
	Author    string    `json:"author,omitempty"`
	Time      time.Time `json:"time"`
	Inherited bool      `json:"inherited,omitempty"`
	// Rewound marks an entry on a branch that the session has left.
	Rewound bool `json:"rewound,omitempty"`
	// Path is set if the hit is in one of the session's files. It then has no EntryID, Seq or Turn.
	Path string `json:"path,omitempty"`
	// Line, from 1, and Offset, in bytes, place the snippet's match in the file or in [Entry.SearchText].
	// Line is 0 for a match in the tool's name alone, or in the last MiB of a text that is over 2 MiB.
	Line   int `json:"line,omitempty"`
	Offset int `json:"offset,omitempty"`
	// Snippet is one line of plain text around a match, and Highlights are the matches in it, in order.
	Snippet    string      `json:"snippet"`
	Highlights []Highlight `json:"highlights"`
}

// Highlight is the bytes of a text's UTF-8 from Start up to End.
type Highlight struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// SearchPage is part of a search's hits. Next is empty on the last page.
type SearchPage struct {
	Hits []SearchHit `json:"hits"`
	Next string      `json:"next,omitempty"`
	// Behind reports that hits may be missing: the index is Rebuilding, or could
	// not be given the newest entries, as when another process holds the write lock.
	Behind bool `json:"behind,omitempty"`
	// Rebuilding reports that the index is being made again, as after an upgrade.
	// It has the newest IndexedPercent of the store.
	Rebuilding     bool `json:"rebuilding,omitempty"`
	IndexedPercent int  `json:"indexed_percent,omitempty"`
	// Capped reports that 10,000 or more matched, so that only the newest 10,000 were ranked.
	Capped bool `json:"capped,omitempty"`
}

// maxRanked is how many of the newest matches a search ranks, so that a common word costs little.
const maxRanked = 10_000

// searchLockTimeout is how long a search waits for its turn to write to the index, which only another indexer can hold.
const searchLockTimeout = time.Second

// searchRebuildSlices is how many commits a search gives to a rebuild, which so ends even if nothing runs in the background.
const searchRebuildSlices = 2

// Search finds entries and files by their words, the best match first, among the
// newest 10,000 that match. Of one over 2 MiB it knows the first and last MiB.
//
// It first catches the index up, so it finds what was just stored. If it cannot
// write to it within a second, it uses the index as it is, and sets Behind. It
// does not wait for a rebuild to end: [Store.UpdateSearchIndex] does.
func (s *Store) Search(ctx context.Context, p SearchParams) (SearchPage, error) {
	words, badQuery := parseSearch(p.Query)
	size, badLimit := pageSize(p.Limit)
	skip, badPage := parsePage[uint](p.Page, 0)
	if err := cmp.Or(badQuery, badLimit, badPage, p.check()); err != nil {
		return SearchPage{}, err
	}
	update := indexUpdate{newRows: true, lockTimeout: searchLockTimeout}
	if p.Page == "" { // later, older hits would shift the pages
		update.rebuildSlices = searchRebuildSlices
	}
	err := s.updateIndexes(ctx, p.indexes(), update)
	behind := errors.Is(err, ErrBusy) || errors.Is(err, ErrFull) || errors.Is(err, ErrCorrupt)
	if err != nil && !behind {
		return SearchPage{}, err
	}
	q := search{SearchParams: p, words: words}
	var matches []match
	if err := s.index.Use(ctx, func(db *sqlite.DB) (err error) {
		matches, err = within(ctx, db.Read, q.rank)
		return err
	}); err != nil {
		return SearchPage{}, err
	}
	q.page.Behind = behind || q.page.Rebuilding
	return read(ctx, s, func(tx *sqlite.Tx) (SearchPage, error) {
		q.page.Hits = []SearchHit{}
		err := q.fillPage(tx, matches, skip, size)
		return q.page, err
	})
}

// search is one call to [Store.Search].
type search struct {
	SearchParams
	words    fulltext.Query
	sessions []int64 // the pks of those to search, in order, or nil for all
	page     SearchPage
}

// match is an entry, or else a session's file.
type match struct {
	Entry, Session int64
	Path           string
}

func (p *SearchParams) coversEntries() bool { return p.Type != SearchTypeFile }

// coversFiles is false with an Author, which no file has.
func (p *SearchParams) coversFiles() bool {
	return (p.Files || p.Type == SearchTypeFile) && p.Author == ""
}

func (p *SearchParams) indexes() (used []searchIndex) {
	if p.coversEntries() {
		used = append(used, entryIndex)
	}
	if p.coversFiles() {
		used = append(used, fileIndex)
	}
	return used
}

func (q *search) noteRebuild(tx *sqlite.Tx) error {
	var waiting, all int64
	for _, x := range q.indexes() {
		state, _, err := x.state(tx)
		if err != nil {
			return err
		}
		waiting, all = waiting+state.Waiting, all+state.Indexed
	}
	if waiting > 0 {
		q.page.Rebuilding, q.page.IndexedPercent = true, int(100*(all-waiting)/max(all, waiting))
	}
	return nil
}

// rank reads the index. It takes entries and files in turn, as their scores cannot be compared.
func (q *search) rank(tx *sqlite.Tx) (ranked []match, err error) {
	q.sessions, err = q.chooseSessions(tx)
	if err != nil {
		return nil, err
	}
	if err := q.noteRebuild(tx); err != nil {
		return nil, err
	}
	var entries, files []match
	if q.coversEntries() {
		entries, err = q.matchEntries(tx)
	}
	if err == nil && q.coversFiles() {
		files, err = q.matchFiles(tx)
	}
	if err != nil {
		return nil, err
	}
	most := max(len(entries), len(files))
	for i := range most {
		if i < len(entries) {
			ranked = append(ranked, entries[i])
		}
		if i < len(files) {
			ranked = append(ranked, files[i])
		}
	}
	q.page.Capped = most == maxRanked
	return ranked, nil
}

func (q *search) fillPage(tx *sqlite.Tx, matches []match, skip uint, size int) error {
	for at, bytes := skip, 0; at < uint(len(matches)); at++ {
		hit, found, err := q.loadHit(tx, matches[at])
		switch {
		case err != nil:
			return err
		case !found:
		case len(q.page.Hits) == size || bytes >= MaxPageBytes:
			q.page.Next = pageToken(at)
			return nil
		default:
			q.page.Hits, bytes = append(q.page.Hits, hit), bytes+len(hit.SessionTitle)+len(hit.Snippet)
		}
	}
	return nil
}

func (q *search) loadHit(tx *sqlite.Tx, m match) (hit SearchHit, found bool, err error) {
	if m.Entry != 0 {
		hit, found, err = q.entryHit(tx, m.Entry)
	} else {
		hit, found, err = q.fileHit(tx, m)
	}
	if err != nil || !found || hit.SessionTitle != "" {
		return hit, found, err
	}
	session, err := loadSession(tx, hit.SessionID)
	hit.SessionFirstPrompt = session.FirstPrompt
	return hit, true, err
}

// quote gives the hit its snippet of the text that was searched.
func (h *SearchHit) quote(words fulltext.Query, text string) {
	snippet := words.Snippet(text)
	h.Snippet, h.Highlights, h.Line, h.Offset = snippet.Text, highlightsOf(snippet.Highlights), snippet.Line, snippet.Offset
}

// Highlights returns where the words of a [SearchParams.Query] are in any text, by
// the rules of a search. They are in order, do not overlap, and end after 1,000.
func Highlights(query, text string) []Highlight {
	words, err := parseSearch(query)
	if err != nil {
		return nil
	}
	return highlightsOf(words.Highlights(text))
}

func highlightsOf(spans []fulltext.Span) []Highlight {
	highlights := make([]Highlight, len(spans))
	for i, span := range spans {
		highlights[i] = Highlight(span)
	}
	return highlights
}

// maxSearchBytes bounds a search's words, each of which is a pass over the index.
const maxSearchBytes = 1024

func parseSearch(typed string) (fulltext.Query, error) {
	if err := checkString("the search", typed, maxSearchBytes); err != nil {
		return fulltext.Query{}, err
	}
	query, ok := fulltext.Parse(typed)
	if !ok {
		return query, fault.Invalidf("the search %q has no letters or digits (to find punctuation, use instr() in SQL on v_history)", typed)
	}
	return query, nil
}

func (p *SearchParams) check() error {
	if p.SessionID != "" && (p.Scope != "" || p.Channel != "") {
		return fault.Invalidf("search either a session, or a channel or scope")
	}
	if !p.Since.IsZero() && !p.Until.IsZero() && !p.Since.Before(p.Until) {
		return fault.Invalidf("since (%s) is not before until (%s)", p.Since.Format(time.RFC3339), p.Until.Format(time.RFC3339))
	}
	entry := Entry{Type: EntryOther}
	if p.Type != "" && p.Type != SearchTypeFile {
		entry.Type = p.Type
	}
	return cmp.Or(entry.Validate(), checkName("scope", p.Scope), checkName("channel", p.Channel), checkName("agent", p.Agent),
		checkName("author", p.Author), checkText("cwd", p.CWD), checkTime("since", p.Since), checkTime("until", p.Until))
}
