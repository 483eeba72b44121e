package sqlite

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/readgate"
)

// readPool keeps read-only connections, each with its prepared statements.
type readPool struct {
	pool  *sqlx.DB
	slots chan struct{} // holds a value for each read in progress
	idle  chan *Tx
}

func newReadPool(path string) (*readPool, error) {
	pool, err := connect(path, readerSettings())
	if err != nil {
		return nil, err
	}
	pool.SetMaxIdleConns(0) // a connection given back to database/sql is one to be rid of
	size := min(max(4, runtime.GOMAXPROCS(0)), 16)
	return &readPool{pool: pool, slots: make(chan struct{}, size), idle: make(chan *Tx, size)}, nil
}

// close takes every slot and keeps it, so that no later read starts.
func (p *readPool) close() (err error) {
	for range cap(p.slots) {
		p.slots <- struct{}{}
	}
	for len(p.idle) > 0 {
		err = errors.Join(err, (<-p.idle).close())
	}
	return errors.Join(err, p.pool.Close())
}

// errOverAllowance ends a read that must wait for the gate.
var errOverAllowance = errors.New("the read is over its allowance")

// Read runs fn on one snapshot of the database. The WAL cannot be emptied
// while it runs, so fn must not wait on anything but its own statements.
//
// If ctx is from package readgate, a read that turns out large is cut short, and
// run again once it holds the gate. So fn must be safe to run again after an error.
func (db *DB) Read(ctx context.Context, fn func(*Tx) error) error {
	request := readgate.From(ctx)
	allowance, err := request.BeginRead()
	if err != nil {
		return err
	}
	if err := db.readWithin(ctx, allowance, fn); !errors.Is(err, errOverAllowance) {
		return err
	}
	// It waits with no connection, so that small reads can pass.
	if err := request.Enter(ctx); err != nil {
		return err
	}
	return db.readWithin(ctx, readgate.Unlimited, fn)
}

func (db *DB) readWithin(ctx context.Context, allowance int, fn func(*Tx) error) (err error) {
	if err := db.checkOpen(ctx); err != nil {
		return err
	}
	p := db.readers
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return ctx.Err()
	case <-db.closed:
		return fault.ErrClosed
	}
	var tx *Tx
	select {
	case tx = <-p.idle:
	default:
		if err := db.CheckFiles(); err != nil {
			return err
		}
		tx, err = newTx(ctx, p.pool)
		if err != nil {
			return db.classify(err)
		}
		if err := db.attachSource(ctx, tx.conn); err != nil {
			return errors.Join(db.classify(err), tx.close())
		}
	}
	defer p.release(tx)
	if err := cmp.Or(tx.allow(allowance), tx.Exec(`BEGIN`)); err != nil {
		return db.classify(err)
	}
	tx.Caller, tx.ctx, tx.Now = ctx, ctx, db.cfg.Now().UTC()
	err = fn(tx)
	if allowance != readgate.Unlimited && (errors.Is(tx.err, errOverAllowance) || code(tx.err) == sqlite3.SQLITE_TOOBIG) {
		return errOverAllowance
	}
	readgate.From(ctx).EndRead(tx.bytesRead)
	if err != nil {
		return cmp.Or(ctx.Err(), db.classify(err))
	}
	return nil
}

// allow starts a read that may load so many bytes. The scanner counts them, but
// only SQLite can refuse one large value before it is in memory.
func (tx *Tx) allow(bytes int) (err error) {
	limited, wasLimited := bytes != readgate.Unlimited, tx.allowance != readgate.Unlimited
	tx.allowance, tx.bytesRead, tx.err = bytes, 0, nil
	switch {
	case limited && !wasLimited:
		_, err = sqlite.Limit(tx.conn.Conn, sqlite3.SQLITE_LIMIT_LENGTH, readgate.FreeBytes)
	case wasLimited && !limited:
		_, err = sqlite.Limit(tx.conn.Conn, sqlite3.SQLITE_LIMIT_LENGTH, sqlite3.SQLITE_MAX_LENGTH)
	}
	return err
}

// release ends the snapshot. A connection is not used again if it was
// interrupted, or may have a damaged page in its cache.
func (p *readPool) release(tx *Tx) {
	discard := tx.ctx.Err() != nil || IsDamage(tx.err)
	tx.ctx = context.Background()
	if !discard {
		err := tx.Exec(`ROLLBACK`)
		discard = err != nil
	}
	if discard {
		_ = tx.close() // the read's outcome is already known
		return
	}
	p.idle <- tx
}
