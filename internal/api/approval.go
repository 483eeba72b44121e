package api

import (
	"context"
	"errors"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

type requestApprovalParams struct {
	store.RequestApprovalParams
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" doc:"How long the call waits for an answer, up to 7 days; 600 by default."`
}

// ApprovalPath is the {id} of a route under /v1/approvals.
type ApprovalPath struct {
	ID string `path:"id" doc:"The approval's id."`
}

func (s *server) approvalRoutes() {
	type list struct {
		SessionID string `query:"session_id" doc:"Only those of this session."`
		TurnID    string `query:"turn_id" doc:"Only those of this turn."`
		Scope     string `query:"scope" doc:"Only those of turns that came through this bot or account."`
		Channel   string `query:"channel" doc:"Only those of turns that came from this channel."`
		All       bool   `query:"all" doc:"Also list those that are no longer pending."`
		Paging
	}
	route(s, op{ID: "list-approvals", Route: "GET /v1/approvals", Summary: "List the tool calls that wait for a person, oldest first"},
		func(ctx context.Context, in *list) (store.ApprovalPage, error) {
			return s.Store.ListApprovals(ctx, store.ListApprovalsParams{
				SessionID: in.SessionID, TurnID: in.TurnID, Scope: in.Scope, Channel: in.Channel, All: in.All, Limit: in.Limit, Page: in.Page,
			})
		})
	type decide struct {
		ApprovalPath
		Body store.DecideApprovalParams
	}
	route(s, op{ID: "decide-approval", Route: "POST /v1/approvals/{id}", Summary: "Allow or deny a tool call"},
		func(ctx context.Context, in *decide) (store.Approval, error) {
			in.Body.ID = in.ID
			return s.Store.DecideApproval(ctx, in.Body)
		})
	route(s, op{ID: "request-approval", Route: "POST /v1/approvals", Summary: "Ask a person about a tool call in a host's own turn"},
		func(ctx context.Context, in *struct{ Body requestApprovalParams }) (store.Approval, error) {
			in.Body.Timeout = seconds(in.Body.TimeoutSeconds)
			return s.Store.RequestApproval(ctx, in.Body.RequestApprovalParams)
		})
	type get struct {
		ApprovalPath
		WaitSeconds float64 `query:"wait_seconds" doc:"How long to wait while it is pending. The answer comes after 90 at the latest."`
	}
	route(s, op{ID: "get-approval", Route: "GET /v1/approvals/{id}", Summary: "Get an approval, or wait for its answer"},
		func(ctx context.Context, in *get) (store.Approval, error) {
			return s.awaitApproval(ctx, in.ID, in.WaitSeconds)
		})
}

// awaitApproval returns the approval as it stands when the wait is over.
func (s *server) awaitApproval(ctx context.Context, id string, waitSeconds float64) (store.Approval, error) {
	if waitSeconds < 0 {
		return store.Approval{}, fault.Invalidf("wait_seconds %v is negative", waitSeconds)
	}
	if waitSeconds > 0 {
		waiting, stop := s.Draining.Context(ctx)
		defer stop()
		waiting, cancel := context.WithTimeout(waiting, seconds(min(waitSeconds, maxWaitSeconds)))
		defer cancel()
		a, err := s.Store.AwaitApproval(waiting, id)
		if err == nil || !errors.Is(waiting.Err(), context.DeadlineExceeded) {
			return a, err
		}
	}
	return s.Store.Approval(ctx, id)
}
