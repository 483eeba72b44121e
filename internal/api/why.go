package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
)

type storyList struct {
	Stories []store.Story `json:"stories"`
}

func (s *server) whyRoutes() {
	route(s, op{ID: "why-session", Route: "GET /v1/sessions/{id}/why", Summary: "Tell a session's story, and what its next turn will do"},
		func(ctx context.Context, in *SessionPath) (store.Story, error) {
			stories, err := s.Store.Why(ctx, store.WhyParams{SessionID: in.ID, LookupAgent: s.Config.Agent})
			if err != nil {
				return store.Story{}, err
			}
			return stories[0], nil
		})
	type named struct {
		Channel string `path:"channel" doc:"The channel's id or label, percent-encoded. It may have been closed."`
		Scope   string `query:"scope" doc:"Every scope if not given."`
	}
	route(s, op{ID: "why-channel", Route: "GET /v1/channels/{channel}/why", Summary: "Tell the story of each channel that has this id or label"},
		func(ctx context.Context, in *named) (storyList, error) {
			stories, err := s.Store.Why(ctx, store.WhyParams{Scope: in.Scope, Channel: in.Channel, LookupAgent: s.Config.Agent})
			return storyList{stories}, err
		})
}
