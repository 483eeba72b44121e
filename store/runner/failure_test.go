package runner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// eachResumer runs a test with an agent of each driver, each able to resume its own session.
func eachResumer(t *testing.T, test func(*testing.T, *host)) {
	eachKind(t, func(t *testing.T, h *host) {
		switch h.Name {
		case "claude", "codex":
			h.KeepTranscripts()
		case "command":
			h.TakeSessionIDs()
		}
		test(t, h)
	}, "claude", "codex", "opencode", "command")
}

// putBack is the best rung that the agent has below native.
func (h *host) putBack() store.ResumeMode {
	if h.Rebuilds() {
		return store.ResumeRebuilt
	}
	return store.ResumeInjected
}

// seedTurns stores answered turns, and returns their markers.
func (h *host) seedTurns(count int) (markers []string) {
	var entries []store.Entry
	for i := range count {
		markers = append(markers, fmt.Sprint("t", i))
		entries = append(entries, store.UserMessage("#"+markers[i]+strings.Repeat(" and so on", 20)), store.AgentMessage("Yes."))
	}
	h.seed(entries...)
	return markers
}

// seen returns the markers that the model had, each once.
func seen(r runner.Result) (markers []string) {
	_, list, _ := strings.Cut(r.Text, "saw=[")
	for marker := range strings.FieldsSeq(strings.TrimSuffix(list, "]")) {
		if !slices.Contains(markers, marker) {
			markers = append(markers, marker)
		}
	}
	return markers
}

func TestAnOutageCostsNothing(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		h.say("#a")
		bound, want := h.binding(general).NativeID, []string{"a"}
		for range 2 {
			for text, class := range map[string]store.Failure{
				fakeagent.LoggedOut: store.FailureAuthExpired, fakeagent.Limited: store.FailureRateLimited, fakeagent.Down: store.FailureAgentUnavailable,
			} {
				h.SetProvider(fakeagent.Provider{Error: text})
				want = append(want, fmt.Sprint("f", len(want)))
				result := h.fail("#" + want[len(want)-1])
				turn, steps := h.turn(result.TurnID), h.why().Steps
				assert.Equal(t, []store.Failure{class, class, class}, []store.Failure{result.Failure, turn.Failure, steps[len(steps)-1].Failure})
				assert.Equal(t, string(class), h.query(`SELECT failure FROM v_turns WHERE id = '`+turn.ID+`'`))
				assert.Equal(t, "internal", result.Code)
				assert.True(t, result.RetryAt.Equal(turn.RetryAt))
				assert.Equal(t, class == store.FailureRateLimited, result.RetryAt.After(time.Now().Add(-time.Hour)))
			}
		}
		h.SetProvider(fakeagent.Provider{})
		result := h.say("#b")
		assert.Equal(t, store.ResumeNative, result.ResumeMode)
		assert.Equal(t, append(want, "b"), seen(result))
		assert.Equal(t, bound, h.binding(general).NativeID)
	})
}

func TestALimitOrAStrayRefusalDoesNotCostARebuild(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		markers := h.seedTurns(40)
		h.SetProvider(fakeagent.Provider{Error: fakeagent.Limited, Times: 1})
		assert.Equal(t, store.FailureRateLimited, h.fail("#a").Failure)
		h.SetProvider(fakeagent.Provider{Error: fakeagent.Malformed, Times: 1})
		result := h.say("#b")
		assert.Equal(t, store.ResumeRebuilt, result.ResumeMode)
		assert.Equal(t, append(markers, "a", "b"), seen(result))
	})
}

func TestAnOutageDoesNotPushMessagesOutOfAnInjection(t *testing.T) {
	h := newHost(t, "opencode")
	markers := h.seedTurns(25)
	h.SetProvider(fakeagent.Provider{Error: fakeagent.Down, Times: 2})
	h.fail("#a")
	h.fail("#b")
	assert.Equal(t, append(markers, "a", "b", "c"), seen(h.say("#c")))
}

func TestRefusalsThatPassCostNothing(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		h.say("#a")
		bound := h.binding(general).NativeID
		h.SetProvider(fakeagent.Provider{Error: fakeagent.Malformed})
		h.fail("#b")
		everyRung := h.fail("#c")
		assert.Equal(t, store.ResumeNative, everyRung.ResumeMode)
		assert.Zero(t, everyRung.LeftOut)

		h.SetProvider(fakeagent.Provider{})
		assert.Equal(t, []string{"a", "b", "c", "d"}, seen(h.say("#d")))
		assert.Equal(t, bound, h.binding(general).NativeID)
	})
}

func TestALastingRefusalLeadsDownTheLadder(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		h.say("#a")
		h.SetProvider(fakeagent.Provider{Refuses: h.binding(general).NativeID})
		assert.Equal(t, store.FailureAgentFailed, h.fail("#b").Failure)
		assert.Contains(t, h.why().Next, "if this one fails too")

		result := h.say("#c")
		assert.Equal(t, []store.ResumeMode{store.ResumeNative, h.putBack()}, []store.ResumeMode{result.FirstMode, result.ResumeMode})
		assert.Contains(t, result.ResumeReason, "a record is malformed")
		assert.Equal(t, []string{"a", "b", "c"}, seen(result))
		assert.Equal(t, "native saw=[a b c d]", summary(h.say("#d")))
	})
}

func TestAMessageThatIsAlwaysRefusedIsLeftOut(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		h.say("#a")
		h.SetProvider(fakeagent.Provider{Refuses: "#banned"})
		h.fail("#banned")
		result := h.say("#b")
		assert.Equal(t, "injected saw=[a b]", summary(result))
		assert.Equal(t, store.LeftOut{Messages: 1, Refused: 1}, result.LeftOut)

		next := h.say("#c")
		assert.Equal(t, "native saw=[a b c]", summary(next))
		assert.Equal(t, result.LeftOut, next.LeftOut, "the agent still lacks it")
		assert.Contains(t, h.why().Next, "never given 1 earlier message")
	})
}

func TestAMessageThatCanNeverFitIsShortened(t *testing.T) {
	huge := "#huge " + strings.Repeat("plum ", 20_000)
	for name, before := range map[string][]string{"as the first": nil, "later": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			eachResumer(t, func(t *testing.T, h *host) {
				h.SetProvider(fakeagent.Provider{Context: 50_000})
				for _, marker := range before {
					h.say("#" + marker)
				}
				assert.Equal(t, store.FailureContextFull, h.fail(huge).Failure)

				result := h.say("#c")
				assert.Equal(t, slices.Concat(before, []string{"huge", "c"}), seen(result))
				assert.Equal(t, store.LeftOut{Shortened: 1}, result.LeftOut)
				assert.Contains(t, h.notices, "the agent was not given 1 long message's full text (the history keeps everything)")
				assert.Contains(t, h.history(result.SessionID), "user_message "+huge)
				assert.Equal(t, store.ResumeNative, h.say("#d").ResumeMode)
			})
		})
	}
}

func TestALongResultIsShortenedBeforeAnyTurnIsDropped(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		markers := h.seedTurns(40)
		h.seed(store.ToolCall("1", "read", "{}"), store.ToolResult("1", "read", strings.Repeat("é", 100_000)))
		h.SetProvider(fakeagent.Provider{Context: 100_000})
		result := h.say("#a")
		assert.Equal(t, store.ResumeRebuilt, result.ResumeMode)
		assert.Equal(t, append(markers, "a"), seen(result))
		assert.Equal(t, store.LeftOut{Shortened: 1}, h.turn(result.TurnID).LeftOut)
	})
}

func TestAnInjectionShrinksUntilItFits(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		markers := h.seedTurns(40)
		h.SetProvider(fakeagent.Provider{Context: 2500})
		if h.Name == "command" {
			h.fail("#a") // it may have run a tool unseen
		}
		result := h.say("#b")
		assert.Contains(t, seen(result), markers[39])
		assert.EqualValues(t, 68+strings.Count(result.Text, " a "), result.Omitted)
		assert.Equal(t, result.Omitted, result.LeftOut.Messages)
	})
}

func TestAToolIsNotRunTwice(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		runs := func() int {
			return len(slices.DeleteFunc(h.Log(), func(line string) bool {
				return line != "session/prompt" && (!strings.HasPrefix(line, "start") || h.Name == "opencode")
			}))
		}
		h.say("#t0")
		if h.Rebuilds() {
			require.NoError(t, h.Forget(h.binding(general).NativeID))
		}
		h.fail("#a SPILL")
		assert.Equal(t, 2, runs())
		if h.Name == "command" {
			return
		}
		h.fail("#b SPILL")
		assert.Equal(t, 3, runs(), "not even after a turn that failed")

		result := h.say("#c")
		assert.Equal(t, h.putBack(), result.ResumeMode)
		assert.Equal(t, []string{"t0", "a", "b", "c"}, seen(result))
	})
}

func TestAToolThatWasOnlyAnnouncedIsNotRunTwice(t *testing.T) {
	h := newHost(t, "opencode")
	h.say("#a")
	h.fail("#b FAIL")
	result := h.fail("#c UNASKED")
	assert.Equal(t, 3, strings.Count(strings.Join(h.Log(), " "), "session/prompt"))
	assert.Contains(t, h.history(result.SessionID), "tool_call ", "the history shows that it may have run")
}

func TestAMessageTakenAgainShowsTheToolsThatHaveRun(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		p := runner.Params{Target: general, Prompt: "#a SPILL", MessageID: "m1"}
		_, err := h.runner.Run(t.Context(), p)
		require.Error(t, err)
		require.NoError(t, h.Forget(h.binding(general).NativeID))
		result, _ := h.runner.Run(t.Context(), p)
		assert.Equal(t, store.ResumeRebuilt, result.ResumeMode)
		assert.Contains(t, h.Prompts(h.binding(general).NativeID), "echo hi")
	})
}

func TestAMessageThatIsAlwaysRefusedDoesNotCostAForkItsHistory(t *testing.T) {
	eachResumer(t, func(t *testing.T, h *host) {
		h.seed(store.UserMessage("#a"), store.AgentMessage("Yes."), store.UserMessage("#banned"), store.UserMessage("#b"), store.AgentMessage("Yes."))
		h.SetProvider(fakeagent.Provider{Refuses: "#banned"})
		h.fail("#c")
		assert.Equal(t, "injected saw=[a b d]", summary(h.say("#d")))
	})
}

func TestAnAgentThatKeepsNoSessionDoesNotFailEveryOtherTurn(t *testing.T) {
	t.Run("by a refused message", func(t *testing.T) {
		h := newHost(t, "command")
		h.ContinueCommand = nil
		h.SetProvider(fakeagent.Provider{Refuses: "#banned"})
		h.say("#a")
		h.fail("#banned")
		h.say("#b")
		h.SetProvider(fakeagent.Provider{Refuses: "#banned", Error: fakeagent.Down, Times: 1})
		h.fail("#c")
		h.say("#d")
		result := h.say("#e")
		assert.Equal(t, "injected saw=[a b c d e]", summary(result))
		assert.Equal(t, store.LeftOut{Messages: 1, Refused: 1}, result.LeftOut)
	})
	t.Run("by a full context", func(t *testing.T) {
		h := newHost(t, "command")
		h.ContinueCommand = nil
		h.seedTurns(40)
		h.SetProvider(fakeagent.Provider{Context: 4000})
		h.fail("#a")
		first := h.say("#b")
		next := h.say("#c")
		assert.Equal(t, append(seen(first), "c"), seen(next))
		assert.Equal(t, first.LeftOut, next.LeftOut)
	})
}
