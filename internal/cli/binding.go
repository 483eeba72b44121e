package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) bindingCommands() []*cobra.Command {
	return []*cobra.Command{a.bindCommand(), a.unbindCommand(), a.bindingsCommand()}
}

func (a *app) bindCommand() *cobra.Command {
	var p store.SetBindingParams
	cmd := &cobra.Command{
		Use:     "bind [ID]",
		Short:   "Record an agent's own id for a session; a channel is opened if need be",
		Example: "  stemma bind --channel C042 --agent claude --native 7d6e3d91-0000-4000-8000-645e7453cc58",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID = optionalArg(args, 0)
			b, err := s.SetBinding(ctx, p)
			return a.print(b, err, "")
		}),
	}
	bindingFlags(cmd, &p.Target, &p.Agent, &p.ExpectNative)
	cmd.Flags().StringVar(&p.NativeID, "native", "", "the agent's own session id (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("native"))
	cwdFlag(cmd, &p.CWD, "the `directory` that the agent ran in")
	cmd.Flags().StringVar(&p.InstanceID, "instance", "", "the instance that holds the agent's state")
	tokenFlag(cmd, &p.Token)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func (a *app) unbindCommand() *cobra.Command {
	var p store.DeleteBindingParams
	cmd := &cobra.Command{
		Use:     "unbind [ID]",
		Short:   "Forget an agent's own id for a session",
		Example: `  stemma unbind --channel C042 --agent claude --reason "the agent has lost it"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID = optionalArg(args, 0)
			return a.print(removed{ID: p.Agent}, s.DeleteBinding(ctx, p), "")
		}),
	}
	bindingFlags(cmd, &p.Target, &p.Agent, &p.ExpectNative)
	tokenFlag(cmd, &p.Token)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func bindingFlags(cmd *cobra.Command, target *store.Target, agent *string, expect **string) {
	targetFlags(cmd, target)
	cmd.Flags().StringVar(agent, "agent", "", "the agent's name (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("agent"))
	optionalFlag(cmd, expect, "expect", "fail unless this native `id` is bound (\"\" for none)")
}

func (a *app) bindingsCommand() *cobra.Command {
	var (
		target store.Target
		agent  string
	)
	cmd := &cobra.Command{
		Use:   "bindings [ID]",
		Short: "List agents' own ids for a session, or print one",
		Example: `  stemma bindings harvest
  stemma bindings --channel C042 --agent claude`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			target.SessionID = optionalArg(args, 0)
			if agent != "" {
				b, err := s.Binding(ctx, target, agent)
				return a.print(b, err, b.NativeID)
			}
			return table[store.Binding]{
				empty:  "no bindings",
				header: []string{"AGENT", "NATIVE ID", "UPDATED", "OUTDATED"},
				row: func(b store.Binding) []string {
					return []string{b.Agent, b.NativeID, localTime(b.UpdatedAt), cmp.Or(b.Outdated, "no")}
				},
			}.print(a, each(s.Bindings(ctx, target)))
		}),
	}
	targetFlags(cmd, &target)
	cmd.Flags().StringVar(&agent, "agent", "", "print only this agent's native id")
	return cmd
}
