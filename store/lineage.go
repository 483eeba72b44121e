package store

import (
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
	return read(ctx, s, func(tx *sqlite.Tx) ([]Relative, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return nil, err
		}
		// ORDER BY inside the second walk makes it depth-first.
		return sqlite.Select[Relative](tx, `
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
				SELECT *, row_number() OVER () FROM down)
			SELECT family.id, s.title, family.depth, s.pk IS NULL AS gone, f.source_id, f.entry_id, f.seq, f.forked_at, f.reason
			FROM family
			LEFT JOIN sessions s ON s.pk = family.pk
			LEFT JOIN forks f    ON f.session = family.pk
			ORDER BY rank`, session.PK, session.ID)
	})
}

// provenance is where a fork came from.
type provenance struct {
	Source    sessionRef // with no PK if it is not in this store
	EntryID   string
	Seq       int64
	At        time.Time
	Reason    string
	Key, Hash string
}

func insertProvenance(tx *sqlite.Tx, session sessionRef, p provenance) error {
	err := tx.Exec(`
		INSERT INTO forks (session, session_id, source, source_id, entry_id, seq, forked_at, reason, request_key, request_hash)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		session.PK, session.ID, sqlite.Null(p.Source.PK), p.Source.ID, sqlite.Null(p.EntryID), p.Seq, p.At, p.Reason,
		sqlite.Null(p.Key), sqlite.Null(p.Hash))
	if err != nil {
		return err
	}
	return record(tx, session, Event{Kind: EventSessionForked, Old: p.Source.ID, New: session.ID, Reason: p.Reason})
}

// releaseProvenance drops the row of a deleted fork, and of each deleted
// ancestor, unless it still links a descendant to the rest of the family.
func releaseProvenance(tx *sqlite.Tx, session int64) (err error) {
	err = tx.Exec(`UPDATE forks SET request_key = NULL, request_hash = NULL WHERE session = ?`, session)
	for err == nil && session != 0 {
		session, err = sqlite.Value[int64](tx, `
			DELETE FROM forks
			WHERE session = ?1
			  AND NOT EXISTS (SELECT 1 FROM sessions WHERE pk = ?1)
			  AND NOT EXISTS (SELECT 1 FROM forks WHERE source = ?1)
			RETURNING source`, session)
	}
	return err
}
