package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// forkCronTasks is the cron step of a fork. If the fork takes a channel,
// that channel's move follows, and hands its tasks over to their clones.
func (f *forkCommit) forkCronTasks(tx *sqlite.Tx, source, target sessionRef, p ForkParams) error {
	if p.Cron == ForkCronNone {
		return nil
	}
	tasks, err := sessionCronTasks(tx, source.ID)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if p.Cron == ForkCronMove {
			err = f.moveTask(tx, t, target, p)
		} else {
			err = f.cloneTask(tx, t, target, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moveTask leaves a task that delivers to a channel which the source keeps.
func (f *forkCommit) moveTask(tx *sqlite.Tx, t CronTask, target sessionRef, p ForkParams) error {
	if t.Channel != "" && t.channel() != channelKeyOf(p.Scope, p.Channel) {
		c, _, err := lookUpChannel(tx, t.channel())
		if err != nil {
			return err
		}
		if c.SessionID == t.SessionID {
			f.tasks.noticef(t, "stays in session %q, with channel %q", t.SessionID, t.Channel)
			return nil
		}
	}
	return moveCronTask(tx, t.ID, target)
}

// cloneTask makes a clone with no backlog: it is next due after now. A task with
// no time left is not cloned, and nor is an overdue one-shot.
func (f *forkCommit) cloneTask(tx *sqlite.Tx, t CronTask, target sessionRef, p ForkParams) error {
	if t.NextAt.IsZero() || t.Once && !t.NextAt.After(tx.Now) {
		return nil
	}
	clone := t
	clone.ID, clone.ClonedFrom, clone.SessionID, clone.Paused = newID(), t.ID, target.ID, t.Paused || p.Cron == ForkCronPaused
	if t.Channel != "" && p.Channel != "" {
		clone.Scope, clone.Channel = cmp.Or(p.Scope, DefaultScope), p.Channel
	}
	if err := putCronTask(tx, clone); err != nil {
		return err
	}
	if !mayRunClone(tx, t, p) {
		return f.tasks.pause(tx, clone, "it has an agent, so resuming it needs the home's token")
	}
	if t.Channel == "" {
		return nil
	}
	doubled := slices.ContainsFunc(f.delivering, clone.sameJob) // the source may run one job for each of its channels
	if !clone.Paused {
		f.delivering = append(f.delivering, clone)
	}
	switch {
	case p.Channel == "":
		return f.tasks.pause(tx, clone, fmt.Sprintf("it delivers to channel %q, which the fork does not have", t.Channel))
	case doubled:
		return f.tasks.pause(tx, clone, fmt.Sprintf("channel %q gets this job from another task", clone.Channel))
	case clone.channel() != t.channel():
		f.tasks.noticef(clone, "delivers to channel %q in session %q, in place of %q", clone.Channel, target.ID, t.Channel)
	case clone.Paused:
		return f.tasks.pause(tx, t, fmt.Sprintf("channel %q has gone to the fork, whose clone is paused too", t.Channel))
	}
	return nil
}
