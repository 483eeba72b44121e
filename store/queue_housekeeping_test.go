package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// busyQueue gives session a an undelivered result and, behind it, a queued turn.
func busyQueue(t *testing.T) (_ *Store, _ *clock, ended, queued string) {
	s, clock := newStoreWithClock(t)
	must(s.CreateSession(t.Context(), CreateSessionParams{ID: "a"}))(t)
	ended = enqueue(t, s, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "first"}).TurnID
	queued = enqueue(t, s, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "second"}).TurnID
	turn := startNext(t, s)
	require.NoError(t, s.ReportTurn(t.Context(), ReportTurnParams{Token: turn.Token, Notes: []TurnNote{{Notice: "a notice"}}}))
	finishTurn(t, s, turn.Token, "one")
	return s, clock, ended, queued
}

func TestDeletingASessionTakesItsQueueAndResults(t *testing.T) {
	s, _, _, queued := busyQueue(t)
	require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "a"}))
	assert.ErrorIs(t, errOf(s.ReadTurn(t.Context(), queued, "", 0)), ErrNotFound)
	for _, table := range []string{"queued_turns", "undelivered_turns", "turn_notes"} {
		assert.Zero(t, countRows(t, s, table), table)
	}
}

func TestClearingDropsResultsAndLeavesTheQueue(t *testing.T) {
	s, _, ended, queued := busyQueue(t)
	must(s.ClearSession(t.Context(), ClearSessionParams{SessionID: "a"}))(t)
	assert.Empty(t, undelivered(t, s, Target{}))
	assert.Equal(t, queued, startNext(t, s).ID)
	assert.Equal(t, []string{"second"}, historyTexts(t, s, "a"))
	var w turnWatcher
	w.catchUp(t, s, ended)
	assert.Equal(t, "<first><last>", w.seen)
}

func TestAQueuedTurnStaysWithItsSession(t *testing.T) {
	s, _, _, queued := busyQueue(t)
	ctx := t.Context()
	must(s.SetChannel(ctx, SetChannelParams{Channel: "room", SessionID: "a"}))(t)
	sent := enqueue(t, s, message("3"))
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b"}))(t)
	must(s.ResetChannel(ctx, ResetChannelParams{Channel: "room"}))(t)
	must(s.Rewind(ctx, RewindParams{SessionID: "a", Turns: 1}))(t)
	for _, id := range []string{queued, sent.TurnID} {
		assert.Equal(t, id, finishTurn(t, s, startNext(t, s).Token, "ok").ID)
	}
	assert.Equal(t, []string{"second", "ok", "prompt 3", "ok"}, historyTexts(t, s, "a"))
	assert.Equal(t, []string{"first", "one"}, historyTexts(t, s, "b"))
	assert.Equal(t, []string{"done one", "done ok", "room done ok"}, undelivered(t, s, Target{}))
}

func TestPruneSparesQueuedAndUndeliveredTurns(t *testing.T) {
	s, clock, ended, queued := busyQueue(t)
	ctx := t.Context()
	pruned := func() []string {
		clock.advance(2 * time.Hour)
		return prunedIDs(must(s.Prune(ctx, PruneParams{OlderThan: time.Hour}))(t))
	}
	must(s.AckTurn(ctx, ended))(t)
	assert.Empty(t, pruned())
	checkup := must(s.Doctor(ctx, DoctorParams{}))(t)
	assert.False(t, checkup.Damaged)
	assert.Contains(t, fmt.Sprint(checkup.Findings), "queued for over an hour")
	must(s.CancelTurn(ctx, CancelTurnParams{TurnID: queued}))(t)
	assert.Empty(t, pruned())
	must(s.AckTurn(ctx, queued))(t)
	assert.Equal(t, []string{"a age"}, pruned())
}

func TestARestoreRunsNoQueuedTurn(t *testing.T) {
	s, _, _, queued := busyQueue(t)
	s, _ = restoreInto(t, s, backUp(t, s))
	assert.Empty(t, startNext(t, s).ID)
	assert.Contains(t, must(s.Turn(t.Context(), queued))(t).Error, "restored from a backup")
	assert.Equal(t, []string{"done one", "interrupted"}, undelivered(t, s, Target{}))
}

func TestRedactReachesTheQueueAndLiveText(t *testing.T) {
	const secret = "made-up-secret-zq7xk2"
	s, ctx := newStore(t), t.Context()
	running := must(s.BeginTurn(ctx, message("1")))(t)
	for _, piece := range []string{secret[:9], secret[9:]} {
		require.NoError(t, s.ReportTurn(ctx, ReportTurnParams{Token: running.Token, Text: piece, Notes: []TurnNote{{Notice: secret}}}))
	}
	enqueue(t, s, BeginTurnParams{Target: Target{Channel: "room"}, Prompt: "use " + secret, Author: secret, Payload: []byte(`["` + secret + `"]`)})
	must(s.CancelTurn(ctx, CancelTurnParams{TurnID: running.ID, By: secret}))(t)

	assert.Empty(t, must(s.Redact(ctx, RedactParams{Secret: secret}))(t).Remaining)
	assert.NotContains(t, fmt.Sprint(dumpTables(t, s)), secret)
	finishTurn(t, s, running.Token, "")
	startNext(t, s)
	assert.Equal(t, []string{"prompt 1", "use " + RedactedMark}, historyTexts(t, s, running.SessionID))
}

func TestTheFeedTellsOfADetachedTurn(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	id := enqueue(t, s, message("1")).TurnID
	must(s.CancelTurn(ctx, CancelTurnParams{TurnID: id}))(t)
	must(s.AckTurn(ctx, id))(t)
	want := []EventKind{EventTurnQueued, EventTurnCancelled, EventTurnEnded, EventTurnAcked}
	var got []EventKind
	for _, item := range must(s.ReadFeed(ctx, FeedParams{After: FeedOldest, Scope: DefaultScope, Kinds: want}, 0))(t).Items {
		assert.Equal(t, []string{id, "room"}, []string{item.Event.SubjectID, item.Event.Channel})
		got = append(got, item.Event.Kind)
	}
	assert.Equal(t, want, got)
}
