package cli

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/metrics"
	"github.com/stemma-store/stemma/internal/server"
	"github.com/stemma-store/stemma/store"
)

const defaultListen = "127.0.0.1:7433"

func (a *app) serveCommands() []*cobra.Command {
	var (
		opts   server.Options
		format string
		level  slog.Level
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the console, run detached turns and fire cron tasks",
		Long: `Serve the HTTP API and the console, run detached turns and fire cron tasks.

Requests need "Authorization: Bearer" with the content of the file named token
in the home. The routes are described at /openapi.json. On SIGTERM or Ctrl-C,
requests and turns in progress are given 30 seconds to finish (see grace under
[queue] in config.toml), and queued turns wait for the next start.`,
		Example: `  stemma serve
  stemma serve --listen unix:/run/stemma/stemma.sock --log-format json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var handler slog.Handler
			logging := &slog.HandlerOptions{Level: level}
			switch format {
			case "text":
				handler = slog.NewTextHandler(a.stderr, logging)
			case "json":
				handler = slog.NewJSONHandler(a.stderr, logging)
			default:
				return fault.Invalidf("--log-format %q is not one of text, json", format)
			}
			opts.Log = slog.New(handler)
			return a.serve(cmd.Context(), opts)
		},
	}
	cmd.Flags().StringVar(&opts.Listen, "listen", defaultListen, "HOST:PORT, or unix:PATH for a socket")
	cmd.Flags().StringSliceVar(&opts.ConsoleHosts, "console-host", nil, "a host `name` that the console answers to, beside localhost and IP addresses")
	cmd.Flags().StringVar(&format, "log-format", "text", "text or json")
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error: the least `level` to log")
	return []*cobra.Command{cmd}
}

func (a *app) serve(ctx context.Context, opts server.Options) (err error) {
	opts.Metrics = metrics.New()
	s, err := a.open(ctx, store.Options{Logger: opts.Log, OnCommit: opts.Metrics.ObserveCommit})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	opts.Store, opts.Config, opts.Runner = s, a.config, newRunner(s, a.config)
	defer opts.Runner.Close()
	opts.OnListening = func(url string) error {
		if err := home.Dir(s.Home()).WriteURL(url); err != nil { // on a full disk, there are still reads to serve
			opts.Log.WarnContext(ctx, "clients will need STEMMA_URL", "error", err)
		}
		return a.announce(url, s.Home())
	}
	return server.Run(ctx, opts)
}

func (a *app) announce(url, dir string) error {
	type listening struct {
		URL  string `json:"url"`
		Home string `json:"home"`
	}
	text := "Stemma is listening on " + url
	if !strings.HasPrefix(url, "unix:") {
		text += "\nIts console is at " + url + "/"
	}
	text += "\nIts token is in " + filepath.Join(dir, home.TokenFile)
	return errors.Join(a.print(listening{url, dir}, nil, text), a.stdout.Flush())
}
