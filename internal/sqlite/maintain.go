package sqlite

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/jmoiron/sqlx"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/fault"
)

// withOwnConnection is for statements that no transaction can hold.
func (db *DB) withOwnConnection(ctx context.Context, settings url.Values, fn func(*sqlx.DB) error) error {
	if err := cmp.Or(db.checkOpen(ctx), db.CheckFiles()); err != nil {
		return err
	}
	pool, err := connect(db.cfg.Path, settings)
	if err != nil {
		return err
	}
	if err := errors.Join(fn(pool), pool.Close()); err != nil {
		return cmp.Or(ctx.Err(), db.classify(err))
	}
	return nil
}

// ReleaseFreePages cuts unused pages off the database, in short commits. The
// file shrinks at the next checkpoint.
func (db *DB) ReleaseFreePages(ctx context.Context) error {
	return db.WriteSlices(ctx, func(tx *Tx) (bool, error) {
		before, err := Value[int64](tx, `PRAGMA freelist_count`)
		if err != nil {
			return false, err
		}
		for range tx.Share(16) {
			if err := tx.Exec(`PRAGMA incremental_vacuum(16)`); err != nil {
				return false, err
			}
		}
		after, err := Value[int64](tx, `PRAGMA freelist_count`)
		return after == 0 || after >= before, err
	})
}

// Vacuum writes the whole database afresh, so that nothing deleted is left in
// any page once the WAL is emptied. Every other write waits meanwhile.
func (db *DB) Vacuum(ctx context.Context) error {
	if err := db.Damage(); err != nil {
		return err
	}
	settings := url.Values{"mode": {"rw"}, "_pragma": {busyTimeout, "secure_delete(1)", "temp_store(FILE)"}}
	return db.withOwnConnection(ctx, settings, func(pool *sqlx.DB) error {
		_, err := pool.ExecContext(ctx, `VACUUM`)
		return err
	})
}

// EmptyWAL folds the WAL into the database and truncates it. If a reader still
// needs the WAL after the timeout, that is an ErrBusy.
func (db *DB) EmptyWAL(ctx context.Context, timeout time.Duration) error {
	// Writers wait while a checkpoint waits for readers, so each try is short.
	const try = 50 * time.Millisecond
	db.awaitCheckpoint()
	settings := url.Values{"mode": {"rw"}, "_pragma": {"busy_timeout(50)", "fullfsync(1)"}}
	return db.withOwnConnection(ctx, settings, func(pool *sqlx.DB) error {
		for deadline := time.Now().Add(timeout); ; time.Sleep(try) {
			var result struct{ Busy, Log, Checkpointed int }
			err := pool.GetContext(ctx, &result, `PRAGMA wal_checkpoint(TRUNCATE)`)
			if code(err) != sqlite3.SQLITE_BUSY && (err != nil || result.Busy == 0) {
				return err
			}
			if time.Now().After(deadline) {
				return fault.Busyf("another program is keeping a read open, so the WAL cannot be emptied (close it, and try again)")
			}
		}
	})
}
