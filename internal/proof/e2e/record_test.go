//go:build e2e

package e2e

import (
	"slices"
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

// With its default model, Codex sends its tools as an item of the conversation.
func TestCodexsListOfToolsIsNotRecorded(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.agents["codex"].Model = ""
	assert.Len(t, h.history(h.run("codex", "MARK_1").SessionID), 2)
}

func TestASubAgentsTokensCount(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.run(agent, "MARK_1")
		h.model.Script("2", map[string][]mockmodel.Reply{
			"claude": {{Tool: "Agent", Arguments: `{"description":"d","prompt":"MARK_sub","subagent_type":"general-purpose","run_in_background":false}`}},
			"codex":  {{Tool: "spawn_agent", Namespace: "multi_agent_v1", Arguments: `{"message":"MARK_sub"}`}, {Shell: "sleep 3"}},
		}[agent]...)
		before := len(h.model.All())
		result := h.run(agent, "MARK_2", "--continue")
		require.Len(t, h.model.Requests("sub"), 1)
		assert.EqualValues(t, (len(h.model.All())-before)*mockmodel.OutputTokens, result.Usage.OutputTokens)
	})
}
