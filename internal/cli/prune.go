package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) pruneCommand() *cobra.Command {
	var (
		flags       config.Prune
		dryRun, yes bool
	)
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old sessions, and give their disk space back",
		Long: `Delete the sessions that are past any of the limits, and give their disk space
back. Any write to a session counts as use. One with a channel, a cron task or a
turn that is running, queued or undelivered is spared, and a fork keeps all that
it inherited. With no limit, those of the [prune] table in config.toml apply.

An age takes m (minutes), h, d, w, mo (30 days) or y. For one under a day, prune
asks first on a terminal. If --max-size is out of reach, no session is deleted
for it: prune says what holds the space, and exits with 1, as does a dry run.`,
		Example: `  stemma prune --older-than 6mo --dry-run
  stemma prune --keep 1000 --max-size 2GB`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
			limits := flags
			if !flags.HasLimit() {
				limits = a.config.Prune
				limits.ArchivedOnly, limits.Force = limits.ArchivedOnly || flags.ArchivedOnly, limits.Force || flags.Force
			}
			if !limits.HasLimit() {
				return fault.Invalidf("give a limit above zero: --older-than, --keep or --max-size, or a [prune] table in config.toml")
			}
			p := limits.Params()
			p.DryRun = dryRun
			if p.OlderThan > 0 && p.OlderThan < 24*time.Hour && a.stdinTTY && !dryRun && !yes {
				if err := a.confirmPrune(ctx, s, p); err != nil {
					return err
				}
			}
			return a.prune(ctx, s, p)
		}),
	}
	cmd.Flags().Func("older-than", "delete sessions not used for this `age`, such as 90d or 6mo (6m is minutes)", func(v string) error { return flags.OlderThan.UnmarshalText([]byte(v)) })
	cmd.Flags().UintVar(&flags.Keep, "keep", 0, "delete all but this many of the most recently used sessions")
	cmd.Flags().Func("max-size", "delete the oldest sessions until the database is this `size`, such as 2GB", func(v string) error { return flags.MaxSize.UnmarshalText([]byte(v)) })
	cmd.Flags().BoolVar(&flags.Force, "force", false, "if --max-size is out of reach, delete all that may go")
	cmd.Flags().BoolVar(&flags.ArchivedOnly, "archived-only", false, "spare every session that is not archived")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would go; for --max-size, an estimate")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first about an age under a day")
	return cmd
}

// confirmPrune asks about an age so short that it may have been meant as months.
func (a *app) confirmPrune(ctx context.Context, s *store.Store, p store.PruneParams) error {
	p.DryRun = true
	planned, err := s.Prune(ctx, p)
	if err != nil || len(planned.Sessions) == 0 {
		return err
	}
	fmt.Fprintf(a.stderr, "The cut-off is %s, only %v ago (m is minutes; months are mo). Delete %s? [y/N] ",
		describeCutoff(planned.Cutoff), p.OlderThan, textio.Count(len(planned.Sessions), "session", "sessions"))
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return cmp.Or(ctx.Err(), errors.New("nothing was deleted"))
	}
	return nil
}

func describeCutoff(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func (a *app) prune(ctx context.Context, s *store.Store, p store.PruneParams) error {
	pruned, err := s.Prune(ctx, p)
	if err != nil {
		return fmt.Errorf("prune stopped after deleting %s: %w", textio.Count(len(pruned.Sessions), "session", "sessions"), err)
	}
	if err := a.printPruned(pruned); err != nil || pruned.OutOfReach == nil || p.Force {
		return err
	}
	outcome := "is out of reach, so no session was deleted for it"
	switch {
	case p.DryRun:
		outcome = "is out of reach, so no session would be deleted for it"
	case slices.ContainsFunc(pruned.Sessions, func(s store.PrunedSession) bool { return s.Limit == "size" }):
		outcome = "proved out of reach, as the sessions deleted for it freed less than was estimated"
	}
	return errors.Join(a.stdout.Flush(),
		fmt.Errorf("%s %s (free what holds the space, or pass --force to go as far as possible)", byteSize(p.MaxBytes), outcome))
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
	if !p.Cutoff.IsZero() {
		summary += fmt.Sprintf("\nThe cut-off for a session's last use is %s.", describeCutoff(p.Cutoff))
	}
	if p.OutOfReach != nil {
		summary += "\n" + describeOutOfReach(p.OutOfReach)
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

var sparedFor = map[string]string{
	"channel": "has a channel", "cron_task": "has a cron task", "not_archived": "is not archived",
	"turn": "has a turn that is running, queued or undelivered",
}

func describeOutOfReach(out *store.OutOfReach) string {
	lines := []string{fmt.Sprintf("The limit on size is out of reach: about %s would remain.", byteSize(out.LeastBytes))}
	for _, h := range out.Holders {
		lines = append(lines, fmt.Sprintf("%9s  session %q, which %s", byteSize(h.Bytes), h.SessionID, sparedFor[h.SparedFor]))
	}
	lines = append(lines, fmt.Sprintf("%9s  the store's own tables and feed", byteSize(out.StoreBytes)))
	return strings.Join(lines, "\n")
}
