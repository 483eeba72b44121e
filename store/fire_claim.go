package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/sqlite"
)

const (
	keptFires  = 1000            // for each task
	claimSlice = 128             // tasks dealt with in one commit
	skipAfter  = 5 * time.Minute // how late a fire must be for MissedSkip to drop it
	// clockReset is how far the clock must go back before what it read is taken
	// to have been wrong. Short of that, tasks wait for it to catch up.
	clockReset = 7 * 24 * time.Hour
)

// ClaimFiresParams says which fires to claim. The zero value claims one, of a
// task that names no agent, if one is due.
type ClaimFiresParams struct {
	// WithAgent chooses the tasks that name an agent, as stemma serve does, in
	// place of those that do not. Their fires become turns, which would only
	// queue, so a session's are offered one at a time.
	WithAgent bool `json:"with_agent,omitempty"`
	// SessionID and Scope, if set, must be the task's.
	SessionID string `json:"session_id,omitempty"`
	Scope     string `json:"scope,omitempty"`
	// Limit is the most fires to return. It defaults to 1.
	Limit int `json:"limit,omitempty"`
	// Lease defaults to [DefaultLease].
	Lease time.Duration `json:"-"`
	// Wait is how long to wait if nothing is due.
	Wait time.Duration `json:"-"`
}

// ClaimedFire is a fire and the right to deliver it.
type ClaimedFire struct {
	Fire
	// Token is for [Store.AckFire] and [Store.RenewFire].
	Token string `json:"token"`
}

// ClaimFires leases due fires to the caller, the longest due first. A fire that
// is not acknowledged is offered again, to any process, so delivery is at least once.
//
// A task has one open fire at most. Times that pass while it is open, or while
// nobody claims, are missed: see [MissedPolicy].
func (s *Store) ClaimFires(ctx context.Context, p ClaimFiresParams) ([]ClaimedFire, error) {
	limit, err := pageSize(cmp.Or(p.Limit, 1))
	if err := cmp.Or(err, checkLeaseLength(p.Lease), checkWait(p.Wait), checkName("scope", p.Scope)); err != nil {
		return nil, err
	}
	if p.WithAgent {
		if err := grantIn(ctx).require(AccessHome, "claiming tasks that have an agent"); err != nil {
			return nil, err
		}
	}
	if p.SessionID != "" {
		if _, err := s.Session(ctx, p.SessionID); err != nil {
			return nil, err
		}
	}
	claimed := []ClaimedFire{}
	err = s.awaitFor(ctx, p.Wait, func() (bool, error) {
		for len(claimed) < limit {
			// Asking a reader first keeps an idle claimer away from the write lock.
			if due, err := read(ctx, s, p.anyDue); err != nil || !due {
				return len(claimed) > 0, err
			}
			more, err := write(ctx, s, func(tx *sqlite.Tx) ([]ClaimedFire, error) { return p.claim(tx, limit-len(claimed)) })
			if err != nil {
				return false, err
			}
			claimed = append(claimed, more...)
		}
		return true, nil
	})
	if err != nil && len(claimed) == 0 {
		return nil, err
	}
	return claimed, nil // what has been committed is the caller's, whatever came after
}

func checkWait(wait time.Duration) error {
	if wait < 0 {
		return fault.Invalidf("wait %v is negative", wait)
	}
	return nil
}

// awaitFor calls ready at least once, and until it returns true or the wait is over.
func (s *Store) awaitFor(ctx context.Context, wait time.Duration, ready func() (bool, error)) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := s.db.Await(waiting, ready)
	if errors.Is(err, context.DeadlineExceeded) {
		return ctx.Err()
	}
	return err
}

// dueTask is what firing needs to know of a task.
type dueTask struct {
	PK, Fires         int64
	ID, SessionID     string
	Expr, Zone        string
	Once, Open        bool
	OnMissed          MissedPolicy
	Delay             time.Duration
	NextAt, ExpiresAt time.Time
}

const selectDueTasks = `
	SELECT t.pk, t.fires, t.id, owner.value AS session_id, t.expr, t.zone, t.once, t.retry_at IS NOT NULL AS open,
	       t.on_missed, t.delay, t.next_at, t.expires_at
	FROM cron_tasks t CROSS JOIN cron_tags owner ON owner.task_id = t.id AND owner.key = 'sessionId'`

func (p *ClaimFiresParams) firstDue(tx *sqlite.Tx) (dueTask, bool, error) {
	args := []any{p.WithAgent, tx.Now, p.SessionID, p.Scope}
	inGrant := granted(tx, taskSession, &args)
	return sqlite.Get[dueTask](tx, selectDueTasks+`
		WHERE t.has_agent = ?1 AND t.wake_at <= ?2 AND ?3 IN ('', owner.value) AND ?4 IN ('', t.scope)
		  AND NOT (?1 AND EXISTS (
			SELECT 1 FROM cron_fires WHERE state = 'claimed' AND session_id = owner.value AND lease_expires_at > ?2))`+inGrant+`
		ORDER BY t.wake_at LIMIT 1`, args...)
}

// firstStranded returns a task that was planned by a clock far ahead of this one.
func firstStranded(tx *sqlite.Tx) (dueTask, bool, error) {
	return sqlite.Get[dueTask](tx, selectDueTasks+` WHERE t.planned_at > ? LIMIT 1`, tx.Now.Add(clockReset))
}

func (p *ClaimFiresParams) anyDue(tx *sqlite.Tx) (bool, error) {
	if _, due, err := p.firstDue(tx); err != nil || due {
		return due, err
	}
	if _, stranded, err := firstStranded(tx); err != nil || stranded {
		return stranded, err
	}
	claims, err := strandedClaims(tx)
	return len(claims) > 0, err
}

// strandedClaims returns the claims that have run out, but seem not to because the clock was set back.
func strandedClaims(tx *sqlite.Tx) ([]fireRow, error) {
	claims, err := selectFires(tx, `f.state = 'claimed' AND f.leased_at > ?`, tx.Now.Add(clockSlack))
	return slices.DeleteFunc(claims, func(f fireRow) bool { return !f.over(f.LeaseExpiresAt, tx.Now) }), err
}

// endStrandedClaims puts each of those on offer again.
func endStrandedClaims(tx *sqlite.Tx) error {
	claims, err := strandedClaims(tx)
	if err != nil {
		return err
	}
	for _, f := range claims {
		f.LeasedAt, f.LeaseExpiresAt, f.RetryAt = tx.Now, tx.Now, tx.Now
		if err := f.save(tx); err != nil {
			return err
		}
	}
	return nil
}

func (p *ClaimFiresParams) claim(tx *sqlite.Tx, limit int) (claimed []ClaimedFire, _ error) {
	if err := replanStranded(tx); err != nil {
		return nil, err
	}
	if err := endStrandedClaims(tx); err != nil {
		return nil, err
	}
	for steps := 0; steps < claimSlice && len(claimed) < limit; steps++ {
		task, due, err := p.firstDue(tx)
		if err != nil || !due {
			return claimed, err
		}
		f, err := task.openFire(tx)
		if err != nil {
			return nil, err
		}
		if f == nil {
			continue
		}
		if f.State == FireClaimed {
			f.Error = leaseExpiredError
		}
		if f.Attempts >= f.MaxAttempts {
			f.State, f.Token = FireFailed, ""
		} else {
			if f.State == FireRetrying && f.SessionID != task.SessionID {
				f.Error = "" // it is from the session that the task has left, which this one's grant may not cover
			}
			f.State, f.Token, f.Attempts, f.ClaimedAt, f.SessionID = FireClaimed, rand.Text(), f.Attempts+1, tx.Now, task.SessionID
			f.lease(tx.Now, p.Lease)
			fire, err := showFire(tx, *f)
			if err != nil {
				return nil, err
			}
			claimed = append(claimed, ClaimedFire{fire, f.Token})
		}
		if err := f.save(tx); err != nil {
			return nil, err
		}
	}
	return claimed, nil
}

// openFire returns the task's open fire, making it from the times that have
// come if there is none. It returns nil if none of them is to be delivered.
func (t *dueTask) openFire(tx *sqlite.Tx) (*fireRow, error) {
	if t.Open {
		return t.latestFire(tx)
	}
	when, err := schedule.Parse(t.Expr, t.Zone)
	if err != nil {
		// This host lacks a zone that another had. The other tasks must still fire.
		if err := tx.Exec(`UPDATE cron_tasks SET paused = 1 WHERE pk = ?`, t.PK); err != nil {
			return nil, err
		}
		return nil, t.dropFire(tx, t.NextAt, 0, FireFailed, "the task was paused: "+err.Error())
	}
	times := t.timesCome(when, tx.Now)
	if err := planCronTask(tx, t.PK, times.next); err != nil {
		return nil, err
	}
	at, missed := times.latest, times.missed
	switch {
	case times.skipped:
		return nil, t.dropFire(tx, at, missed, FireSkipped, "")
	case t.OnMissed == MissedSkip && missed > 0:
		_, previous := when.Between(t.NextAt.Add(-1), at.Add(-1))
		if err := t.dropFire(tx, previous, missed-1, FireSkipped, ""); err != nil {
			return nil, err
		}
		missed = 0
	}
	return t.insertFire(tx, at, missed)
}

// insertFire returns nil if the task has fired at that time already, which
// takes a clock that was set back.
func (t *dueTask) insertFire(tx *sqlite.Tx, at time.Time, missed int64) (*fireRow, error) {
	inserted, err := tx.Change(`
		INSERT INTO cron_fires (task, number, scheduled_at, key, missed, session_id, state, attempts)
		VALUES (?, ?, ?, ?, ?, ?, 'retrying', 0) ON CONFLICT DO NOTHING`,
		t.PK, t.Fires+1, at, t.ID+"@"+at.UTC().Format(time.RFC3339), missed, t.SessionID)
	if err != nil || inserted == 0 {
		return nil, err
	}
	t.Fires++
	if err := tx.Exec(`UPDATE cron_tasks SET fires = ? WHERE pk = ?`, t.Fires, t.PK); err != nil {
		return nil, err
	}
	if err := tx.Exec(`DELETE FROM cron_fires WHERE task = ? AND number <= ?`, t.PK, t.Fires-keptFires); err != nil {
		return nil, err
	}
	return t.latestFire(tx)
}

// dropFire logs a fire that nobody is offered.
func (t *dueTask) dropFire(tx *sqlite.Tx, at time.Time, missed int64, state FireState, cause string) error {
	f, err := t.insertFire(tx, at, missed)
	if err != nil || f == nil {
		return err
	}
	f.State, f.Error = state, cause
	return f.save(tx)
}

func (t *dueTask) latestFire(tx *sqlite.Tx) (*fireRow, error) {
	rows, err := selectFires(tx, `f.task = ? AND f.number = ?`, t.PK, t.Fires)
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, fault.Errorf(ErrCorrupt, "cron task %q has lost its latest fire", t.ID))
	}
	return &rows[0], nil
}

// replanStranded keeps a clock that once read a far year from silencing tasks until that year.
func replanStranded(tx *sqlite.Tx) error {
	for range claimSlice {
		t, found, err := firstStranded(tx)
		if err != nil || !found {
			return err
		}
		if when, err := schedule.Parse(t.Expr, t.Zone); err == nil {
			t.replan(when, tx.Now)
		}
		if err := planCronTask(tx, t.PK, t.NextAt); err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE cron_tasks SET retry_at = min(retry_at, ?) WHERE pk = ?`, tx.Now, t.PK); err != nil {
			return err
		}
		// A lease from that year would keep the session's other fires back too.
		if err := tx.Exec(`UPDATE cron_fires SET lease_expires_at = min(lease_expires_at, ?) WHERE task = ? AND number = ?`, tx.Now, t.PK, t.Fires); err != nil {
			return err
		}
	}
	return nil
}

func planCronTask(tx *sqlite.Tx, pk int64, next time.Time) error {
	return tx.Exec(`UPDATE cron_tasks SET next_at = ?, planned_at = ? WHERE pk = ?`, next, tx.Now, pk)
}

// nextBefore returns a schedule's next time, or the zero time if that is past the expiry.
func nextBefore(when *schedule.Schedule, after, expiry time.Time) time.Time {
	if next := when.Next(after); expiry.IsZero() || !next.After(expiry) {
		return next
	}
	return time.Time{}
}

// dropBacklog moves on the recurring tasks that match where, past the times
// that went by while they were not meant to fire. A one-shot fires late instead.
func dropBacklog(tx *sqlite.Tx, where string, arg any) error {
	tasks, err := sqlite.Select[dueTask](tx, selectDueTasks+` WHERE `+where+` AND NOT t.once AND t.next_at + t.delay < ?`, arg, tx.Now)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		when, err := schedule.Parse(t.Expr, t.Zone)
		if err != nil {
			continue // the next claim logs why
		}
		if err := planCronTask(tx, t.PK, nextBefore(when, tx.Now.Add(-t.Delay), t.ExpiresAt)); err != nil {
			return err
		}
	}
	return nil
}
