package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Relative is a session in a family of forks.
type Relative struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	// Depth is 0 for the session asked about, negative for an ancestor and positive for a descendant.
	Depth int `json:"depth"`
	// Gone marks a session that has been deleted, or was never in this store.
	Gone bool `json:"gone,omitempty"`

	// The rest is set if it is a fork. EntryID, at depth Seq, is the last entry that it inherited.
	SourceID string    `json:"source_id,omitempty"`
	EntryID  string    `json:"entry_id,omitempty"`
	Seq      int64     `json:"seq,omitempty"`
	ForkedAt time.Time `json:"forked_at,omitzero"`
	Reason   string    `json:"reason,omitempty"`
}

// Lineage returns a session's ancestors, oldest first, then the session, then
// its descendants, each followed by its own.
func (s *Store) Lineage(ctx context.Context, sessionID string) ([]Relative, error) {
	return s.relatives(ctx, sessionID, `
		WITH RECURSIVE
		up (pk, id, depth) AS (
			SELECT ?1, ?2, 0
			UNION ALL
			SELECT f.source, f.source_id, up.depth - 1 FROM up JOIN forks f ON f.session = up.pk),
		down (pk, id, depth) AS (
			SELECT session, session_id, 1 FROM forks WHERE source = ?1
			UNION ALL
			SELECT f.session, f.session_id, down.depth + 1 FROM down JOIN forks f ON f.source = down.pk
			ORDER BY 3 DESC, 1),
		family AS (
			SELECT *, depth AS rank FROM up
			UNION ALL
			SELECT *, row_number() OVER () FROM down)`)
}

// Family is [Store.Lineage] with siblings and cousins: a session's eldest
// ancestor, even if that is gone, and all its descendants, each followed by its
// own. Of one source's forks, the one that inherited most comes first. Depth
// counts generations from the session asked about, so its siblings have 0 too.
func (s *Store) Family(ctx context.Context, sessionID string) ([]Relative, error) {
	return s.relatives(ctx, sessionID, `
		WITH RECURSIVE
		up (pk, id, depth) AS (
			SELECT ?1, ?2, 0
			UNION ALL
			SELECT f.source, f.source_id, up.depth - 1 FROM up JOIN forks f ON f.session = up.pk WHERE f.source IS NOT NULL),
		down (pk, id, depth, seq) AS (
			SELECT * FROM (SELECT *, 0 FROM up ORDER BY depth LIMIT 1)
			UNION ALL
			SELECT f.session, f.session_id, down.depth + 1, f.seq FROM down JOIN forks f ON f.source = down.pk
			ORDER BY 3 DESC, 4 DESC, 1),
		family AS (SELECT *, row_number() OVER () AS rank FROM down)`)
}

// relatives describes the sessions that walk finds, from a session's key and id.
// It is a WITH clause that ends in a table family (pk, id, depth, rank). An
// ORDER BY inside a recursive table makes its walk depth-first.
func (s *Store) relatives(ctx context.Context, sessionID, walk string) ([]Relative, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]Relative, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return nil, err
		}
		args := []any{session.PK, session.ID}
		inGrant := granted(tx, "s.pk", &args)
		relatives, err := sqlite.Select[Relative](tx, walk+`
			SELECT family.id, s.title, family.depth, s.pk IS NULL AS gone, f.source_id, f.entry_id, f.seq, f.forked_at, f.reason
			FROM family
			LEFT JOIN sessions s ON s.pk = family.pk
			LEFT JOIN forks f    ON f.session = family.pk
			WHERE true`+inGrant+`
			ORDER BY rank`, args...)
		for i := range relatives {
			err = cmp.Or(err, hideOutside(tx, &relatives[i].SourceID))
		}
		return relatives, err
	})
}
