//go:build unix

package runner_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// asking runs a turn under permissions = "ask", and returns the states in its approval events.
func (h *host) asking(prompt string, onPending func(store.Approval)) (result runner.Result, states []store.ApprovalState) {
	h.Permissions = agent.PolicyAsk
	result, _ = h.runner.Run(h.t.Context(), runner.Params{Target: general, Prompt: prompt, OnEvent: func(e runner.Event) {
		if e.Type != runner.EventApproval {
			return
		}
		states = append(states, e.Approval.State)
		if e.Approval.State == store.ApprovalPending {
			onPending(*e.Approval)
		}
	}})
	return result, states
}

func (h *host) answer(decision store.Decision, reason string) func(store.Approval) {
	return func(a store.Approval) {
		assert.JSONEq(h.t, fakeagent.Arguments, a.Arguments)
		_, err := h.DecideApproval(h.t.Context(), store.DecideApprovalParams{ID: a.ID, Decision: decision, By: "ann", Reason: reason})
		assert.NoError(h.t, err)
	}
}

func (h *host) toolResults(sessionID string) (results []string) {
	for e, err := range h.History(h.t.Context(), store.HistoryParams{SessionID: sessionID}) {
		require.NoError(h.t, err)
		if e.Type == store.EntryToolResult {
			results = append(results, e.Content)
		}
	}
	return results
}

func TestADuplicateCallNeverAsks(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		result, states := h.asking("#a TWICE", h.answer(store.DecisionAllow, ""))
		assert.Equal(t, []store.ApprovalState{store.ApprovalPending, store.ApprovalAllowed}, states)
		results := h.toolResults(result.SessionID)
		require.Len(t, results, 2)
		assert.Equal(t, "hi", results[0])
		assert.NotEqual(t, "hi", results[1])
	}, "claude", "opencode")
}

func TestTheModelIsToldWhyACallWasDenied(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		result, _ := h.asking("#a TOOL", h.answer(store.DecisionDeny, "Not today. #why"))
		assert.True(t, strings.HasSuffix(result.Text, "saw=[a why]"), result.Text)
		assert.Contains(t, h.toolResults(result.SessionID)[0], `"ann", who said: Not today.`)
		assert.Equal(t, store.ResumeNative, h.say("#b").ResumeMode)
	}, "claude", "opencode")
}

func TestAWaitForAPersonIsNotTheAgentsSilence(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.SilenceTimeout.Duration, h.ApprovalTimeout.Duration = 2*time.Second, 2200*time.Millisecond
		result, states := h.asking("#a TOOL", func(store.Approval) {})
		require.Equal(t, store.TurnDone, result.Outcome, result.Error)
		assert.Equal(t, []store.ApprovalState{store.ApprovalPending, store.ApprovalExpired}, states)
		assert.NotContains(t, h.toolResults(result.SessionID), "hi")
	}, "claude", "opencode")
}

func TestACancelledTurnWithdrawsItsApproval(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		result, states := h.asking("#a TOOL", func(a store.Approval) {
			_, err := h.CancelTurn(t.Context(), store.CancelTurnParams{TurnID: a.TurnID})
			assert.NoError(t, err)
		})
		assert.Equal(t, store.TurnInterrupted, result.Outcome)
		assert.Equal(t, []store.ApprovalState{store.ApprovalPending, store.ApprovalWithdrawn}, states)
		assert.NotContains(t, h.toolResults(result.SessionID), "hi")
		page, err := h.ListApprovals(t.Context(), store.ListApprovalsParams{})
		require.NoError(t, err)
		assert.Empty(t, page.Approvals)
		assert.Equal(t, "native saw=[a b]", summary(h.say("#b")))
	}, "claude", "opencode")
}
