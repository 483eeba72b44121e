//go:build e2e

package e2e

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

func TestACompactionIsRecordedWithAllThatTheAgentKept(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "claude-acp"}, func(t *testing.T, h *host, agent string) {
		s := h.serve()
		id := s.run(agent, "a", "MARK_1").SessionID
		h.model.Script("2", mockmodel.Reply{InputTokens: 990_000})
		s.run(agent, "a", "MARK_2")
		s.try(agent, "a", "MARK_3")

		history := h.history(id)
		at := slices.IndexFunc(history, func(e store.Entry) bool { return e.Type == store.EntryCompaction })
		require.Positive(t, at, "%+v", history)
		assert.Equal(t, []string{"1", "2"}, distinct(mockmodel.Markers(history[at].Content)))
		assert.Equal(t, history[at-1].ID, history[at].FirstKept, "the summary was made without the prompt")
		if agent != "codex" {
			assert.Contains(t, history[at].Content, "reply to 2", "which Claude Code keeps out of its summary")
		}
		assert.Equal(t, store.ResumeNative, s.run(agent, "a", "MARK_4").ResumeMode)
	})
}

func TestTheScriptsOfCodexsDefaultModelAreRecorded(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	poll := mockmodel.Reply{Tool: "exec", Arguments: `for (let i = 0; i < 13; i++) await tools.exec_command({cmd: "true", login: false})`}
	h.model.Script("1", poll, mockmodel.Reply{Shell: "exit 3"}, mockmodel.Reply{Tool: "exec", Arguments: "throw 1"})

	var got []string
	for _, e := range h.history(h.run("codex", "MARK_1").SessionID) {
		got = append(got, cmp.Or(e.ToolStatus, e.ToolName, string(e.Type)))
	}
	assert.Equal(t, []string{"user_message", "exec", "complete", "exec", "error", "exec", "error", "agent_message"}, got,
		"its list of tools is no entry, and a script that polls is no loop")
}

func TestASubAgentsTokensCount(t *testing.T) {
	eachAgent(t, append([]string{"codex-direct"}, rebuilders...), func(t *testing.T, h *host, agent string) {
		h.run(agent, "MARK_1")
		h.model.Script("2", map[string][]mockmodel.Reply{
			"claude": {{Tool: "Agent", Arguments: `{"description":"d","prompt":"MARK_sub","subagent_type":"general-purpose","run_in_background":false}`}},
			"codex": {
				{Tool: "spawn_agent", Namespace: "collaboration", Arguments: `{"task_name":"sub","message":"MARK_sub","fork_turns":"none"}`},
				{Tool: "wait_agent", Namespace: "collaboration", Arguments: "{}"},
			},
			"codex-direct": {{Tool: "spawn_agent", Namespace: "multi_agent_v1", Arguments: `{"message":"MARK_sub"}`}, {Shell: "sleep 3"}},
		}[agent]...)
		before := len(h.model.All())
		result := h.run(agent, "MARK_2", "--continue")
		require.Len(t, h.model.Requests("sub"), 1)
		assert.EqualValues(t, (len(h.model.All())-before)*mockmodel.OutputTokens, result.Usage.OutputTokens)
		if agent == "codex" { // which delivers the answer apart from any result
			assert.True(t, slices.ContainsFunc(h.history(result.SessionID), func(e store.Entry) bool { return strings.Contains(e.Content, "reply to sub") }))
		}
	})
}
