// Package cli is the stemma command. It has a file for each group of commands,
// which only translate: every rule is in package store.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// app is one run of the command.
type app struct {
	stdin  io.Reader
	stdout *bufio.Writer // flushed at exit; a command that streams flushes as it goes
	stderr io.Writer
	// Which of the three are terminals.
	stdinTTY, stdoutTTY, stderrTTY bool

	home    string
	json    bool
	config  *config.Config // set once the store is open
	started bool           // the arguments were accepted
}

// Main runs the command line of this process, and returns its exit code.
func Main() int {
	// The SQL that the commands and the server run is their users' own.
	if err := store.LimitQueryMemory(); err != nil {
		fmt.Fprintln(os.Stderr, "stemma:", err)
		return 1
	}
	store.SyncDataOnly()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills at once

	a := &app{
		stdin: interruptible{ctx, os.Stdin}, stdout: bufio.NewWriter(os.Stdout), stderr: os.Stderr,
		stdinTTY: isTerminal(os.Stdin), stdoutTTY: isTerminal(os.Stdout), stderrTTY: isTerminal(os.Stderr),
	}
	cmd, err := a.root().ExecuteContextC(ctx)
	err = cmp.Or(err, a.stdout.Flush())
	if err == nil {
		return 0
	}
	if !a.started {
		err = fault.Invalidf("%w\nRun '%s --help' for usage.", err, cmd.CommandPath())
	}
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(a.stderr, "stemma: interrupted")
	} else {
		fmt.Fprintln(a.stderr, "stemma:", textio.Escape(err.Error())+wayOut(cmd, err))
	}
	return fault.Of(err).Exit
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "stemma",
		Short: "A session store for programs that host AI agents",
		Long: `Stemma keeps AI agents' history, channels, forks and cron tasks in one SQLite file.

Results go to stdout and all else to stderr. The exit code is 0 for success,
1 for a failure, 2 for bad usage or input, 3 for not found, 4 for a conflict
and 5 for busy.`,
		Example: `  stemma append demo --create "Plan the harvest."
  stemma fork demo --id demo-2
  stemma serve`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.PersistentFlags().StringVar(&a.home, "home", "", "the store's `directory` (default $STEMMA_HOME, or ~/.stemma)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON: one object, or one a line for a list")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Sessions:", a.sessionCommands()},
		{"History and forks:", slices.Concat(a.historyCommands(), a.forkCommands(), a.fileCommands())},
		{"Channels and agents:", slices.Concat(a.runCommands(), []*cobra.Command{a.resumeCommand(), a.compactCommand(), a.acpCommand()}, a.channelCommands(), a.bindingCommands(), a.turnCommands(), a.approvalCommands(), a.instanceCommands(), a.cronCommands(), a.feedCommands())},
		{"Moving in and out:", slices.Concat(a.importCommands(), a.exportCommands())},
		{"Operating:", slices.Concat(a.serveCommands(), []*cobra.Command{a.mcpCommand()}, a.sqlCommands(), a.whyCommands(), a.opsCommands())},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
			a.finish(cmd)
		}
	}
	return root
}

func init() { cobra.EnableCommandSorting = false }

// withStore makes a command's RunE from what it does with the open store.
func (a *app) withStore(run func(ctx context.Context, s *store.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open(cmd.Context(), store.Options{Logger: slog.New(slog.NewTextHandler(a.stderr, nil))})
		if err != nil {
			return err
		}
		err = run(cmd.Context(), s, args)
		if closeErr := s.Close(); closeErr != nil {
			// What the command wrote is committed, so this must not read as its failure.
			a.notef("warning: close the store: %v", closeErr)
		}
		return err
	}
}

// open opens the store with the settings in its config.toml.
func (a *app) open(ctx context.Context, opts store.Options) (_ *store.Store, err error) {
	if a.home == "" {
		a.home, err = store.DefaultHome()
		if err != nil {
			return nil, err
		}
	}
	a.config, err = config.Load(a.home)
	if err != nil {
		return nil, err
	}
	opts.SyncNormal, opts.AllowNetworkFS = a.config.Synchronous == "normal", a.config.AllowNetworkFS
	opts.OnUpgrade = a.upgradeReporter()
	return store.Open(ctx, a.home, opts)
}
