package acp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// asked is a prompt whose tool call waits for the client.
type asked struct {
	*client
	sessionID, prompt string
	request           message
}

func untilAsked(t *testing.T) asked {
	h := newHost(t, "opencode")
	h.agent.Permissions = agent.PolicyAsk
	a := asked{client: h.connect()}
	a.sessionID = a.newSession()
	a.prompt = a.start(a.sessionID, "TOOL")
	a.request = a.next("session/request_permission")
	return a
}

func (a asked) reply(fields string) {
	a.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, a.request.ID, fields))
}

func (a asked) approval() store.Approval {
	a.t.Helper()
	page, err := a.ListApprovals(a.t.Context(), store.ListApprovalsParams{All: true})
	require.NoError(a.t, err)
	require.Len(a.t, page.Approvals, 1)
	return page.Approvals[0]
}

func selected(option string) string {
	return `"result":{"outcome":{"outcome":"selected","optionId":"` + option + `"}}`
}

func TestAnApprovalIsAPermissionRequest(t *testing.T) {
	a := untilAsked(t)
	call := a.request.Params.ToolCall
	assert.Equal(t, []string{a.sessionID, "t0-0", fakeagent.Arguments}, []string{a.request.Params.SessionID, call.ToolCallID, string(call.RawInput)})
	assert.Contains(t, call.block().Text, fakeagent.Arguments)

	a.reply(selected("allow"))
	assert.Equal(t, "end_turn", a.answer(a.prompt).Result.StopReason)
	assert.Equal(t, []string{
		"agent_thought Hm.", "agent_message Running a tool.", "tool_call t0-0 pending execute shell: echo hi",
		"tool_call_update t0-0 in_progress", "tool_call_update t0-0 completed hi", "agent_message saw=[]",
	}, a.shown())
	assert.Equal(t, store.ApprovalAllowed, a.approval().State)
	assert.Equal(t, "editor", a.approval().DecidedBy)
}

func TestAnyOtherAnswerIsADenial(t *testing.T) {
	for name, fields := range map[string]string{
		"deny":           selected("deny"),
		"unknown option": selected("always"),
		"cancelled":      `"result":{"outcome":{"outcome":"cancelled"}}`,
		"null":           `"result":null`,
		"error":          `"error":{"code":-32601,"message":"Method not found"}`,
		"bad error":      `"error":"no"`,
		"too long":       selected("allow") + `,"padding":"` + strings.Repeat("x", 10<<20) + `"`,
	} {
		t.Run(name, func(t *testing.T) {
			a := untilAsked(t)
			a.reply(fields)
			assert.Equal(t, "end_turn", a.answer(a.prompt).Result.StopReason)
			assert.Contains(t, a.shown(), "tool_call_update t0-0 failed refused")
			assert.Equal(t, store.ApprovalDenied, a.approval().State)
		})
	}
}

func TestAnAnswerFromElsewhereWithdrawsTheRequest(t *testing.T) {
	a := untilAsked(t)
	_, err := a.DecideApproval(t.Context(), store.DecideApprovalParams{ID: a.approval().ID, Decision: store.DecisionAllow, By: "ann"})
	require.NoError(t, err)
	var withdrawn, answered bool
	a.await(func(m message) bool {
		withdrawn = withdrawn || m.Method == "$/cancel_request" && string(m.Params.RequestID) == string(a.request.ID)
		answered = answered || m.Result.StopReason == "end_turn"
		return withdrawn && answered
	})
	a.reply(selected("deny"))
	a.ok("session/list", `{}`)
	assert.Equal(t, "ann", a.approval().DecidedBy)
}

func TestCancellingWithdrawsTheApproval(t *testing.T) {
	a := untilAsked(t)
	a.cancel(a.sessionID)
	a.reply(`"result":{"outcome":{"outcome":"cancelled"}}`)
	assert.Equal(t, "cancelled", a.answer(a.prompt).Result.StopReason)
	assert.Equal(t, store.ApprovalWithdrawn, a.approval().State)
	assert.Contains(t, strings.Join(a.shown(), "\n"), "tool_call_update t0-0 failed")
}

func TestHangingUpWithdrawsTheApproval(t *testing.T) {
	a := untilAsked(t)
	a.hangUp()
	assert.Equal(t, store.ApprovalWithdrawn, a.approval().State)
}
