package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// hitPosition is what search prints after a session's id.
var hitPosition = regexp.MustCompile(` #\d+$`)

func (a *app) resumeCommand() *cobra.Command {
	var p runner.ResumeParams
	cmd := &cobra.Command{
		Use:   "resume [ID] [--] [ARG...]",
		Short: "Open a stored conversation in an agent's own interactive program",
		Long: `Open a stored conversation in an agent's own interactive program. With no ID it
is the newest session of this directory. Arguments after -- go to the program.

The agent resumes its own session if it still has it. Otherwise Claude Code and
Codex get a new transcript, whichever agent the conversation was with. No other
turn runs in the session meanwhile, and what is said comes back into it.`,
		Example: `  stemma resume
  stemma resume 019b3c5e-71d2-7c40-9a55-0f4be2a1c6d8 --agent claude
  stemma resume harvest --fork -- --permission-mode plan`,
	}
	cmd.RunE = a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, p.Args = args[:dash], args[dash:]
		}
		p.SessionID, err = sessionOfHit(ctx, s, args)
		if err != nil {
			return err
		}
		p.Dir, err = os.Getwd()
		if err != nil {
			return err
		}
		return a.resume(ctx, s, p)
	})
	cmd.Flags().StringVar(&p.Agent, "agent", "", "whose program to start (default the session's agent)")
	cmd.Flags().BoolVar(&p.Fork, "fork", false, "go on in a new fork, and leave the session as it is")
	return cmd
}

// sessionOfHit takes a session's id alone, or as search prints it, in one argument or two.
func sessionOfHit(ctx context.Context, s *store.Store, args []string) (string, error) {
	given := strings.Join(args, " ")
	id := hitPosition.ReplaceAllString(given, "")
	switch {
	case len(args) > 1 && id != args[0]:
		return "", fault.Invalidf("unexpected argument %.64q (put -- before the program's own arguments)", args[1])
	case len(args) > 0 && id == "":
		return "", fault.Invalidf("the session's ID is empty")
	}
	if _, err := s.Session(ctx, given); err == nil {
		return given, nil // it only looks like a hit
	}
	return id, nil
}

func (a *app) resume(ctx context.Context, s *store.Store, p runner.ResumeParams) error {
	// The keyboard's signals are the program's to answer. This process must outlast it, to save what was said.
	keyboard := make(chan os.Signal, 1)
	signal.Notify(keyboard, os.Interrupt, syscall.SIGQUIT, syscall.SIGPIPE)
	defer signal.Stop(keyboard)
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	p.Stdin, p.Stdout, p.Stderr = os.Stdin, os.Stdout, os.Stderr
	p.OnEvent = func(e runner.Event) {
		if e.Type == runner.EventNotice {
			a.notef("stemma: %s", e.Text)
		}
	}
	r := newRunner(s, a.config)
	defer r.Close()
	result, err := r.Resume(ctx, p)
	switch {
	case result.ResumeMode == "":
	case a.json:
		return errors.Join(err, a.printJSON(result))
	default:
		a.notef("stemma: session %s has %s", result.SessionID, english.Plural(result.Added, "new entry", "new entries"))
	}
	return err
}
