package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func TestAConversationOutlivesItsAgentsState(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		assert.Equal(t, "new saw=[a]", summary(h.say("#a")))
		other := runner.Params{Target: store.Target{Channel: "other"}, Prompt: "#x"}
		assert.Equal(t, "new saw=[x]", summary(h.run(other)))
		h.restart()
		assert.Equal(t, "native saw=[a b]", summary(h.say("#b")))

		h.restart()
		lost := h.binding(general).NativeID
		require.NoError(t, h.Forget(lost))
		result := h.say("#c")
		assert.Equal(t, "injected saw=[a b c]", summary(result))
		assert.Contains(t, h.turn(result.TurnID).ResumeReason, lost)
		assert.NotEqual(t, lost, h.binding(general).NativeID)
		assert.Equal(t, []string{"user_message #c", "agent_message saw=[a b c]"}, h.history(result.SessionID)[4:])

		assert.Equal(t, "native saw=[a b c d]", summary(h.say("#d")))
	}, "claude", "codex", "opencode", "copilot")
}

func TestAnAgentThatCannotResumeIsTold(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.say("#a")
		h.restart()
		assert.Equal(t, "injected saw=[a b]", summary(h.say("#b")))
	}, "command", "forgetful")
}

func TestAFailureKeepsTheBinding(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.say("#a")
		bound := h.binding(general).NativeID
		result, err := h.runner.Run(t.Context(), runner.Params{Target: general, Prompt: "#b FAIL"})
		require.ErrorContains(t, err, "400")
		assert.Equal(t, store.TurnFailed, h.turn(result.TurnID).Outcome)
		assert.Equal(t, err.Error(), h.turn(result.TurnID).Error)

		assert.Equal(t, "native saw=[a b c]", summary(h.say("#c")))
		assert.Equal(t, bound, h.binding(general).NativeID)
	}, "claude", "codex", "opencode", "copilot")
}

func TestASessionThatNeverGotTheConversationIsNotResumed(t *testing.T) {
	h := newHost(t, "command", "claude")
	h.run(runner.Params{Target: general, Agent: "claude", Prompt: "#a"})
	h.TakeSessionIDs()
	h.Env["FAKE_BROKEN"] = "cannot start"
	_, err := h.runner.Run(t.Context(), runner.Params{Target: general, Agent: "command", Prompt: "#b"})
	require.ErrorContains(t, err, "cannot start")
	_, err = h.Binding(t.Context(), general, "command")
	assert.ErrorIs(t, err, store.ErrNotFound)

	delete(h.Env, "FAKE_BROKEN")
	assert.Equal(t, "injected saw=[a b c]", summary(h.say("#c")))
	assert.Equal(t, "native saw=[a b c d]", summary(h.say("#d")))
}

func TestAFirstTurnThatNeverReachedTheAgentLeavesNoBinding(t *testing.T) {
	h := newHost(t, "command")
	h.TakeSessionIDs()
	h.Env["FAKE_BROKEN"] = "cannot start"
	_, err := h.runner.Run(t.Context(), runner.Params{Target: general, Prompt: "#a"})
	require.ErrorContains(t, err, "cannot start")
	_, err = h.Binding(t.Context(), general, "command")
	assert.ErrorIs(t, err, store.ErrNotFound)

	delete(h.Env, "FAKE_BROKEN")
	assert.Equal(t, "injected saw=[a b]", summary(h.say("#b")))
}

func TestAnOutdatedNativeSessionIsNotResumed(t *testing.T) {
	h := newHost(t, "claude", "codex")
	id := h.say("#a").SessionID
	afterA := h.session(id).HeadID
	h.say("#b")

	_, err := h.Fork(t.Context(), store.ForkParams{SourceID: id, ID: "fork"})
	require.NoError(t, err)
	forked := h.run(runner.Params{Target: store.Target{SessionID: "fork"}, Prompt: "#f"})
	assert.Equal(t, "injected saw=[a b f]", summary(forked))
	assert.Contains(t, forked.ResumeReason, "fork")
	assert.Equal(t, "native saw=[a b c]", summary(h.say("#c")))

	_, err = h.Rewind(t.Context(), store.RewindParams{SessionID: id, EntryID: afterA})
	require.NoError(t, err)
	rewound := h.say("#d")
	assert.Equal(t, "injected saw=[a d]", summary(rewound))
	assert.Contains(t, rewound.ResumeReason, "rewound")

	assert.Equal(t, "injected saw=[a d e]", summary(h.run(runner.Params{Target: general, Agent: "codex", Prompt: "#e"})))
	assert.Equal(t, "codex", h.say("#g").Agent, "a session stays with its last agent")
	assert.Equal(t, "injected saw=[a d e g h]", summary(h.run(runner.Params{Target: general, Agent: "claude", Prompt: "#h"})))
}

func TestAMessageTakenAgainHasTheTurnsThatCameBetween(t *testing.T) {
	h := newHost(t, "claude", "command")
	_, err := h.runner.Run(t.Context(), runner.Params{Target: general, MessageID: "m1", Prompt: "#a FAIL"})
	require.Error(t, err)
	h.say("#b")
	again := h.run(runner.Params{Target: general, MessageID: "m1", Agent: "command", Prompt: "#edited"})
	assert.Equal(t, "injected saw=[a b a]", summary(again))
	assert.EqualValues(t, 2, h.session(again.SessionID).Turns)
}

func TestAnAdoptedBindingIsResumed(t *testing.T) {
	h := newHost(t, "claude")
	h.say("#a")
	adopter := store.Target{Channel: "adopter"}
	_, err := h.SetBinding(t.Context(), store.SetBindingParams{Target: adopter, Agent: "claude", NativeID: h.binding(general).NativeID})
	require.NoError(t, err)
	assert.Equal(t, "native saw=[a b]", summary(h.run(runner.Params{Target: adopter, Prompt: "#b"})))
}
