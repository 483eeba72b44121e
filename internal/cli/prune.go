package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) pruneCommand() *cobra.Command {
	var (
		limits config.Prune
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old sessions, and give their disk space back",
		Long: `Delete the sessions that are past any of the limits, and give their disk space
back. A session with a channel, a cron task or a running turn is spared, and a
fork keeps all that it inherited. With no limit, those of the [prune] table in
config.toml apply.`,
		Example: `  stemma prune --older-than 90d --dry-run
  stemma prune --keep 1000 --max-size 2GB`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			if !limits.HasLimit() {
				archivedOnly := limits.ArchivedOnly
				limits = a.config.Prune
				limits.ArchivedOnly = limits.ArchivedOnly || archivedOnly
			}
			if !limits.HasLimit() {
				return fault.Invalidf("give a limit above zero: --older-than, --keep or --max-size, or a [prune] table in config.toml")
			}
			p := limits.Params()
			p.DryRun = dryRun
			pruned, err := s.Prune(ctx, p)
			if err != nil {
				return fmt.Errorf("prune stopped after deleting %s: %w", textio.Count(len(pruned.Sessions), "session", "sessions"), err)
			}
			return a.printPruned(pruned)
		}),
	}
	cmd.Flags().Func("older-than", "delete sessions not updated for this `age`, such as 90d", func(v string) error { return limits.OlderThan.UnmarshalText([]byte(v)) })
	cmd.Flags().UintVar(&limits.Keep, "keep", 0, "delete all but this many of the most recently updated sessions")
	cmd.Flags().Func("max-size", "delete the oldest sessions until the database is this `size`, such as 2GB", func(v string) error { return limits.MaxSize.UnmarshalText([]byte(v)) })
	cmd.Flags().BoolVar(&limits.ArchivedOnly, "archived-only", false, "spare every session that is not archived")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would go; for --max-size, an estimate")
	return cmd
}

func (a *app) printPruned(p store.Pruned) error {
	if a.json {
		return a.printJSON(p)
	}
	count := textio.Count(len(p.Sessions), "session", "sessions")
	summary := fmt.Sprintf("Deleted %s. The database went from %s to %s.", count, byteSize(p.BytesBefore), byteSize(p.BytesAfter))
	if p.DryRun {
		summary = fmt.Sprintf("Would delete %s. The database is %s.", count, byteSize(p.BytesBefore))
	}
	if p.Spared > 0 {
		summary += fmt.Sprintf(" Spared %d still in use.", p.Spared)
	}
	list := table[store.PrunedSession]{
		empty:  "Nothing to prune.",
		header: []string{"ID", "UPDATED", "LIMIT", "TITLE"},
		row: func(s store.PrunedSession) []string {
			return []string{s.ID, localTime(s.UpdatedAt), s.Limit, cell(s.Title)}
		},
	}
	return cmp.Or(list.print(a, each(p.Sessions, nil)), a.printText(summary))
}
