package store

import (
	"github.com/stemma-store/stemma/internal/sqlite"
)

// forgetSources is part of deleting or clearing a session. It drops what is
// known of the session's sources, and notes their ids so that a watch does not
// bring the history back.
func forgetSources(tx *sqlite.Tx, session sessionRef) error {
	if err := tx.Exec(`
		INSERT OR IGNORE INTO removed_sources (id)
		SELECT ?2 FROM imports WHERE session = ?1
		UNION SELECT native_id FROM native_sessions WHERE session = ?1`, session.PK, session.ID); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM sources WHERE session = ?`, session.PK)
}

// staysRemoved reports whether the import is to leave the session out.
func (si *sessionImport) staysRemoved(tx *sqlite.Tx) (bool, error) {
	if !si.params.KeepRemoved {
		return false, nil
	}
	if si.owner != nil && si.owner.Removed {
		return true, nil
	}
	return sqlite.Value[bool](tx, `SELECT 1 FROM removed_sources WHERE id IN (?, ?)`, si.id, si.ownerID)
}
