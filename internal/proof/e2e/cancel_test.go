//go:build e2e

package e2e

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// detach queues a turn in channel "a", and returns its id.
func (h *host) detach(agent, prompt string) string {
	h.t.Helper()
	return h.run(agent, prompt, "--channel", "a", "--detach").TurnID
}

// resultOf watches a turn to its end.
func (h *host) resultOf(turn string) runner.Result {
	h.t.Helper()
	out, _ := h.stemmaCommand("turn", "watch", turn).Output() // it fails if the turn does
	lines := bytes.Split(bytes.TrimSpace(out), []byte("\n"))
	return decode[runner.Result](h.t, lines[len(lines)-1])
}

func TestACancelledTurnKeepsItsNativeSession(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.serve()
		arrived, dropped := h.model.Hold("2")
		first, second := h.detach(agent, "MARK_1"), h.detach(agent, "MARK_2")
		h.expect(h.resultOf(first), store.ResumeNew, "1")
		h.await(arrived, "the agent to ask the model")

		h.stemma("turn", "cancel", second)
		h.await(dropped, "the agent to hang up")
		assert.Equal(t, store.TurnInterrupted, h.resultOf(second).Outcome)
		h.expect(h.resultOf(h.detach(agent, "MARK_3")), store.ResumeNative, "1 2 3")
	})
}

func TestATurnCancelledWhileItAsksRunsNothing(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "copilot"}, func(t *testing.T, h *host, agent string) {
		h.agents[agent].Permissions, h.agents[agent].AllowKinds = "ask", nil
		cancelled := h.answering(agent, "1", func(a store.Approval) { h.stemma("turn", "cancel", a.TurnID) })
		require.Equal(t, store.TurnInterrupted, cancelled.Outcome)
		assert.Empty(t, h.stemma("approval", "ls"))

		h.agents[agent].Permissions = "deny"
		h.expect(h.run(agent, "MARK_2", "--channel", "a"), store.ResumeNative, "1 2")
		assert.NoFileExists(t, filepath.Join(h.work, "1"))
	})
}
