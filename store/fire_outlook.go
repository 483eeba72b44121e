package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// CronState is what a task is doing now.
type CronState string

// The states.
const (
	CronScheduled CronState = "scheduled" // it waits for its next time
	CronDue       CronState = "due"       // a claim would get its fire now
	CronRunning   CronState = "running"   // a host holds its fire
	CronRetrying  CronState = "retrying"  // an attempt has failed, and the next is not due yet
	CronPaused    CronState = "paused"
	CronArchived  CronState = "archived" // its session is
	CronEnded     CronState = "ended"    // it will not fire again
)

// CronOutlookParams names a task.
type CronOutlookParams struct {
	TaskID string
	// Count is how many coming times to list. It defaults to 3.
	Count int
}

// CronOutlook is what a task is doing, and when it will next fire.
type CronOutlook struct {
	State CronState `json:"state" enum:"scheduled,due,running,retrying,paused,archived,ended"`
	// Attempt is, of a fire that has been offered, the attempt that is running or else the one that comes next.
	Attempt     int `json:"attempt,omitempty"`
	MaxAttempts int `json:"max_attempts,omitempty"`
	// NextTry is when a claim next gets a fire of this task, new or tried before. It is past if the task is due.
	NextTry time.Time `json:"next_try,omitzero"`
	// Error is that of the open fire's last attempt that failed.
	Error string `json:"error,omitempty"`
	// Times are the new fires to come, with the task's jitter. Each takes place if the fire before it has ended by then.
	Times []CronTime `json:"times"`
	// Summary is the state as a sentence for people. It names no time.
	Summary string `json:"summary"`
}

// CronOutlook predicts what [Store.ClaimFires] will do with a task.
func (s *Store) CronOutlook(ctx context.Context, p CronOutlookParams) (CronOutlook, error) {
	if p.Count < 0 || p.Count > MaxPageSize {
		return CronOutlook{}, fault.Invalidf("count %d is not from 1 to %d", p.Count, MaxPageSize)
	}
	return read(ctx, s, func(tx *sqlite.Tx) (CronOutlook, error) {
		task, err := findCronTask(tx, p.TaskID)
		if err != nil {
			return CronOutlook{}, err
		}
		o, err := predictTask(tx, task, cmp.Or(p.Count, 3))
		if err != nil {
			return CronOutlook{}, err
		}
		o.Summary = cmp.Or(o.Summary, o.describe(task))
		return o, nil
	})
}

func predictTask(tx *sqlite.Tx, task CronTask, count int) (CronOutlook, error) {
	o := CronOutlook{Times: []CronTime{}}
	t, err := sqlite.Value[dueTask](tx, selectDueTasks+` WHERE t.id = ?`, task.ID)
	if err != nil {
		return o, err
	}
	// A claim plans a task anew if a clock far ahead of this one planned it.
	stranded, err := sqlite.Value[bool](tx, `SELECT planned_at > ? FROM cron_tasks WHERE pk = ?`, tx.Now.Add(clockReset), t.PK)
	if err != nil {
		return o, err
	}
	free := tx.Now // from when the task can open a new fire
	if t.Open {
		f, err := t.latestFire(tx)
		if err != nil {
			return o, err
		}
		f.Fire, err = showFire(tx, *f)
		if err != nil {
			return o, err
		}
		if stranded && f.RetryAt.After(tx.Now) {
			f.RetryAt = tx.Now
		}
		free = o.addOpenFire(f, tx.Now)
	}
	when, err := schedule.Parse(t.Expr, t.Zone)
	switch {
	case task.Ended:
	case task.Paused:
		o.State, o.NextTry = CronPaused, time.Time{}
	case task.Archived:
		o.State, o.NextTry = CronArchived, time.Time{}
	case err != nil:
		o.State, o.Summary = CronPaused, sentence("A claim on this machine will pause it", err.Error())
	default:
		if stranded {
			t.replan(when, tx.Now)
		}
		o.addNewFires(t, when, tx.Now, free, count)
	}
	o.State = cmp.Or(o.State, CronEnded)
	return o, nil
}

// addOpenFire returns the earliest time at which the fire can make way for another.
func (o *CronOutlook) addOpenFire(f *fireRow, now time.Time) time.Time {
	o.Error = f.Error
	if f.State == FireClaimed {
		if !f.over(f.LeaseExpiresAt, now) {
			o.State, o.Attempt, o.MaxAttempts = CronRunning, f.Attempts, f.MaxAttempts
			return now
		}
		o.Error = leaseExpiredError
		if f.LeasedAt.After(now.Add(clockSlack)) { // the clock was set back, so a claim does not wait
			f.RetryAt = now
		}
	}
	if f.Attempts < f.MaxAttempts { // otherwise the next claim only records that it has failed
		o.State, o.Attempt, o.MaxAttempts, o.NextTry = CronRetrying, f.Attempts+1, f.MaxAttempts, f.RetryAt
		if !f.RetryAt.After(now) {
			o.State = CronDue
		}
	}
	return laterOf(now, f.RetryAt)
}

const leaseExpiredError = "its lease expired with no acknowledgement"

// addNewFires follows a task's times as claims would, the first of them at free.
func (o *CronOutlook) addNewFires(t dueTask, when *schedule.Schedule, now, free time.Time, count int) {
	for at := free; !t.NextAt.IsZero() && len(o.Times) < count; {
		due := t.NextAt.Add(t.Delay)
		at = laterOf(at, due)
		times := t.timesCome(when, at)
		t.NextAt = times.next
		switch {
		case times.skipped:
		case o.State == "" && at.Equal(now):
			o.State, o.NextTry = CronDue, due
		case o.State == "":
			o.State, o.NextTry = CronScheduled, at
			fallthrough
		case !at.Equal(free): // what an open fire holds up has no time of its own
			o.Times = append(o.Times, CronTime{at.UTC(), at.In(when.Zone())})
		}
	}
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (o *CronOutlook) describe(task CronTask) string {
	attempt := fmt.Sprintf("Attempt %d of %d", o.Attempt, o.MaxAttempts)
	reason := "no host has claimed it"
	if task.Agent != "" {
		reason = "stemma serve has not started it"
	}
	switch o.State {
	case CronScheduled:
		return "It waits for its next time."
	case CronDue:
		if o.Attempt > 1 {
			return fmt.Sprintf("%s is due, and %s.", attempt, reason)
		}
		return fmt.Sprintf("It is due, and %s.", reason)
	case CronRunning:
		return attempt + " is running."
	case CronRetrying:
		return attempt + " is next, as the last one failed."
	case CronPaused:
		return "It is paused."
	case CronArchived:
		return "It does not fire while its session is archived."
	}
	return "It will not fire again."
}
