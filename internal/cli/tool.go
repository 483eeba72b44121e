package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) toolCheckCommand() *cobra.Command {
	var p store.CheckToolParams
	cmd := &cobra.Command{
		Use:   "check ID TOOL [ARGUMENTS]",
		Short: "Ask whether a tool call should run",
		Long: `Ask whether a tool call should run, before asking for permission to run it. A
duplicate in the same step should not: check it again to get the first one's
result. Repeats across steps run, with reminders, until the twelfth says to stop.`,
		Example: `  stemma tool check harvest weather '{"day":"friday"}' --step 1 --call-id c1`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.Arguments, err = a.textArg([]string{optionalArg(args, 2)}, 0, "ARGUMENTS")
			if err != nil {
				return err
			}
			p.SessionID, p.Tool = args[0], args[1]
			c, err := s.CheckTool(ctx, p)
			return a.print(c, err, fields("run", strconv.FormatBool(c.Run), "duplicate of", c.DuplicateOf, "streak", strconv.Itoa(c.Streak),
				"reminder", c.Reminder, "stop", strconv.FormatBool(c.Stop), "result", c.Result))
		}),
	}
	cmd.Flags().StringVar(&p.Step, "step", "", "the model response that holds the call (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("step"))
	callIDFlag(cmd, &p.CallID)
	tokenFlag(cmd, &p.Token)
	return cmd
}

func (a *app) toolResultCommand() *cobra.Command {
	var p store.SetToolResultParams
	cmd := &cobra.Command{
		Use:     "result ID [RESULT]",
		Short:   "Keep a tool call's result for its duplicates, and print it with any reminder",
		Example: `  stemma tool result harvest "Dry until Sunday." --call-id c1`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.Result, err = a.textArg(args, 1, "RESULT")
			if err != nil {
				return err
			}
			p.SessionID = args[0]
			c, err := s.SetToolResult(ctx, p)
			if err != nil || a.json {
				return a.print(c, err, "")
			}
			return a.printExact(c.Result)
		}),
	}
	callIDFlag(cmd, &p.CallID)
	cmd.Flags().BoolVar(&p.Failed, "failed", false, "the call failed, or was refused")
	tokenFlag(cmd, &p.Token)
	return cmd
}

func callIDFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "call-id", "", "the call's id (required)")
	cobra.CheckErr(cmd.MarkFlagRequired("call-id"))
}
