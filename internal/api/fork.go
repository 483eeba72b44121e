package api

import (
	"context"
	"net/http"

	"github.com/stemma-store/stemma/store"
)

type lineageQuery struct {
	SessionPath
	Family bool `query:"family" doc:"List siblings and cousins too."`
}

type lineage struct {
	Sessions []store.Relative `json:"sessions"`
}

func (s *server) forkRoutes() {
	route(s, op{ID: "fork-session", Route: "POST /v1/sessions/{id}/fork", Summary: "Fork a session, with its cron tasks and files, in one commit", Status: http.StatusCreated},
		func(ctx context.Context, in *sessionBody[store.ForkParams]) (store.Session, error) {
			in.Body.SourceID = in.ID
			return s.Store.Fork(ctx, in.Body)
		})
	route(s, op{ID: "get-lineage", Route: "GET /v1/sessions/{id}/lineage", Summary: "List a session's ancestors and descendants"},
		func(ctx context.Context, in *lineageQuery) (lineage, error) {
			list := s.Store.Lineage
			if in.Family {
				list = s.Store.Family
			}
			relatives, err := list(ctx, in.ID)
			return lineage{relatives}, err
		})
}
