package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/acp"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

func (a *app) acpCommand() *cobra.Command {
	var (
		name string
		ask  bool
	)
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Be an ACP agent on stdio, for an editor or a bridge",
		Long: `Be an agent of the Agent Client Protocol on stdin and stdout. Give this command
to an editor or a bridge in place of the agent's own: its conversations are then
sessions in the store, and it can load any other session too.

Tools run as the agent's permissions in config.toml say, and by default are
denied. With --ask, or permissions = "ask", the client asks its user.`,
		Example: `  stemma acp --agent claude --ask`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			if ask {
				a.config.AskFirst()
			}
			spec, err := a.config.Agent(cmp.Or(name, a.config.DefaultAgent, agent.DefaultName))
			if err != nil {
				return err
			}
			ctx, stop := catchHangUp(ctx)
			defer stop()
			r := newRunner(s, a.config)
			defer r.Close()
			return acp.Serve(ctx, interruptible{ctx, os.Stdin}, os.Stdout, acp.Options{
				Store: s, Runner: r, Agent: name, TakesMCP: spec.WithDefaults().TakesMCP(),
				Version: version(), Logger: slog.New(slog.NewTextHandler(a.stderr, nil)),
			})
		}),
	}
	cmd.Flags().StringVar(&name, "agent", "", "who answers (default each session's last, or default_agent in config.toml, or claude)")
	cmd.Flags().BoolVar(&ask, "ask", false, "put tool calls to the client's user, whatever permissions in config.toml says")
	return cmd
}
