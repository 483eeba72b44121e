package api

import (
	"context"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

type compactParams struct {
	store.Target
	Focus          string  `json:"focus,omitempty" doc:"What the summary must be sure to keep."`
	Agent          string  `json:"agent,omitempty" doc:"Who summarises. The default is the session's last agent."`
	Model          string  `json:"model,omitempty" doc:"The model that summarises."`
	NoWait         bool    `json:"no_wait,omitempty" doc:"Answer busy in place of waiting behind another turn."`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" doc:"Give up after this long."`
}

func (s *server) compactRoute() {
	register(s, op{ID: "compact", Route: "POST /v1/compact", Summary: "Have the agent summarise a conversation", Returns: "text/event-stream", Each: reflect.TypeFor[runEvent]()},
		func(ctx context.Context, in *struct{ Body compactParams }) (*huma.StreamResponse, error) {
			if s.Runner == nil {
				return nil, fault.NotFoundf("this server runs no agents")
			}
			p := in.Body
			return &huma.StreamResponse{Body: func(c huma.Context) {
				_, w := humago.Unwrap(c)
				s.streamRun(ctx, w, func(ctx context.Context, onEvent func(runner.Event)) (runner.Result, error) {
					return s.Runner.Compact(ctx, runner.CompactParams{
						Target: p.Target, Focus: p.Focus, Agent: p.Agent, Model: p.Model, NoWait: p.NoWait, Timeout: seconds(p.TimeoutSeconds), OnEvent: onEvent,
					})
				})
			}}, nil
		})
}
