package store

import (
	"time"

	"github.com/stemma-store/stemma/internal/schedule"
)

// comeTimes is what a claim makes of the times of a task that have come.
type comeTimes struct {
	latest  time.Time
	missed  int64     // the times before that
	skipped bool      // even the latest is too late to be delivered
	next    time.Time // zero if none is left
}

// timesCome decides for a claim at now, when the task is due. Claims and [Store.CronOutlook] both go by it.
func (t *dueTask) timesCome(when *schedule.Schedule, now time.Time) comeTimes {
	now = now.Add(-t.Delay)
	times := comeTimes{latest: t.NextAt}
	if !t.Once {
		until := now
		if !t.ExpiresAt.IsZero() && t.ExpiresAt.Before(now) {
			until = t.ExpiresAt
		}
		if count, last := when.Between(t.NextAt, until); count > 0 {
			times.missed, times.latest = count, last
		}
		times.next = nextBefore(when, now, t.ExpiresAt)
	}
	times.skipped = t.OnMissed == MissedSkip && now.Sub(times.latest) > skipAfter
	return times
}

// replan gives a task its first time from now, unless it is a one-shot that has fired.
func (t *dueTask) replan(when *schedule.Schedule, now time.Time) {
	if !t.Once || !t.NextAt.IsZero() {
		t.NextAt = nextBefore(when, now, t.ExpiresAt)
	}
}
