package store

import (
	"cmp"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// fewSessions is how many a search keeps to by listing their entries. With more, it looks up each match.
const fewSessions = 200

// withSpans starts a query with a table of the branches of the sessions in ?7, each with
// the last of its entries that they have. With ?8, they have the branches that they left too.
const withSpans = `
	WITH RECURSIVE path (branch, last) AS (
		SELECT s.head_branch, s.head_seq FROM json_each(?7) chosen JOIN sessions s ON s.pk = chosen.value
		UNION
		SELECT b.pk, 1 << 62 FROM json_each(?7) chosen JOIN branches b ON b.session = chosen.value WHERE ?8
		UNION
		SELECT b.parent_branch, b.parent_seq FROM path JOIN branches b ON b.pk = path.branch),
	span AS MATERIALIZED (SELECT branch, max(last) AS last FROM path GROUP BY branch)`

// noLookUps is the condition for [SearchParams.NoLookUps]. Each agent joins a server's name to a tool's in its own way.
const noLookUps = ` AND NOT EXISTS (
	SELECT 1 FROM entries WHERE pk = entry_words.rowid AND (tool_name GLOB '*stemma*search' OR tool_name GLOB '*stemma*history'))`

// matchEntries returns the entries that match, the best first.
func (q *search) matchEntries(tx *sqlite.Tx) ([]match, error) {
	with, join, within := "", "", ""
	args := []any{q.words.Expression(), maxRanked, q.Type, q.Author, q.Since, q.Until}
	switch {
	case len(q.sessions) > fewSessions:
		with, join = withSpans, `
			CROSS JOIN entries e ON e.pk = entry_words.rowid CROSS JOIN span ON span.branch = e.branch AND e.seq <= span.last`
	case q.sessions != nil:
		with = withSpans + `,
			history AS MATERIALIZED (SELECT e.pk FROM span CROSS JOIN entries e ON e.branch = span.branch AND e.seq <= span.last)`
		// The + keeps SQLite from starting the match afresh for each entry.
		within = `AND rowid BETWEEN (SELECT coalesce(min(pk), 0) FROM history) AND (SELECT coalesce(max(pk), 0) FROM history)
			AND +rowid IN history`
	}
	if q.sessions != nil {
		args = append(args, jsonOfKeys(q.sessions), q.coversRewound())
	}
	if q.NoLookUps {
		within += noLookUps
	}
	return sqlite.Select[match](tx, with+`
		SELECT entry FROM (
			SELECT entry_words.rowid AS entry, bm25(entry_words) AS score FROM entry_words `+join+`
			WHERE entry_words MATCH ?1 `+within+`
			  AND (?3 = '' AND ?4 = '' AND coalesce(?5, ?6) IS NULL OR EXISTS (
				SELECT 1 FROM entries WHERE pk = entry_words.rowid AND ?3 IN ('', type) AND ?4 IN ('', author)
				  AND (?5 IS NULL OR time >= ?5) AND (?6 IS NULL OR time < ?6)))
			ORDER BY entry_words.rowid DESC LIMIT ?2)
		ORDER BY score, entry DESC`, args...)
}

// entryHit finds nothing for an entry that no session can see: one that is staged, or waiting to be trimmed.
func (q *search) entryHit(tx *sqlite.Tx, entry int64) (SearchHit, bool, error) {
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
	holder, inHistory, err := sessionHolding(tx, place{row.Branch, hit.Seq}, q.sessions)
	if err != nil || holder.PK == 0 {
		return SearchHit{}, false, err
	}
	hit.SessionID, hit.SessionTitle, hit.Inherited, hit.Rewound = holder.ID, holder.Title, holder.PK != row.Owner, !inHistory
	hit.quote(q.words, indexable{Type: hit.Type, Content: row.Content}.text())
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
