package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (a *app) importCommands() []*cobra.Command {
	var opts transcript.ImportOptions
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Import transcripts, folders, agents' homes and bundles",
		Long: `Import finds the sessions of Claude Code, Codex, pi, pigo, kandev and kimi-code,
and Stemma's own bundles, in files, folders and zip archives; "-" reads stdin.
It changes no source, and importing again adds only what is new.

From a damaged file it recovers what it can, and names the line of the rest. It
exits with 4 if a session is already here with other content, and with 2 if a
file cannot be read; the other sessions are imported all the same.`,
		Example: `  stemma import ~/.claude ~/.codex --dry-run
  stemma import harvest.stemma --keep-cron-active
  stemma import channels.json --agent claude --scope helpdesk`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			opts.Zone = cmp.Or(opts.Zone, hostZone())
			report, err := a.runImport(ctx, s, args, opts)
			if err != nil && len(report.Results)+len(report.Problems) == 0 {
				return err
			}
			return cmp.Or(a.printReport(report), a.stdout.Flush(), err)
		}),
	}
	cmd.Flags().StringVar((*string)(&opts.Format), "format", "", "claude, codex, pi, pigo, kandev, kimi, bundle or channels (default detected)")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "report what would happen, and write nothing")
	cmd.Flags().BoolVar(&opts.Strict, "strict", false, "refuse a session whose source is damaged")
	cmd.Flags().BoolVar(&opts.KeepCronActive, "keep-cron-active", false, "let imported cron tasks fire (default paused, as the old host may still fire them)")
	cmd.Flags().StringVar(&opts.Zone, "tz", "", "the IANA `zone` of kimi-code's cron tasks (default this machine's)")
	cmd.Flags().StringVar(&opts.Agent, "agent", "", "the agent whose sessions a channel map names")
	scopeFlag(cmd, &opts.Scope)
	return []*cobra.Command{cmd}
}

func (a *app) runImport(ctx context.Context, s *store.Store, paths []string, opts transcript.ImportOptions) (transcript.ImportReport, error) {
	if a.stderrTTY {
		bar := progressbar.NewOptions64(1,
			progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription("importing"),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond))
		defer func() { _ = bar.Clear() }()
		opts.Progress = func(done, total int64) {
			if total != bar.GetMax64() {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(min(done, total-1)) // a full bar would not draw again if the total grew
		}
	}
	switch {
	case slices.Contains(paths, ""):
		return transcript.ImportReport{}, fault.Invalidf("a PATH is empty")
	case len(paths) == 1 && (paths[0] == "-" || paths[0] == "/dev/stdin"):
		return transcript.ImportReader(ctx, s, "stdin", a.stdin, opts)
	}
	return transcript.Import(ctx, s, paths, opts)
}

// hostZone returns this machine's IANA zone, in which kimi-code reads its schedules, or else UTC.
func hostZone() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, after, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = after
	}
	name = strings.TrimPrefix(name, ":")
	if _, err := schedule.Zone(name); err != nil {
		return "UTC"
	}
	return name
}

// printReport writes what went wrong to stderr, and the totals to stdout.
func (a *app) printReport(r transcript.ImportReport) error {
	for _, p := range r.Problems {
		a.notef("%s", textio.EscapeLine(p.String()))
	}
	if r.Refused() > 1 { // one is the command's error
		for _, result := range r.Results {
			if result.Error != "" {
				a.notef("%s", textio.EscapeLine(fmt.Sprintf("%s: %s: %s", result.File, result.Status, result.Error)))
			}
		}
	}
	var entries, damage string
	if r.Records > 0 {
		entries = fmt.Sprintf("%d from %d records: %d added, %d already here", r.Entries, r.Records, r.EntriesAdded, r.EntriesPresent)
	}
	if r.Lost+r.Repaired > 0 {
		damage = fmt.Sprintf("%d lost, %d repaired", r.Lost, r.Repaired)
	}
	text := fields("sessions", describeTally(r.Sessions), "channels", describeTally(r.Channels), "entries", entries,
		"files", added(r.Files), "cron tasks", added(r.CronTasks), "damage", damage)
	if r.DryRun {
		text += "This was a dry run: nothing was written."
	}
	return a.print(r, nil, text)
}

func added(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n, " added")
}

func describeTally(t transcript.ImportTally) string {
	if t.Found == 0 {
		return ""
	}
	text := fmt.Sprintf("%d found: %d created, %d updated, %d unchanged", t.Found, t.Created, t.Updated, t.Unchanged)
	if t.Conflicts > 0 {
		text += fmt.Sprintf(", %d in conflict", t.Conflicts)
	}
	if t.Failed > 0 {
		text += fmt.Sprintf(", %d failed", t.Failed)
	}
	return text
}
