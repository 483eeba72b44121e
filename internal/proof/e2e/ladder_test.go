//go:build e2e

package e2e

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

const talk = "--resume=talk"

func (h *host) newTalk(flags ...string) {
	h.stemma(append([]string{"new", "--id", "talk", "--cwd", h.work}, flags...)...)
}

func (h *host) talkTranscript() string {
	return h.transcript(decode[store.Binding](h.t, h.stemma("bindings", "talk")).NativeID)
}

func TestATranscriptThatWasRolledBackIsNotResumed(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "claude-acp", "copilot", "gemini"}, func(t *testing.T, h *host, agent string) {
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		afterFirst, err := os.ReadFile(h.talkTranscript())
		require.NoError(t, err)
		h.expect(h.run(agent, "MARK_2", talk), store.ResumeNative, "1 2")
		require.NoError(t, os.WriteFile(h.talkTranscript(), afterFirst, 0o600))

		result := h.run(agent, "MARK_3", talk)
		assert.Equal(t, []string{"1", "2", "3"}, h.seen("3"))
		assert.Contains(t, result.ResumeReason, "is shorter than it was")
	})
}

func TestAnAgentsOwnCompactionStaysNativeAndIsPutBack(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		h.model.Script("2", mockmodel.Reply{InputTokens: 990_000})
		h.run(agent, "MARK_2", talk)
		h.run(agent, "MARK_3", talk)
		require.True(t, slices.ContainsFunc(h.history("talk"), func(e store.Entry) bool { return e.Type == store.EntryCompaction }))
		assert.Equal(t, store.ResumeNative, h.run(agent, "MARK_4", talk).ResumeMode)

		h.deleteNativeSessions()
		assert.Equal(t, store.ResumeRebuilt, h.run(agent, "MARK_5", talk).ResumeMode)
		assert.Subset(t, h.seen("5"), []string{"1", "2", "3", "4", "5"})
		assert.NotContains(t, outline(h.request("5").Items), "assistant reply to 1", "the summary stands for it")
	})
}

// conversation returns what a request has of the model's own output, and of its tools'.
func conversation(r mockmodel.Request) []mockmodel.Item {
	return slices.DeleteFunc(slices.Clone(r.Items), func(item mockmodel.Item) bool {
		return item.Kind == mockmodel.System || item.Kind == mockmodel.User
	})
}

func TestARebuildSendsWhatANativeResumeDid(t *testing.T) {
	eachAgent(t, append([]string{"codex-direct"}, rebuilders...), func(t *testing.T, h *host, agent string) {
		var picture bytes.Buffer
		require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		path := filepath.Join(h.work, "plum.png")
		require.NoError(t, os.WriteFile(path, picture.Bytes(), 0o600))
		h.model.Script("1", map[string][]mockmodel.Reply{
			"claude": {{Tool: "Read", Arguments: `{"file_path":"` + path + `"}`}},
			"codex": {
				{Tool: "exec", Arguments: `image((await tools.view_image({path: "` + path + `"})).image_url)`},
				{Tool: "spawn_agent", Namespace: "collaboration", Arguments: `{"task_name":"plums","message":"Count the plums.","fork_turns":"none"}`},
			},
			"codex-direct": {
				{Tool: "view_image", Arguments: `{"path":"` + path + `"}`},
				{Tool: "spawn_agent", Namespace: "multi_agent_v1", Arguments: `{"message":"Count the plums."}`},
			},
		}[agent]...)
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		h.run(agent, "MARK_2", talk)
		native := conversation(h.request("2"))
		require.True(t, slices.ContainsFunc(native, func(item mockmodel.Item) bool { return item.Kind == mockmodel.Image }))

		h.deleteNativeSessions()
		result := h.run(agent, "MARK_3", talk)
		assert.Equal(t, store.ResumeRebuilt, result.ResumeMode)
		assert.Zero(t, result.LeftOut)
		assert.Equal(t, native, conversation(h.request("3"))[:len(native)])
		assert.Equal(t, h.request("2").Tools, h.request("3").Tools)

		other := map[string]string{"claude": "codex", "codex": "claude", "codex-direct": "claude"}[agent]
		assert.Zero(t, h.run(other, "MARK_4", talk).LeftOut)
		assert.True(t, slices.ContainsFunc(h.request("4").Items, func(item mockmodel.Item) bool { return item.Kind == mockmodel.Image }))
	})
}

func TestARateLimitDoesNotCostARebuild(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.newTalk()
		h.appendTo("talk", longHistory(40)...)
		stop := h.model.Always(mockmodel.Reply{Status: http.StatusTooManyRequests, Text: "over the rate limit of 400,000 input tokens per minute"})
		assert.Equal(t, store.FailureRateLimited, h.fail(agent, "MARK_1", talk).Failure)
		stop()
		assert.Equal(t, store.ResumeRebuilt, h.run(agent, "MARK_2", talk).ResumeMode)
		assert.Len(t, h.seen("2"), 42)
	})
}

func TestAMessageOverTheContextDoesNotEndTheChannel(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.model.LimitContext(100_000)
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		huge := h.stemmaCommand("run", "--agent", agent, talk)
		huge.Stdin = strings.NewReader("MARK_huge" + strings.Repeat(" plum", 100_000))
		out, _ := huge.Output()
		assert.Equal(t, store.FailureContextFull, decode[store.Turn](t, out).Failure, "%s", out)

		assert.EqualValues(t, 1, h.run(agent, "MARK_2", talk).LeftOut.Shortened)
		assert.Subset(t, h.seen("2"), []string{"1", "huge", "2"})
	})
}

// No failed turn marks a message that was overheard or imported, or whose session has been forked and removed.
func TestAMessageOverTheContextDoesNotCostARebuildWhatCameBefore(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.model.LimitContext(100_000)
		h.newTalk()
		h.appendTo("talk", store.UserMessage("MARK_1"), store.AgentMessage("Yes."),
			store.UserMessage("MARK_huge"+strings.Repeat(" plum", 100_000)), store.UserMessage("MARK_2"), store.AgentMessage("Yes."),
			store.UserMessage("MARK_3"), store.AgentMessage("Yes."))
		result := h.run(agent, "MARK_4", talk)
		h.expect(result, store.ResumeRebuilt, "1 huge 2 3 4")
		assert.Equal(t, store.LeftOut{Shortened: 1}, result.LeftOut)
	})
}

func TestReasoningThatTheProviderNoLongerTakesIsLeftBehind(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.newTalk()
	h.run("codex", "MARK_1 THINK", talk)
	h.model.RevokeReasoning()
	assert.Equal(t, store.FailureAgentFailed, h.fail("codex", "MARK_2", talk).Failure)
	result := h.run("codex", "MARK_3", talk)
	h.expect(result, store.ResumeRebuilt, "1 2 3")
	assert.Equal(t, store.LeftOut{Thinking: 1}, result.LeftOut)
	h.expect(h.run("codex", "MARK_4", talk), store.ResumeNative, "1 2 3 4")
}

func TestASessionsSettingsReachTheModel(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.newTalk("--model", "plum-model")
		h.run(agent, "MARK_1", talk)
		h.stemma("set", "talk", "--system-prompt", "Speak only of orchards.")
		h.expect(h.run(agent, "MARK_2", talk), store.ResumeNative, "1 2")
		assert.True(t, slices.ContainsFunc(h.request("2").Items, func(item mockmodel.Item) bool { return strings.Contains(item.Text, "only of orchards") }))

		h.stemma("fork", "talk", "--id", "fork")
		h.run(agent, "MARK_3", "--resume=fork")
		assert.Equal(t, []string{"plum-model", "plum-model"}, []string{h.request("1").Model, h.request("3").Model})
	})
}

func TestClaudeCodeDoesNotCompactAnExportAtOnce(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.newTalk()
	h.appendTo("talk", longHistory(3)...)
	const id = "7a1c0e52-3f0b-4c57-9a44-5d2e8b6f1c90"
	h.stemma("export", "talk", "--format", "claude", "--id", id, "--out", filepath.Join(h.work, "export"))
	exported, err := os.ReadFile(filepath.Join(h.work, "export"))
	require.NoError(t, err)

	h.run("claude", "MARK_0", talk) // for its instance
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(h.talkTranscript()), id+".jsonl"), exported, 0o600))
	h.stemma("bind", "talk", "--agent", "claude", "--native", id)
	h.expect(h.run("claude", "MARK_1", talk), store.ResumeNative, "t1 t2 t3 1")
	assert.Contains(t, outline(h.request("1").Items), "assistant reply to t1")
}

func TestAnOutageAfterAToolCostsNeitherTheSessionNorThePrompt(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "gemini"}, func(t *testing.T, h *host, agent string) {
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		down := slices.Repeat([]mockmodel.Reply{{Status: http.StatusInternalServerError, Text: "down"}}, 20)
		h.model.Script("2", append([]mockmodel.Reply{{Shell: "echo plums"}}, down...)...)
		assert.Equal(t, store.FailureAgentUnavailable, h.fail(agent, "MARK_2", talk).Failure)
		assert.Equal(t, store.ResumeNative, h.run(agent, "MARK_3", talk).ResumeMode)
		assert.Equal(t, []string{"1", "2", "3"}, slices.Compact(h.seen("3")), "in doubt, a prompt is given twice")
	})
}
