package store

import (
	"time"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// waiterLife is how long a waiter whose process has died holds up those behind it.
const waiterLife = 6 * time.Second

// waiter is a place in the queue for a session's lease. With no pk, it is behind everyone.
type waiter struct {
	pk      int64
	session sessionRef
	heldAt  time.Time
	behind  int64 // the last queued turn that had arrived before it
	// home is where to ask whether anyone is starting queued turns. If nobody is, they hold nobody up.
	home home.Dir
}

// liveWaiter is a condition on turn_waiters, and needs ?1, the time. A place
// that expires too late was taken before the clock was set back.
const liveWaiter = `expires_at > ?1 AND expires_at < ?1 + 60e9`

func (w *waiter) blocked(tx *sqlite.Tx) (bool, error) {
	if held, err := leaseIsHeld(tx, `t.session = ?`, w.session.PK); err != nil || held {
		return held, err
	}
	ahead, err := sqlite.Value[struct{ Waiting, Queued bool }](tx, `
		SELECT EXISTS (SELECT 1 FROM turn_waiters WHERE session = ?2 AND (?3 = 0 OR pk < ?3) AND `+liveWaiter+`) AS waiting,
		       EXISTS (SELECT 1 FROM queued_turns WHERE session = ?2 AND (?3 = 0 OR pk <= ?4)) AS queued`,
		tx.Now, w.session.PK, w.pk, w.behind)
	return ahead.Waiting || ahead.Queued && queueIsServed(w.home), err
}

// hold takes a place or keeps it.
func (w *waiter) hold(tx *sqlite.Tx) (err error) {
	w.heldAt = tx.Now
	if w.pk == 0 {
		w.behind, err = sqlite.Value[int64](tx, `SELECT max(pk) FROM queued_turns`)
		if err != nil {
			return err
		}
	}
	w.pk, err = tx.Insert(`REPLACE INTO turn_waiters (pk, session, expires_at, behind) VALUES (?, ?, ?, ?)`,
		sqlite.Null(w.pk), w.session.PK, tx.Now.Add(waiterLife), w.behind)
	return err
}

// shouldTry reports whether the lease is free, or it is time to hold the place again.
func (w *waiter) shouldTry(tx *sqlite.Tx) (bool, error) {
	blocked, err := w.blocked(tx)
	return !blocked || tx.Now.Sub(w.heldAt).Abs() >= waiterLife/3, err
}

func (w *waiter) leave(tx *sqlite.Tx) error {
	if w.pk == 0 {
		return nil
	}
	return tx.Exec(`DELETE FROM turn_waiters WHERE pk = ?`, w.pk)
}

func expireWaiters(tx *sqlite.Tx) error {
	return tx.Exec(`DELETE FROM turn_waiters WHERE NOT (`+liveWaiter+`)`, tx.Now)
}
