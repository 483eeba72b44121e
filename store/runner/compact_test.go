package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func (h *host) entries(p store.HistoryParams) (entries []store.Entry) {
	for e, err := range h.History(h.t.Context(), p) {
		require.NoError(h.t, err)
		entries = append(entries, e)
	}
	return entries
}

func TestTheNextTurnStartsFromACompaction(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		id := h.say("#a1 pears").SessionID
		before := h.entries(store.HistoryParams{SessionID: id})

		summary, err := h.runner.Compact(t.Context(), runner.CompactParams{Target: store.Target{SessionID: id}, Focus: "the dates"})
		require.NoError(t, err)
		assert.Equal(t, "saw=[a1]", summary.Text)
		effective := h.entries(store.HistoryParams{SessionID: id, Effective: true})
		require.Len(t, effective, 1)
		assert.Equal(t, store.EntryCompaction, effective[0].Type)
		assert.Equal(t, summary.Text, effective[0].Content)
		assert.Equal(t, before, h.entries(store.HistoryParams{SessionID: id})[:len(before)])

		// The summary names the marker without its #, so the fake finds only the new one.
		next := h.say("#a2")
		assert.Equal(t, "saw=[a2]", next.Text)
		assert.Contains(t, next.ResumeReason, "the conversation was compacted")
		assert.Equal(t, store.ResumeNative, h.say("#a3").ResumeMode)
	}, "claude", "codex")
}

func TestACompactionThatFailsLeavesTheHistoryAsItWas(t *testing.T) {
	h := newHost(t, "claude")
	id := h.say("#a1").SessionID
	before := h.history(id)

	result, err := h.runner.Compact(t.Context(), runner.CompactParams{Target: store.Target{SessionID: id}, Focus: "#x1 SPILL"})
	require.Error(t, err)
	assert.Equal(t, store.TurnFailed, result.Outcome)
	assert.Equal(t, before, h.history(id))
	assert.Equal(t, "saw=[a1 a2]", h.say("#a2").Text)
}

func TestThereMustBeSomethingToCompact(t *testing.T) {
	h := newHost(t, "claude")
	empty, err := h.CreateSession(t.Context(), store.CreateSessionParams{})
	require.NoError(t, err)
	_, err = h.runner.Compact(t.Context(), runner.CompactParams{Target: store.Target{SessionID: empty.ID}})
	require.ErrorIs(t, err, store.ErrInvalid)
	_, err = h.runner.Compact(t.Context(), runner.CompactParams{Target: store.Target{Channel: "none"}})
	require.ErrorIs(t, err, store.ErrNotFound)
}

func TestWhoeverSummarisesDoesNotTakeOverTheSession(t *testing.T) {
	h := newEchoHost(t)
	first := h.say("pears")
	summary, err := h.runner.Compact(t.Context(), runner.CompactParams{Target: general, Agent: "cheap"})
	require.NoError(t, err)
	assert.Equal(t, "cheap", summary.Agent)
	assert.Equal(t, first.Agent, h.run(runner.Params{Target: general, Prompt: "and plums"}).Agent)
}
