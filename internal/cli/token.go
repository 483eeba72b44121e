package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) tokenCommand() *cobra.Command {
	return group("token", "Give a program access to one session or one scope", "  stemma token create --session harvest --read-only",
		a.tokenCreateCommand(), a.tokenLsCommand(), a.tokenRevokeCommand())
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var (
		p             store.CreateTokenParams
		readOnly, run bool
	)
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a token for the HTTP API and the MCP server",
		Long: `Make a token for the HTTP API and the MCP server. It grants one session with its
children, or one scope's channels and their sessions, to read and write.

Only its hash is stored, so this is the one time that it is shown.`,
		Example: `  stemma token create --session harvest --read-only --expires 24h
  stemma token create --scope slack --run --name bridge`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			switch {
			case readOnly:
				p.Access = store.AccessRead
			case run:
				p.Access = store.AccessRun
			}
			made, err := s.CreateToken(ctx, p)
			return a.print(made, err, fields("id", made.ID, "token", made.Secret, "name", made.Name,
				"session", made.SessionID, "scope", made.Scope, "access", string(made.Access), "expires", localTime(made.ExpiresAt)))
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "grant the session with this `ID`, and its children")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "grant this bot's or account's channels, and their sessions")
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "allow no change")
	cmd.Flags().BoolVar(&run, "run", false, "also allow running turns, with agents that can read this host's files")
	cmd.Flags().StringVar(&p.Name, "name", "", "a note of who has it")
	timeFlag(cmd, &p.ExpiresAt, "expires", "stop working at this `time`: RFC 3339, or from now, such as 24h (default never)")
	cmd.MarkFlagsOneRequired("session", "scope")
	cmd.MarkFlagsMutuallyExclusive("session", "scope")
	cmd.MarkFlagsMutuallyExclusive("read-only", "run")
	return cmd
}

func (a *app) tokenLsCommand() *cobra.Command {
	var (
		p     store.ListTokensParams
		limit uint
	)
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List the tokens that work, oldest first",
		Example: "  stemma token ls --scope slack --all",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			return table[store.Token]{
				empty:  "no tokens",
				header: []string{"ID", "SESSION", "SCOPE", "ACCESS", "STATE", "EXPIRES", "NAME"},
				row: func(t store.Token) []string {
					return []string{t.ID, t.SessionID, t.Scope, string(t.Access), string(t.State), localTime(t.ExpiresAt), cell(t.Name)}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.Token, string, error) {
				p.Page, p.Limit = page, size
				got, err := s.ListTokens(ctx, p)
				return got.Tokens, got.Next, err
			}))
		}),
	}
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only those for the session with this `ID`")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only those for this bot or account")
	cmd.Flags().BoolVar(&p.All, "all", false, "also those that have expired or been revoked")
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke TOKEN_ID",
		Short:   "Stop a token from working, and end its open streams",
		Long:    "Stop a token from working, and end its open streams within a second.\nA token that has leaked may be given in place of its id.",
		Example: `  stemma token revoke "$id"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			t, err := s.RevokeToken(ctx, strings.TrimSpace(args[0]))
			return a.print(t, err, "revoked "+t.ID)
		}),
	}
}
