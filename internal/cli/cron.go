package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

func (a *app) cronCommands() []*cobra.Command {
	return []*cobra.Command{group("cron", "Prompt a session on a schedule", `  stemma cron add harvest "0 7 * * mon-fri" "Check the weather." --tz Europe/Berlin`,
		a.cronAddCommand(), a.cronLsCommand(), a.cronInfoCommand(), a.cronRmCommand(),
		a.cronSwitchCommand("pause", "Stop a task from firing", (*store.Store).PauseCronTask),
		a.cronSwitchCommand("resume", "Let a paused task fire again, from now on", (*store.Store).ResumeCronTask),
		a.cronNextCommand(), a.cronLogCommand(), a.cronClaimCommand(), a.cronRenewCommand(), a.cronAckCommand())}
}

func (a *app) cronAddCommand() *cobra.Command {
	var (
		p      store.AddCronTaskParams
		jitter time.Duration
		at     string
	)
	cmd := &cobra.Command{
		Use:   "add ID [EXPR] [PROMPT]",
		Short: "Add a task to a session, and print its id",
		Long: `Add a task to a session, and print its id. The prompt is the last argument, or else stdin.

EXPR is five fields (minute, hour, day of month, month, weekday), or one of
@hourly, @daily, @weekly, @monthly and @yearly. For a task that fires once,
give --at or --in in its place.

With --agent, 'stemma serve' runs each fire as a turn of the session. Without
it, a host takes the fires with 'stemma cron claim'.`,
		Example: `  stemma cron add harvest "0 7 * * mon-fri" "Check the weather." --tz Europe/Berlin
  stemma cron add harvest --in 90m "Check the press."
  stemma cron add harvest @daily "Sum up the day." --name digest --agent claude --channel C042`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			p.SessionID, p.Zone, args = args[0], cmp.Or(p.Zone, hostZone()), args[1:]
			switch oneTime := at != "" || p.In != 0; {
			case oneTime && len(args) > 1:
				return fault.Invalidf("give one of EXPR, --at and --in")
			case !oneTime && len(args) == 0:
				return fault.Invalidf("add needs EXPR, --at or --in")
			case !oneTime:
				p.Expr, args = args[0], args[1:]
			case at != "":
				p.At, err = parseLocalTime(at, p.Zone)
				if err != nil {
					return err
				}
			}
			p.Prompt, err = a.textArg(args, 0, "PROMPT")
			if err != nil {
				return err
			}
			p.JitterSeconds = int(math.Ceil(jitter.Seconds()))
			task, err := s.AddCronTask(ctx, p)
			if err != nil {
				return err
			}
			if _, err := a.config.Agent(task.Agent); task.Agent != "" && err != nil {
				a.notef("warning: serve cannot run this task yet: %v", err)
			}
			if c, err := s.Channel(ctx, task.Scope, task.Channel); err == nil && c.SessionID != task.SessionID {
				a.notef("warning: channel %q talks to session %q, whose agent will not see this task's replies", c.Channel, c.SessionID)
			}
			if !a.json {
				a.notef("%s", describeFirstFire(task))
			}
			return a.print(task, nil, task.ID)
		}),
	}
	zoneFlag(cmd, &p.Zone)
	cmd.Flags().StringVar(&at, "at", "", "fire once, at this `time`: RFC 3339, or 2027-03-01 09:00 in the task's zone")
	cmd.Flags().Func("in", "fire once, after this `duration`, such as 90m or 2d", func(v string) error {
		var age config.Age
		err := age.UnmarshalText([]byte(v))
		p.In = age.Duration()
		return err
	})
	cmd.MarkFlagsMutuallyExclusive("at", "in")
	cmd.Flags().BoolVar(&p.Once, "once", false, "fire at the first match only")
	cmd.Flags().StringVar(&p.Name, "name", "", "a name; if the session has a task by that name, it is replaced and keeps its id")
	pairsFlag(cmd, &p.Tags, "tag", "a tag, as `KEY=VALUE`; may be repeated")
	cmd.Flags().StringVar(&p.Agent, "agent", "", "the agent that serve runs for each fire")
	cmd.Flags().StringVar(&p.Channel, "channel", "", "the channel that the host should deliver to")
	scopeFlag(cmd, &p.Scope)
	cmd.Flags().BoolVar(&p.Paused, "paused", false, "add it paused")
	cmd.Flags().StringVar((*string)(&p.OnMissed), "on-missed", "merge", "merge missed times into one fire, or skip them")
	cmd.Flags().DurationVar(&jitter, "jitter", 0, "delay every fire by one amount, below this, that follows from the task's id")
	cmd.Flags().IntVar(&p.MaxAttempts, "max-attempts", 0, "how often a fire is offered (default 5)")
	timeFlag(cmd, &p.ExpiresAt, "expires", "schedule nothing after this `time`: RFC 3339, or from now, such as 168h")
	return cmd
}

// parseLocalTime reads a time that may lack its offset, and its seconds.
func parseLocalTime(text, zone string) (time.Time, error) {
	in, err := schedule.Zone(zone)
	if err != nil {
		return time.Time{}, err
	}
	if t, ok := schedule.ParseTime(text, in); ok {
		return t, nil
	}
	return time.Time{}, fault.Invalidf("--at %.64q is not a time such as 2027-03-01T09:00:00+01:00 or \"2027-03-01 09:00\"", text)
}

func describeFirstFire(t store.CronTask) string {
	switch {
	case t.NextAt.IsZero():
		return "It has expired."
	case t.Archived:
		return "Its session is archived. First fire, if unarchived by then: " + zoneTime(t.NextAt, t.Zone)
	case t.Paused:
		return "It is paused. First fire, if resumed by then: " + zoneTime(t.NextAt, t.Zone)
	}
	return "First fire: " + zoneTime(t.NextAt, t.Zone)
}

func (a *app) cronLsCommand() *cobra.Command {
	var (
		p     store.ListCronTasksParams
		limit uint
	)
	cmd := &cobra.Command{
		Use:     "ls [ID]",
		Short:   "List the tasks of a session, or of all",
		Example: "  stemma cron ls harvest\n  stemma cron ls --tag team=orchard",
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			p.SessionID = optionalArg(args, 0)
			return table[listedTask]{
				empty:  "no cron tasks",
				header: []string{"ID", "SESSION", "NAME", "SCHEDULE", "ZONE", "NEXT", "PROMPT"},
				row: func(t listedTask) []string {
					expr := t.Expr
					if t.Once {
						expr += " (once)"
					}
					return []string{t.ID, t.SessionID, t.Name, expr, t.Zone, nextCell(t.outlook), cell(t.Prompt)}
				},
			}.print(a, pages(limit, func(page string, size int) ([]listedTask, string, error) {
				p.Page, p.Limit = page, size
				return listTasks(ctx, s, p)
			}))
		}),
	}
	pairsFlag(cmd, &p.Tags, "tag", "only tasks with this tag, as `KEY=VALUE`; may be repeated")
	limitFlag(cmd, &limit)
	return cmd
}

func (a *app) cronRmCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm TASK",
		Short:   "Remove a task and its log",
		Example: `  stemma cron rm "$task"`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			return s.DeleteCronTask(ctx, args[0])
		}),
	}
}

func (a *app) cronSwitchCommand(name, short string, set func(*store.Store, context.Context, string) (store.CronTask, error)) *cobra.Command {
	return &cobra.Command{
		Use:     name + " TASK",
		Short:   short,
		Example: fmt.Sprintf(`  stemma cron %s "$task"`, name),
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) error {
			task, err := set(s, ctx, args[0])
			return a.print(task, err, "")
		}),
	}
}

func (a *app) cronNextCommand() *cobra.Command {
	var p store.NextCronTimesParams
	cmd := &cobra.Command{
		Use:     "next EXPR",
		Short:   "Print the times at which an expression fires",
		Example: `  stemma cron next "30 2 * * *" --tz America/New_York --from 2027-03-13T12:00:00Z --count 3`,
		RunE: func(_ *cobra.Command, args []string) error {
			p.Expr, p.Zone = args[0], cmp.Or(p.Zone, hostZone())
			times, err := store.NextCronTimes(p)
			for _, t := range times {
				err = cmp.Or(err, a.print(t, nil, zoneTime(t.At, p.Zone)))
			}
			return err
		},
	}
	zoneFlag(cmd, &p.Zone)
	timeFlag(cmd, &p.From, "from", "start after this `time`: RFC 3339, or from now, such as 24h (default now)")
	cmd.Flags().IntVarP(&p.Count, "count", "n", 5, "how many, up to 1000")
	return cmd
}

func zoneFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "tz", "", "the IANA `zone` of the expression's times (default this machine's)")
}

func timeFlag(cmd *cobra.Command, into *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(value string) (err error) {
		if fromNow, err := time.ParseDuration(value); err == nil {
			*into = time.Now().Add(fromNow)
			return nil
		}
		if age := new(config.Age); age.UnmarshalText([]byte(value)) == nil {
			*into = time.Now().Add(age.Duration())
			return nil
		}
		*into, err = time.Parse(time.RFC3339, value)
		if err != nil {
			return errors.New("it is neither a time such as 2027-03-14T09:00:00Z nor a duration such as 24h")
		}
		return nil
	})
}

// zoneTime shows a time on the clock of a schedule's own zone.
func zoneTime(t time.Time, name string) string {
	if zone, err := schedule.Zone(name); err == nil {
		t = t.In(zone)
	}
	return t.Format(time.RFC3339 + " Mon MST")
}
