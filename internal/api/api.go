// Package api serves the store over HTTP. Its routes only translate: every rule
// is in package store, so HTTP, the CLI and Go cannot disagree.
package api

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/drain"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// Options is what a handler serves.
type Options struct {
	Store  *store.Store
	Config *config.Config
	// Runner takes the turns of /v1/run.
	Runner *runner.Runner
	// Token is the home's, which grants everything.
	Token string
	Log   *slog.Logger
	// Draining is closed when the server shuts down, which ends streams and long polls.
	Draining drain.Signal
	// Metrics, if set, is served at /metrics.
	Metrics http.Handler
	// MCP, if set, is served at /mcp to any token. It gets the caller's grant from [store.GrantOf].
	MCP http.Handler
}

type server struct {
	Options
	api      huma.API
	mux      *http.ServeMux
	requests *semaphore.Weighted
	bodies   bodyBudget
	needs    map[string]store.Access // by the route's pattern
}

// New returns the handler for /v1, /mcp, /healthz, /metrics and /openapi.json.
func New(opts Options) http.Handler {
	s := &server{Options: opts, mux: http.NewServeMux(), requests: semaphore.NewWeighted(maxRequests), needs: map[string]store.Access{}}
	if s.Log == nil {
		s.Log = slog.New(slog.DiscardHandler)
	}
	format := huma.Format{Marshal: jsonio.Encode, Unmarshal: jsonio.Unmarshal}
	s.api = humago.New(s.mux, huma.Config{
		OpenAPI:                      newDocument(),
		Formats:                      map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
	})
	s.api.UseMiddleware(restoreSlashes, s.admit)

	s.healthRoutes()
	s.sessionRoutes()
	s.historyRoutes()
	s.forkRoutes()
	s.channelRoutes()
	s.bindingRoutes()
	s.turnRoutes()
	s.runRoutes()
	s.cronRoutes()
	s.approvalRoutes()
	s.feedRoutes()
	s.fileRoutes()
	s.instanceRoutes()
	s.transcriptRoutes()
	s.sqlRoutes()
	s.opsRoutes()
	s.whyRoutes()
	s.tokenRoutes()
	s.usageRoutes()
	s.serveDocument()
	if s.MCP != nil {
		s.mux.Handle(mcpRoute, s.MCP)
		s.needs[mcpRoute] = store.AccessRead // each tool has its own need
	}
	return s
}

func (s *server) healthRoutes() {
	type health struct {
		Status string `json:"status"`
	}
	route(s, op{ID: "health", Route: healthRoute, Summary: "Check that the store is working; needs no token"},
		func(ctx context.Context, _ *struct{}) (health, error) {
			if err := s.Store.Ping(ctx); err != nil {
				// Anyone may ask, so the cause goes only to the log.
				s.Log.ErrorContext(ctx, "health check failed", "error", err)
				return health{}, newProblem(http.StatusServiceUnavailable, "unhealthy", "the store is not working (see the server's log)")
			}
			return health{"ok"}, nil
		})
	open := s.api.OpenAPI().Paths["/healthz"].Get
	open.Security, open.Extensions = []map[string][]string{{}}, nil
	if s.Metrics != nil {
		s.mux.Handle("GET /metrics", s.Metrics)
	}
}
