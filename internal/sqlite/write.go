package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/fault"
)

const (
	maxQueued = 4096                  // writes waiting, before more are refused
	maxGroup  = 512                   // writes in one commit
	groupTime = 25 * time.Millisecond // after which a commit takes on no more
	maxJitter = 2 * time.Millisecond  // between tries for another process's lock
)

var errOverloaded = fault.Busyf("%d writes are already waiting (try again shortly)", maxQueued)

// writer owns the one connection that writes. Callers queue their writes, and
// whichever of them gets the lead commits all that is queued, under one sync.
type writer struct {
	db      *DB
	pool    *sqlx.DB
	tx      *Tx
	queue   chan *write
	lead    chan struct{} // holds a value while someone is using tx
	writes  int64         // how many have been run
	commits broadcast

	gatherer *gatherer // nil if commits are not synced

	// As the last commit found them.
	walSize     int64
	dataVersion int64

	afterCommit, beforeQuery walTrigger
}

type write struct {
	ctx   context.Context
	fn    func(*Tx) error
	taken atomic.Bool // by the leader to run it, or by its caller to withdraw it
	err   error
	done  chan struct{}
}

func newWriter(ctx context.Context, db *DB, pool *sqlx.DB) (_ *writer, err error) {
	w := &writer{db: db, pool: pool, queue: make(chan *write, maxQueued), lead: make(chan struct{}, 1), dataVersion: -1}
	w.tx, err = newTx(ctx, pool)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, w.tx.close())
		}
	}()
	if db.cfg.OnOpen != nil {
		db.cfg.OnOpen(w.tx)
	}
	w.tx.writes = true
	// A read makes SQLite create the WAL. From then on, begin does the waiting.
	if _, err := w.tx.conn.ExecContext(ctx, `SELECT 1 FROM sqlite_schema LIMIT 1; PRAGMA busy_timeout = 0`); err != nil {
		return nil, err
	}
	if err := w.noticeOthers(); err != nil {
		return nil, err
	}
	db.files, err = statFiles(db.cfg.Path)
	if err != nil {
		return nil, err
	}
	if !db.cfg.SyncNormal {
		if err := db.files.syncWAL(db.cfg.Path); err != nil {
			return nil, err
		}
		w.gatherer = newGatherer(w.tx.conn)
	}
	return w, nil
}

// close becomes the leader and stays so, which keeps any later write from starting.
func (w *writer) close() error {
	w.lead <- struct{}{}
	defer w.gatherer.free()
	return errors.Join(w.rescue(), w.tx.close(), w.pool.Close())
}

// Write runs fn in a transaction that it may share with other writes, and
// returns once that has committed. If it returns an error, fn changed nothing,
// unless the disk failed in the commit itself and the error says so. It returns
// one if any statement of fn failed, even if fn itself returns nil.
// Until fn starts, ctx can withdraw it; after that the outcome is awaited.
// Every other write waits while fn runs, so fn must be quick.
func (db *DB) Write(ctx context.Context, fn func(*Tx) error) error {
	if err := db.checkOpen(ctx); err != nil {
		return err
	}
	w := db.writer
	mine := &write{ctx: ctx, fn: fn, done: make(chan struct{})}
	select {
	case w.queue <- mine:
	default:
		return errOverloaded
	}
	for {
		var err error
		select {
		case <-mine.done:
			return mine.err
		case <-ctx.Done():
			err = ctx.Err()
		case <-db.closed:
			err = fault.ErrClosed
		case w.lead <- struct{}{}:
			if !mine.taken.Load() {
				err = w.commitGroup(ctx)
			}
			<-w.lead
		}
		if err != nil && mine.taken.CompareAndSwap(false, true) {
			return err
		}
		if mine.taken.Load() {
			<-mine.done
			return mine.err
		}
	}
}

// commitGroup runs the queued writes in one transaction and tells their
// callers. It returns an error, for the leader, only if none could start.
func (w *writer) commitGroup(ctx context.Context) error {
	if err := w.begin(ctx); err != nil {
		w.dropWithdrawn()
		return w.db.classify(err)
	}
	group, err := w.runGroup()
	if err == nil {
		err = w.commit()
	}
	if err != nil {
		w.tx.epoch++
		// This fails only if SQLite has already rolled back.
		_, _ = w.tx.conn.ExecContext(w.tx.ctx, `ROLLBACK`)
		if errors.Is(w.db.classify(err), fault.ErrCorrupt) {
			// If the file is repaired, a damaged page must not live on in the cache.
			_, _ = w.tx.conn.ExecContext(w.tx.ctx, `PRAGMA shrink_memory`)
		}
	} else {
		_ = failpoint.Hit(failpoint.Committed)
		w.commits.signal()
		if w.db.cfg.OnCommit != nil {
			w.db.cfg.OnCommit(len(group))
		}
	}
	for _, each := range group {
		// A write's own refusal may depend on an earlier write, so it gets the group's error.
		if err != nil {
			each.err = w.db.classify(err)
		}
		close(each.done)
	}
	w.trimWAL(&w.afterCommit, w.walSize)
	return nil
}

// begin takes the write lock. SQLite's own busy handler backs off so far that a
// process can starve for seconds; short random pauses share the lock evenly.
func (w *writer) begin(ctx context.Context) error {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(maxJitter/4 + rand.N(maxJitter*3/4)) {
		if err := cmp.Or(w.db.checkOpen(ctx), w.db.Damage()); err != nil {
			return err
		}
		if err := w.tx.Exec(`BEGIN IMMEDIATE`); code(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// dropWithdrawn keeps writes that have given up from filling the queue while
// nothing can be committed. The others are queued again.
func (w *writer) dropWithdrawn() {
	for range len(w.queue) {
		next := <-w.queue
		if next.taken.Load() {
			continue
		}
		select {
		case w.queue <- next:
		default:
			next.refuse(errOverloaded)
		}
	}
}

// refuse ends a write that has not started.
func (w *write) refuse(err error) {
	if w.taken.CompareAndSwap(false, true) {
		w.err = err
		close(w.done)
	}
}

// runGroup runs writes until none is waiting. An error fails them all.
func (w *writer) runGroup() (group []*write, err error) {
	for start := time.Now(); len(w.queue) > 0 && len(group) < maxGroup && time.Since(start) < groupTime; {
		next := <-w.queue
		if err := next.ctx.Err(); err != nil {
			next.refuse(err)
		}
		if !next.taken.CompareAndSwap(false, true) {
			continue
		}
		w.writes++
		w.tx.Now = w.db.cfg.Now().UTC()
		group = append(group, next)
		if len(group) == 1 {
			err = w.runFirst(next)
		} else {
			err = w.runAfterOthers(next)
		}
		if err != nil {
			break
		}
	}
	return group, err
}

// runFirst needs no savepoint, as there is nothing before it to keep.
func (w *writer) runFirst(first *write) error {
	if err := w.noticeOthers(); err != nil {
		return err
	}
	return first.run(w.tx)
}

// noticeOthers deals with what any other connection has committed since the last group.
func (w *writer) noticeOthers() error {
	dataVersion, err := Value[int64](w.tx, `PRAGMA data_version`)
	if err != nil || dataVersion == w.dataVersion {
		return err
	}
	w.tx.epoch++
	if err := w.db.CheckVersion(w.tx); err != nil {
		return err
	}
	w.dataVersion = dataVersion
	return nil
}

// undo is how a write that shares a transaction can be taken back without the others.
type undo int

const (
	undoNone      undo = iota // it cannot: it is the first, or has been accepted
	undoNothing               // it has changed nothing yet
	undoSavepoint             // by the savepoint that its first change began
)

// runAfterOthers returns an error only if the whole transaction must fail.
func (w *writer) runAfterOthers(next *write) error {
	w.tx.undo = undoNothing
	next.err = w.db.classify(next.run(w.tx))
	how, failed := w.tx.undo, w.tx.err != nil
	w.tx.undo = undoNone
	switch {
	case how == undoNone:
		return next.err
	case how == undoNothing:
		// A statement that fails can end the transaction.
		if failed && !w.inTransaction() {
			return next.err
		}
		return nil
	case next.err != nil:
		if err := w.tx.Exec(`ROLLBACK TO write`); err != nil {
			// A full disk or an I/O error takes the whole transaction with it. Only
			// that cause may pass to the others: a refusal was this caller's alone.
			if code(next.err) != 0 {
				return next.err
			}
			return err
		}
	}
	return w.tx.Exec(`RELEASE write`)
}

// inTransaction tries to begin another, which SQLite refuses while one is open.
func (w *writer) inTransaction() bool {
	_, err := w.tx.conn.ExecContext(w.tx.ctx, `BEGIN`)
	return code(err) == sqlite3.SQLITE_ERROR
}

func (tx *Tx) beforeFirstChange() error {
	if tx.undo != undoNothing {
		return nil
	}
	if err := tx.Exec(`SAVEPOINT write`); err != nil {
		return err
	}
	tx.undo = undoSavepoint
	return nil
}

// Accept says that the write will not be refused from here on, which spares it a
// savepoint, and SQLite from copying each page that it changes. Any later error is
// taken for the database's own, and fails all the writes that share the commit.
func (tx *Tx) Accept() error {
	if tx.err != nil {
		return tx.err
	}
	how := tx.undo
	tx.undo = undoNone
	if how == undoSavepoint {
		return tx.Exec(`RELEASE write`)
	}
	return nil
}

// run calls fn. It turns a panic into an error, as that would end the leader and leave the rest waiting.
func (w *write) run(tx *Tx) (err error) {
	tx.Caller, tx.running, tx.err, tx.bytesRead = w.ctx, true, nil, 0
	tx.changed, tx.keptMemo = false, false
	defer func() {
		tx.Caller, tx.running = context.Background(), false
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", p, debug.Stack())
		}
		if err != nil || tx.changed && !tx.keptMemo {
			tx.epoch++
		}
	}()
	err = w.fn(tx)
	// Whatever fn concluded after it dropped an error, such as that a row is missing, is not to be trusted.
	if tx.err != nil && !errors.Is(err, tx.err) {
		return tx.err
	}
	return err
}

func (w *writer) commit() (err error) {
	w.walSize, err = w.db.checkFiles()
	if err := cmp.Or(err, w.db.ownDamage()); err != nil {
		return err
	}
	w.gatherer.start()
	defer w.gatherer.stop()
	return inDoubt(w.tx.Exec(`COMMIT`))
}
