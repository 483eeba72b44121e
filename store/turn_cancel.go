package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// ErrTurnCancelled is why the context from [Store.KeepTurn] ends when its turn
// is cancelled. It is also a [context.Canceled].
var ErrTurnCancelled = fault.Errorf(context.Canceled, "the turn was cancelled")

const (
	// cancelPoll is how often the holder of a lease looks for a cancellation.
	cancelPoll = 200 * time.Millisecond
	// cancelGrace is how long it then has to end the turn, before it loses the lease.
	cancelGrace = 15 * time.Second
)

// CancelTurnParams names a turn to stop.
type CancelTurnParams struct {
	// TurnID is the turn.
	TurnID string `json:"-"`
	// By is who asked, for the record.
	By string `json:"by,omitempty"`
	// Wait is the longest to wait for a running turn to end.
	Wait time.Duration `json:"-"`
}

// CancelTurn stops a turn, whichever process has it. A queued turn ends in this
// commit. A running one ends once its holder notices, or else when its lease
// does, in 15 seconds at most. The outcome is interrupted, all that was stored
// is kept, and the turn is not run again if its message is redelivered.
//
// A turn that has already ended is returned as it is.
func (s *Store) CancelTurn(ctx context.Context, p CancelTurnParams) (Turn, error) {
	turns, err := s.cancel(ctx, p.By, p.Wait, func(tx *sqlite.Tx) ([]turnRow, error) {
		turn, err := findTurn(tx, p.TurnID)
		return []turnRow{turn}, err
	})
	if err != nil {
		return Turn{}, err
	}
	return turns[0], nil
}

// CancelTurnsParams names a conversation to stop.
type CancelTurnsParams struct {
	// Target is a session, or a channel.
	Target
	// By is who asked, for the record.
	By string `json:"by,omitempty"`
	// Wait is the longest to wait for the running turns to end.
	Wait time.Duration `json:"-"`
}

// CancelTurns is [Store.CancelTurn], in one commit, for every running and
// queued turn of a session. For a channel, it also takes the turns that the
// channel, or a cron task of its, sent to a session which it has since left.
func (s *Store) CancelTurns(ctx context.Context, p CancelTurnsParams) ([]Turn, error) {
	return s.cancel(ctx, p.By, p.Wait, func(tx *sqlite.Tx) ([]turnRow, error) {
		session, err := p.find(tx)
		if err != nil {
			return nil, err
		}
		key := p.channelKey()
		running, err := sqlite.Select[turnRow](tx, selectTurns+`
			WHERE t.pk IN (
				SELECT t.pk FROM turns t INDEXED BY turns_running`+joinFiredTask+`
				WHERE t.state = 'running' AND (t.session = ? OR `+turnScope+` = ? AND `+turnChannel+` = ?))`,
			session.PK, key.Scope, key.Channel)
		if err != nil {
			return nil, err
		}
		queued, err := sqlite.Select[turnRow](tx, selectQueued+` WHERE q.session = ? OR q.scope = ? AND q.channel = ? ORDER BY q.pk`,
			session.PK, key.Scope, key.Channel)
		if err != nil {
			return nil, err
		}
		return keepCovered(tx, append(running, queued...), func(t turnRow) int64 { return t.Session })
	})
}

// cancel cancels the turns that choose returns, and returns them as they are once the wait is over.
func (s *Store) cancel(ctx context.Context, by string, wait time.Duration, choose func(*sqlite.Tx) ([]turnRow, error)) ([]Turn, error) {
	if err := cmp.Or(checkName("by", by), checkWait(wait)); err != nil {
		return nil, err
	}
	turns, err := write(ctx, s, func(tx *sqlite.Tx) ([]Turn, error) {
		chosen, err := choose(tx)
		if err != nil {
			return nil, err
		}
		turns := make([]Turn, len(chosen))
		for i, turn := range chosen {
			turns[i], err = cancelTurn(tx, turn, by)
			if err != nil {
				return nil, err
			}
		}
		return turns, nil
	})
	for i, turn := range turns {
		if turn.Outcome != TurnRunning {
			continue
		}
		// The cancellation is committed, so a wait that fails is no error.
		_ = s.awaitFor(ctx, wait, func() (bool, error) {
			latest, err := s.Turn(ctx, turn.ID)
			if err == nil {
				turns[i] = latest
			}
			return latest.Outcome != TurnRunning, err
		})
	}
	if len(turns) > 0 {
		s.collectAttachments(ctx)
	}
	return turns, err
}

func cancelTurn(tx *sqlite.Tx, turn turnRow, by string) (Turn, error) {
	if turn.Outcome.ended() || turn.cancelled() {
		return turn.Turn, nil
	}
	turn.CancelledAt, turn.CancelledBy = tx.Now, by
	err := recordTurn(tx, turn, EventTurnCancelled, turn.Outcome, turn.cancellation())
	switch {
	case err != nil:
	case turn.Outcome == TurnQueued:
		err = interruptQueued(tx, turn, turn.cancellation())
	case turn.expired(tx.Now):
		err = interruptTurn(tx, turn)
	default:
		err = leaseTurn(tx, turn.PK, turn.leaseLimit(turn.LeaseExpiresAt))
	}
	if err != nil {
		return Turn{}, err
	}
	if err := tx.Exec(`UPDATE turns SET cancelled_at = ?, cancelled_by = ? WHERE id = ?`, tx.Now, sqlite.Null(by), turn.ID); err != nil {
		return Turn{}, err
	}
	turn, err = findTurn(tx, turn.ID)
	return turn.Turn, err
}

func (t *Turn) cancelled() bool { return !t.CancelledAt.IsZero() }

// cancellation says who cancelled the turn.
func (t *Turn) cancellation() string {
	if t.CancelledBy == "" {
		return "it was cancelled"
	}
	return "it was cancelled by " + t.CancelledBy
}

func (t *Turn) cancelledError() error { return fault.Errorf(ErrTurnCancelled, "%s", t.cancellation()) }

// leaseLimit shortens a lease that would let a cancelled turn go on.
func (t *Turn) leaseLimit(until time.Time) time.Time {
	if limit := t.CancelledAt.Add(cancelGrace); t.cancelled() && limit.Before(until) {
		return limit
	}
	return until
}

// settleCancellation makes a cancelled turn end as interrupted, unless it was done before its holder noticed.
func settleCancellation(tx *sqlite.Tx, turn turnRow, p *EndTurnParams) error {
	switch {
	case !turn.cancelled():
		return nil
	case p.Outcome == TurnDone:
		return tx.Exec(`UPDATE turns SET cancelled_at = NULL, cancelled_by = NULL WHERE pk = ?`, turn.PK)
	}
	p.Outcome, p.Error, p.Failure, p.RetryAt = TurnInterrupted, cmp.Or(p.Error, turn.cancellation()), "", time.Time{}
	return nil
}

// watchCancellation calls stop if the turn is cancelled before ctx ends. It
// polls, as every commit would otherwise wake every running turn.
func (s *Store) watchCancellation(ctx context.Context, id string, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(cancelPoll):
		}
		turn, err := read(ctx, s, func(tx *sqlite.Tx) (Turn, error) {
			return sqlite.Value[Turn](tx, `SELECT cancelled_at, cancelled_by FROM turns WHERE id = ?`, id)
		})
		if err == nil && turn.cancelled() {
			stop(turn.cancelledError())
			return
		}
	}
}
