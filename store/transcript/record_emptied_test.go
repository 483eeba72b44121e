package transcript_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// requireBlank requires a log to read as these records, and then the one from which the SDK resumes an empty conversation.
func (h host) requireBlank(log store.RecordKey, records ...string) {
	h.t.Helper()
	got := h.load(log)
	require.Len(h.t, got, len(records)+1)
	require.True(h.t, slices.Equal(records, got[:len(records)]), got)
	require.Contains(h.t, got[len(records)], `"subtype":"informational"`)
}

func TestAnEmptiedLogCanBeResumed(t *testing.T) {
	for name, c := range map[string]struct {
		empty func(h host) error
		left  []string
	}{
		"clear": {empty: func(h host) error {
			_, err := h.ClearSession(h.ctx, store.ClearSessionParams{SessionID: sdkID})
			return err
		}},
		"splice": {empty: func(h host) error {
			_, err := h.Splice(h.ctx, store.SpliceParams{SessionID: sdkID, DropAll: true})
			return err
		}},
		"rewind of every turn": {left: []string{sdkQueued, sdkQueued}, empty: func(h host) error {
			_, err := h.Rewind(h.ctx, store.RewindParams{SessionID: sdkID, Turns: 2})
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.send(mainLog, sdkQueued)
			require.Equal(t, []string{sdkQueued}, h.load(mainLog), "nothing has been taken out yet")
			h.send(mainLog, twoTurns...)
			require.NoError(t, c.empty(h))
			h.requireBlank(mainLog, c.left...)
			_, forked := h.forkLog(store.ForkParams{SourceID: sdkID})
			h.requireBlank(forked, c.left...)

			next := sdkPrompt("u8", "stand-in", "Start again.")
			h.send(mainLog, next)
			require.Equal(t, append(c.left, next), h.load(mainLog))
			require.Equal(t, []string{"Start again."}, h.historyTexts(sdkID))
		})
	}
}

func TestAForkFromBeforeTheFirstTurnCanBeResumed(t *testing.T) {
	h := newHost(t)
	h.send(mainLog, twoTurns...)
	_, log := h.forkLog(store.ForkParams{SourceID: sdkID, Turn: new(int64(0))})
	h.requireBlank(log, sdkQueued)
}
