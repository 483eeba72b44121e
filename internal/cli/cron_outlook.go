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

func (a *app) cronInfoCommand() *cobra.Command {
	var p store.CronOutlookParams
	cmd := &cobra.Command{
		Use:     "info TASK",
		Short:   "Show what a task is doing, when it will fire, and its last error in full",
		Example: `  stemma cron info "$task" --count 10`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.TaskID = args[0]
			task, err := s.CronTask(ctx, p.TaskID)
			if err != nil {
				return err
			}
			outlook, err := s.CronOutlook(ctx, p)
			if err != nil {
				return err
			}
			latest, err := s.ListFires(ctx, store.ListFiresParams{TaskID: p.TaskID, Limit: 1})
			if err != nil {
				return err
			}
			info := taskInfo{CronTask: task, Outlook: outlook}
			if len(latest.Fires) > 0 {
				info.LastFire = &latest.Fires[0]
			}
			return a.print(info, nil, info.text())
		}),
	}
	cmd.Flags().IntVarP(&p.Count, "count", "n", 3, "how many coming times to list, up to 1000")
	return cmd
}

type taskInfo struct {
	store.CronTask
	Outlook  store.CronOutlook `json:"outlook"`
	LastFire *store.Fire       `json:"last_fire,omitempty"`
}

func (t taskInfo) text() string {
	o := t.Outlook
	lines := []string{fmt.Sprintf("Task %q of session %q fires at %q in %s.", cmp.Or(t.Name, t.ID), t.SessionID, t.Expr, t.Zone), o.Summary}
	switch o.State {
	case store.CronDue:
		lines = append(lines, "Due since: "+zoneTime(o.NextTry, t.Zone))
	case store.CronRetrying:
		lines = append(lines, "Next try:  "+zoneTime(o.NextTry, t.Zone))
	default:
	}
	for _, at := range o.Times {
		lines = append(lines, "Fires at:  "+zoneTime(at.At, t.Zone))
	}
	if t.LastFire != nil {
		lines = append(lines, fmt.Sprintf("Last fire: %s, %s", zoneTime(t.LastFire.ScheduledAt, t.Zone), t.LastFire.State))
		o.Error = cmp.Or(o.Error, t.LastFire.Error)
	}
	for i, line := range lines {
		lines[i] = textio.EscapeLine(line)
	}
	return strings.Join(lines, "\n") + indented(o.Error)
}

// indented returns a text to go below a line, with each of its own lines indented.
func indented(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString("\n    " + textio.EscapeLine(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	return b.String()
}

// listedTask is a row of cron ls. Its JSON is the task's.
type listedTask struct {
	store.CronTask
	outlook store.CronOutlook
}

func listTasks(ctx context.Context, s *store.Store, p store.ListCronTasksParams) (rows []listedTask, next string, _ error) {
	page, err := s.ListCronTasks(ctx, p)
	if err != nil {
		return nil, "", err
	}
	for _, task := range page.Tasks {
		outlook, err := s.CronOutlook(ctx, store.CronOutlookParams{TaskID: task.ID, Count: 1})
		if errors.Is(err, store.ErrNotFound) { // it was removed meanwhile
			continue
		}
		if err != nil {
			return nil, "", err
		}
		rows = append(rows, listedTask{task, outlook})
	}
	return rows, page.Next, nil
}

func nextCell(o store.CronOutlook) string {
	text := cmp.Or(localTime(o.NextTry), string(o.State))
	switch {
	case o.Attempt > 1:
		return fmt.Sprintf("%s (attempt %d of %d)", text, o.Attempt, o.MaxAttempts)
	case o.State == store.CronDue:
		return text + " (due)"
	}
	return text
}
