package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) doctorCommand() *cobra.Command {
	var (
		p               store.DoctorParams
		reindex, opened bool
	)
	examine := a.withStore(func(ctx context.Context, s *store.Store, _ []string) error {
		opened = true
		if reindex {
			if err := s.RebuildSearchIndex(ctx); err != nil {
				return err
			}
		}
		checkup, err := s.Doctor(ctx, p)
		if err != nil {
			return err
		}
		return a.printCheckup(checkup)
	})
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the store, and say what to do about what is wrong",
		Long: `Check SQLite's integrity, Stemma's invariants, files, the search index, leases,
instances and their logins, permissions, the WAL and the file system. It is safe
while the store is in use. It exits with 1 if anything is damaged; warnings, and
leftovers that the next sweep finishes, do not count.

Once any process has found the file damaged, none writes until a restore, or
until doctor finds it sound.`,
		Example: `  stemma doctor
  stemma doctor --fix`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := examine(cmd, args)
			if opened || !errors.Is(err, store.ErrCorrupt) {
				return err
			}
			return a.printCheckup(store.Checkup{Damaged: true, Checks: []string{"sqlite"}, Fixed: []store.Finding{}, Findings: []store.Finding{{
				Check: "sqlite", Severity: store.SeverityDamage, Problem: "the database cannot be opened at all: " + err.Error(),
				Advice: "restore a backup (stemma restore FILE), which keeps this file; with no backup, try .recover in the sqlite3 shell on a copy",
			}}})
		},
	}
	cmd.Flags().BoolVar(&p.Fix, "fix", false, "repair what can be repaired without losing anything")
	cmd.Flags().BoolVar(&reindex, "reindex", false, "first rebuild the search index, damaged or not")
	return cmd
}

// printCheckup returns an error if there is damage.
func (a *app) printCheckup(c store.Checkup) error {
	var text strings.Builder
	line := func(status, check, detail string) {
		fmt.Fprintln(&text, strings.TrimRight(fmt.Sprintf("%-9s %-12s %s", status, check, textio.EscapeLine(detail)), " "))
	}
	for _, check := range c.Checks {
		before := text.Len()
		for _, f := range c.Fixed {
			if f.Check == check {
				line("fixed", check, f.Problem)
			}
		}
		for _, f := range c.Findings {
			if f.Check == check {
				line(string(f.Severity), check, f.Problem)
				line("", "", "To do: "+f.Advice+".")
			}
		}
		if text.Len() == before {
			line("ok", check, "")
		}
	}
	if err := cmp.Or(a.print(c, nil, text.String()), a.stdout.Flush()); err != nil || !c.Damaged {
		return err
	}
	return store.ErrCorrupt
}
