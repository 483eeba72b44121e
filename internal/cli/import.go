package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (a *app) importCommands() []*cobra.Command {
	var (
		opts  transcript.ImportOptions
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "import [PATH...]",
		Short: "Import transcripts, folders, agents' homes and bundles",
		Long: `Import finds sessions in files, folders and zip archives; "-" reads stdin. With
no PATH it looks where the agents keep them on this machine. It changes no
source, and importing again adds only what is new. It reads Stemma's own
bundles, and the transcripts of:

  ` + format.Programs() + `

From a damaged file it recovers what it can, and names the line of the rest. It
exits with 4 if a session is already here with other content, and with 2 if a
file cannot be read; the other sessions are imported all the same.

With --watch it goes on, and imports what the agents write until it is stopped.
A session that was removed here comes back only by an import of its PATH
without --watch.`,
		Example: `  stemma import
  stemma import --watch
  stemma import ~/.claude ~/.codex --dry-run
  stemma import harvest.stemma --keep-cron-active
  stemma import channels.json --agent claude --scope helpdesk`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, paths []string) (err error) {
			opts.Zone = cmp.Or(opts.Zone, hostZone())
			switch {
			case slices.Contains(paths, ""):
				return fault.Invalidf("a PATH is empty")
			case watch:
				return a.watch(ctx, s, paths, opts)
			case len(paths) == 0:
				opts.KeepRemoved = true
				paths, err = a.findHomes(opts.Format)
				if err != nil {
					return err
				}
			}
			report, err := a.runImport(ctx, s, paths, opts)
			if err != nil && len(report.Results)+len(report.Problems) == 0 {
				return err
			}
			return cmp.Or(a.printReport(report), a.stdout.Flush(), err)
		}),
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "go on importing as the files change, until interrupted")
	cmd.Flags().StringVar((*string)(&opts.Format), "format", "", "one of "+format.Names(format.Format.Imports)+" (default detected)")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "report what would happen, and write nothing")
	cmd.Flags().BoolVar(&opts.Strict, "strict", false, "refuse a session whose source is damaged")
	cmd.Flags().BoolVar(&opts.KeepCronActive, "keep-cron-active", false, "let imported cron tasks fire (default paused, as the old host may still fire them)")
	cmd.Flags().StringVar(&opts.Zone, "tz", "", "the IANA `zone` of kimi-code's cron tasks (default this machine's)")
	cmd.Flags().StringVar(&opts.Agent, "agent", "", "the agent whose sessions a channel map names")
	scopeFlag(cmd, &opts.Scope)
	return []*cobra.Command{cmd}
}

func (a *app) runImport(ctx context.Context, s *store.Store, paths []string, opts transcript.ImportOptions) (transcript.ImportReport, error) {
	progress, endProgress := a.progressBar()
	defer endProgress()
	opts.Progress = progress
	if len(paths) == 1 && isStdin(paths[0]) {
		return transcript.ImportReader(ctx, s, "stdin", a.stdin, opts)
	}
	return transcript.Import(ctx, s, paths, opts)
}

// progressBar draws nothing unless stderr is a terminal, nor after end.
func (a *app) progressBar() (progress func(done, total int64), end func()) {
	if !a.stderrTTY {
		return nil, func() {}
	}
	bar := progressbar.NewOptions64(1,
		progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription("importing"),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond))
	ended := false
	progress = func(done, total int64) {
		if ended {
			return
		}
		if total != bar.GetMax64() {
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(min(done, total-1)) // a full bar would not draw again if the total grew
	}
	return progress, sync.OnceFunc(func() {
		ended = true
		_ = bar.Clear()
	})
}

func isStdin(path string) bool { return path == "-" || path == "/dev/stdin" }

// findHomes shows and returns the places on this machine where agents have kept sessions.
func (a *app) findHomes(only transcript.Format) (paths []string, _ error) {
	homes, err := transcript.Homes(only)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, home := range homes {
		if !home.Exists {
			missing = append(missing, home.Path)
			continue
		}
		a.notef("found %s in %s", home.Program, textio.EscapeLine(home.Path))
		paths = append(paths, home.Path)
	}
	if len(paths) == 0 {
		return nil, fault.Invalidf("found no agent's sessions (give a PATH); looked for %s", strings.Join(missing, ", "))
	}
	return paths, nil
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
	a.noteProblems(r.Problems)
	if r.Refused() > 1 { // one is the command's error
		a.noteFailures(r.Results)
	}
	return a.print(r, nil, describeReport(r))
}

func (a *app) noteProblems(problems []transcript.ImportProblem) {
	for _, p := range problems {
		a.notef("%s", textio.EscapeLine(p.String()))
	}
}

func (a *app) noteFailures(results []transcript.ImportResult) {
	for _, r := range results {
		if r.Error != "" {
			a.notef("%s", textio.EscapeLine(fmt.Sprintf("%s: %s: %s", r.File, r.Status, r.Error)))
		}
	}
}

func describeReport(r transcript.ImportReport) string {
	var entries, leftOut, damage string
	if r.Records > 0 {
		entries = fmt.Sprintf("%d from %d records: %d added, %d already here", r.Entries, r.Records, r.EntriesAdded, r.EntriesPresent)
	}
	if r.Removed > 0 {
		leftOut = textio.Count(r.Removed, "session", "sessions") + " removed here (import a file by name to bring it back)"
	}
	if r.Lost+r.Repaired > 0 {
		damage = fmt.Sprintf("%d lost, %d repaired", r.Lost, r.Repaired)
	}
	text := fields("sessions", describeTally(r.Sessions), "left out", leftOut, "channels", describeTally(r.Channels), "entries", entries,
		"files", added(r.Files), "cron tasks", added(r.CronTasks), "damage", damage)
	if r.DryRun {
		text += "This was a dry run: nothing was written."
	}
	return text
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
