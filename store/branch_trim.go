package store

import (
	"context"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// releaseBranches takes a session's branches from it and queues them for trimming.
func releaseBranches(tx *sqlite.Tx, session int64) error {
	if err := tx.Exec(`INSERT OR IGNORE INTO branch_trims SELECT pk FROM branches WHERE session = ?`, session); err != nil {
		return err
	}
	return tx.Exec(`UPDATE branches SET session = NULL WHERE session = ?`, session)
}

// trimBranches empties the queue of branches to trim, in short commits.
func (s *Store) trimBranches(ctx context.Context) error {
	return s.db.WriteSlices(ctx, trimSlice)
}

func trimSlice(tx *sqlite.Tx) (done bool, err error) {
	quota := sliceBudget(tx)
	if done, err := trimUses(tx, &quota); err != nil || !done {
		return false, err
	}
	for ; quota.left(); quota.entries -= 10 {
		// Children come first, so that their parents need only one visit.
		branch, found, err := sqlite.Get[int64](tx, `SELECT branch FROM branch_trims ORDER BY branch DESC LIMIT 1`)
		if err != nil || !found {
			return true, err
		}
		if err := trimBranch(tx, branch, &quota); err != nil {
			return false, err
		}
	}
	return false, nil
}

// budget is what one commit may still do.
type budget struct{ entries, bytes int64 }

func sliceBudget(tx *sqlite.Tx) budget {
	return budget{int64(tx.Share(sliceEntries)), int64(tx.Share(sliceBytes))}
}

func (b *budget) left() bool { return b.entries > 0 && b.bytes > 0 }

// spend takes one entry of a size.
func (b *budget) spend(size int64) { b.entries, b.bytes = b.entries-1, b.bytes-size }

// trimBranch deletes entries, tip first, down to the last one that a child
// branch starts from. A branch with no child goes altogether.
func trimBranch(tx *sqlite.Tx, branch int64, quota *budget) error {
	needed, err := sqlite.Value[int64](tx, `SELECT max(parent_seq) FROM branches WHERE parent_branch = ?`, branch)
	if err != nil {
		return err
	}
	type entrySize struct{ Seq, Size int64 }
	var lowest int64
	for e, err := range sqlite.Rows[entrySize](tx, `
		SELECT seq, octet_length(content) + coalesce(octet_length(payload), 0) AS size
		FROM entries WHERE branch = ? AND seq > ? ORDER BY seq DESC`, branch, needed) {
		if err != nil {
			return err
		}
		lowest = e.Seq
		quota.spend(e.Size)
		if !quota.left() {
			break
		}
	}
	if lowest > 0 {
		if err := deleteEntries(tx, branch, lowest); err != nil || !quota.left() {
			return err
		}
	}
	if needed > 0 {
		return tx.Exec(`DELETE FROM branch_trims WHERE branch = ?`, branch)
	}
	if err := tx.Exec(`
		INSERT OR IGNORE INTO branch_trims
		SELECT parent.pk FROM branches b JOIN branches parent ON parent.pk = b.parent_branch
		WHERE b.pk = ? AND parent.session IS NULL AND parent.stage IS NULL`, branch); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM branches WHERE pk = ?`, branch)
}

// deleteEntries is the only place where entries are deleted.
func deleteEntries(tx *sqlite.Tx, branch, fromSeq int64) error {
	if err := tx.Exec(`INSERT INTO search_changes (source, row) SELECT 'entries', pk FROM entries WHERE branch = ? AND seq >= ?`, branch, fromSeq); err != nil {
		return err
	}
	if err := tx.Exec(`REPLACE INTO entry_floor (rowid, pk) VALUES (1, ` + highestEntry + `)`); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM entries WHERE branch = ? AND seq >= ?`, branch, fromSeq)
}
