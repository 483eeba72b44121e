package runner_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// eachRebuilder runs a test with the agents that take transcripts, in instances.
func eachRebuilder(t *testing.T, test func(*testing.T, *host)) {
	eachKind(t, func(t *testing.T, h *host) {
		h.KeepTranscripts()
		test(t, h)
	}, "claude", "codex")
}

// seed gives the channel general a history that no agent has seen.
func (h *host) seed(entries ...store.Entry) (sessionID string) {
	h.t.Helper()
	channel, err := h.OpenChannel(h.t.Context(), store.OpenChannelParams{Channel: general.Channel})
	require.NoError(h.t, err)
	_, err = h.Append(h.t.Context(), store.AppendParams{SessionID: channel.SessionID, Entries: entries})
	require.NoError(h.t, err)
	return channel.SessionID
}

func (h *host) transcripts() (files []string) {
	h.t.Helper()
	require.NoError(h.t, filepath.WalkDir(filepath.Join(h.Home(), "instances"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".jsonl" {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestALostSessionIsRebuilt(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		first := h.run(runner.Params{Target: general, Prompt: "#a TOOL", Session: store.CreateSessionParams{SystemPrompt: "Be brief."}})
		assert.Equal(t, store.ResumeNew, first.ResumeMode)
		lost := h.binding(general).NativeID
		require.NoError(t, h.Forget(lost))

		result := h.say("#b")
		assert.Equal(t, "rebuilt saw=[a b]", summary(result))
		assert.Contains(t, h.turn(result.TurnID).ResumeReason, lost)
		rebuilt := h.binding(general).NativeID
		assert.NotEqual(t, lost, rebuilt)
		assert.Contains(t, h.Prompts(rebuilt), "echo hi", "the tool call")
		assert.NotContains(t, h.Prompts(rebuilt), `"input_tokens":100`, "a turn's usage is not the size of its context")
		log := h.Log()
		assert.Contains(t, h.Prompts(rebuilt)+log[len(log)-1], "Be brief.")

		assert.Equal(t, "native saw=[a b c]", summary(h.say("#c")))
	})
}

func TestARebuildHoldsTheEffectiveHistory(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		kept := store.UserMessage("#kept")
		kept.ID = "kept"
		id := h.seed(store.UserMessage("#replaced"), kept, store.Entry{Type: store.EntryCompaction, Content: "#summary", FirstKept: "kept"})
		assert.Equal(t, "rebuilt saw=[summary kept a]", summary(h.say("#a")))
		afterA := h.session(id).HeadID
		h.say("#b")

		_, err := h.Fork(t.Context(), store.ForkParams{SourceID: id, ID: "fork"})
		require.NoError(t, err)
		assert.Equal(t, "rebuilt saw=[summary kept a b f]", summary(h.run(runner.Params{Target: store.Target{SessionID: "fork"}, Prompt: "#f"})))

		_, err = h.Rewind(t.Context(), store.RewindParams{SessionID: id, EntryID: afterA})
		require.NoError(t, err)
		assert.Equal(t, "rebuilt saw=[summary kept a c]", summary(h.say("#c")))
	})
}

func TestARefusedTranscriptIsInjected(t *testing.T) {
	for name, setting := range map[string][2]string{
		"by the model": {"FAKE_REFUSAL", "Prompt is too long"},
		"by the agent": {"FAKE_HOME", ""},
	} {
		t.Run(name, func(t *testing.T) {
			eachRebuilder(t, func(t *testing.T, h *host) {
				h.Env[setting[0]] = setting[1]
				id := h.seed(store.UserMessage("#a"))
				result := h.say("#b")
				assert.Equal(t, "injected saw=[a b]", summary(result))
				assert.Contains(t, h.turn(result.TurnID).ResumeReason, "a rebuilt transcript was refused")
				assert.Equal(t, []string{"user_message #a", "user_message #b", "agent_message saw=[a b]"}, h.history(id))
				assert.Subset(t, []string{h.File(h.binding(general).NativeID)}, h.transcripts(), "none but the one in use is left")
				assert.Equal(t, "native saw=[a b c]", summary(h.say("#c")))
			})
		})
	}
}

func TestAFailedTurnDoesNotCostTheWholeHistory(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		h.seed(store.UserMessage("#a"))
		h.Env["FAKE_REFUSAL"] = "API Error: 529 overloaded"
		result, err := h.runner.Run(t.Context(), runner.Params{Target: general, Prompt: "#b"})
		require.ErrorContains(t, err, "overloaded")
		assert.Equal(t, store.ResumeRebuilt, result.ResumeMode, "an outage is no reason to inject")

		delete(h.Env, "FAKE_REFUSAL")
		h.Env["FAKE_BROKEN"] = "cannot start"
		_, err = h.runner.Run(t.Context(), runner.Params{Target: general, Prompt: "#c"})
		require.ErrorContains(t, err, "cannot start")

		delete(h.Env, "FAKE_BROKEN")
		assert.Equal(t, "rebuilt saw=[a b c d]", summary(h.say("#d")))
		assert.Len(t, h.transcripts(), 1)
	})
}

func TestAHistoryThatNoModelHoldsIsInjected(t *testing.T) {
	h := newHost(t, "codex")
	h.SessionDir = "{home}/.fake"
	// Each of these bytes takes six in JSON.
	h.seed(store.UserMessage("#a"), store.ToolCall("1", "read", "{}"), store.ToolResult("1", "read", strings.Repeat("\x01", 6<<20)))
	result := h.say("#b")
	assert.Equal(t, "injected saw=[a b]", summary(result))
	assert.Contains(t, result.ResumeReason, "larger than 32 MiB")
}

func TestARebuildWritesOnlyInTheInstance(t *testing.T) {
	eachRebuilder(t, func(t *testing.T, h *host) {
		h.say("#a")
		outside, bound := t.TempDir(), h.binding(general)
		for _, name := range []string{"projects", "sessions"} {
			folder := filepath.Join(h.Home(), "instances", bound.InstanceID, ".fake", name)
			require.NoError(t, os.RemoveAll(folder))
			require.NoError(t, os.Symlink(outside, folder))
		}
		assert.Equal(t, "rebuilt saw=[a b]", summary(h.say("#b")))

		h.Spec.Home, h.Env["HOME"] = agent.HomeHost, outside
		h.seed(store.UserMessage("#c"))
		assert.Equal(t, "injected saw=[a b c d]", summary(h.say("#d")))
		left, err := os.ReadDir(outside)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestWhyForetellsTheRung(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.KeepTranscripts()
		says := map[store.ResumeMode]string{
			store.ResumeNative: "has missed nothing", store.ResumeRebuilt: "will be rebuilt", store.ResumeInjected: "will be injected",
		}
		check := func() {
			t.Helper()
			stories, err := h.runner.Why(t.Context(), store.WhyParams{Channel: general.Channel})
			require.NoError(t, err)
			mode := h.say("#next").ResumeMode
			require.Contains(t, says, mode)
			assert.Contains(t, stories[0].Next, says[mode])
		}
		h.seed(store.Compaction("Only a summary.", ""))
		check()
		check()
		_, err := h.StopInstance(t.Context(), store.StopInstanceParams{ID: h.binding(general).InstanceID, Destroy: true})
		require.NoError(t, err)
		check()
		h.seed(store.UserMessage("#missed"))
		check()
		h.Spec.Home = agent.HomeHost
		h.seed(store.UserMessage("#missed"))
		check()
	}, "claude", "codex", "copilot")
}

func TestWhatARungCannotCarryIsCounted(t *testing.T) {
	picture := store.ToolResult("1", "read", "[image]")
	picture.Payload = []byte(`{"type":"tool_result","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"UElDVFVSRQ=="}}]}`)
	eachResumer(t, func(t *testing.T, h *host) {
		h.seed(store.UserMessage("#a"), store.Entry{Type: store.EntryThinking}, store.ToolCall("1", "read", "{}"), picture)
		result := h.say("#b")
		steps := h.why().Steps
		if !h.Rebuilds() {
			assert.Equal(t, store.LeftOut{ToolCalls: 1, Images: 1, Thinking: 1}, result.LeftOut)
			assert.Contains(t, steps[len(steps)-1].Text, "not given 1 tool call, 1 image and 1 block of thinking")
			return
		}
		assert.Contains(t, h.Prompts(h.binding(general).NativeID), "UElDVFVSRQ==")
		assert.Equal(t, store.LeftOut{Thinking: 1}, result.LeftOut)
		assert.False(t, steps[len(steps)-1].Forgot)
		assert.Empty(t, h.notices)

		h.SetProvider(fakeagent.Provider{Refuses: "UElDVFVSRQ=="})
		h.fail("#c")
		result = h.say("#d")
		assert.Equal(t, "rebuilt saw=[a b c d]", summary(result))
		assert.Equal(t, store.LeftOut{Images: 1, Thinking: 1}, result.LeftOut)
	})
}

func TestAnInjectionCountsWhatLiesAnywhereAmongItsMessages(t *testing.T) {
	picture := store.UserMessage("#a")
	picture.Payload = []byte(`[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"UElDVFVSRQ=="}}]`)
	for at := range 4 {
		h := newHost(t, "copilot")
		entries, want := []store.Entry{picture, store.AgentMessage("ok")}, store.LeftOut{Images: 1}
		if at <= len(entries) {
			entries, want.Thinking = slices.Insert(entries, at, store.Entry{Type: store.EntryThinking}), 1
		}
		h.seed(entries...)
		assert.Equal(t, want, h.say("#b").LeftOut, "thinking at %d", at)
	}
}
