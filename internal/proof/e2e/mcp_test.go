//go:build e2e

package e2e

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

// mcpCall is the call of an MCP server's tool, as an agent's model writes it.
func mcpCall(agent, server, tool, arguments string) mockmodel.Reply {
	prefix := map[string]string{
		"claude": "mcp__" + server + "__", "claude-acp": "mcp__" + server + "__",
		"copilot": server + "-", "opencode": server + "_", "gemini": "mcp_" + server + "_",
	}[agent]
	if agent == "codex" {
		return mockmodel.Nested("mcp__"+strings.ReplaceAll(server, "-", "_")+"__"+tool, arguments)
	}
	return mockmodel.Reply{Tool: prefix + tool, Arguments: arguments}
}

// lastResult returns what the model was last told by a tool, in the turn of a marker.
func (h *host) lastResult(name string) string {
	h.t.Helper()
	for _, item := range slices.Backward(h.request(name).Items) {
		if item.Kind == mockmodel.Result {
			return item.Text
		}
	}
	return ""
}

func (h *host) tasks(session string) (tasks []store.CronTask) {
	for line := range bytes.Lines(h.stemma("cron", "ls", session)) {
		tasks = append(tasks, decode[store.CronTask](h.t, line))
	}
	return tasks
}

// The first turn has no server, and is under deny. The reminder's turn, with a new token, uses the tools too.
func TestAnAgentSetsAReminder(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.agents[agent].StemmaTools, h.agents[agent].AllowKinds = true, nil
		h.model.Script("1",
			mcpCall(agent, "stemma", "cron_add", `{"in":"1s","prompt":"MARK_2"}`),
			mcpCall(agent, "stemma", "cron_add", `{"in":"48h","prompt":"Water the beans."}`))
		h.model.Script("2", mcpCall(agent, "stemma", "cron_list", `{}`))
		first := h.run(agent, "MARK_1", "--channel", "a")
		if request := h.model.Requests("1")[0]; agent == "codex" { // which names the server, and leaves its model to look up the tools
			assert.Contains(t, allText(request), "mcp__stemma")
		} else {
			assert.True(t, slices.ContainsFunc(request.Tools, func(tool string) bool { return strings.HasSuffix(tool, "cron_add") }),
				"the model was not shown the tool")
		}
		tasks := h.tasks(first.SessionID)
		require.Len(t, tasks, 2, h.lastResult("1"))

		h.serve()
		delivered := decode[store.Turn](t, h.stemma("turn", "ls", "--undelivered", "--wait", waitLimit.String()))
		assert.Equal(t, []string{"a", agent, "reply to 2"}, []string{delivered.Channel, delivered.Agent, delivered.Reply}, delivered.Error)
		assert.Equal(t, store.ResumeNative, delivered.ResumeMode, delivered.ResumeReason)
		assert.Contains(t, h.lastResult("2"), "Water the beans.")

		h.stemma("fork", first.SessionID, "--id", "fork", "--channel", "b")
		clones := h.tasks("fork")
		require.Len(t, clones, 1)
		assert.Equal(t, []string{tasks[1].ID, "b", agent}, []string{clones[0].ClonedFrom, clones[0].Channel, clones[0].Agent})
	})
}
