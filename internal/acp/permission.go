package acp

import (
	"context"
	"errors"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store"
)

// permissionOptions have no "always": an approval holds for one call.
var permissionOptions = []sdk.PermissionOption{
	{OptionId: sdk.PermissionOptionId(store.DecisionAllow), Name: "Allow", Kind: sdk.PermissionOptionKindAllowOnce},
	{OptionId: sdk.PermissionOptionId(store.DecisionDeny), Name: "Deny", Kind: sdk.PermissionOptionKindRejectOnce},
}

// onApproval asks the client about an approval that is pending, and withdraws the question
// when it has ended. It may end without the client: by another's answer, or at its deadline.
func (t *turn) onApproval(a store.Approval) {
	call := t.callOf(a)
	t.lastKind = store.EntryToolCall
	if a.State == store.ApprovalPending {
		ctx, withdraw := context.WithCancel(t.conn.life)
		t.questions[a.ID] = withdraw
		request := t.permissionRequest(call.id, a)
		t.asking.Go(func() { t.ask(ctx, a.ID, request) })
		return
	}
	t.questions[a.ID]()
	delete(t.questions, a.ID)
	call.allowed = a.State == store.ApprovalAllowed
	if call.allowed {
		t.send(sdk.UpdateToolCall(call.id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	}
}

// permissionRequest never cuts the arguments, so that a person sees all that they allow.
func (t *turn) permissionRequest(id sdk.ToolCallId, a store.Approval) sdk.RequestPermissionRequest {
	shown := describeCall(a.Tool, a.Arguments)
	return sdk.RequestPermissionRequest{
		SessionId: t.session.id, Options: permissionOptions,
		ToolCall: sdk.ToolCallUpdate{
			ToolCallId: id, Title: sdk.PatchSet(shown.title), Kind: sdk.PatchSet(shown.kind), RawInput: sdk.PatchSet(shown.input),
			Content: sdk.PatchSet([]sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(codeBlock(a.Arguments)))}),
		},
	}
}

// ask records the client's answer. Any answer but the option to allow is a denial.
func (t *turn) ask(ctx context.Context, approvalID string, request sdk.RequestPermissionRequest) {
	answer, err := sdk.SendRequest[sdk.RequestPermissionResponse](t.conn.rpc, ctx, sdk.ClientMethodSessionRequestPermission, request)
	if ctx.Err() != nil || t.request.Err() != nil {
		return // it has ended, or will with the turn; a denial would send the model on
	}
	p := store.DecideApprovalParams{ID: approvalID, Decision: store.DecisionDeny, By: t.conn.peer().name}
	if chosen := answer.Outcome.Selected; err == nil && chosen != nil && chosen.OptionId == sdk.PermissionOptionId(store.DecisionAllow) {
		p.Decision = store.DecisionAllow
	}
	_, err = t.conn.Store.DecideApproval(ctx, p)
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrConflict) { // another's answer came first
		t.notice("the answer to the permission request was not saved: " + err.Error())
	}
}
