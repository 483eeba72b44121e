package cli

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/api"
	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/metrics"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

const (
	defaultListen = "127.0.0.1:7433"
	drainTime     = 30 * time.Second // for requests in progress at shutdown
	sweepEvery    = time.Minute
	countEvery    = 5 * time.Second
)

func (a *app) serveCommands() []*cobra.Command {
	var (
		address, format string
		hosts           []string
		level           slog.Level
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the console, and fire cron tasks",
		Long: `Serve the HTTP API and the console, and fire cron tasks.

Requests need "Authorization: Bearer" with the content of the file named token
in the home. The routes are described at /openapi.json. On SIGTERM or Ctrl-C,
requests in progress are given 30 seconds to finish.`,
		Example: `  stemma serve
  stemma serve --listen unix:/run/stemma/stemma.sock --log-format json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var handler slog.Handler
			switch opts := (&slog.HandlerOptions{Level: level}); format {
			case "text":
				handler = slog.NewTextHandler(a.stderr, opts)
			case "json":
				handler = slog.NewJSONHandler(a.stderr, opts)
			default:
				return fault.Invalidf("--log-format %q is not one of text, json", format)
			}
			return a.serve(cmd.Context(), address, hosts, slog.New(handler))
		},
	}
	cmd.Flags().StringVar(&address, "listen", defaultListen, "HOST:PORT, or unix:PATH for a socket")
	cmd.Flags().StringSliceVar(&hosts, "console-host", nil, "a host `name` that the console answers to, beside localhost and IP addresses")
	cmd.Flags().StringVar(&format, "log-format", "text", "text or json")
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error: the least `level` to log")
	return []*cobra.Command{cmd}
}

// service is what the parts of a running server share.
type service struct {
	store   *store.Store
	config  *config.Config
	runner  *runner.Runner
	log     *slog.Logger
	token   string
	metrics *metrics.Metrics
}

func (a *app) serve(ctx context.Context, address string, hosts []string, log *slog.Logger) (err error) {
	svc := &service{log: log, metrics: metrics.New()}
	if svc.store, err = a.open(ctx, store.Options{Logger: log, OnCommit: svc.metrics.ObserveCommit}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, svc.store.Close()) }()
	if svc.token, err = api.LoadToken(svc.store.Home()); err != nil {
		return err
	}
	listener, url, err := listen(ctx, address, log)
	if err != nil {
		return err
	}
	defer listener.Close()
	svc.config = a.config
	svc.runner = newRunner(svc.store, svc.config)
	defer svc.runner.Close()

	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler: svc.withConsole(ctx, append(hosts, address), api.New(api.Options{
			Store: svc.store, Config: svc.config, Runner: svc.runner, Token: svc.token, Log: log, Draining: ctx.Done(),
			Metrics: svc.metrics.Handler(svc.store), Observe: svc.metrics.ObserveRequest,
		})),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	log.InfoContext(ctx, "listening", "url", url, "home", svc.store.Home())
	if err := a.announce(url, svc.store.Home()); err != nil {
		return err
	}
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error { return svc.drain(ctx, server) })
	for _, job := range []func(context.Context){svc.sweep, svc.fireCron, svc.maintain, svc.watchMetrics} {
		group.Go(func() error { job(ctx); return nil })
	}
	return group.Wait()
}

func (a *app) announce(url, home string) error {
	type listening struct {
		URL  string `json:"url"`
		Home string `json:"home"`
	}
	text := "Stemma is listening on " + url
	if !strings.HasPrefix(url, "unix:") {
		text += "\nIts console is at " + url + "/"
	}
	text += "\nIts token is in " + filepath.Join(home, "token")
	return errors.Join(a.print(listening{url, home}, nil, text), a.stdout.Flush())
}

// drain waits for ctx to end, then for the requests in progress.
func (svc *service) drain(ctx context.Context, server *http.Server) error {
	<-ctx.Done()
	svc.log.InfoContext(ctx, "shutting down")
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := server.Shutdown(waiting); err != nil {
		svc.log.WarnContext(ctx, "closing requests that are still in progress", "error", err)
		return server.Close()
	}
	return nil
}

func (svc *service) sweep(ctx context.Context) { svc.every(ctx, sweepEvery, "sweep", svc.store.Sweep) }

func (svc *service) watchMetrics(ctx context.Context) {
	svc.every(ctx, countEvery, "counting turns and fires", func(ctx context.Context) error { return svc.metrics.CatchUp(ctx, svc.store) })
}

// every runs a job now and then at intervals, until ctx ends. A failure is logged, and the job goes on.
func (svc *service) every(ctx context.Context, interval time.Duration, name string, job func(context.Context) error) {
	for ctx.Err() == nil {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			svc.log.ErrorContext(ctx, name+" failed", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}
