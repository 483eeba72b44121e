package store

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	// queueLock is held by a process that runs the queue. Unlike a row, it is let go the moment that the process dies.
	// A process that has queued a turn touches it, which wakes those that run the queue.
	queueLock      = "queue.lock"
	queueLockRetry = 200 * time.Millisecond
	// queuePoll is how soon the rest of what other processes do is noticed, such as ending the turn ahead.
	queuePoll = 250 * time.Millisecond
)

// StartedTurn is a detached turn whose lease the caller now holds.
type StartedTurn struct {
	BegunTurn
	// Model is as it was queued.
	Model string
	// Timeout is too.
	Timeout time.Duration
}

// ServeQueue tells every process, until ctx ends, that the caller is starting
// queued turns. Meanwhile [Store.BeginTurn] waits behind those that arrived before it.
func (s *Store) ServeQueue(ctx context.Context) error {
	stop, err := watchQueueLock(s.home, s.db.Wake)
	if err != nil {
		s.log.WarnContext(ctx, "turns that other processes queue will start a little later", "error", err)
	} else {
		defer stop()
	}
	lock := flock.New(s.home.Path(queueLock))
	if _, err := lock.TryLockContext(ctx, queueLockRetry); err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return lock.Close()
}

// watchQueueLock calls touched after each [touchQueueLock], in any process, until stop is called.
func watchQueueLock(in home.Dir, touched func()) (stop func(), _ error) {
	file, err := os.OpenFile(in.Path(queueLock), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := watcher.Add(file.Name()); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	go func() {
		for open := true; open; touched() {
			select {
			case _, open = <-watcher.Events:
			case _, open = <-watcher.Errors: // events were lost
			}
		}
	}()
	return func() { _ = watcher.Close() }, nil // it holds nothing to lose
}

func touchQueueLock(in home.Dir) {
	now := time.Now()
	_ = os.Chtimes(in.Path(queueLock), now, now) // if this fails, the next poll finds the turn
}

// QueueIsServed reports whether some process, such as stemma serve, is starting queued turns.
func (s *Store) QueueIsServed() bool { return queueIsServed(s.home) }

func queueIsServed(in home.Dir) bool {
	lock := flock.New(in.Path(queueLock), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	return errors.Join(err, lock.Close()) == nil && !free
}

// AwaitQueuedTurn returns once [Store.StartQueuedTurn] has something to do.
func (s *Store) AwaitQueuedTurn(ctx context.Context) error {
	return s.db.AwaitEvery(ctx, queuePoll, func() (bool, error) {
		return read(ctx, s, func(tx *sqlite.Tx) (bool, error) {
			if _, ready, err := nextQueued(tx); err != nil || ready {
				return ready, err
			}
			_, expired, err := turnLeases(tx, `true`)
			return len(expired) > 0, err
		})
	})
}

// StartQueuedTurn begins the earliest queued turn whose session is free, as
// [Store.BeginTurn] would, and reports whether there was one. It first ends the
// turns whose leases have expired, which it never starts again.
func (s *Store) StartQueuedTurn(ctx context.Context, lease time.Duration) (StartedTurn, bool, error) {
	if err := checkLeaseLength(lease); err != nil {
		return StartedTurn{}, false, err
	}
	started, err := write(ctx, s, func(tx *sqlite.Tx) (StartedTurn, error) {
		if err := expireTurns(tx); err != nil {
			return StartedTurn{}, err
		}
		queued, ready, err := nextQueued(tx)
		if err != nil || !ready {
			return StartedTurn{}, err
		}
		return startQueued(tx, queued, lease)
	})
	return started, started.Token != "", err
}

// nextQueued returns the earliest turn that nothing in its session is ahead of.
func nextQueued(tx *sqlite.Tx) (turnRow, bool, error) {
	return sqlite.Get[turnRow](tx, selectQueued+`
		WHERE q.pk = (
			SELECT min(first) FROM (SELECT session, min(pk) AS first FROM queued_turns GROUP BY session) line
			WHERE NOT EXISTS (SELECT 1 FROM turns WHERE session = line.session AND state = 'running')
			  AND NOT EXISTS (SELECT 1 FROM turn_waiters WHERE session = line.session AND behind < line.first AND `+liveWaiter+`))`, tx.Now)
}

func startQueued(tx *sqlite.Tx, queued turnRow, lease time.Duration) (StartedTurn, error) {
	sent, err := sqlite.Value[struct {
		Entry
		Model   string
		Timeout time.Duration
	}](tx, `SELECT content, payload, author, attachments, model, timeout FROM queued_turns WHERE pk = ?`, queued.Position)
	if err != nil {
		return StartedTurn{}, err
	}
	turn, err := dequeue(tx, queued)
	if err != nil {
		return StartedTurn{}, err
	}
	session, err := findSession(tx, turn.SessionID)
	if err != nil {
		return StartedTurn{}, err
	}
	begun, err := takeTurn(tx, session, turn, BeginTurnParams{
		Prompt: sent.Content, Payload: sent.Payload, Author: sent.Author, Agent: turn.Agent, Lease: lease,
		staged: stagedAttachments{list: sent.Attachments}, queuedAt: queued.QueuedAt,
	})
	return StartedTurn{begun, sent.Model, sent.Timeout}, err
}
