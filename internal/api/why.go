package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

type storyList struct {
	Stories []store.Story `json:"stories"`
}

// WhyAgent chooses whose next turn a story predicts.
type WhyAgent struct {
	Agent string `query:"agent" doc:"The agent to predict the next turn for. By default, the one that a run with no agent would take."`
}

// why runs no agent, so it needs only the configured agents, and answers on a server with no Runner too.
func (s *server) why(ctx context.Context, p store.WhyParams) ([]store.Story, error) {
	r := runner.New(s.Store, runner.Options{LookupAgent: s.Config.Agent, DefaultAgent: s.Config.DefaultAgent})
	defer r.Close()
	return r.Why(ctx, p)
}

func (s *server) whyRoutes() {
	type session struct {
		SessionPath
		WhyAgent
	}
	route(s, op{ID: "why-session", Route: "GET /v1/sessions/{id}/why", Summary: "Tell a session's story, and what its next turn will do"},
		func(ctx context.Context, in *session) (store.Story, error) {
			stories, err := s.why(ctx, store.WhyParams{SessionID: in.ID, Agent: in.Agent})
			if err != nil {
				return store.Story{}, err
			}
			return stories[0], nil
		})
	type named struct {
		Channel string `path:"channel" doc:"The channel's id or label, percent-encoded. It may have been closed."`
		Scope   string `query:"scope" doc:"The bot or account that owns the channel. By default, every scope."`
		WhyAgent
	}
	route(s, op{ID: "why-channel", Route: "GET /v1/channels/{channel}/why", Summary: "Tell the story of each channel that has this id or label"},
		func(ctx context.Context, in *named) (storyList, error) {
			stories, err := s.why(ctx, store.WhyParams{Scope: in.Scope, Channel: in.Channel, Agent: in.Agent})
			return storyList{stories}, err
		})
}
