package runner_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

func TestEventsTellTheWholeTurn(t *testing.T) {
	h := newHost(t, "claude")
	var events []runner.Event
	result := h.run(runner.Params{Prompt: "#a TOOL", OnEvent: func(e runner.Event) { events = append(events, e) }})

	assert.Equal(t, runner.Event{Type: runner.EventSession, SessionID: result.SessionID, TurnID: result.TurnID}, events[0])
	assert.Equal(t, &result, events[len(events)-1].Result)
	text, saved := "", []string{"user_message #a TOOL"}
	for _, e := range events {
		text += e.Text
		if e.Entry != nil {
			saved = append(saved, string(e.Entry.Type)+" "+e.Entry.Content)
		}
	}
	assert.Equal(t, "Running a tool.\n\nsaw=[a]", text)
	assert.Equal(t, []string{text, text}, []string{result.Text, h.turn(result.TurnID).Reply})
	assert.Equal(t, []string{
		"user_message #a TOOL", "thinking Hm.", "agent_message Running a tool.",
		"tool_call " + fakeagent.Arguments, "tool_result hi", "agent_message saw=[a]",
	}, saved)
	assert.Equal(t, saved, h.history(result.SessionID))
}

func TestUsageIsEachTurnsOwn(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		want := store.Usage{InputTokens: 100, OutputTokens: 20}
		if h.Name == "claude" {
			want.CostUSD = 0.25
		}
		h.say("one")
		assert.Equal(t, want, h.say("two").Usage)
		h.restart()
		result := h.say("three")
		assert.Equal(t, want, h.turn(result.TurnID).Usage)
		assert.EqualValues(t, 300, h.session(result.SessionID).Usage.InputTokens)
	}, "claude", "codex", "opencode", "copilot")
}

func TestAResumedSessionKeepsItsOwnSettings(t *testing.T) {
	h := newHost(t, "claude")
	h.ModelFlag, h.Provider = []string{"--model"}, "maker"
	dir := t.TempDir()
	id := h.run(runner.Params{Prompt: "one", Model: "small", Session: store.CreateSessionParams{CWD: dir, SystemPrompt: "Be brief."}}).SessionID
	assert.Equal(t, "small", h.session(id).Model)

	h.say("a newer session, in a channel")
	result := h.run(runner.Params{Continue: true, Prompt: "two", Session: store.CreateSessionParams{CWD: "/", SystemPrompt: "Ramble."}})
	require.Equal(t, id, result.SessionID)
	s := h.session(id)
	assert.Equal(t, []string{dir, "Be brief.", "fake-opus", "maker"}, []string{s.CWD, s.SystemPrompt, s.Model, s.Provider})
	assert.Contains(t, h.Log()[2], "--append-system-prompt Be brief.")
	assert.Equal(t, dir, h.binding(store.Target{SessionID: id}).CWD)
}

func TestATurnThatCannotStartRecordsNothing(t *testing.T) {
	h := newHost(t, "claude")
	for want, p := range map[string]runner.Params{
		"prompt is empty":     {Prompt: " \n"},
		"nothing to continue": {Prompt: "hi", Continue: true},
		"does not exist":      {Prompt: "hi", Target: store.Target{SessionID: "nope"}},
		"not a model":         {Prompt: "hi", Model: "--dangerous"},
	} {
		_, err := h.runner.Run(t.Context(), p)
		assert.ErrorContains(t, err, want)
	}
	h.Command = []string{"no-such-agent-program"}
	_, err := h.runner.Run(t.Context(), runner.Params{Prompt: "hi"})
	assert.ErrorContains(t, err, "install it")
	_, err = h.LatestSession(t.Context(), store.ListSessionsParams{})
	assert.ErrorIs(t, err, store.ErrNotFound)
}

func TestRedelivery(t *testing.T) {
	h := newHost(t, "claude")
	for _, p := range []runner.Params{{Target: general, Prompt: "#a", MessageID: "m1"}, {Target: general, Prompt: "#b", FireKey: "f1"}} {
		first := h.run(p)
		again := h.run(p)
		assert.Equal(t, store.DeliveryDone, again.Delivery)
		assert.Equal(t, summary(first), summary(again))
	}
	assert.Len(t, h.Log(), 2, "the agent ran once for each")
	program := h.Command
	h.Command = []string{"uninstalled"}
	assert.Equal(t, "saw=[a]", h.run(runner.Params{Target: general, Prompt: "#a", MessageID: "m1"}).Text)
	h.Command = program

	p := runner.Params{Target: general, Prompt: "#c HANG", MessageID: "m2"}
	for _, want := range []store.Delivery{store.DeliveryNew, store.DeliveryInterrupted} {
		ctx, cancel := context.WithCancel(t.Context())
		watched := p
		watched.OnEvent = onSaved(func(runner.Event) {
			meanwhile, err := h.runner.Run(t.Context(), p)
			assert.ErrorIs(t, err, store.ErrBusy)
			assert.Equal(t, store.DeliveryRunning, meanwhile.Delivery)
			cancel()
		})
		result, err := h.runner.Run(ctx, watched)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Contains(t, h.turn(result.TurnID).Error, "its caller cancelled it")
		assert.Equal(t, want, result.Delivery)
		assert.Equal(t, store.TurnInterrupted, h.turn(result.TurnID).Outcome)
		assert.EqualValues(t, 3, h.session(result.SessionID).Turns)
	}
}

func TestATimeoutInterruptsTheTurn(t *testing.T) {
	h := newHost(t, "codex")
	h.Timeout.Duration = 50 * time.Millisecond
	result, err := h.runner.Run(t.Context(), runner.Params{Prompt: "HANG"})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, store.TurnInterrupted, h.turn(result.TurnID).Outcome)
	assert.True(t, result.Saved)
}

func TestClosingInterruptsTheTurn(t *testing.T) {
	h := newHost(t, "claude")
	result, err := h.runner.Run(t.Context(), runner.Params{Prompt: "HANG", OnEvent: onSaved(func(runner.Event) { go h.runner.Close() })})
	assert.ErrorIs(t, err, store.ErrClosed)
	assert.Equal(t, store.TurnInterrupted, h.turn(result.TurnID).Outcome)
	_, err = h.runner.Run(t.Context(), runner.Params{Prompt: "more"})
	assert.ErrorIs(t, err, store.ErrClosed)
}

func TestTheLeaseIsRenewedUntilItIsLost(t *testing.T) {
	var skew atomic.Int64
	h := newHostWith(t, store.Options{Now: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }}, "claude")
	h.opts.Lease = 3 * time.Second
	h.restart()
	result, err := h.runner.Run(t.Context(), runner.Params{Target: general, Prompt: "#a HANG", OnEvent: onSaved(func(e runner.Event) {
		began := h.turn(e.TurnID).LeaseExpiresAt
		assert.Eventually(t, func() bool { return h.turn(e.TurnID).LeaseExpiresAt.After(began) }, time.Minute, 10*time.Millisecond)
		skew.Store(int64(time.Hour))
	})})
	assert.ErrorIs(t, err, store.ErrLeaseLost)
	assert.False(t, result.Saved)
	assert.Equal(t, "native saw=[a b]", summary(h.say("#b")))
	assert.Equal(t, store.TurnInterrupted, h.turn(result.TurnID).Outcome)
}

func TestAReplyThatCannotBeSavedIsStillDelivered(t *testing.T) {
	h := newHost(t, "claude")
	db, err := sql.Open("sqlite", filepath.Join(h.Home(), "stemma.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON entries WHEN new.type <> 'user_message' BEGIN SELECT raise(ABORT, 'no room'); END`)
	require.NoError(t, err)

	p := runner.Params{Target: general, Prompt: "#a TOOL", MessageID: "m1"}
	result, err := h.runner.Run(t.Context(), p)
	assert.ErrorContains(t, err, "not saved")
	assert.False(t, result.Saved)
	assert.Equal(t, "Running a tool.\n\nsaw=[a]", result.Text)
	assert.Equal(t, store.TurnFailed, h.turn(result.TurnID).Outcome)

	// What fails to save in mid-turn is saved at the end, if it then can be.
	p.OnEvent = func(e runner.Event) {
		if strings.HasPrefix(e.Text, "\n\n") {
			_, err := db.Exec(`DROP TRIGGER refuse`)
			assert.NoError(t, err)
		}
	}
	assert.Len(t, h.history(h.run(p).SessionID), 6)
}

func permissions(h *host) []string {
	return slices.DeleteFunc(h.Log(), func(line string) bool { return !strings.HasPrefix(line, "permission") })
}

func TestPermissionPolicy(t *testing.T) {
	h := newHost(t, "opencode")
	h.say("TOOL")
	h.AllowKinds = []string{"read"}
	h.say("TOOL")
	h.AllowKinds = []string{"read", "execute"}
	h.say("TOOL")
	h.AllowKinds, h.Permissions = nil, agent.PolicyAllow
	h.say("TOOL")
	assert.Equal(t, []string{"permission no", "permission no", "permission yes", "permission yes"}, permissions(h))
}

func TestDedupeComesBeforeThePolicy(t *testing.T) {
	h := newHost(t, "opencode")
	denials := 0
	h.run(runner.Params{Prompt: "TWICE", OnEvent: func(e runner.Event) {
		if e.Type == runner.EventNotice {
			denials++
		}
	}})
	assert.Equal(t, 1, denials, "the policy was not asked about the duplicate")

	h.Permissions = agent.PolicyAllow
	h.say("TWICE")
	h.AllowRepeats = true
	h.say("TWICE")
	assert.Equal(t, []string{"permission yes", "permission no", "permission yes", "permission yes"}, permissions(h)[2:])
}

func TestALoopIsStoppedAtTwelve(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.Permissions = agent.PolicyAllow
		result, err := h.runner.Run(t.Context(), runner.Params{Prompt: "LOOP"})
		assert.ErrorContains(t, err, "12 times in a row")
		assert.Equal(t, store.TurnInterrupted, h.turn(result.TurnID).Outcome)
		if h.Driver == agent.DriverACP {
			assert.Equal(t, 11, strings.Count(strings.Join(permissions(h), " "), "yes"))
		}
	}, "claude", "codex", "opencode")
}
