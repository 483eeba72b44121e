package sqlite

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/stemma-store/stemma/internal/fault"
)

// SQLite starts its WAL afresh only when nobody is reading from it, which under
// steady load may be never. So past walLimit, writes wait for the reads to end.

var walLimit int64 = 64 << 20 // a variable so that tests can shrink it

// walTimeout is how long writes are held back for the reads in progress to end.
const walTimeout = 250 * time.Millisecond

func (db *DB) walSize() int64 {
	info, err := os.Stat(db.cfg.Path + "-wal")
	if err != nil {
		return 0 // the next commit reports it
	}
	return info.Size()
}

// walTrigger says when to try to empty the WAL. After a long read was in the way,
// that is once the WAL has grown by as much again, so writes are seldom held back.
type walTrigger struct{ stuckAt atomic.Int64 }

func (t *walTrigger) due(size int64) bool {
	if size < t.stuckAt.Load() {
		t.stuckAt.Store(0)
	}
	return size > t.stuckAt.Load()+walLimit
}

// trimWAL must be called by the leader of a group commit. A failure costs only disk space.
func (w *writer) trimWAL(trigger *walTrigger, size int64) {
	if !trigger.due(size) || w.db.Damage() != nil {
		return
	}
	w.db.awaitCheckpoint()
	_, _ = w.tx.conn.ExecContext(w.tx.ctx, fmt.Sprintf(`PRAGMA busy_timeout = %d; PRAGMA wal_checkpoint(TRUNCATE)`, walTimeout.Milliseconds()))
	_, _ = w.tx.conn.ExecContext(w.tx.ctx, `PRAGMA busy_timeout = 0`)
	w.walSize = w.db.walSize()
	trigger.stuckAt.Store(w.walSize)
}

// checkpointSoon copies what the WAL has now into the database, in the background,
// unless that is under way. What it leaves undone, a later commit does.
func (db *DB) checkpointSoon() {
	if db.Damage() != nil || !db.checkpointing.TryLock() {
		return
	}
	go func() {
		defer db.checkpointing.Unlock()
		ctx := context.Background()
		_ = db.withOwnConnection(ctx, url.Values{"mode": {"rw"}, "_pragma": {"fullfsync(1)"}}, func(pool *sqlx.DB) error {
			_, err := pool.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`)
			return err
		})
	}()
}

// awaitCheckpoint goes before whatever would find the WAL busy with one.
func (db *DB) awaitCheckpoint() {
	db.checkpointing.Lock()
	defer db.checkpointing.Unlock()
}

// takeQuerySlot waits for a user's query to be allowed to start. Slow queries
// that overlap would hold the WAL for good, so once it is large, the next one
// waits for the others to end and empties it first.
func (db *DB) takeQuerySlot(ctx context.Context) error {
	if !db.writer.beforeQuery.due(db.walSize()) {
		return db.queries.Acquire(ctx, 1)
	}
	if err := db.queries.Acquire(ctx, maxQueries); err != nil {
		return err
	}
	var err error
	select {
	case db.writer.lead <- struct{}{}:
		db.writer.trimWAL(&db.writer.beforeQuery, db.walSize())
		<-db.writer.lead
		db.queries.Release(maxQueries - 1)
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-db.closed:
		err = fault.ErrClosed
	}
	db.queries.Release(maxQueries)
	return err
}
