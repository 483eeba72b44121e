package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// RenewTurnParams extends a lease.
type RenewTurnParams struct {
	Token string
	// Lease, counted from now, defaults to the length that the turn began with.
	Lease time.Duration
}

// RenewTurn extends a running turn's lease. Once that has expired, it is an [ErrLeaseLost].
// The lease of a cancelled turn ends 15 seconds after that, at the latest.
func (s *Store) RenewTurn(ctx context.Context, p RenewTurnParams) (Turn, error) {
	if err := cmp.Or(checkID("token", p.Token), checkLeaseLength(p.Lease)); err != nil {
		return Turn{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Turn, error) {
		turn, err := findHeldTurn(tx, p.Token)
		if err != nil || turn.Outcome != TurnRunning {
			return Turn{}, cmp.Or(err, errLeaseLost)
		}
		turn.LeaseExpiresAt = turn.leaseLimit(tx.Now.Add(cmp.Or(p.Lease, turn.Lease)))
		return turn.Turn, leaseTurn(tx, turn.PK, turn.LeaseExpiresAt)
	})
}

func leaseTurn(tx *sqlite.Tx, turn int64, until time.Time) error {
	start := startLease(tx.Now)
	return tx.Exec(`UPDATE turns SET lease_expires_at = ?, leased_at = ?, leased_uptime = ? WHERE pk = ?`, until, start.LeasedAt, int64(start.LeasedUptime), turn)
}

// KeepTurn renews the lease of a turn that the caller has begun until release is
// called, even if ctx ends first, so that an interrupted turn can still be ended.
//
// Do the turn's work under the context that it returns. That ends with ctx, or
// else with an [ErrLeaseLost] or an [ErrTurnCancelled] as its [context.Cause].
func (s *Store) KeepTurn(ctx context.Context, turn BegunTurn) (_ context.Context, release func()) {
	work, lose := context.WithCancelCause(ctx)
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	left := turn.LeaseExpiresAt.Sub(s.now())
	// A store that cannot be written lets the lease run out, and another host may then take the session.
	expiry := time.AfterFunc(left, func() { lose(fault.Errorf(ErrLeaseLost, "its lease could not be renewed")) })
	var renewing sync.WaitGroup
	renewing.Go(func() { s.watchCancellation(keeping, turn.ID, lose) })
	renewing.Go(func() {
		for {
			select {
			case <-keeping.Done():
				return
			case <-time.After(max(left/8, time.Millisecond)):
			}
			renewed, err := s.RenewTurn(keeping, RenewTurnParams{Token: turn.Token})
			switch {
			case err == nil && renewed.cancelled():
				lose(renewed.cancelledError())
			case err == nil:
				left = renewed.LeaseExpiresAt.Sub(s.now())
				expiry.Reset(left)
			case errors.Is(err, ErrLeaseLost), errors.Is(err, ErrInvalid):
				lose(fault.Errorf(ErrLeaseLost, "its lease was lost"))
				return
			}
		}
	})
	return work, func() {
		stop()
		renewing.Wait()
		expiry.Stop()
		lose(nil)
	}
}

var errLeaseLost = fault.Errorf(ErrLeaseLost, "the token's turn has ended or its lease has expired (begin the turn again)")

// findHeldTurn returns the turn that a token holds, or that it ended.
func findHeldTurn(tx *sqlite.Tx, token string) (turnRow, error) {
	turn, found, err := getCovered[turnRow](tx, "s.pk", selectTurns+` WHERE t.token = ?`, token)
	if err == nil && (!found || turn.expired(tx.Now)) {
		err = errLeaseLost
	}
	return turn, err
}

func (t *turnRow) expired(now time.Time) bool {
	return t.Outcome == TurnRunning && t.over(t.LeaseExpiresAt, now)
}

// turnLease is the lease of a turn whose state is running.
type turnLease struct {
	leaseStart
	PK, Session    int64
	LeaseExpiresAt time.Time
}

// turnLeases sorts the running turns that match where into those that hold their leases, and those that have let them expire.
func turnLeases(tx *sqlite.Tx, where string, args ...any) (held, expired []turnLease, _ error) {
	leases, err := sqlite.Select[turnLease](tx, `
		SELECT t.pk, t.session, t.lease_expires_at, t.leased_at, t.leased_uptime
		FROM turns t INDEXED BY turns_running WHERE t.state = 'running' AND `+where, args...)
	for _, l := range leases {
		if l.over(l.LeaseExpiresAt, tx.Now) {
			expired = append(expired, l)
		} else {
			held = append(held, l)
		}
	}
	return held, expired, err
}

// leaseIsHeld reports whether a turn that matches where holds its lease.
func leaseIsHeld(tx *sqlite.Tx, where string, args ...any) (bool, error) {
	held, _, err := turnLeases(tx, where, args...)
	return len(held) > 0, err
}

// findUnlocked is findSession for a write that a running turn fences.
func findUnlocked(tx *sqlite.Tx, id, token string) (sessionState, error) {
	session, err := findSession(tx, id)
	if err != nil {
		return session, err
	}
	err = checkLease(tx, &session, token)
	return session, err
}

// checkLease lets a write through if its token holds the session's lease, or if
// it has no token and nobody does.
func checkLease(tx *sqlite.Tx, session *sessionState, token string) error {
	turn, err := runningTurn(tx, session)
	switch {
	case err != nil || turn.Token == token:
		return err
	case token != "":
		return errLeaseLost
	}
	return fault.Busyf("turn %s is running in session %q, with a lease until %s (wait for it, or pass its token)",
		turn.ID, session.ID, turn.LeaseExpiresAt.Format(time.RFC3339))
}

// runningTurn returns the turn that holds the session's lease, or the zero
// turnRow. It ends one whose lease has expired.
func runningTurn(tx *sqlite.Tx, session *sessionState) (turnRow, error) {
	if session.Running == 0 {
		return turnRow{}, nil
	}
	turn, err := turnByPK(tx, session.Running)
	if err != nil || !turn.expired(tx.Now) {
		return turn, err
	}
	session.Running = 0
	return turnRow{}, interruptTurn(tx, turn)
}

// runningTurnBase returns the head before the turn that is running, if one is.
func runningTurnBase(tx *sqlite.Tx, session sessionState) (base node, running bool, err error) {
	if session.Running == 0 {
		return node{}, false, nil
	}
	turn, err := turnByPK(tx, session.Running)
	if err != nil || turn.expired(tx.Now) {
		return node{}, false, err
	}
	base, err = nodeByPK(tx, turn.Base)
	return base, true, err
}

// interruptTurn takes back an expired lease. With the token gone, its holder
// stays out even if the clock is set back.
func interruptTurn(tx *sqlite.Tx, turn turnRow) error {
	reason := "its lease expired"
	if turn.cancelled() {
		reason = turn.cancellation()
	}
	if err := tx.Exec(`UPDATE turns SET state = 'interrupted', token = NULL, ended_at = min(lease_expires_at, ?), error = ?, code = 'lease_lost' WHERE pk = ?`, tx.Now, reason, turn.PK); err != nil {
		return err
	}
	if _, err := condemnUnusedInstances(tx); err != nil {
		return err
	}
	return announceEnd(tx, turn, TurnInterrupted, reason)
}

func expireTurns(tx *sqlite.Tx) error {
	_, expired, err := turnLeases(tx, `true`)
	if err != nil {
		return err
	}
	for _, lease := range expired {
		turn, err := turnByPK(tx, lease.PK)
		if err != nil {
			return err
		}
		if err := interruptTurn(tx, turn); err != nil {
			return err
		}
	}
	if err := releaseStrandedMessages(tx); err != nil {
		return err
	}
	return expireWaiters(tx)
}
