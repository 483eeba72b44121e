package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func newRunner(s *store.Store, c *config.Config) *runner.Runner {
	program, _ := os.Executable() // if it is not known, the one on the PATH must do
	return runner.New(s, runner.Options{
		LookupAgent: c.Agent, DefaultAgent: c.DefaultAgent, MaxAgents: int(c.Queue.MaxAgents), MaxQueued: int(c.Queue.MaxLength),
		Program: program,
	})
}

func (a *app) runCommands() []*cobra.Command {
	var (
		p      runner.Params
		format string
		attach []string
		here   bool
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Give an agent a prompt, print its reply and save the turn",
		Long: `Give an agent a prompt, print its reply and save the turn. The prompt is the
argument, or else stdin. The turn gets a new session unless a flag names one.

An agent that has lost the conversation, or never had it, is given it again.
The agent "echo" needs nothing installed; config.toml adds and adjusts others.

With --detach, the turn is queued for stemma serve and its id is printed at
once. See stemma turn watch, cancel and ack.`,
		Example: `  stemma run --agent echo "Is anyone there?"
  stemma run --agent claude --channel C042 --message-id m1 "When do we pick?"
  git diff | stemma run --continue --output-format stream-json`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.OnEvent, err = a.turnPrinter(format)
			if err != nil {
				return err
			}
			p.Prompt, err = a.promptArg(args, len(attach) > 0)
			if err != nil {
				return err
			}
			p.Attach, err = openAttachments(attach)
			if err != nil {
				return err
			}
			if here {
				p.ContinueIn, err = os.Getwd()
			}
			if err != nil {
				return err
			}
			resumes := p.SessionID != "" || p.Continue || here
			if resumes && (p.Session.SystemPrompt != "" || p.Session.CWD != "") {
				a.notef("stemma: --system-prompt and --cwd are for a new session, and this one keeps its own (change them with stemma set)")
			}
			p.Session.CWD, err = newSessionCWD(p.Session.CWD)
			switch {
			case err != nil:
				return err
			case detach:
				a.json = a.json || strings.HasSuffix(format, "json")
				return a.detach(ctx, s, p)
			}
			return a.run(ctx, s, p)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&p.Agent, "agent", "", "who answers (default the session's last, or default_agent in config.toml, or claude)")
	flags.StringVar(&p.Model, "model", "", "the model for this turn (default the one set on the session, or else the agent's)")
	flags.StringVar(&p.SessionID, "resume", "", "continue the session with this `ID`")
	flags.BoolVar(&p.Continue, "continue", false, "continue the newest session that is not archived, a child or a channel's")
	flags.BoolVar(&here, "here", false, "as --continue, among the sessions of the current directory")
	flags.StringVar(&p.Channel, "channel", "", "continue the session of this channel, opening it if need be")
	scopeFlag(cmd, &p.Scope)
	flags.StringVar(&p.Label, "label", "", "a name for the channel, for people")
	flags.StringVar(&p.MessageID, "message-id", "", "the host's id for the message: sent again, it gets the stored reply")
	authorFlag(cmd, &p.Author)
	attachFlag(cmd, &attach)
	flags.StringVar(&format, "output-format", "", "text, json or stream-json (default text, or json with --json)")
	flags.DurationVar(&p.Timeout, "timeout", 0, "interrupt the agent after this long (default the agent's timeout, if it has one)")
	flags.BoolVar(&detach, "detach", false, "queue the turn for stemma serve, and print its id")
	flags.BoolVar(&p.NoWait, "no-wait", false, "exit 5 in place of waiting behind another turn")
	flags.BoolVar(&p.WaitIfRunning, "wait-if-running", false, "if this message is being answered, wait until that ends or loses its lease")
	flags.StringVar(&p.Session.ID, "id", "", "a new session's id")
	flags.StringVar(&p.Session.Title, "title", "", "a new session's title")
	flags.StringVar(&p.Session.SystemPrompt, "system-prompt", "", "a new session's system prompt")
	flags.StringVar(&p.Session.CWD, "cwd", "", "a new session's working `directory` (default the current one)")
	cmd.MarkFlagsMutuallyExclusive("resume", "continue", "channel")
	cmd.MarkFlagsMutuallyExclusive("resume", "here", "channel")
	return []*cobra.Command{cmd}
}

// newSessionCWD returns the value of --cwd, or else the current directory.
func newSessionCWD(dir string) (string, error) {
	if dir != "" {
		return absoluteCWD(dir)
	}
	dir, _ = os.Getwd() // empty if it is unknown
	return dir, nil
}

func (a *app) detach(ctx context.Context, s *store.Store, p runner.Params) error {
	r := newRunner(s, a.config)
	defer r.Close()
	queued, err := r.Detach(ctx, p)
	a.noteUnserved(s, queued.Outcome)
	return a.print(queued, err, queued.TurnID)
}

func (a *app) run(ctx context.Context, s *store.Store, p runner.Params) (err error) {
	ctx, stop := catchHangUp(ctx)
	defer stop()
	r := newRunner(s, a.config)
	defer r.Close()
	_, err = r.Run(ctx, p)
	return err
}

// catchHangUp keeps a closed terminal or a closed pipe from ending this process
// before a turn is recorded. A closed terminal ends the context.
func catchHangUp(ctx context.Context) (_ context.Context, stop func()) {
	stopHangUp := func() {}
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stopHangUp = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	return ctx, func() {
		signal.Stop(brokenPipe)
		stopHangUp()
	}
}

// turnPrinter returns what shows a turn's events. An error in writing them
// stays with a.stdout, and is reported at exit.
func (a *app) turnPrinter(format string) (func(runner.Event), error) {
	if a.json && (format == "" || format == "text") {
		format = "json"
	}
	var show func(runner.Event)
	switch format {
	case "", "text":
		show = a.printReply
	case "json":
		show = func(e runner.Event) {
			if e.Result != nil {
				_ = a.printJSON(e.Result)
			}
		}
	case "stream-json":
		show = func(e runner.Event) { _ = a.printJSON(e) }
	default:
		return nil, fault.Invalidf("--output-format %q is not one of text, json, stream-json", format)
	}
	return func(e runner.Event) {
		show(e)
		_ = a.stdout.Flush()
		if e.Type == runner.EventNotice && format != "stream-json" {
			a.notef("stemma: %s", e.Text)
		}
		if e.Approval != nil && format != "stream-json" {
			a.noteApproval(e.Approval)
		}
	}, nil
}

func (a *app) printReply(e runner.Event) {
	switch r := e.Result; {
	case e.Type == runner.EventText && a.stdoutTTY:
		_, _ = a.stdout.WriteString(textio.Escape(e.Text))
	case e.Type == runner.EventText:
		_, _ = a.stdout.WriteString(e.Text)
	case r != nil:
		if r.Text != "" && !strings.HasSuffix(r.Text, "\n") {
			_ = a.stdout.WriteByte('\n')
		}
		_ = a.stdout.Flush()
		if r.Delivery != store.DeliveryDone && (r.ResumeMode == store.ResumeInjected || r.ResumeMode == store.ResumeRebuilt) {
			a.notef("stemma: the earlier conversation was %s: %s", r.ResumeMode, r.ResumeReason)
		}
		if !r.CancelledAt.IsZero() {
			a.notef("stemma: the turn was cancelled%s", byWhom(r.CancelledBy))
		}
		if !r.RetryAt.IsZero() {
			a.notef("stemma: %s: try again at %s", r.Failure, localTime(r.RetryAt))
		}
		if a.stderrTTY {
			a.notef("session %s", r.SessionID)
		}
	}
}
