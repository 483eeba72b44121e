package sqlite

import (
	"context"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/readgate"
)

// How often Await looks for what another process has written, or time has changed.
const (
	firstPoll = 5 * time.Millisecond
	lastPoll  = 100 * time.Millisecond
)

// Await calls ready until it returns true or an error: at once, after commits
// in this process, and at intervals. In between it holds no connection, nor the read gate.
func (db *DB) Await(ctx context.Context, ready func() (bool, error)) error {
	return db.AwaitEvery(ctx, lastPoll, ready)
}

// AwaitEvery is Await with intervals no longer than longest.
func (db *DB) AwaitEvery(ctx context.Context, longest time.Duration, ready func() (bool, error)) error {
	for poll, wakes := firstPoll, 0; ; poll = min(2*poll, longest) {
		committed := db.writer.commits.next()
		if ok, err := ready(); ok || err != nil {
			return err
		}
		if err := readgate.From(ctx).Flush(); err != nil {
			return err
		}
		select {
		case <-committed:
			// A waiter that others' commits keep waking must not spin beside the writer.
			wakes++
			if wakes > 2 {
				time.Sleep(firstPoll)
			}
		case <-time.After(poll):
		case <-ctx.Done():
			return ctx.Err()
		case <-db.closed:
			return fault.ErrClosed
		}
	}
}

// Wake has every Await look again now, for a commit that another process has made.
func (db *DB) Wake() { db.writer.commits.signal() }

// broadcast wakes everyone who is waiting for the next signal.
type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) signal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
