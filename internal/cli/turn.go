package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

func (a *app) turnCommands() []*cobra.Command {
	return []*cobra.Command{
		group("turn", "Watch, cancel and acknowledge turns, or take them from a host's own agent loop", `  stemma turn watch "$(stemma run --detach "When do we pick?")"
  stemma turn begin --channel C042 --message-id m1 "When do we pick?"`,
			a.turnLsCommand(), a.turnInfoCommand(), a.turnWatchCommand(), a.turnCancelCommand(), a.turnAckCommand(),
			a.turnBeginCommand(), a.turnRenewCommand(), a.turnEndCommand()),
		group("tool", "Catch an agent that repeats a tool call", `  stemma tool check harvest weather '{"day":"friday"}' --step 1 --call-id c1`,
			a.toolCheckCommand(), a.toolResultCommand()),
	}
}

func (a *app) turnBeginCommand() *cobra.Command {
	var (
		p      store.BeginTurnParams
		attach []string
	)
	cmd := &cobra.Command{
		Use:   "begin [ID] [PROMPT]",
		Short: "Wait for a session's lease, record the prompt once, and print the turn's token",
		Long: `Begin a turn in session ID, or with --channel in that channel's session. The
prompt is the last argument, or else stdin.

A message that was seen before is not recorded again. Its delivery is "running"
or "done" (with the reply), and there is no token; or it is "interrupted", and
the turn is yours to take again.`,
		Example: `  token=$(stemma turn begin --channel C042 --message-id m1 "When do we pick?" --json | jq -r .token)
  stemma turn end "$token" --reply "On Friday."`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			if len(args) == 2 || len(args) == 1 && p.Channel == "" {
				p.SessionID, args = args[0], args[1:]
			}
			p.Prompt, err = a.textArg(args, 0, "PROMPT")
			if err != nil {
				return err
			}
			p.Attach, err = openAttachments(attach)
			if err != nil {
				return err
			}
			t, err := s.BeginTurn(ctx, p)
			return a.print(t, err, fields("delivery", string(t.Delivery), "token", t.Token, "turn", t.ID, "session", t.SessionID, "reply", t.Reply))
		}),
	}
	targetFlags(cmd, &p.Target)
	cmd.Flags().StringVar(&p.Label, "label", "", "a name for the channel, for people")
	cmd.Flags().StringVar(&p.MessageID, "message-id", "", "the host's id for the message, by which a redelivery is known")
	authorFlag(cmd, &p.Author)
	attachFlag(cmd, &attach)
	cmd.Flags().StringVar(&p.FireKey, "fire-key", "", "the same for a cron task's fire")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "the agent that will answer")
	cmd.Flags().DurationVar(&p.Lease, "lease", store.DefaultLease, "how long the turn holds the session without a renewal")
	cmd.Flags().BoolVar(&p.NoWait, "no-wait", false, "exit 5 in place of waiting behind another turn")
	cmd.Flags().BoolVar(&p.WaitIfRunning, "wait-if-running", false, "if this message is being answered, wait until that ends or loses its lease")
	return cmd
}

func (a *app) turnRenewCommand() *cobra.Command {
	var lease time.Duration
	cmd := &cobra.Command{
		Use:     "renew TOKEN",
		Short:   "Extend a turn's lease",
		Example: `  stemma turn renew "$token" --lease 5m`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			t, err := s.RenewTurn(ctx, store.RenewTurnParams{Token: args[0], Lease: lease})
			return a.print(t, err, "")
		}),
	}
	cmd.Flags().DurationVar(&lease, "lease", 0, "how long from now (default what the turn began with)")
	return cmd
}

func (a *app) turnEndCommand() *cobra.Command {
	var (
		p          store.EndTurnParams
		retryAfter time.Duration
	)
	cmd := &cobra.Command{
		Use:   "end TOKEN",
		Short: "Store a turn's outcome and free its session",
		Example: `  stemma turn end "$token" --reply "On Friday."
  stemma turn end "$token" --error "429 from the model" --failure rate_limited --retry-after 30s`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.Reply, err = a.textArg([]string{p.Reply}, 0, "--reply")
			if err != nil {
				return err
			}
			p.Token = args[0]
			if retryAfter < 0 {
				return fault.Invalidf("--retry-after %v is negative", retryAfter)
			} else if retryAfter > 0 {
				p.RetryAt = time.Now().Add(retryAfter)
			}
			t, err := s.EndTurn(ctx, p)
			return a.print(t, err, "")
		}),
	}
	cmd.Flags().StringVar(&p.Reply, "reply", "", "the reply, or - for stdin; appended if the turn has no agent message (default those messages)")
	cmd.Flags().StringVar((*string)(&p.Outcome), "outcome", "", "done, failed or interrupted (default done, or failed with --error)")
	cmd.Flags().StringVar(&p.Error, "error", "", "what went wrong")
	cmd.Flags().StringVar((*string)(&p.Failure), "failure", "", "its class: auth_expired, rate_limited, agent_unavailable, context_full or agent_failed (the default)")
	cmd.Flags().DurationVar(&retryAfter, "retry-after", 0, "how long the provider said to wait")
	cmd.Flags().StringVar(&p.StopReason, "stop-reason", "", "why the reply ended early, such as max_tokens")
	cmd.Flags().StringVar((*string)(&p.ResumeMode), "resume-mode", "", "how the agent resumed: new, native, rebuilt or injected")
	cmd.Flags().StringVar(&p.ResumeReason, "resume-reason", "", "why it resumed that way")
	cmd.Flags().Int64Var(&p.Omitted, "omitted", 0, "how many messages an injection left out")
	cmd.Flags().StringVar(&p.Model, "model", "", "the model that answered")
	cmd.Flags().StringVar(&p.Provider, "provider", "", "its provider")
	usageFlags(cmd, &p.Usage)
	return cmd
}
