//go:build e2e

package e2e

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func TestDetachedTurnsWaitForTheServerAndCanBeCancelled(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		detach := func(name string) string {
			return decode[store.QueuedTurn](t, h.stemma("run", "--detach", "--agent", agent, "--channel", "a", "--message-id", name, "MARK_"+name)).TurnID
		}
		watch := func(id string) runner.Result {
			return decode[runner.Result](t, h.stemma("turn", "watch", id, "--output-format", "json"))
		}
		arrived, dropped := h.model.Hold("2")
		first, held, skipped, last := detach("1"), detach("2"), detach("3"), detach("4")
		h.stemma("turn", "cancel", skipped)
		h.serve()
		h.expect(watch(first), store.ResumeNew, "1")

		h.await(arrived, "the agent to ask the model")
		cancelled := decode[store.Turn](t, h.stemma("turn", "cancel", held, "--wait", waitLimit.String()))
		assert.Equal(t, store.TurnInterrupted, cancelled.Outcome)
		t.Logf("it ended %v after it was cancelled", cancelled.EndedAt.Sub(cancelled.CancelledAt))
		h.await(dropped, "the agent to hang up")
		assert.Equal(t, held, detach("2"))

		result := watch(last)
		assert.Equal(t, store.ResumeNative, result.ResumeMode, result.ResumeReason)
		assert.Equal(t, []string{"1", "2", "4"}, slices.Compact(h.seen("4")))
		assert.Empty(t, h.model.Requests("3"))
		var results []string
		for line := range bytes.Lines(h.stemma("turn", "ls", "--undelivered")) {
			results = append(results, decode[store.Turn](t, line).ID)
		}
		assert.Equal(t, []string{skipped, first, held, last}, results)
	})
}
