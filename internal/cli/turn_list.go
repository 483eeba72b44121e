package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// turnList is the flags of turn ls.
type turnList struct {
	store.Target
	undelivered, queued bool
	wait                time.Duration
}

func (a *app) turnLsCommand() *cobra.Command {
	var (
		list  turnList
		limit uint
	)
	cmd := &cobra.Command{
		Use:   "ls [ID]",
		Short: "List a session's turns, undelivered results or the queue",
		Long: `List the turns of session ID, newest first.

With --undelivered, list the results of detached turns, and of cron tasks that
stemma serve ran for a channel, oldest first. Each stays until stemma turn ack.
With --queued, list the detached turns that have not started.`,
		Example: `  stemma turn ls harvest --limit 5
  stemma turn ls --undelivered --scope slack --wait 1m --json`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			list.SessionID = optionalArg(args, 0)
			if err := list.check(); err != nil {
				return err
			}
			return list.table().print(a, pages(limit, func(page string, size int) ([]store.Turn, string, error) {
				got, err := list.fetch(ctx, s, page, size)
				return got.Turns, got.Next, err
			}))
		}),
	}
	limitFlag(cmd, &limit)
	cmd.Flags().BoolVar(&list.undelivered, "undelivered", false, "list the results that wait for stemma turn ack")
	cmd.Flags().BoolVar(&list.queued, "queued", false, "list the turns that have not started")
	cmd.Flags().StringVar(&list.Scope, "scope", "", "with either, only those of this bot or account")
	cmd.Flags().StringVar(&list.Channel, "channel", "", "with either, only those of this channel")
	cmd.Flags().DurationVar(&list.wait, "wait", 0, "with --undelivered, how long to wait if there are none")
	cmd.MarkFlagsMutuallyExclusive("undelivered", "queued")
	return cmd
}

func (l *turnList) check() error {
	switch {
	case l.wait != 0 && !l.undelivered:
		return fault.Invalidf("--wait needs --undelivered")
	case l.undelivered || l.queued:
		return nil
	case l.Scope != "" || l.Channel != "":
		return fault.Invalidf("--scope and --channel need --undelivered or --queued")
	case l.SessionID == "":
		return fault.Invalidf("give a session's ID, --undelivered or --queued")
	}
	return nil
}

func (l *turnList) fetch(ctx context.Context, s *store.Store, page string, size int) (store.TurnPage, error) {
	switch {
	case l.undelivered:
		wait := l.wait
		l.wait = 0 // only the first page waits
		return s.ListUndelivered(ctx, store.ListUndeliveredParams{Target: l.Target, Page: page, Limit: size, Wait: wait})
	case l.queued:
		return s.ListQueued(ctx, store.ListQueuedParams{Target: l.Target, Page: page, Limit: size})
	}
	return s.ListTurns(ctx, store.ListTurnsParams{SessionID: l.SessionID, Page: page, Limit: size})
}

func (l *turnList) table() table[store.Turn] {
	switch {
	case l.undelivered:
		return table[store.Turn]{
			empty:  "no undelivered turns",
			header: []string{"ID", "ENDED", "SCOPE", "CHANNEL", "OUTCOME", "REPLY OR ERROR"},
			row: func(t store.Turn) []string {
				return []string{t.ID, localTime(t.EndedAt), t.Scope, t.Channel, string(t.Outcome), cell(cmp.Or(t.Error, t.Reply))}
			},
		}
	case l.queued:
		return table[store.Turn]{
			empty:  "no queued turns",
			header: []string{"ID", "QUEUED", "AGENT", "SESSION", "SCOPE", "CHANNEL"},
			row: func(t store.Turn) []string {
				return []string{t.ID, localTime(t.QueuedAt), t.Agent, t.SessionID, t.Scope, t.Channel}
			},
		}
	}
	return table[store.Turn]{
		empty:  "no turns",
		header: []string{"ID", "STARTED", "AGENT", "OUTCOME", "RESUMED", "REPLY OR ERROR"},
		row: func(t store.Turn) []string {
			return []string{t.ID, localTime(t.StartedAt), t.Agent, string(t.Outcome), string(t.ResumeMode), cell(cmp.Or(t.Error, t.Reply))}
		},
	}
}
