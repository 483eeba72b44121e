//go:build unix

package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// TestAServerKilledAmongApprovals is [TestAServerKilledAmongDetachedTurns] with an agent that asks before its tool call.
func TestAServerKilledAmongApprovals(t *testing.T) {
	t.Parallel()
	for _, n := range sampleSteps(2) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h, fake := rig.NewHome(t), fakeagent.New(t, "claude")
			ids := queueToolCalls(t, h, fake)
			killServer(t, h, n, ids)
			s := finishQueue(t, h, ids)
			checkApprovals(t, s, fake, ids)
			require.Empty(t, h.Examine(s).Damage())
		})
	}
}

func TestAnApprovalEndsWithItsKilledServer(t *testing.T) {
	t.Parallel()
	h, fake := rig.NewHome(t), fakeagent.New(t, "claude")
	ids := queueToolCalls(t, h, fake)
	server, s := h.Serve(), h.Open()
	var pending store.ApprovalPage
	require.Eventually(t, func() bool {
		pending, _ = s.ListApprovals(t.Context(), store.ListApprovalsParams{})
		return len(pending.Approvals) > 0
	}, time.Minute, 10*time.Millisecond)
	server.Kill()
	require.NoError(t, s.Close())

	s = finishQueue(t, h, ids)
	assert.Equal(t, []store.TurnOutcome{store.TurnInterrupted, store.TurnDone, store.TurnDone}, checkApprovals(t, s, fake, ids))
	_, err := s.DecideApproval(t.Context(), store.DecideApprovalParams{ID: pending.Approvals[0].ID, Decision: store.DecisionAllow})
	assert.ErrorIs(t, err, store.ErrConflict)
}

// queueToolCalls queues turns in one channel, each of which needs one approval.
func queueToolCalls(t *testing.T, h *rig.Home, fake *fakeagent.Fake) (ids []string) {
	type table struct {
		Driver      string            `toml:"driver"`
		Command     []string          `toml:"command"`
		Env         map[string]string `toml:"env"`
		SessionDir  string            `toml:"session_dir"`
		HomeEnv     map[string]string `toml:"home_env"`
		Permissions string            `toml:"permissions"`
	}
	fake.KeepTranscripts() // so that the turn after a kill needs only one try
	config, err := toml.Marshal(map[string]map[string]table{"agents": {"asks": {"claude", fake.Command, fake.Env, fake.SessionDir, fake.HomeEnv, "ask"}}})
	require.NoError(t, err)
	s := h.Open()
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "config.toml"), config, 0o600))
	for range 3 {
		queued, err := s.QueueTurn(t.Context(), store.QueueTurnParams{BeginTurnParams: store.BeginTurnParams{
			Target: store.Target{Channel: "a"}, Prompt: "use a TOOL", Agent: "asks",
		}})
		require.NoError(t, err)
		ids = append(ids, queued.TurnID)
	}
	require.NoError(t, s.Close())
	return ids
}

// checkApprovals returns the turns' outcomes. None may have started the agent twice,
// asked twice or left its question open, and no tool may have run without an answer.
func checkApprovals(t *testing.T, s *store.Store, fake *fakeagent.Fake, ids []string) (outcomes []store.TurnOutcome) {
	var sessionID string
	allowed := 0
	for _, id := range ids {
		turn, err := s.Turn(t.Context(), id)
		require.NoError(t, err)
		asked, err := s.ListApprovals(t.Context(), store.ListApprovalsParams{TurnID: id, All: true})
		require.NoError(t, err)
		var states []store.ApprovalState
		for _, a := range asked.Approvals {
			states = append(states, a.State)
		}
		possible := [][]store.ApprovalState{{store.ApprovalAllowed}}
		switch {
		case turn.Outcome == store.TurnInterrupted:
			possible = append(possible, nil, []store.ApprovalState{store.ApprovalWithdrawn})
		case slices.Contains(outcomes, store.TurnInterrupted):
			possible = append(possible, nil) // if the prompt is framed with one that was missed, TOOL is not its last word
		}
		assert.Contains(t, possible, states)
		assert.Contains(t, []store.TurnOutcome{store.TurnDone, store.TurnInterrupted}, turn.Outcome, turn.Error)
		if slices.Contains(states, store.ApprovalAllowed) {
			allowed++
		}
		sessionID, outcomes = turn.SessionID, append(outcomes, turn.Outcome)
	}
	ran := 0
	for e, err := range s.History(t.Context(), store.HistoryParams{SessionID: sessionID}) {
		require.NoError(t, err)
		if e.Type == store.EntryToolResult && e.Content == "hi" {
			ran++
		}
	}
	assert.Contains(t, []int{allowed, allowed - 1}, ran, "only a kill comes between an answer and its tool's result")
	starts := slices.DeleteFunc(fake.Log(), func(line string) bool { return !strings.HasPrefix(line, "start ") })
	assert.LessOrEqual(t, len(starts), len(ids), "%q", starts)
	return outcomes
}
