package runner_test

import (
	"bytes"
	"context"
	"os"
	"slices"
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

func (h *host) editTranscript(edit func(lines [][]byte) [][]byte) {
	h.t.Helper()
	file := h.File(h.binding(general).NativeID)
	data, err := os.ReadFile(file)
	require.NoError(h.t, err)
	require.NoError(h.t, os.WriteFile(file, bytes.Join(edit(slices.Collect(bytes.Lines(data))), nil), 0o600))
}

func TestADamagedTranscriptIsNotResumed(t *testing.T) {
	for name, edit := range map[string]func([][]byte) [][]byte{
		"rolled back":    func(lines [][]byte) [][]byte { return lines[:2] },
		"cut in between": func(lines [][]byte) [][]byte { return append(slices.Delete(lines, 2, 3), lines[1], lines[1]) },
		"emptied":        func([][]byte) [][]byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			eachRebuilder(t, func(t *testing.T, h *host) {
				h.say("#a")
				h.say("#b")
				h.say("#c")
				h.editTranscript(edit)
				assert.Contains(t, h.why().Next, "its transcript")
				result := h.say("#d")
				assert.Equal(t, "rebuilt saw=[a b c d]", summary(result))
				assert.Contains(t, result.ResumeReason, "its transcript")
				assert.Equal(t, "native saw=[a b c d e]", summary(h.say("#e")))
			})
		})
	}
}

func TestATranscriptThatHasGrownIsResumed(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		h.say("#a")
		h.editTranscript(func(lines [][]byte) [][]byte { return append(lines, []byte(`{"type":"title"}`+"\n")) })
		assert.Equal(t, "native saw=[a b]", summary(h.say("#b")))
	})
}

func TestDamageDuringATurnDoesNotBecomeTheEvidence(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		h.say("#a")
		h.run(runner.Params{Target: general, Prompt: "#b TOOL", OnEvent: func(e runner.Event) {
			if e.Entry != nil && e.Entry.Type == store.EntryToolCall {
				h.editTranscript(func(lines [][]byte) [][]byte { return slices.Delete(lines, 1, 2) })
			}
		}})
		assert.Equal(t, "rebuilt saw=[a b c]", summary(h.say("#c")))
	})
}

func TestABindingWithoutEvidenceIsResumedAndThenChecked(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		h.say("#a")
		_, err := h.SetBinding(t.Context(), store.SetBindingParams{Target: general, Agent: h.Name, NativeID: h.binding(general).NativeID})
		require.NoError(t, err)
		assert.Equal(t, "native saw=[a b]", summary(h.say("#b")))
		h.editTranscript(func(lines [][]byte) [][]byte { return lines[:2] })
		assert.Equal(t, "rebuilt saw=[a b c]", summary(h.say("#c")))
	})
}

// hold runs a turn up to a point, calls meanwhile, and cancels the turn.
func (h *host) hold(point fakeagent.Point, prompt string, meanwhile func()) {
	h.t.Helper()
	h.SetProvider(fakeagent.Provider{Hold: point})
	ctx, cancel := context.WithCancel(h.t.Context())
	ended := make(chan error)
	go func() {
		_, err := h.runner.Run(ctx, runner.Params{Target: general, Prompt: prompt})
		ended <- err
	}()
	assert.Eventually(h.t, h.IsHeld, time.Minute, time.Millisecond)
	meanwhile()
	cancel()
	require.ErrorIs(h.t, <-ended, context.Canceled)
	h.SetProvider(fakeagent.Provider{})
}

func TestNothingIsBoundUntilTheAgentHasTheConversation(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.seed(store.UserMessage("#a"), store.AgentMessage("Yes."))
		h.hold(fakeagent.BeforePrompt, "#b", func() {
			_, err := h.Binding(t.Context(), general, h.Name)
			assert.ErrorIs(t, err, store.ErrNotFound, "a kill now would leave it")
		})
		assert.Equal(t, "injected saw=[a b c]", summary(h.say("#c")))
	}, "claude", "codex", "opencode")
}

func TestAPromptThatTheAgentNeverGotGoesWithTheNext(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		h.say("#a")
		h.hold(fakeagent.BeforePrompt, "#b", func() {})
		h.Env["FAKE_BROKEN"] = "Not logged in"
		h.fail("#c")
		delete(h.Env, "FAKE_BROKEN")
		assert.Contains(t, h.why().Next, "the 2 messages that it missed")
		assert.Equal(t, "native saw=[a b c d]", summary(h.say("#d")))
		assert.Equal(t, "native saw=[a b c d e]", summary(h.say("#e")))
	})
}

func TestEveryNativeSessionOfATurnIsRecorded(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		id := h.seed(store.UserMessage("#a"))
		h.SetProvider(fakeagent.Provider{Error: fakeagent.Down, Times: 1})
		h.fail("#b")
		h.say("#c")
		const count = `SELECT count(*) FROM native_sessions`
		assert.Equal(t, "2", h.query(count), "the abandoned transcript, and the one in use")
		require.NoError(t, h.DeleteSession(t.Context(), store.DeleteSessionParams{SessionID: id}))
		assert.Equal(t, "0", h.query(count))
	})
}

func TestATurnThatWasCutShortIsGivenAgain(t *testing.T) {
	var skew atomic.Int64
	h := newHostWith(t, store.Options{Now: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }}, "claude")
	h.KeepTranscripts()
	h.say("#a")
	ctx, cancel := context.WithCancel(t.Context())
	result, _ := h.runner.Run(ctx, runner.Params{Target: general, Prompt: "#b HANG", OnEvent: onSaved(func(runner.Event) {
		assert.Equal(t, store.ResumeNative, h.why().NextMode, "while it runs")
		skew.Store(int64(time.Hour))
		cancel()
	})})
	require.False(t, result.Saved)
	h.editTranscript(func(lines [][]byte) [][]byte { return lines[:2] }) // the agent had not yet saved the turn
	assert.Equal(t, "rebuilt saw=[a b c]", summary(h.say("#c")))
}

func TestACancelledTurnStaysNative(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := h.runner.Run(ctx, runner.Params{Target: general, Prompt: "#a HANG", OnEvent: onSaved(func(runner.Event) { cancel() })})
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, "native saw=[a b]", summary(h.say("#b")))
	})
}

func TestATurnThatTheAgentDidNotSaveIsGivenAgain(t *testing.T) {
	h := newHost(t, "claude")
	h.KeepTranscripts()
	h.Spec.Home, h.Env["FAKE_HOME"] = agent.HomeHost, t.TempDir() // so that it cannot be rebuilt
	h.say("#a")
	ctx, cancel := context.WithCancel(t.Context())
	_, err := h.runner.Run(ctx, runner.Params{Target: general, Prompt: "#b HANG", OnEvent: onSaved(func(runner.Event) {
		h.editTranscript(func(lines [][]byte) [][]byte { return lines[:2] })
		cancel()
	})})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "native saw=[a b c]", summary(h.say("#c")))
}

func TestAPromptThatIsTakenBackLeavesNoNativeSessionThatMayHaveIt(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		id := h.say("#a").SessionID
		h.hold(fakeagent.AtModel, "#b", func() {})
		_, err := h.Rewind(t.Context(), store.RewindParams{SessionID: id, Turns: 1})
		require.NoError(t, err)
		result := h.say("#c")
		assert.Equal(t, []string{"a", "c"}, seen(result))
		assert.Equal(t, "the history was rewound", result.ResumeReason)
	})
}
