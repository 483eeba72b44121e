package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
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
	// Type keeps to one type of entry.
	Type EntryType

	Limit int
	Page  string // the Next of the page before
}

// SearchHit is an entry that a search found.
type SearchHit struct {
	// SessionID has the entry in its history. An entry that forks share is found once.
	SessionID    string `json:"session_id"`
	SessionTitle string `json:"session_title,omitempty"`
	// SessionFirstPrompt is the start of the session's first prompt, if it has no title.
	SessionFirstPrompt string    `json:"session_first_prompt,omitempty"`
	EntryID            string    `json:"entry_id"`
	Seq                int64     `json:"seq"`
	Turn               int64     `json:"turn"`
	Type               EntryType `json:"type" enum:"user_message,agent_message,thinking,tool_call,tool_result,compaction,other"`
	ToolName           string    `json:"tool_name,omitempty"`
	// Author is who wrote the entry, if it says.
	Author    string    `json:"author,omitempty"`
	Time      time.Time `json:"time"`
	Inherited bool      `json:"inherited,omitempty"`
	// Rewound marks an entry on a branch that the session has left. Only a search of everything finds those.
	Rewound bool `json:"rewound,omitempty"`
	// Snippet is one line of plain text around a match, and Highlights are the matches in it, in order.
	Snippet    string      `json:"snippet"`
	Highlights []Highlight `json:"highlights"`
}

// Highlight is the bytes of a snippet's UTF-8 from Start up to End.
type Highlight struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// SearchPage is part of a search's hits. Next is empty on the last page.
type SearchPage struct {
	Hits []SearchHit `json:"hits"`
	Next string      `json:"next,omitempty"`
	// Behind reports that the index could not be brought up to date, as when
	// another process holds the write lock, so the newest entries may be missing.
	Behind bool `json:"behind,omitempty"`
}

// maxRanked is how many of the newest matches a search ranks, so that a common word costs little.
const maxRanked = 10_000

// searchLockTimeout is how long a search waits for its turn to write to the index.
const searchLockTimeout = 500 * time.Millisecond

// Search finds entries by the words of their content, the best match first,
// among the newest 10,000 that match. Of an entry over 2 MiB it knows the first and last MiB.
//
// It first catches the index up, so it finds what was just appended. If it cannot
// write within half a second, it uses the index as it is, and sets Behind.
func (s *Store) Search(ctx context.Context, p SearchParams) (SearchPage, error) {
	query, badQuery := parseSearch(p.Query)
	size, badLimit := pageSize(p.Limit)
	skip, badPage := parsePage[uint](p.Page, 0)
	if err := cmp.Or(badQuery, badLimit, badPage, p.check()); err != nil {
		return SearchPage{}, err
	}
	err := s.updateSearchIndex(ctx, searchLockTimeout)
	behind := errors.Is(err, ErrBusy) || errors.Is(err, ErrFull) || errors.Is(err, ErrCorrupt)
	if err != nil && !behind {
		return SearchPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (page SearchPage, err error) {
		sessions, err := p.sessions(tx)
		if err != nil {
			return page, err
		}
		ranked, err := rankMatches(tx, query.Expression(), p.Type, sessions)
		if err != nil {
			return page, err
		}
		page = SearchPage{Hits: []SearchHit{}, Behind: behind}
		for at, bytes := skip, 0; at < uint(len(ranked)); at++ {
			hit, found, err := loadHit(tx, ranked[at], query, sessions)
			switch {
			case err != nil:
				return page, err
			case !found:
			case len(page.Hits) == size || bytes >= MaxPageBytes:
				page.Next = pageToken(at)
				return page, nil
			default:
				page.Hits, bytes = append(page.Hits, hit), bytes+len(hit.SessionTitle)+len(hit.Snippet)
			}
		}
		return page, nil
	})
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
	entry := Entry{Type: cmp.Or(p.Type, EntryOther)}
	return cmp.Or(entry.Validate(), checkName("scope", p.Scope), checkName("channel", p.Channel))
}

// sessions returns the pks of the sessions to search, in order, or nil for all.
func (p *SearchParams) sessions(tx *sqlite.Tx) ([]int64, error) {
	if p.SessionID != "" {
		session, err := findSession(tx, p.SessionID)
		return []int64{session.PK}, err
	}
	if p.Scope == "" && p.Channel == "" {
		return grantedSessions(tx)
	}
	sessions, err := sqlite.Select[int64](tx, `
		WITH named AS (
			SELECT scope, channel, session FROM channels WHERE ?1 IN ('', scope) AND (?2 IN ('', channel) OR label IN (?2, '#' || ?2)))
		SELECT session FROM named
		UNION
		SELECT e.session FROM named CROSS JOIN events e ON e.channel = named.channel AND e.scope = named.scope
		WHERE e.kept AND e.kind = 'channel_moved'
		ORDER BY 1`, p.Scope, p.Channel)
	if err == nil {
		sessions, err = keepCovered(tx, sessions, func(pk int64) int64 { return pk })
	}
	switch {
	case err != nil || len(sessions) > 0:
		return sessions, err
	case p.Channel == "":
		return nil, fault.NotFoundf("scope %q has no channels", p.Scope)
	}
	return nil, fault.NotFoundf("no channel has the name or label %q", p.Channel)
}

// rankMatches returns the pks of the entries that match, the best first.
func rankMatches(tx *sqlite.Tx, match string, kind EntryType, sessions []int64) ([]int64, error) {
	with, within, args := "", "", []any{match, kind, maxRanked}
	if sessions != nil {
		encoded, err := json.Marshal(sessions)
		if err != nil {
			return nil, err
		}
		with = `
			WITH RECURSIVE path (branch, last) AS (
				SELECT s.head_branch, s.head_seq FROM json_each(?4) chosen JOIN sessions s ON s.pk = chosen.value
				UNION
				SELECT b.parent_branch, b.parent_seq FROM path JOIN branches b ON b.pk = path.branch),
			history AS MATERIALIZED (
				SELECT e.pk FROM (SELECT branch, max(last) AS last FROM path GROUP BY branch) span
				CROSS JOIN entries e ON e.branch = span.branch AND e.seq <= span.last)`
		// The + keeps SQLite from starting the match afresh for each entry.
		within = `AND rowid BETWEEN (SELECT coalesce(min(pk), 0) FROM history) AND (SELECT coalesce(max(pk), 0) FROM history)
			AND +rowid IN history`
		args = append(args, json.RawMessage(encoded))
	}
	return sqlite.Select[int64](tx, with+`
		SELECT pk FROM (
			SELECT rowid AS pk, bm25(search_index) AS score FROM search_index
			WHERE search_index MATCH ?1 `+within+`
			  AND (?2 = '' OR ?2 = (SELECT type FROM entries WHERE pk = search_index.rowid))
			ORDER BY rowid DESC LIMIT ?3)
		ORDER BY score, pk DESC`, args...)
}

// loadHit finds nothing for an entry that no session can see: one that is staged, or waiting to be trimmed.
func loadHit(tx *sqlite.Tx, entry int64, query fulltext.Query, sessions []int64) (SearchHit, bool, error) {
	row, err := sqlite.Value[struct {
		SearchHit
		Branch, Owner int64
		Content       string
	}](tx, `
		SELECT e.id AS entry_id, e.branch, e.seq, e.turn, e.type, e.tool_name, e.author, e.time, e.content, b.session AS owner
		FROM entries e JOIN branches b ON b.pk = e.branch WHERE e.pk = ?`, entry)
	if err != nil {
		return SearchHit{}, false, err
	}
	hit := row.SearchHit
	holder, inHistory, err := sessionHolding(tx, place{row.Branch, hit.Seq}, sessions)
	if err != nil || holder.PK == 0 {
		return SearchHit{}, false, err
	}
	hit.SessionID, hit.SessionTitle, hit.Inherited, hit.Rewound = holder.ID, holder.Title, holder.PK != row.Owner, !inHistory
	if holder.Title == "" {
		session, err := loadSession(tx, holder.ID)
		if err != nil {
			return SearchHit{}, false, err
		}
		hit.SessionFirstPrompt = session.FirstPrompt
	}
	snippet, matches := query.Snippet(searchText(hit.Type, row.Content))
	hit.Snippet, hit.Highlights = snippet, make([]Highlight, len(matches))
	for i, match := range matches {
		hit.Highlights[i] = Highlight(match)
	}
	return hit, true, nil
}

type titledSession struct {
	sessionState
	Title string
}

// withHolders starts a query with a table of the sessions that have the entry at
// (?1, ?2) in their trees, the nearest first. A session may recur, and NULL is none.
const withHolders = `
	WITH RECURSIVE holders (branch, seq, session) AS (
		SELECT pk, ?2, session FROM branches WHERE pk = ?1
		UNION ALL
		SELECT b.pk, 0, b.session FROM holders JOIN branches b ON b.parent_branch = holders.branch AND b.parent_seq >= holders.seq)`

// sessionHolding returns the nearest session, among those given if any are, with
// an entry in its history, or else the nearest with it on a branch that it has left.
func sessionHolding(tx *sqlite.Tx, at place, among []int64) (nearest titledSession, inHistory bool, _ error) {
	for holder, err := range sqlite.Rows[titledSession](tx, withHolders+`
		SELECT s.pk, s.id, s.title, s.head_branch AS "head.branch", s.head_seq AS "head.seq"
		FROM holders CROSS JOIN sessions s ON s.pk = holders.session`, at.Branch, at.Seq) {
		if err != nil {
			return holder, false, err
		}
		if _, chosen := slices.BinarySearch(among, holder.PK); among != nil && !chosen {
			continue
		}
		if on, err := leadsTo(tx, at, holder.Head); err != nil || on {
			return holder, on, err
		}
		nearest = cmp.Or(nearest, holder)
	}
	return nearest, false, nil
}
