package runner_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

func (h *host) detach(channel, prompt string) string {
	h.t.Helper()
	queued, err := h.runner.Detach(h.t.Context(), runner.Params{Target: store.Target{Channel: channel}, Prompt: prompt})
	require.NoError(h.t, err)
	return queued.TurnID
}

func (h *host) runQueue(grace time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(h.t.Context())
	var running sync.WaitGroup
	running.Go(func() { h.runner.RunQueue(ctx, runner.QueueOptions{Grace: grace}) })
	return func() { cancel(); running.Wait() }
}

// watchUntil returns a turn's first event of a type.
func (h *host) watchUntil(id string, want runner.EventType) runner.Event {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	for e, err := range runner.Watch(ctx, h.Store, id, "") {
		require.NoError(h.t, err)
		if e.Type == want {
			return e
		}
	}
	require.FailNow(h.t, "the turn ended with no such event", want)
	return runner.Event{}
}

func (h *host) result(id string) runner.Result {
	h.t.Helper()
	return *h.watchUntil(id, runner.EventResult).Result
}

func (h *host) limitAgents(n int) {
	h.opts.MaxAgents = n
	h.restart()
}

func TestADetachedTurnKeepsAllThatItWasSentWith(t *testing.T) {
	t.Parallel()
	h := newHost(t, "claude")
	queued, err := h.runner.Detach(t.Context(), runner.Params{
		Target: general, Session: store.CreateSessionParams{ID: "a", SystemPrompt: "Be brief."},
		Prompt: "look #a1", Author: "ana", Model: "small", Attach: []store.NewAttachment{{Name: "plan.txt", Content: strings.NewReader("a plan")}},
	})
	require.NoError(t, err)
	slow, err := h.runner.Detach(t.Context(), runner.Params{Target: general, Prompt: "wait HANG", Timeout: 50 * time.Millisecond})
	require.NoError(t, err)
	h.restart()
	defer h.runQueue(0)()

	assert.Equal(t, "new saw=[a1]", summary(h.result(queued.TurnID)))
	prompt, err := h.Entry(t.Context(), "a", h.turn(queued.TurnID).PromptID)
	require.NoError(t, err)
	assert.Equal(t, "ana", prompt.Author)
	require.Len(t, prompt.Attachments, 1)
	_, err = h.OpenFile(t.Context(), "a", prompt.Attachments[0].Path)
	assert.NoError(t, err)
	assert.Contains(t, h.Log()[0], "small")
	assert.Equal(t, "Be brief.", h.session("a").SystemPrompt)
	assert.Contains(t, h.result(slow.TurnID).Error, "timed out after 50ms")
}

func TestCancellingKeepsWhatWasSaidAndTheNativeSession(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		defer h.runQueue(0)()
		h.detach("general", "first #a1")
		id, next := h.detach("general", "wait #a2 HANG"), h.detach("general", "third #a3")
		text := h.watchUntil(id, runner.EventText).Text
		_, err := h.CancelTurn(t.Context(), store.CancelTurnParams{TurnID: id, By: "ana"})
		require.NoError(t, err)
		result := h.result(id)
		assert.Equal(t, []string{"interrupted", "ana", text}, []string{string(result.Outcome), result.CancelledBy, result.Text})
		assert.Equal(t, "native saw=[a1 a2 a3]", summary(h.result(next)))
	}, "claude", "opencode")
}

func TestOnlyAgentsAtWorkTakeSlots(t *testing.T) {
	h := newCronHost(t)
	h.limitAgents(1)
	h.due("report #a1", "busy")
	begun, err := h.BeginTurn(t.Context(), store.BeginTurnParams{Target: store.Target{SessionID: "busy"}, Prompt: "hello", Lease: time.Hour})
	require.NoError(t, err)
	_, err = h.runner.Detach(t.Context(), runner.Params{Target: store.Target{SessionID: "busy"}, Prompt: "behind"})
	require.NoError(t, err)
	defer h.fireCron(0)()
	defer h.runQueue(0)()
	require.Eventually(t, func() bool { return h.query(`SELECT count(*) FROM turn_waiters`) == "1" }, time.Minute, 5*time.Millisecond)

	hanging, waiting := h.detach("a", "wait HANG"), h.detach("b", "then #b1")
	h.watchUntil(hanging, runner.EventEntry)
	assert.Equal(t, store.TurnQueued, h.turn(waiting).Outcome)
	_, err = h.CancelTurn(t.Context(), store.CancelTurnParams{TurnID: hanging})
	require.NoError(t, err)
	assert.Equal(t, "saw=[b1]", h.result(waiting).Text)

	_, err = h.EndTurn(t.Context(), store.EndTurnParams{Token: begun.Token})
	require.NoError(t, err)
	assert.Equal(t, store.FireDone, h.firstEnded().State)
}

func TestACancelledFireIsNotOfferedAgain(t *testing.T) {
	h := newCronHost(t)
	h.due("report HANG", "a")
	defer h.fireCron(0)()
	h.await(2, store.EventEntriesAppended)
	_, err := h.CancelTurns(t.Context(), store.CancelTurnsParams{Target: store.Target{SessionID: "a"}})
	require.NoError(t, err)
	assert.Equal(t, store.FireDone, h.firstEnded().State)
	assert.Equal(t, "general interrupted", h.query(`SELECT channel || ' ' || outcome FROM v_undelivered_turns`))
}

func TestAShutdownGivesRunningTurnsTheirGraceAndLeavesTheQueue(t *testing.T) {
	t.Parallel()
	h := newHost(t, "claude")
	release := t.TempDir() + "/release"
	h.opts.LookupAgent = func(string) (agent.Spec, error) {
		return agent.Spec{Command: []string{"sh", "-c", `echo working; until [ -e "$0" ]; do sleep 0.02; done; rm "$0"`, release}}, nil
	}
	h.restart()
	first, second, third := h.detach("general", "one"), h.detach("general", "two"), h.detach("general", "three")

	stop := h.runQueue(time.Hour)
	assert.Contains(t, h.watchUntil(first, runner.EventText).Text, "working")
	assert.Equal(t, "0", h.query(`SELECT count(*) FROM entries WHERE type = 'agent_message'`), "that text was live")
	var stopping sync.WaitGroup
	stopping.Go(stop)
	require.Eventually(t, func() bool { return !h.QueueIsServed() }, time.Minute, time.Millisecond)
	require.NoError(t, os.WriteFile(release, nil, 0o600))
	stopping.Wait()
	assert.Equal(t, []store.TurnOutcome{store.TurnDone, store.TurnQueued}, []store.TurnOutcome{h.turn(first).Outcome, h.turn(second).Outcome})

	stop = h.runQueue(0)
	h.watchUntil(second, runner.EventText)
	stop()
	assert.Contains(t, h.turn(second).Error, "shut down")
	assert.Equal(t, []store.TurnOutcome{store.TurnInterrupted, store.TurnQueued}, []store.TurnOutcome{h.turn(second).Outcome, h.turn(third).Outcome})
}

func TestAWatcherGetsTheEventsOfTheRun(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode")
	var ran, watched []runner.EventType
	keep := func(into *[]runner.EventType, e runner.Event) {
		if e.Type != runner.EventText { // which may be cut differently
			*into = append(*into, e.Type)
		}
	}
	result := h.run(runner.Params{Prompt: "use a #a1 TOOL", OnEvent: func(e runner.Event) { keep(&ran, e) }})
	var text string
	for e, err := range runner.Watch(t.Context(), h.Store, result.TurnID, "") {
		require.NoError(t, err)
		keep(&watched, e)
		if e.Type == runner.EventText {
			text += e.Text
		}
	}
	assert.Contains(t, ran, runner.EventNotice)
	assert.Equal(t, ran, watched)
	assert.Equal(t, result.Text, text)
}

func TestAWatcherIsAskedForApproval(t *testing.T) {
	t.Parallel()
	h := newHost(t, "claude")
	h.Permissions = agent.PolicyAsk
	defer h.runQueue(0)()
	id := h.detach("general", "#a1 TOOL")
	h.answer(store.DecisionAllow, "")(*h.watchUntil(id, runner.EventApproval).Approval)

	var states []store.ApprovalState
	for e, err := range runner.Watch(t.Context(), h.Store, id, "") {
		require.NoError(t, err)
		if e.Approval != nil {
			states = append(states, e.Approval.State)
		}
	}
	assert.Equal(t, []store.ApprovalState{store.ApprovalPending, store.ApprovalAllowed}, states)
	assert.Equal(t, store.TurnDone, h.turn(id).Outcome)
}

func TestATurnForAnAgentThatTheServerLacksFails(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode", "forgetful")
	queued, err := h.runner.Detach(t.Context(), runner.Params{Prompt: "hello", Agent: "forgetful"})
	require.NoError(t, err)
	h.opts.LookupAgent = nil
	h.restart()
	defer h.runQueue(0)()
	assert.Equal(t, store.FailureAgentUnavailable, h.result(queued.TurnID).Failure)
}

func TestAWatcherGetsTheResultThatTheCallerGot(t *testing.T) {
	t.Parallel()
	h := newHost(t, "claude")
	done := h.run(runner.Params{Target: general, Prompt: "hello #a1", Model: "small"})
	require.NotEmpty(t, done.Model)
	assert.Equal(t, done, h.result(done.TurnID))

	late, err := h.runner.Run(t.Context(), runner.Params{Target: general, Prompt: "wait HANG", Timeout: 50 * time.Millisecond})
	require.Error(t, err)
	assert.Equal(t, "timeout", h.result(late.TurnID).Code)

	cancelled := h.detach("general", "never")
	_, err = h.CancelTurn(t.Context(), store.CancelTurnParams{TurnID: cancelled})
	require.NoError(t, err)
	assert.Equal(t, "canceled", h.result(cancelled).Code)

	abandoned, err := h.BeginTurn(t.Context(), store.BeginTurnParams{Target: general, Prompt: "hello", Lease: time.Second})
	require.NoError(t, err)
	assert.Equal(t, "lease_lost", h.result(abandoned.ID).Code)
}
