package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) feedCommands() []*cobra.Command {
	var (
		p      store.FeedParams
		kinds  []string
		follow bool
	)
	cmd := &cobra.Command{
		Use:   "feed",
		Short: "Print events and new entries, whichever process wrote them",
		Long: `Print events and new entries, whichever process wrote them. Each has a
position, and --after goes on from one.

The feed is bounded. For a position that it no longer holds, the exit code is 4.`,
		Example: `  stemma feed --session harvest
  stemma feed --follow --kind fire_ended --json`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			for _, kind := range kinds {
				p.Kinds = append(p.Kinds, store.EventKind(kind))
			}
			if follow {
				return printLive(a, s.FollowFeed(ctx, p), a.printFeedItem)
			}
			for p.After = cmp.Or(p.After, store.FeedOldest); ; {
				page, err := s.ReadFeed(ctx, p, 0)
				for _, item := range page.Items {
					err = cmp.Or(err, a.printFeedItem(item))
				}
				p.After = page.Next
				if err != nil || len(page.Items) == 0 {
					return err
				}
			}
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "wait for more, until interrupted")
	cmd.Flags().StringVar(&p.After, "after", "", "start after this `position`, or at oldest (default oldest, or now with --follow)")
	cmd.Flags().StringVar(&p.SessionID, "session", "", "only this session's events")
	cmd.Flags().StringVar(&p.Scope, "scope", "", "only events that name a channel of this bot or account")
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "only events of these `kinds`, such as entries_appended or fire_ended")
	return []*cobra.Command{cmd}
}

func (a *app) printFeedItem(item store.FeedItem) error {
	e := item.Event
	words := []string{item.Position, localTime(e.Time), string(e.Kind), e.SessionID}
	details := []string{e.Channel, e.SubjectID, e.New, e.Reason}
	switch {
	case item.Entry != nil:
		details = []string{entryLabel(item.Entry.Type, item.Entry.ToolName), item.Entry.Content}
	case item.Fire != nil:
		details = append(details, cmp.Or(item.Fire.Error, item.Fire.Reply))
	}
	for _, detail := range details {
		if detail != "" {
			words = append(words, cell(detail))
		}
	}
	return a.print(item, nil, strings.Join(words, "  "))
}

func (a *app) followHistory(ctx context.Context, s *store.Store, p store.HistoryParams) error {
	session, err := s.Session(ctx, p.SessionID)
	if err != nil {
		return err
	}
	return printLive(a, s.FollowHistory(ctx, p), func(e store.Entry) error {
		if err := a.printEntry(e); err != nil || a.json || !e.Inherited || e.Seq != session.InheritedEntries {
			return err
		}
		return a.printText("── forked from " + session.SourceID + " ──")
	})
}

// printLive shows each item as it comes. An interrupt is how it ends, so that is no failure.
func printLive[T any](a *app, items iter.Seq2[T, error], show func(T) error) error {
	for item, err := range items {
		if errors.Is(err, context.Canceled) {
			break
		}
		if err == nil {
			err = cmp.Or(show(item), a.stdout.Flush())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
