package store

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func enqueue(t testing.TB, s *Store, p BeginTurnParams) QueuedTurn {
	t.Helper()
	return must(s.QueueTurn(t.Context(), QueueTurnParams{BeginTurnParams: p}))(t)
}

// startNext returns the zero StartedTurn if none can start.
func startNext(t testing.TB, s *Store) StartedTurn {
	t.Helper()
	started, _, err := s.StartQueuedTurn(t.Context(), 0)
	require.NoError(t, err)
	return started
}

func finishTurn(t testing.TB, s *Store, token, reply string) Turn {
	t.Helper()
	return must(s.EndTurn(t.Context(), EndTurnParams{Token: token, Reply: reply}))(t)
}

func undelivered(t testing.TB, s *Store, of Target) (lines []string) {
	t.Helper()
	for _, turn := range must(s.ListUndelivered(t.Context(), ListUndeliveredParams{Target: of}))(t).Turns {
		lines = append(lines, strings.TrimSpace(turn.Channel+" "+string(turn.Outcome)+" "+turn.Reply))
	}
	return lines
}

func TestQueuedTurnsStartInOrderForEachSession(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	first, second := enqueue(t, s, message("1")), enqueue(t, s, message("2"))
	other := enqueue(t, s, BeginTurnParams{Target: Target{Scope: "bot", Channel: "hall"}, Prompt: "hello"})
	assert.Equal(t, TurnQueued, must(s.Turn(ctx, first.TurnID))(t).Outcome)
	assert.Len(t, must(s.ListQueued(ctx, ListQueuedParams{Target: Target{Channel: "room"}}))(t).Turns, 2)
	assert.Equal(t, 3, countRows(t, s, "v_queued_turns"))
	assert.Empty(t, historyTexts(t, s, first.SessionID))
	assert.Zero(t, countRows(t, s, "v_turns"))

	a, b := startNext(t, s), startNext(t, s)
	assert.Equal(t, []string{first.TurnID, other.TurnID, ""}, []string{a.ID, b.ID, startNext(t, s).ID})
	assert.Equal(t, DeliveryNew, a.Delivery)
	finishTurn(t, s, b.Token, "hi")
	finishTurn(t, s, a.Token, "one")
	c := startNext(t, s)
	assert.Equal(t, second.TurnID, c.ID)
	assert.ErrorIs(t, errOf(s.AckTurn(ctx, c.ID)), ErrConflict)
	finishTurn(t, s, c.Token, "two")
	assert.Equal(t, []string{"prompt 1", "one", "prompt 2", "two"}, historyTexts(t, s, first.SessionID))

	assert.Equal(t, []string{"hall done hi", "room done one", "room done two"}, undelivered(t, s, Target{}))
	assert.Equal(t, []string{"hall done hi"}, undelivered(t, s, Target{Scope: "bot"}))
	acked := must(s.AckTurn(ctx, a.ID))(t)
	assert.True(t, acked.AckedAt.Equal(must(s.AckTurn(ctx, a.ID))(t).AckedAt))
	assert.Equal(t, []string{"room done two"}, undelivered(t, s, Target{Channel: "room"}))
	assert.Equal(t, 2, countRows(t, s, "v_undelivered_turns"))
}

func TestARedeliveredMessageIsTheSameDetachedTurn(t *testing.T) {
	s, clock := newStoreWithClock(t)
	first := enqueue(t, s, message("1"))
	again := func(outcome TurnOutcome, delivery Delivery) {
		t.Helper()
		assert.Equal(t, QueuedTurn{first.TurnID, first.SessionID, outcome, delivery}, enqueue(t, s, message("1")))
	}
	again(TurnQueued, DeliveryRunning)
	attached := must(s.BeginTurn(t.Context(), message("1")))(t)
	assert.Equal(t, []string{first.TurnID, "running", "running", ""}, []string{attached.ID, string(attached.Outcome), string(attached.Delivery), attached.Token})
	startNext(t, s)
	again(TurnRunning, DeliveryRunning)

	clock.advance(2 * DefaultLease)
	assert.Empty(t, startNext(t, s).ID, "only the host repeats a turn that was running at a crash")
	assert.Equal(t, []string{"room interrupted"}, undelivered(t, s, Target{}))
	must(s.AckTurn(t.Context(), first.TurnID))(t)
	again(TurnQueued, DeliveryInterrupted)
	finishTurn(t, s, startNext(t, s).Token, "one")
	again(TurnDone, DeliveryDone)
	assert.Equal(t, []string{"prompt 1", "one"}, historyTexts(t, s, first.SessionID))
	assert.Equal(t, []string{"room done one"}, undelivered(t, s, Target{}))
}

func TestTheQueueRefusesWhatItCannotTake(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	enqueue(t, s, message("1"))
	before := dumpTables(t, s)
	assert.ErrorIs(t, errOf(s.QueueTurn(ctx, QueueTurnParams{BeginTurnParams: BeginTurnParams{Prompt: "p"}, MaxQueued: 1})), ErrBusy)
	assert.NoError(t, errOf(s.QueueTurn(ctx, QueueTurnParams{BeginTurnParams: message("1"), MaxQueued: 1})), "a redelivery needs no room")
	for want, p := range map[error]BeginTurnParams{
		ErrBusy:     {Target: Target{Channel: "room"}, NoWait: true},
		ErrInvalid:  {FireKey: "k"},
		ErrNotFound: {Target: Target{SessionID: "missing"}},
	} {
		assert.ErrorIs(t, errOf(s.QueueTurn(ctx, QueueTurnParams{BeginTurnParams: p})), want)
	}
	assert.Equal(t, before, dumpTables(t, s))
}

func TestAttachedAndDetachedTurnsKeepTheirOrder(t *testing.T) {
	s, _ := newStoreWithClock(t)
	first := enqueue(t, s, message("1"))
	finishTurn(t, s, must(s.BeginTurn(t.Context(), message("0")))(t).Token, "") // nobody would ever start the first

	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, s.ServeQueue(ctx)) })
	require.Eventually(t, s.QueueIsServed, time.Minute, time.Millisecond)
	begun := make(chan BegunTurn)
	go func() {
		turn, err := s.BeginTurn(ctx, message("2"))
		assert.NoError(t, err)
		begun <- turn
	}()
	awaitWaiters(t, s, 1)
	enqueue(t, s, message("3"))
	finishTurn(t, s, startNext(t, s).Token, "")
	assert.Empty(t, startNext(t, s).ID)
	finishTurn(t, s, (<-begun).Token, "")
	startNext(t, s)
	assert.Equal(t, []string{"prompt 0", "prompt 1", "prompt 2", "prompt 3"}, historyTexts(t, s, first.SessionID))
	stop()
	serving.Wait()
	assert.False(t, s.QueueIsServed())
}

func TestAFireIsDeliveredOnceItHasEnded(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	say(t, s, "a", "hello")
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Expr: "@hourly", Prompt: "report", Agent: "echo", Scope: "bot", Channel: "room"}))(t)
	attempt := func(end EndTurnParams) {
		fire := must(s.ClaimFires(ctx, ClaimFiresParams{WithAgent: true}))(t)[0]
		end.Token = must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: fire.Prompt, FireKey: fire.Key}))(t).Token
		must(s.EndTurn(ctx, end))(t)
		must(s.AckFire(ctx, AckFireParams{Token: fire.Token, Error: end.Error}))(t)
	}
	clock.advance(90 * time.Minute)
	attempt(EndTurnParams{Error: "overloaded"})
	assert.Empty(t, undelivered(t, s, Target{}), "it will be tried again")
	clock.advance(time.Minute)
	attempt(EndTurnParams{Reply: "all well"})
	assert.Equal(t, []string{"room done all well"}, undelivered(t, s, Target{Scope: "bot"}))
}

func TestQueueingATurnWakesWhoeverRunsTheQueue(t *testing.T) {
	s := newStore(t)
	woken, wake := context.WithCancel(t.Context())
	defer must(watchQueueLock(s.home, wake))(t)()
	enqueue(t, s, message("1"))
	require.Eventually(t, func() bool { return woken.Err() != nil }, time.Minute, time.Millisecond)
}
