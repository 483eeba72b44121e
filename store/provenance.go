package store

import (
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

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
