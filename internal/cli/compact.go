package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func (a *app) compactCommand() *cobra.Command {
	var p runner.CompactParams
	cmd := &cobra.Command{
		Use:   "compact [ID]",
		Short: "Have the agent summarise a conversation, and go on from the summary",
		Long: `Have the agent summarise a conversation, and print the summary. Later turns start
from it. The history keeps everything, and rewind --turns 1 takes it back.`,
		Example: `  stemma compact harvest
  stemma compact --channel C042 --focus "the picking dates"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			if _, err := takeTarget(&p.SessionID, p.Channel, args, 0); err != nil {
				return err
			}
			p.OnEvent, err = a.turnPrinter("")
			if err != nil {
				return err
			}
			r := newRunner(s, a.config)
			defer r.Close()
			_, err = r.Compact(ctx, p)
			return err
		}),
	}
	channelFlags(cmd, &p.Scope, &p.Channel)
	flags := cmd.Flags()
	flags.StringVar(&p.Focus, "focus", "", "what the summary must be sure to keep")
	flags.StringVar(&p.Agent, "agent", "", "who summarises (default the session's last)")
	flags.StringVar(&p.Model, "model", "", "the model that summarises")
	flags.DurationVar(&p.Timeout, "timeout", 0, "give up after this long (default the agent's timeout, if it has one)")
	flags.BoolVar(&p.NoWait, "no-wait", false, "exit 5 in place of waiting behind another turn")
	return cmd
}
