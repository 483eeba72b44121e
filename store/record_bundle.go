package store

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// BundleLog is what a [Bundle] has of a record log, beside the entries. Keys of batches and summaries stay behind.
type BundleLog struct {
	RecordKey
	// ModifiedAt is zero if only a subpath has been written.
	ModifiedAt time.Time       `json:"modified_at,omitzero"`
	Decoder    json.RawMessage `json:"decoder,omitempty"`
	Links      []RecordLink    `json:"links,omitempty"`
}

// RecordLink says that an entry came after one that is not its parent.
type RecordLink struct {
	EntryID string `json:"entry_id"`
	AfterID string `json:"after_id"`
}

// linkRecord does nothing unless the entry's parent is in the log that leads to AfterID.
func linkRecord(tx *sqlite.Tx, session sessionRef, link RecordLink) error {
	entry, err := findEntry(tx, session, link.EntryID)
	if err != nil {
		return err
	}
	after, err := findEntry(tx, session, link.AfterID)
	if err != nil {
		return err
	}
	if after.PK >= entry.PK {
		return fault.Invalidf("entry %q cannot follow %q, which came later", entry.ID, after.ID)
	}
	parent, err := ancestorAt(tx, entry.place, entry.Seq-1)
	if err != nil {
		return err
	}
	_, inLog, err := logSpans(tx, session.PK, after.place, parent.place)
	if err != nil || !inLog {
		return err
	}
	return tx.Exec(`INSERT OR IGNORE INTO record_links (session, branch, seq, after_branch, after_seq) VALUES (?, ?, ?, ?, ?)`,
		session.PK, entry.Branch, entry.Seq, after.Branch, after.Seq)
}

// exportLog returns nil for a session that has no log.
func exportLog(tx *sqlite.Tx, session int64) (*BundleLog, error) {
	log, found, err := sqlite.Get[BundleLog](tx, `SELECT project, native_id, subpath, modified_at, decoder FROM record_logs WHERE session = ?`, session)
	if err != nil || !found {
		return nil, err
	}
	log.Links, err = sqlite.Select[RecordLink](tx, `
		SELECT e.id AS entry_id, a.id AS after_id FROM record_links l
		JOIN entries e ON e.branch = l.branch AND e.seq = l.seq
		JOIN entries a ON a.branch = l.after_branch AND a.seq = l.after_seq
		WHERE l.session = ? ORDER BY e.pk`, session)
	return &log, err
}

// publishLog gives an imported session the log of its bundle, and notes that one which it had has grown.
func (si *sessionImport) publishLog(tx *sqlite.Tx) error {
	session, log := si.state.sessionRef, si.bundle.Log
	key, err := keyOfLog(tx, session.PK)
	switch {
	case err != nil:
		return err
	case key.Project == "" && log != nil:
		key, err = insertBundleLog(tx, session, log)
	case key.Project != "" && si.Added > 0:
		err = touchLog(tx, session.PK)
	}
	if err != nil || key.Project == "" || log == nil {
		return err
	}
	for _, link := range log.Links {
		if err := linkRecord(tx, session, link); err != nil {
			return fmt.Errorf("record log: %w", err)
		}
	}
	return nil
}

// insertBundleLog returns the log's key, which has no project for a sub-agent that comes without its owner.
func insertBundleLog(tx *sqlite.Tx, session sessionRef, log *BundleLog) (key RecordKey, err error) {
	key = log.RecordKey
	if key.Subpath != "" {
		key, err = keyUnderOwner(tx, session.PK, key.Subpath)
	}
	if err != nil || key.Project == "" {
		return key, err
	}
	taken, err := logExists(tx, key)
	if err != nil {
		return key, err
	}
	if taken {
		return key, fault.Conflictf("another session has the records of %q in project %.600q (remove it, and import again)", key.NativeID, key.Project)
	}
	return key, tx.Exec(`INSERT INTO record_logs (session, project, native_id, subpath, modified_at, copying, decoder) VALUES (?, ?, ?, ?, ?, 0, ?)`,
		session.PK, key.Project, key.NativeID, key.Subpath, log.ModifiedAt, log.Decoder)
}

func (log *BundleLog) validate() error {
	if log == nil {
		return nil
	}
	for _, err := range []error{log.check(), checkTime("modified_at", log.ModifiedAt), checkMetadata(log.Decoder)} {
		if err != nil {
			return fmt.Errorf("record log: %w", err)
		}
	}
	return nil
}
