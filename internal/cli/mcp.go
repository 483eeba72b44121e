package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/mcp"
	"github.com/stemma-store/stemma/store"
)

func (a *app) mcpCommand() *cobra.Command {
	var p store.GrantParams
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Give an agent tools on the store, as an MCP server on stdio",
		Long: `Give an agent tools on the store, as an MCP server on stdio.

The tools are search, history, cron_add, cron_list, cron_remove, file_list,
file_get and file_put. They reach one session, one scope or everything. With
none of those flags, they reach what the token in $STEMMA_TOKEN grants.

A task from cron_add waits for a host to claim it. With --session and --agent,
stemma serve fires it instead, as a turn of that agent.

stemma serve has the same tools at /mcp. For an agent that Stemma runs, set
stemma_tools = true in config.toml instead.`,
		Example: `  stemma mcp --all --read-only
  stemma mcp --session demo --agent claude`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			if err := a.checkTaskAgent(p); err != nil {
				return err
			}
			grant, err := mcpGrant(ctx, s, p)
			if err != nil {
				return err
			}
			return mcp.ServeStdio(ctx, mcp.StdioOptions{Store: s, Grant: grant, In: a.stdin, Out: os.Stdout})
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "reach the session with this `id`, and its children")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "reach the sessions of this `scope`'s channels")
	cmd.Flags().BoolVar(&p.All, "all", false, "reach every session")
	cmd.Flags().BoolVar(&p.ReadOnly, "read-only", false, "leave out the tools that write")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "with --session, have stemma serve fire the added tasks as the agent with this `name`")
	cmd.MarkFlagsMutuallyExclusive("session", "scope", "all")
	cmd.MarkFlagsMutuallyExclusive("agent", "read-only")
	return cmd
}

func (a *app) checkTaskAgent(p store.GrantParams) error {
	switch {
	case p.Agent == "":
		return nil
	case p.SessionID == "":
		return fault.Invalidf("--agent needs --session")
	}
	_, err := a.config.Agent(p.Agent)
	return err
}

// mcpGrant returns the source of each call's grant, once it is known to give one.
func mcpGrant(ctx context.Context, s *store.Store, p store.GrantParams) (func(context.Context) (store.Grant, error), error) {
	if p.SessionID != "" || p.Scope != "" || p.All {
		grant, err := s.NewGrant(ctx, p)
		return func(context.Context) (store.Grant, error) { return grant, nil }, err
	}
	token := os.Getenv(driver.TokenVariable)
	if token == "" {
		return nil, fault.Invalidf("say what the tools may reach: give --session, --scope or --all, or set %s", driver.TokenVariable)
	}
	authenticate := func(ctx context.Context) (store.Grant, error) {
		grant, err := s.Authenticate(ctx, token)
		if err == nil && p.ReadOnly {
			grant.Access = store.AccessRead
		}
		return grant, err
	}
	_, err := authenticate(ctx)
	return authenticate, err
}
