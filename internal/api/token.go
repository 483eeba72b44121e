package api

import (
	"context"
	"net/http"

	"github.com/stemma-store/stemma/store"
)

func (s *server) tokenRoutes() {
	route(s, op{ID: "create-token", Route: "POST /v1/tokens", Summary: "Make a token for one session or one scope", Status: http.StatusCreated},
		func(ctx context.Context, in *struct{ Body store.CreateTokenParams }) (store.CreatedToken, error) {
			return s.Store.CreateToken(ctx, in.Body)
		})
	type list struct {
		SessionID string `query:"session_id" doc:"Only those for this session."`
		Scope     string `query:"scope" doc:"Only those for this scope."`
		All       bool   `query:"all" doc:"Also list those that have expired or been revoked."`
		Paging
	}
	route(s, op{ID: "list-tokens", Route: "GET /v1/tokens", Summary: "List scoped tokens, oldest first"},
		func(ctx context.Context, in *list) (store.TokenPage, error) {
			return s.Store.ListTokens(ctx, store.ListTokensParams{SessionID: in.SessionID, Scope: in.Scope, All: in.All, Limit: in.Limit, Page: in.Page})
		})
	type revoke struct {
		ID string `path:"id" doc:"The token's id."`
	}
	route(s, op{ID: "revoke-token", Route: "DELETE /v1/tokens/{id}", Summary: "Revoke a token"},
		func(ctx context.Context, in *revoke) (store.Token, error) { return s.Store.RevokeToken(ctx, in.ID) })
}
