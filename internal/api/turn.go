package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
)

type beginTurnParams struct {
	store.BeginTurnParams
	Attachments  []newAttachment `json:"attachments,omitempty"`
	LeaseSeconds float64         `json:"lease_seconds,omitempty" doc:"How long the turn holds its session without a renewal, up to 24 hours; 60 by default."`
}

type renewTurnParams struct {
	Token        string  `json:"token"`
	LeaseSeconds float64 `json:"lease_seconds,omitempty" doc:"How long the lease holds from now. By default, what the turn began with."`
}

// TurnPath is the {id} of a route under /v1/turns.
type TurnPath struct {
	ID string `path:"id"`
}

func (s *server) turnRoutes() {
	s.detachedTurnRoutes()
	route(s, op{ID: "begin-turn", Route: "POST /v1/turns", Summary: "Wait for a session's lease, and record a prompt once"},
		func(ctx context.Context, in *struct{ Body beginTurnParams }) (store.BegunTurn, error) {
			ctx, stop := s.Draining.Context(ctx)
			defer stop()
			in.Body.Lease, in.Body.Attach = seconds(in.Body.LeaseSeconds), newAttachments(in.Body.Attachments)
			return s.Store.BeginTurn(ctx, in.Body.BeginTurnParams)
		})
	route(s, op{ID: "renew-turn", Route: "POST /v1/turns/renew", Summary: "Extend a turn's lease"},
		func(ctx context.Context, in *struct{ Body renewTurnParams }) (store.Turn, error) {
			return s.Store.RenewTurn(ctx, store.RenewTurnParams{Token: in.Body.Token, Lease: seconds(in.Body.LeaseSeconds)})
		})
	route(s, op{ID: "end-turn", Route: "POST /v1/turns/end", Summary: "Store a turn's outcome and free its session"},
		func(ctx context.Context, in *struct{ Body store.EndTurnParams }) (store.Turn, error) {
			return s.Store.EndTurn(ctx, in.Body)
		})
	route(s, op{ID: "get-turn", Route: "GET /v1/turns/{id}", Summary: "Get a turn"},
		func(ctx context.Context, in *TurnPath) (store.Turn, error) { return s.Store.Turn(ctx, in.ID) })
	type list struct {
		SessionPath
		Paging
	}
	route(s, op{ID: "list-turns", Route: "GET /v1/sessions/{id}/turns", Summary: "List a session's turns, newest first"},
		func(ctx context.Context, in *list) (store.TurnPage, error) {
			return s.Store.ListTurns(ctx, store.ListTurnsParams{SessionID: in.ID, Limit: in.Limit, Page: in.Page})
		})

	route(s, op{ID: "check-tool", Route: "POST /v1/sessions/{id}/tools/check", Summary: "Ask whether a tool call should run"},
		func(ctx context.Context, in *sessionBody[store.CheckToolParams]) (store.ToolCheck, error) {
			in.Body.SessionID = in.ID
			return s.Store.CheckTool(ctx, in.Body)
		})
	route(s, op{ID: "set-tool-result", Route: "POST /v1/sessions/{id}/tools/result", Summary: "Keep a tool call's result for its duplicates"},
		func(ctx context.Context, in *sessionBody[store.SetToolResultParams]) (store.ToolCheck, error) {
			in.Body.SessionID = in.ID
			return s.Store.SetToolResult(ctx, in.Body)
		})
}
