package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) channelCommands() []*cobra.Command {
	return []*cobra.Command{
		group("channel", "Map chat channels to sessions", "  stemma channel open C042 --label '#support'",
			a.channelOpenCommand(), a.channelGetCommand(), a.channelSetCommand(), a.channelResetCommand(), a.channelCloseCommand(), a.channelLsCommand()),
		group("cursor", "Keep a host's place in its chat feed", "  stemma cursor set 1718000000.000200 --scope slack",
			a.cursorGetCommand(), a.cursorSetCommand()),
	}
}

func (a *app) channelOpenCommand() *cobra.Command {
	var p store.OpenChannelParams
	cmd := &cobra.Command{
		Use:     "open CHANNEL",
		Short:   "Print a channel's session, creating both if need be",
		Example: "  stemma channel open C042 --scope slack --label '#support'",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Channel = args[0]
			c, err := s.OpenChannel(ctx, p)
			return a.print(c, err, c.SessionID)
		}),
	}
	scopeFlag(cmd, &p.Scope)
	cmd.Flags().StringVar(&p.Label, "label", "", "a name for people")
	describeFlags(cmd, &p.Session)
	return cmd
}

func (a *app) channelGetCommand() *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use:     "get CHANNEL",
		Short:   "Print a channel's session",
		Example: "  stemma channel get C042",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			c, err := s.Channel(ctx, scope, args[0])
			return a.print(c, err, c.SessionID)
		}),
	}
	scopeFlag(cmd, &scope)
	return cmd
}

func (a *app) channelSetCommand() *cobra.Command {
	var p store.SetChannelParams
	cmd := &cobra.Command{
		Use:   "set CHANNEL [ID]",
		Short: "Point a channel at a session, or label it",
		Example: `  stemma channel set C042 harvest-b --expect harvest
  stemma channel set C042 --label '#support'`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Channel, p.SessionID = args[0], optionalArg(args, 1)
			return a.printMovedChannel(s.SetChannel(ctx, p))
		}),
	}
	scopeFlag(cmd, &p.Scope)
	optionalFlag(cmd, &p.Label, "label", "a `name` for people")
	expectSessionFlag(cmd, &p.ExpectSession)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func (a *app) printMovedChannel(c store.Channel, err error) error {
	if c.TasksMoved > 0 && !a.json {
		a.notef("%s moved with the channel", textio.Count(c.TasksMoved, "cron task", "cron tasks"))
	}
	if c.TasksPaused > 0 && !a.json {
		a.notef("%s paused in the session that the channel has left", textio.Count(c.TasksPaused, "cron task", "cron tasks"))
	}
	return a.print(c, err, c.SessionID)
}

func expectSessionFlag(cmd *cobra.Command, into **string) {
	optionalFlag(cmd, into, "expect", "fail unless it points at this `session` (\"\" for no channel)")
}

func (a *app) channelResetCommand() *cobra.Command {
	var p store.ResetChannelParams
	cmd := &cobra.Command{
		Use:   "reset CHANNEL",
		Short: "Point a channel at a new, empty session, and print its id",
		Long: `Point a channel at a new, empty session, and print its id. The old session stays.
The cron tasks that deliver to the channel go with it, unless --cron says otherwise.`,
		Example: `  stemma channel reset C042 --reason "the user sent /new"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Channel = args[0]
			return a.printMovedChannel(s.ResetChannel(ctx, p))
		}),
	}
	cmd.Flags().StringVar((*string)(&p.Cron), "cron", string(store.ResetCronMove), "what to do with the tasks that deliver to the channel: move, keep or pause")
	scopeFlag(cmd, &p.Scope)
	expectSessionFlag(cmd, &p.ExpectSession)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func (a *app) channelCloseCommand() *cobra.Command {
	var p store.CloseChannelParams
	cmd := &cobra.Command{
		Use:     "close CHANNEL",
		Short:   "Remove a channel and leave its session",
		Example: "  stemma channel close C042",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Channel = args[0]
			return a.print(removed{ID: p.Channel}, s.CloseChannel(ctx, p), "")
		}),
	}
	scopeFlag(cmd, &p.Scope)
	expectSessionFlag(cmd, &p.ExpectSession)
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func (a *app) channelLsCommand() *cobra.Command {
	var (
		p     store.ListChannelsParams
		limit uint
	)
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List channels",
		Example: "  stemma channel ls --scope slack",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			return table[store.Channel]{
				empty:  "no channels",
				header: []string{"SCOPE", "CHANNEL", "SESSION", "UPDATED", "LABEL"},
				row: func(c store.Channel) []string {
					return []string{c.Scope, c.Channel, c.SessionID, localTime(c.UpdatedAt), c.Label}
				},
			}.print(a, pages(limit, func(page string, size int) ([]store.Channel, string, error) {
				p.Page, p.Limit = page, size
				got, err := s.ListChannels(ctx, p)
				return got.Channels, got.Next, err
			}))
		}),
	}
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only those of this scope")
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only those that point at this session")
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) cursorGetCommand() *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use:     "get",
		Short:   "Print a scope's cursor, or nothing if it has none",
		Example: "  stemma cursor get --scope slack",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			c, err := s.Cursor(ctx, scope)
			if err != nil || a.json || c.Value == "" {
				return a.print(c, err, "")
			}
			return a.printExact(c.Value)
		}),
	}
	scopeFlag(cmd, &scope)
	return cmd
}

func (a *app) cursorSetCommand() *cobra.Command {
	var p store.SetCursorParams
	cmd := &cobra.Command{
		Use:     "set VALUE",
		Short:   "Set a scope's cursor",
		Example: "  stemma cursor set 1718000000.000200 --scope slack",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.Value = args[0]
			c, err := s.SetCursor(ctx, p)
			return a.print(c, err, "")
		}),
	}
	scopeFlag(cmd, &p.Scope)
	optionalFlag(cmd, &p.Expect, "expect", "fail unless it has this `value`")
	return cmd
}
