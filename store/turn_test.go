package store

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

func message(id string) BeginTurnParams {
	return BeginTurnParams{Target: Target{Channel: "room"}, MessageID: id, Prompt: "prompt " + id, Agent: "claude"}
}

// awaitWaiters returns once n turns are queued.
func awaitWaiters(t *testing.T, s *Store, n int64) {
	t.Helper()
	require.NoError(t, s.db.Await(t.Context(), func() (bool, error) {
		return read(t.Context(), s, func(tx *sqlite.Tx) (bool, error) {
			return sqlite.Value[bool](tx, `SELECT count(*) = ? FROM turn_waiters`, n)
		})
	}))
}

func TestRedelivery(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	first := must(s.BeginTurn(ctx, message("m1")))(t)
	assert.Equal(t, DeliveryNew, first.Delivery)

	again := must(s.BeginTurn(ctx, message("m1")))(t)
	assert.Equal(t, BegunTurn{Turn: first.Turn, Delivery: DeliveryRunning}, again)

	clock.advance(DefaultLease)
	retaken := must(s.BeginTurn(ctx, message("m1")))(t)
	assert.Equal(t, DeliveryInterrupted, retaken.Delivery)
	assert.Equal(t, first.PromptID, retaken.PromptID)
	assert.ErrorIs(t, errOf(s.EndTurn(ctx, EndTurnParams{Token: first.Token, Reply: "late"})), ErrLeaseLost)

	end := EndTurnParams{Token: retaken.Token, Reply: "answer", ResumeMode: ResumeInjected, ResumeReason: "stale id", Usage: Usage{OutputTokens: 7}}
	ended := must(s.EndTurn(ctx, end))(t)
	assert.Equal(t, ended, must(s.EndTurn(ctx, end))(t), "ending it again changes nothing")
	assert.Equal(t, []string{"prompt m1", "answer"}, historyTexts(t, s, first.SessionID))
	assert.Equal(t, [][]any{{"done", int64(2), "injected", "stale id", int64(7)}},
		queryRows(t, s, `SELECT outcome, attempts, resume_mode, resume_reason, output_tokens FROM v_turns`))

	must(s.Fork(ctx, ForkParams{SourceID: first.SessionID, Channel: "room"}))(t)
	must(s.ResetChannel(ctx, ResetChannelParams{Channel: "room"}))(t)
	assert.Equal(t, BegunTurn{Turn: ended, Delivery: DeliveryDone}, must(s.BeginTurn(ctx, message("m1")))(t))

	elsewhere := message("m1")
	elsewhere.Scope = "another bot"
	assert.Equal(t, DeliveryNew, must(s.BeginTurn(ctx, elsewhere))(t).Delivery)
}

func TestAMessageTakenAgainAfterARewindIsBackInTheHistory(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	start := say(t, s, "a", "q", "a")
	p := BeginTurnParams{Target: Target{SessionID: "a"}, MessageID: "m1", Prompt: "prompt"}
	failAndRewind := func(turn BegunTurn) {
		must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "part", Error: "timed out"}))(t)
		must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: start[1].ID}))(t)
	}
	first := must(s.BeginTurn(ctx, p))(t)
	failAndRewind(first)

	second := must(s.BeginTurn(ctx, p))(t)
	assert.Equal(t, first.PromptID, second.PromptID)
	assert.Equal(t, []string{"q", "a", "prompt"}, historyTexts(t, s, "a"))
	failAndRewind(second)

	say(t, s, "a", "another way")
	third := must(s.BeginTurn(ctx, p))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: third.Token, Reply: "answer"}))(t)
	assert.Equal(t, []string{"q", "a", "another way", "prompt", "answer"}, historyTexts(t, s, "a"))
}

func TestLeaseFencesWrites(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	say(t, s, "a", "q", "a")
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: "now"}))(t)
	appendWith := func(token string) error {
		return errOf(s.Append(ctx, AppendParams{SessionID: "a", Token: token, Entries: []Entry{AgentMessage("part")}}))
	}
	for _, err := range []error{
		appendWith(""),
		errOf(s.Rewind(ctx, RewindParams{SessionID: "a", ToStart: true})),
		errOf(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"})),
		s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}),
		errOf(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, NoWait: true})),
	} {
		assert.ErrorIs(t, err, ErrBusy)
	}
	assert.ErrorIs(t, appendWith("made up"), ErrLeaseLost)

	clock.advance(DefaultLease - time.Second)
	must(s.RenewTurn(ctx, RenewTurnParams{Token: turn.Token}))(t)
	clock.advance(DefaultLease - time.Second)
	require.NoError(t, appendWith(turn.Token))

	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b"}))(t)
	say(t, s, "b", "not leased")
	assert.Equal(t, []string{"q", "a", "not leased"}, historyTexts(t, s, "b"), "a fork cuts before the running turn")

	clock.advance(time.Second)
	assert.ErrorIs(t, appendWith(turn.Token), ErrLeaseLost)
	assert.ErrorIs(t, errOf(s.RenewTurn(ctx, RenewTurnParams{Token: turn.Token})), ErrLeaseLost)
	require.NoError(t, s.Sweep(ctx))
	assert.Equal(t, TurnInterrupted, must(s.Turn(ctx, turn.ID))(t).Outcome)

	clock.advance(-time.Hour)
	assert.ErrorIs(t, appendWith(turn.Token), ErrLeaseLost, "setting the clock back revives nothing")
	assert.NoError(t, appendWith(""))
}

func TestTurnsRunInArrivalOrder(t *testing.T) {
	home, clock := t.TempDir(), newClock()
	stores := []*Store{openAt(t, home, Options{Now: clock.Now}), openAt(t, home, Options{Now: clock.Now})}
	s, ctx := stores[0], t.Context()
	first := must(s.BeginTurn(ctx, message("0")))(t)
	// A second channel of the same session shares its queue.
	must(s.SetChannel(ctx, SetChannelParams{Channel: "annex", SessionID: first.SessionID}))(t)

	want := []string{"prompt 0", "reply 0"}
	var wg sync.WaitGroup
	for i := range int64(6) {
		p := message(fmt.Sprint(i + 1))
		p.Channel = []string{"room", "annex", "room"}[i%3]
		want = append(want, p.Prompt, "reply "+p.MessageID)
		wg.Go(func() {
			turn, err := stores[i%2].BeginTurn(ctx, p)
			if assert.NoError(t, err) {
				assert.NoError(t, errOf(stores[i%2].EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "reply " + p.MessageID})))
			}
		})
		awaitWaiters(t, s, i+1)
	}
	assert.NotEmpty(t, must(s.BeginTurn(ctx, BeginTurnParams{Prompt: "another session is not held up"}))(t).Token)
	must(s.EndTurn(ctx, EndTurnParams{Token: first.Token, Reply: "reply 0"}))(t)
	wg.Wait()
	assert.Equal(t, want, historyTexts(t, s, first.SessionID))
}

func TestWaitersThatGoLoseTheirPlace(t *testing.T) {
	home, clock := t.TempDir(), newClock()
	s, dying := openAt(t, home, Options{Now: clock.Now}), openAt(t, home, Options{Now: clock.Now})
	first := must(s.BeginTurn(t.Context(), message("first")))(t)
	gone := make(chan error)

	ctx, cancel := context.WithCancel(t.Context())
	go func() { gone <- errOf(s.BeginTurn(ctx, message("cancelled"))) }()
	awaitWaiters(t, s, 1)
	cancel()
	assert.ErrorIs(t, <-gone, context.Canceled)
	assert.Zero(t, countRows(t, s, "turn_waiters"))

	go func() { gone <- errOf(dying.BeginTurn(t.Context(), message("died"))) }()
	awaitWaiters(t, s, 1)
	require.NoError(t, dying.Close())
	assert.ErrorIs(t, <-gone, ErrClosed)

	must(s.EndTurn(t.Context(), EndTurnParams{Token: first.Token}))(t)
	next := message("next")
	next.NoWait = true
	assert.ErrorIs(t, errOf(s.BeginTurn(t.Context(), next)), ErrBusy)
	clock.advance(waiterLife)
	must(s.BeginTurn(t.Context(), next))(t)
	assert.Equal(t, []string{"prompt first", "prompt next"}, historyTexts(t, s, first.SessionID))
}

func TestBindingFollowsItsAgentsTurns(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	take := func(id, agent string) BegunTurn {
		p := message(id)
		p.Agent = agent
		return must(s.BeginTurn(ctx, p))(t)
	}
	turn := take("1", "claude")
	assert.Nil(t, turn.Binding)
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{Channel: "room"}, Agent: "claude", NativeID: "n", Token: turn.Token}))(t)
	must(s.Append(ctx, AppendParams{SessionID: turn.SessionID, Token: turn.Token, Entries: []Entry{AgentMessage("one")}}))(t)
	ended := must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Entries: []Entry{ToolCall("c", "t", "{}"), AgentMessage("two")}}))(t)
	assert.Equal(t, "one\n\ntwo", ended.Reply)

	assert.Empty(t, take("2", "claude").Binding.Outdated)
	clock.advance(DefaultLease)
	turn = take("2", "claude")
	assert.Empty(t, turn.Binding.Outdated, "a crash before the reply costs the native session nothing")
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Error: "the API is down", ResumeMode: ResumeNative}))(t)

	turn = take("3", "claude")
	assert.Empty(t, turn.Binding.Outdated, "nor does a failure of the agent")
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "three"}))(t)

	must(s.EndTurn(ctx, EndTurnParams{Token: take("4", "codex").Token, Reply: "four"}))(t)
	turn = take("5", "claude")
	assert.NotEmpty(t, turn.Binding.Outdated, "but another agent's turn does")
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: "five"}))(t)
	assert.NotEmpty(t, take("6", "claude").Binding.Outdated, "and it does not catch up unless it is bound again")
}
