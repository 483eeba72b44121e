package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOutlookCountsAttemptsAndKeepsTheJitter(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	say(t, s, "a", "hello")
	task := must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Zone: "Asia/Tokyo", Prompt: "p", FirePolicy: FirePolicy{JitterSeconds: 3000}}))(t)
	outlook := func() CronOutlook { return must(s.CronOutlook(ctx, CronOutlookParams{TaskID: task.ID}))(t) }
	require.Len(t, outlook().Times, 3)
	for day, at := range outlook().Times {
		assert.Equal(t, task.NextAt.AddDate(0, 0, day), at.At)
		assert.Equal(t, 9, at.Local.Hour())
	}
	for range 3 {
		clock.advance(outlook().NextTry.Sub(clock.Now()))
		fire := must(s.ClaimFires(ctx, ClaimFiresParams{}))(t)[0]
		assert.Equal(t, CronRunning, outlook().State)
		must(s.AckFire(ctx, AckFireParams{Token: fire.Token, Error: "down"}))(t)
	}
	o := outlook()
	assert.Equal(t, "Attempt 4 of 5 is next, as the last one failed.", o.Summary)
	assert.Equal(t, clock.Now().Add(80*time.Second), o.NextTry)
	assert.Equal(t, "down", o.Error)
	assert.Equal(t, task.NextAt.AddDate(0, 0, 1), o.Times[0].At)

	assert.ErrorIs(t, errOf(s.CronOutlook(ctx, CronOutlookParams{TaskID: "nobody"})), ErrNotFound)
	assert.ErrorIs(t, errOf(s.CronOutlook(ctx, CronOutlookParams{TaskID: task.ID, Count: -1})), ErrInvalid)
}

// outlookWalk takes one task through failures, lapsed leases, pauses and times at which nobody claims.
type outlookWalk struct {
	*Store
	t      *testing.T
	clock  *clock
	rand   *rand.Rand
	task   string
	states map[CronState]int
}

// TestAnOutlookComesTrue checks at each step that no claim gets a fire before
// NextTry, that one does then, as that attempt, and that fires come at the Times.
func TestAnOutlookComesTrue(t *testing.T) {
	states := map[CronState]int{}
	s, clock := newStoreWithClock(t)
	for seed := range uint64(40) {
		w := outlookWalk{Store: s, t: t, clock: clock, rand: rand.New(rand.NewPCG(seed, 0)), states: states}
		w.addTask()
		for range 10 {
			w.step()
		}
		require.NoError(t, s.DeleteCronTask(t.Context(), w.task))
	}
	assert.Len(t, states, 7, "the walk met %v", states)
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w *outlookWalk) addTask() {
	say(w.t, w.Store, "a", "hello")
	p := AddCronTaskParams{
		SessionID: "a", Prompt: "p", Expr: oneOf(w.rand, "* * * * *", "*/20 * * * *", "30 2 * * *"), Zone: oneOf(w.rand, "UTC", "America/New_York"),
		Once: w.rand.IntN(8) == 0,
		FirePolicy: FirePolicy{
			OnMissed: oneOf(w.rand, MissedMerge, MissedSkip), JitterSeconds: oneOf(w.rand, 0, 3000), MaxAttempts: 1 + w.rand.IntN(4),
			ExpiresAt: oneOf(w.rand, time.Time{}, time.Time{}, w.clock.Now().Add(30*time.Hour)),
		},
	}
	w.task = must(w.AddCronTask(w.t.Context(), p))(w.t).ID
}

func (w *outlookWalk) outlook() CronOutlook {
	o := must(w.CronOutlook(w.t.Context(), CronOutlookParams{TaskID: w.task}))(w.t)
	w.states[o.State]++
	return o
}

func (w *outlookWalk) claim() []ClaimedFire {
	return must(w.ClaimFires(w.t.Context(), ClaimFiresParams{}))(w.t)
}

// claimAt claims now, just before a time, and at it. Only the last may get a fire, and it must.
func (w *outlookWalk) claimAt(at time.Time) ClaimedFire {
	if wait := at.Sub(w.clock.Now()); wait > 0 {
		require.Empty(w.t, w.claim())
		w.clock.advance(wait - 1)
		require.Empty(w.t, w.claim())
		w.clock.advance(1)
	}
	fires := w.claim()
	require.Len(w.t, fires, 1)
	return fires[0]
}

func (w *outlookWalk) step() {
	ctx := w.t.Context()
	w.clock.advance(oneOf(w.rand, 0, 0, 0, 7*time.Second, 11*time.Minute, 26*time.Hour))
	switch w.rand.IntN(10) {
	case 0:
		must(w.PauseCronTask(ctx, w.task))(w.t)
		w.checkIdle()
		must(w.ResumeCronTask(ctx, w.task))(w.t)
	case 1:
		must(w.ArchiveSession(ctx, "a"))(w.t)
		w.checkIdle()
		must(w.UnarchiveSession(ctx, "a"))(w.t)
	}
	o := w.outlook()
	if o.State == CronEnded {
		w.checkIdle()
		return
	}
	require.Equal(w.t, o.State == CronDue, !o.NextTry.After(w.clock.Now()), "%+v", o)
	fire := w.claimAt(o.NextTry)
	require.Equal(w.t, max(1, o.Attempt), fire.Attempts, "%+v", o)
	running := w.outlook()
	require.Equal(w.t, CronRunning, running.State)
	require.Equal(w.t, fire.Attempts, running.Attempt)

	switch w.rand.IntN(4) {
	case 0:
		w.clock.advance(DefaultLease)
	case 1, 2:
		must(w.AckFire(ctx, AckFireParams{Token: fire.Token, Error: "down"}))(w.t)
	default:
		must(w.AckFire(ctx, AckFireParams{Token: fire.Token}))(w.t)
		w.checkTimes(o)
	}
}

// checkTimes is a host that delivers each fire at once.
func (w *outlookWalk) checkTimes(o CronOutlook) {
	if o.State == CronScheduled {
		require.Equal(w.t, o.NextTry, o.Times[0].At)
		o.Times = o.Times[1:]
	}
	for _, heldUp := range w.claim() {
		require.NotZero(w.t, o.Attempt, "only an open fire holds another up")
		must(w.AckFire(w.t.Context(), AckFireParams{Token: heldUp.Token}))(w.t)
	}
	for _, at := range o.Times {
		must(w.AckFire(w.t.Context(), AckFireParams{Token: w.claimAt(at.At).Token}))(w.t)
	}
}

func (w *outlookWalk) checkIdle() {
	o := w.outlook()
	require.Zero(w.t, o.NextTry)
	require.Empty(w.t, o.Times)
	w.clock.advance(3 * time.Hour)
	require.Empty(w.t, w.claim())
}
