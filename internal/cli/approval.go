package cli

import (
	"cmp"
	"context"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

func (a *app) approvalCommands() []*cobra.Command {
	return []*cobra.Command{
		group("approval", "Allow or deny the tool calls that wait for a person", "  stemma approval ls",
			a.approvalLsCommand(), a.approvalInfoCommand(),
			a.approvalDecideCommand(store.DecisionAllow, "Let a tool call run", `--by ann`),
			a.approvalDecideCommand(store.DecisionDeny, "Refuse a tool call", `--reason "Not on a Friday."`),
			a.approvalAskCommand()),
	}
}

func (a *app) approvalLsCommand() *cobra.Command {
	var (
		p     store.ListApprovalsParams
		limit uint
	)
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List the tool calls that wait for an answer, oldest first",
		Example: "  stemma approval ls --session harvest --all",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			return table[store.Approval]{
				empty:  "no approvals",
				header: []string{"ID", "SESSION", "STATE", "DEADLINE", "TOOL", "ARGUMENTS"},
				row: func(v store.Approval) []string {
					return []string{v.ID, v.SessionID, string(v.State), localTime(v.Deadline), v.Tool, cell(v.Arguments)}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.Approval, string, error) {
				p.Page, p.Limit = page, size
				got, err := s.ListApprovals(ctx, p)
				return got.Approvals, got.Next, err
			}))
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only those of the session with this `ID`")
	cmd.Flags().StringVar(&p.TurnID, "turn", "", "only those of this turn")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only those of this bot or account")
	cmd.Flags().StringVar(&p.Channel, "channel", "", "only those of this channel")
	cmd.Flags().BoolVar(&p.All, "all", false, "also those that are no longer pending")
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) approvalInfoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info APPROVAL",
		Short:   "Show an approval, with the whole of its arguments",
		Example: `  stemma approval info "$approval"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			v, err := s.Approval(ctx, args[0])
			return a.print(v, err, approvalFields(v))
		}),
	}
}

func approvalFields(v store.Approval) string {
	return fields("id", v.ID, "session", v.SessionID, "turn", v.TurnID, "channel", v.Channel, "agent", v.Agent,
		"tool", v.Tool, "arguments", v.Arguments, "state", string(v.State), "deadline", localTime(v.Deadline),
		"decided", localTime(v.DecidedAt), "by", v.DecidedBy, "reason", v.Reason)
}

func (a *app) approvalDecideCommand(decision store.Decision, short, exampleFlags string) *cobra.Command {
	p := store.DecideApprovalParams{Decision: decision}
	cmd := &cobra.Command{
		Use:     string(decision) + " APPROVAL",
		Short:   short,
		Long:    short + ". The first answer wins, and a later one fails with what happened.",
		Example: "  stemma approval " + string(decision) + ` "$approval" ` + exampleFlags,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.ID = args[0]
			if me, err := user.Current(); err == nil {
				p.By = cmp.Or(p.By, me.Username)
			}
			v, err := s.DecideApproval(ctx, p)
			return a.print(v, err, string(v.State)+" "+v.Tool)
		}),
	}
	cmd.Flags().StringVar(&p.By, "by", "", "who decided (default your user name)")
	cmd.Flags().StringVar(&p.Reason, "reason", "", "why; the model is told that of a denial")
	return cmd
}

func (a *app) approvalAskCommand() *cobra.Command {
	var (
		p      store.RequestApprovalParams
		noWait bool
	)
	cmd := &cobra.Command{
		Use:   "ask TOOL [ARGUMENTS]",
		Short: "Ask a person about a tool call in a turn of your own, and wait for the answer",
		Long: `Ask a person about a tool call in a turn from 'stemma turn begin', and wait for
the answer. The turn's lease is kept meanwhile. It succeeds only if the call is allowed.`,
		Example: `  stemma approval ask order '{"crates":40}' --token "$token" && ./order 40`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.Tool = args[0]
			p.Arguments, err = a.textArg([]string{optionalArg(args, 1)}, 0, "ARGUMENTS")
			if err != nil {
				return err
			}
			v, err := s.RequestApproval(ctx, p)
			if err != nil || noWait {
				return a.print(v, err, v.ID)
			}
			return a.awaitApproval(ctx, s, v, p.Token)
		}),
	}
	tokenFlag(cmd, &p.Token)
	cobra.CheckErr(cmd.MarkFlagRequired("token"))
	cmd.Flags().StringVar(&p.CallID, "call-id", "", "the call's id, as given to 'stemma tool check'")
	cmd.Flags().StringVar(&p.Key, "key", "", "asked again with this key, it is the same approval")
	cmd.Flags().DurationVar(&p.Timeout, "timeout", store.DefaultApprovalTimeout, "how long until no answer is a denial")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "print the approval's id and return at once, without an answer")
	return cmd
}

func (a *app) awaitApproval(ctx context.Context, s *store.Store, v store.Approval, token string) error {
	turn, err := s.RenewTurn(ctx, store.RenewTurnParams{Token: token})
	if err != nil {
		return err
	}
	_, release := s.KeepTurn(ctx, store.BegunTurn{Turn: turn, Token: token}) // if the lease is lost, the approval is withdrawn
	defer release()
	v, err = s.AwaitApproval(ctx, v.ID)
	if err := a.print(v, err, approvalFields(v)); err != nil || v.State == store.ApprovalAllowed {
		return err
	}
	return fault.Conflictf("approval %s is %s, so the call must not run", v.ID, v.State)
}

// noteApproval tells whoever is watching a turn what it waits for, and how that ended.
func (a *app) noteApproval(v *store.Approval) {
	if v.State != store.ApprovalPending {
		a.notef("stemma: approval %s is %s", v.ID, v.State)
		return
	}
	a.notef("stemma: the agent asks to use %s: %s\nAnswer by %s with 'stemma approval allow %s', or deny.",
		cell(v.Tool), cell(v.Arguments), localTime(v.Deadline), v.ID)
}
