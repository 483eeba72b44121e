package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/store"
)

func (a *app) forkCommands() []*cobra.Command {
	return []*cobra.Command{a.forkCommand(), a.lineageCommand()}
}

func (a *app) forkCommand() *cobra.Command {
	var (
		p    store.ForkParams
		turn int64
		cmd  *cobra.Command
	)
	cmd = &cobra.Command{
		Use:   "fork ID",
		Short: "Fork a session, with its cron tasks and files, in one commit; print the fork's id",
		Example: `  stemma fork harvest --id harvest-b
  stemma fork harvest --turn 3 --cron paused --channel C042`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			if p.CWD != "" {
				p.CWD, err = absoluteCWD(p.CWD)
				if err != nil {
					return err
				}
			}
			p.SourceID = args[0]
			if cmd.Flags().Changed("turn") {
				p.Turn = &turn
			}
			session, err := s.Fork(ctx, p)
			if !a.json {
				for _, notice := range session.Notices {
					a.notef("%s", notice)
				}
			}
			return a.print(session, err, session.ID)
		}),
	}
	cmd.Flags().StringVar(&p.ID, "id", "", "the fork's id (default a ULID, or a UUID for a session of the Claude Agent SDK)")
	cmd.Flags().StringVar(&p.At, "at", "", "keep the history up to this `entry` (default the head)")
	cmd.Flags().Int64Var(&turn, "turn", 0, "keep the first `N` turns")
	cmd.MarkFlagsMutuallyExclusive("at", "turn")
	cmd.Flags().StringVar((*string)(&p.Cron), "cron", string(store.ForkCronCopy), "what to do with cron tasks: copy, paused, move or none")
	cmd.Flags().StringVar(&p.Channel, "channel", "", "point this channel at the fork")
	scopeFlag(cmd, &p.Scope)
	cmd.Flags().StringVar(&p.Title, "title", "", "the fork's title (default the source's)")
	cmd.Flags().StringVar(&p.CWD, "cwd", "", "the fork's working `directory` (default the source's)")
	jsonFlag(cmd, &p.Metadata, "metadata", "the fork's metadata, a `JSON` object (default the source's)")
	cmd.Flags().StringVar(&p.Key, "key", "", "an idempotency key, which makes a retry return the same fork")
	reasonFlag(cmd, &p.Reason)
	return cmd
}

func (a *app) lineageCommand() *cobra.Command {
	var whole bool
	cmd := &cobra.Command{
		Use:     "lineage ID",
		Short:   "Draw a session's ancestors and descendants",
		Example: "  stemma lineage harvest",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			list := s.Lineage
			if whole {
				list = s.Family
			}
			family, err := list(ctx, args[0])
			if err != nil || a.json {
				return table[store.Relative]{}.print(a, each(family, err))
			}
			// Each relative follows its source, which is the last one seen a level above.
			nodes, lastAt := make([]treeNode, len(family)), map[int]int{family[0].Depth - 1: noParent}
			for i, r := range family {
				lastAt[r.Depth], nodes[i] = i, treeNode{lastAt[r.Depth-1], describeRelative(r, args[0])}
			}
			return a.drawTree(nodes, true)
		}),
	}
	cmd.Flags().BoolVar(&whole, "family", false, "siblings and cousins too")
	return cmd
}

func describeRelative(r store.Relative, asked string) string {
	text := r.ID
	if r.Title != "" {
		text += "  " + cell(r.Title)
	}
	if r.SourceID != "" {
		text += fmt.Sprintf("  (forked after entry %d, %s)", r.Seq, localTime(r.ForkedAt))
	}
	if r.Gone {
		text += "  [gone]"
	}
	if r.Depth == 0 && r.ID == asked && !r.Gone {
		text += "  ← this session"
	}
	return text
}
