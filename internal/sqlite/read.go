package sqlite

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/jmoiron/sqlx"

	"github.com/stemma-store/stemma/internal/fault"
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

// close takes every slot and keeps it.
func (p *readPool) close() (err error) {
	for range cap(p.slots) {
		p.slots <- struct{}{}
	}
	for len(p.idle) > 0 {
		err = errors.Join(err, (<-p.idle).close())
	}
	return errors.Join(err, p.pool.Close())
}

// Read runs fn on one snapshot of the database. The WAL cannot be emptied
// while it runs, so fn must not wait on anything but its own statements.
func (db *DB) Read(ctx context.Context, fn func(*Tx) error) (err error) {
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
		if tx, err = newTx(ctx, p.pool); err != nil {
			return db.classify(err)
		}
	}
	defer p.release(tx)
	if err := tx.Exec(`BEGIN`); err != nil {
		return db.classify(err)
	}
	tx.ctx, tx.Now = ctx, db.cfg.Now().UTC()
	if err := fn(tx); err != nil {
		return cmp.Or(ctx.Err(), db.classify(err))
	}
	return nil
}

// release ends the snapshot. A connection that was interrupted is not used again.
func (p *readPool) release(tx *Tx) {
	interrupted := tx.ctx.Err() != nil
	tx.ctx = context.Background()
	if interrupted || tx.Exec(`ROLLBACK`) != nil {
		_ = tx.close() // the read's outcome is already known
		return
	}
	p.idle <- tx
}
