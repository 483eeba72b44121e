// Package server is what stemma serve runs: a listener, the API and the console
// on it, and the background jobs.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/api"
	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/console"
	"github.com/stemma-store/stemma/internal/mcp"
	"github.com/stemma-store/stemma/internal/metrics"
	"github.com/stemma-store/stemma/internal/readgate"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// shutdownTimeout is how long the requests in progress get to finish, unless turns get longer.
const shutdownTimeout = 30 * time.Second

// Options is what to serve, and where. The caller opens and closes Store and Runner.
type Options struct {
	Store  *store.Store
	Config *config.Config
	Runner *runner.Runner
	// Metrics should also be told of the store's commits.
	Metrics *metrics.Metrics
	Log     *slog.Logger

	// Listen is HOST:PORT or unix:PATH.
	Listen string
	// ConsoleHosts are the names that the console answers to, beside localhost and IP addresses.
	ConsoleHosts []string
	// OnListening is given the server's URL once clients can connect. An error stops the server.
	OnListening func(url string) error
}

type server struct {
	Options
	token string
}

// Run serves until ctx ends, and then waits for the requests and jobs in progress.
func Run(ctx context.Context, opts Options) error {
	token, err := loadToken(opts.Store.Home())
	if err != nil {
		return err
	}
	s := &server{Options: opts, token: token}
	listener, url, err := listen(ctx, s.Listen, s.Log)
	if err != nil {
		return err
	}
	defer listener.Close()

	group, ctx := errgroup.WithContext(ctx)
	web := &http.Server{
		Handler:           limitResponses(readgate.New(s.Store.Home()), s.logRequests(s.handler(ctx))),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	s.Log.InfoContext(ctx, "listening", "url", url, "home", s.Store.Home())
	if err := s.OnListening(url); err != nil {
		return err
	}
	group.Go(func() error {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		return s.shutDown(context.WithoutCancel(ctx), web)
	})
	for _, run := range s.jobs() {
		group.Go(func() error {
			run(ctx)
			return nil
		})
	}
	return group.Wait()
}

// handler serves the console's pages, and leaves all else to the API. ctx ends at shutdown.
func (s *server) handler(ctx context.Context) http.Handler {
	routes := api.New(api.Options{
		Store: s.Store, Config: s.Config, Runner: s.Runner, Token: s.token, Log: s.Log, Draining: ctx.Done(),
		Metrics: s.Metrics.Handler(s.Store), MCP: mcp.Handler(s.Store, s.Log),
	})
	return console.New(console.Options{
		Store: s.Store, Runner: s.Runner, Log: s.Log, Draining: ctx.Done(),
		Hosts:   slices.Concat(s.ConsoleHosts, []string{s.Listen}),
		IsToken: func(given string) bool { return api.SameToken(given, s.token) },
	}, routes)
}

func (s *server) shutDown(ctx context.Context, web *http.Server) error {
	s.Log.InfoContext(ctx, "shutting down")
	ctx, cancel := context.WithTimeout(ctx, max(shutdownTimeout, s.Config.Queue.Grace.Duration))
	defer cancel()
	if err := web.Shutdown(ctx); err != nil {
		s.Log.WarnContext(ctx, "closing requests that are still in progress", "error", err)
		return web.Close()
	}
	return nil
}
