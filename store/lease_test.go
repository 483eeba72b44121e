package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// passUptime makes every lease older by the machine's uptime, which a test cannot move.
func passUptime(t *testing.T, s *Store, d time.Duration) {
	for _, table := range []string{"turns", "cron_fires"} {
		require.NoError(t, s.db.Write(t.Context(), func(tx *sqlite.Tx) error {
			return tx.Exec(`UPDATE `+table+` SET leased_uptime = leased_uptime - ?`, int64(d))
		}))
	}
}

func TestATurnsLeaseLastsItsLengthThoughTheClockIsSetBack(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx, first, next := t.Context(), message("first"), message("next")
	first.Lease, next.NoWait = time.Hour, true
	held := must(s.BeginTurn(ctx, first))(t)
	clock.advance(-3 * time.Hour)
	assert.ErrorIs(t, errOf(s.BeginTurn(ctx, next)), ErrBusy)
	must(s.RenewTurn(ctx, RenewTurnParams{Token: held.Token}))(t)

	clock.advance(-30 * 24 * time.Hour)
	passUptime(t, s, time.Hour)
	assert.Zero(t, must(s.Status(ctx))(t).RunningTurns)
	assert.Contains(t, problems(must(s.Doctor(ctx, DoctorParams{}))(t).Findings), "lease has expired")
	must(s.BeginTurn(ctx, next))(t)
	assert.ErrorIs(t, errOf(s.RenewTurn(ctx, RenewTurnParams{Token: held.Token})), ErrLeaseLost)
}

func TestALeaseFromBeforeARestartAndFromTheFutureIsOver(t *testing.T) {
	s, clock := newStoreWithClock(t)
	must(s.BeginTurn(t.Context(), message("first")))(t)
	clock.advance(-time.Hour)
	passUptime(t, s, -24*time.Hour)
	require.NoError(t, s.Sweep(t.Context()))
	assert.Equal(t, 1, countRows(t, s, `v_turns WHERE outcome = 'interrupted'`))
}

func TestAClaimLastsItsLengthThoughTheClockIsSetBack(t *testing.T) {
	f := newFiring(t)
	f.task(AddCronTaskParams{})
	f.advance(4 * time.Hour)
	first := must(f.ClaimFires(t.Context(), ClaimFiresParams{Lease: time.Hour}))(t)[0]
	assert.Empty(t, f.after(-3*time.Hour))
	passUptime(t, f.Store, time.Hour)
	assert.Equal(t, first.Key, f.oneAfter(0).Key)
}

func TestADeadWaiterFromTheFutureHoldsNobodyUp(t *testing.T) {
	s, clock := newStoreWithClock(t)
	first := must(s.BeginTurn(t.Context(), message("first")))(t)
	must(s.EndTurn(t.Context(), EndTurnParams{Token: first.Token}))(t)
	require.NoError(t, s.db.Write(t.Context(), (&waiter{session: sessionRef{PK: 1}}).hold))
	next := message("next")
	next.NoWait = true
	require.ErrorIs(t, errOf(s.BeginTurn(t.Context(), next)), ErrBusy)
	clock.advance(-3 * time.Hour)
	must(s.BeginTurn(t.Context(), next))(t)
}
