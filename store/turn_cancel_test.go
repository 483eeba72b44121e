package store

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACancelledTurnIsNeverRunAgain(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	running, queued := must(s.BeginTurn(ctx, message("1")))(t), enqueue(t, s, message("2"))
	work, release := s.KeepTurn(ctx, running)
	defer release()
	must(s.Append(ctx, AppendParams{SessionID: running.SessionID, Token: running.Token, Entries: []Entry{AgentMessage("so far")}}))(t)
	must(s.ResetChannel(ctx, ResetChannelParams{Channel: "room"}))(t)

	other := openAt(t, s.Home(), Options{SyncNormal: true})
	cancelled := must(other.CancelTurns(ctx, CancelTurnsParams{Target: Target{Channel: "room"}, By: "ana"}))(t)
	assert.Equal(t, []TurnOutcome{TurnRunning, TurnInterrupted}, []TurnOutcome{cancelled[0].Outcome, cancelled[1].Outcome})
	<-work.Done()
	assert.ErrorIs(t, context.Cause(work), ErrTurnCancelled)
	ended := must(s.EndTurn(ctx, EndTurnParams{Token: running.Token, Error: "the agent was killed"}))(t)
	assert.Equal(t, []string{"interrupted", "ana", "so far"}, []string{string(ended.Outcome), ended.CancelledBy, ended.Reply})

	for _, id := range []string{"1", "2"} {
		assert.Equal(t, DeliveryDone, must(s.BeginTurn(ctx, message(id)))(t).Delivery)
		assert.Equal(t, TurnInterrupted, enqueue(t, s, message(id)).Outcome)
	}
	assert.Empty(t, startNext(t, s).ID)
	assert.Equal(t, []string{"prompt 1", "so far"}, historyTexts(t, s, queued.SessionID))
	assert.Equal(t, []string{"room interrupted"}, undelivered(t, s, Target{}))
	assert.Equal(t, 2, countRows(t, s, `v_turns WHERE cancelled_by = 'ana'`))
}

func TestAHolderThatIgnoresACancellationLosesItsLease(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	turn := must(s.BeginTurn(ctx, message("1")))(t)
	must(s.CancelTurn(ctx, CancelTurnParams{TurnID: turn.ID}))(t)
	clock.advance(cancelGrace - time.Second)
	assert.NotZero(t, must(s.RenewTurn(ctx, RenewTurnParams{Token: turn.Token}))(t).CancelledAt)
	clock.advance(time.Second)
	assert.ErrorIs(t, errOf(s.RenewTurn(ctx, RenewTurnParams{Token: turn.Token})), ErrLeaseLost)
	again := must(s.BeginTurn(ctx, message("1")))(t)
	assert.Equal(t, []string{"done", "interrupted", "it was cancelled"}, []string{string(again.Delivery), string(again.Outcome), again.Error})
}

func TestACancellationThatComesTooLateChangesNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, message("1")))(t)
	must(s.CancelTurn(ctx, CancelTurnParams{TurnID: turn.ID}))(t)
	done := finishTurn(t, s, turn.Token, "one")
	assert.Equal(t, TurnDone, done.Outcome)
	assert.Zero(t, done.CancelledAt)
	assert.Equal(t, done, must(s.CancelTurn(ctx, CancelTurnParams{TurnID: turn.ID}))(t))
	assert.ErrorIs(t, errOf(s.CancelTurn(ctx, CancelTurnParams{TurnID: "missing"})), ErrNotFound)
}

func TestCancellingAChannelStopsItsFireInTheSessionThatItLeft(t *testing.T) {
	f, _ := newDigest(t)
	ctx, fire := t.Context(), f.oneAfter(time.Hour)
	turn := must(f.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: fire.SessionID}, Prompt: fire.Prompt, FireKey: fire.Key}))(t)
	must(f.ResetChannel(ctx, ResetChannelParams{Channel: "C"}))(t)

	assert.Len(t, must(f.CancelTurns(ctx, CancelTurnsParams{Target: Target{Channel: "C"}}))(t), 1)
	assert.NotZero(t, must(f.Turn(ctx, turn.ID))(t).CancelledAt)
}

func TestCancellingASessionSparesAnothersFire(t *testing.T) {
	f, ctx := newFiring(t), t.Context()
	f.task(AddCronTaskParams{})
	say(t, f.Store, "b", "hello")
	fire := f.oneAfter(time.Hour)
	must(f.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: fire.SessionID}, Prompt: fire.Prompt, FireKey: fire.Key}))(t)

	assert.Empty(t, must(f.CancelTurns(ctx, CancelTurnsParams{Target: Target{SessionID: "b"}}))(t))
}
