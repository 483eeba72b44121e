package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The events of tasks that a fork, a reset or a move of their channel has changed. SubjectID is the task.
const (
	EventTaskMoved  EventKind = "task_moved" // session ids
	EventTaskPaused EventKind = "task_paused"
)

// ResetCron says what a reset does with the cron tasks that deliver to its channel.
type ResetCron string

// The choices. The zero value moves.
const (
	ResetCronMove  ResetCron = "move"  // give them to the new session
	ResetCronKeep  ResetCron = "keep"  // leave them in the old session, still firing
	ResetCronPause ResetCron = "pause" // leave them in the old session, paused
)

func (c ResetCron) check() error {
	if !slices.Contains([]ResetCron{"", ResetCronMove, ResetCronKeep, ResetCronPause}, c) {
		return fault.Invalidf("cron %.64q is not one of move, keep, pause", c)
	}
	return nil
}

func (t *CronTask) channel() channelKey { return channelKey{t.Scope, t.Channel} }

// live reports whether the task will fire again, as things stand.
func (t *CronTask) live() bool { return !t.Paused && !t.Archived && !t.Ended }

// sameJob reports whether two tasks would look like the same job to their channel.
func (t *CronTask) sameJob(other CronTask) bool {
	return t.Channel != "" && t.channel() == other.channel() &&
		(t.Name != "" && t.Name == other.Name || t.Expr == other.Expr && t.Zone == other.Zone && t.Prompt == other.Prompt)
}

// taskChanges collects what one commit does to tasks because their channels changed.
type taskChanges struct {
	moved, paused int
	notices       []string
}

func (c *taskChanges) noticef(t CronTask, format string, args ...any) {
	c.notices = append(c.notices, fmt.Sprintf("cron task %q ", cmp.Or(t.Name, t.ID))+fmt.Sprintf(format, args...))
}

// channelTasks returns the tasks that go with a channel: all that deliver to it
// from the session that it is leaving, and those still live in the sessions that
// it had before. A session that only reports to the channel keeps its tasks.
// Those of the session that it is leaving come first: of two for one job, the first goes on.
func channelTasks(tx *sqlite.Tx, key channelKey, leaving string) ([]CronTask, error) {
	tasks, err := tasksDeliveringTo(tx, key)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	earlier, err := sessionsThatHad(tx, key)
	var current, leftBehind []CronTask
	for _, t := range tasks {
		switch {
		case t.SessionID == leaving && !t.Ended:
			current = append(current, t)
		case t.live() && slices.Contains(earlier, t.SessionID):
			leftBehind = append(leftBehind, t)
		}
	}
	return append(current, leftBehind...), err
}

func sessionsThatHad(tx *sqlite.Tx, key channelKey) ([]string, error) {
	return sqlite.Select[string](tx, `
		SELECT s.id FROM events e JOIN sessions s ON s.pk = e.session
		WHERE e.kept AND e.channel = ? AND e.scope = ? AND e.kind = 'channel_moved'`, key.Channel, key.Scope)
}

// followDeclaredTask is for a host that declares a task at each start, in a session that
// the task's channel has since left. The declaration goes to where the task is now.
func followDeclaredTask(tx *sqlite.Tx, t *CronTask) error {
	if t.Name == "" || t.Channel == "" {
		return nil
	}
	c, _, err := lookUpChannel(tx, t.channel())
	if err != nil || c.SessionID == t.SessionID {
		return err
	}
	tasks, err := tasksDeliveringTo(tx, t.channel())
	if err != nil || !slices.ContainsFunc(tasks, func(o CronTask) bool { return o.SessionID == c.SessionID && o.Name == t.Name }) {
		return err
	}
	earlier, err := sessionsThatHad(tx, t.channel())
	if slices.Contains(earlier, t.SessionID) {
		t.SessionID = c.SessionID
	}
	return err
}

func tasksDeliveringTo(tx *sqlite.Tx, key channelKey) ([]CronTask, error) {
	args := []any{key.Channel, key.Scope}
	inGrant := granted(tx, taskSession, &args)
	rows, err := sqlite.Select[cronRow](tx, selectCronTasks+` WHERE t.channel = ? AND t.scope = ? AND t.channel <> ''`+inGrant+` ORDER BY t.pk`, args...)
	if err != nil {
		return nil, err
	}
	return cronTasksOf(rows)
}

// resetCronTasks is the cron step of a reset.
func resetCronTasks(tx *sqlite.Tx, key channelKey, fromID string, to sessionRef, mode ResetCron) (changes taskChanges, err error) {
	var tasks []CronTask
	switch {
	case mode == ResetCronKeep:
	case fromID != "":
		tasks, err = channelTasks(tx, key, fromID)
	default: // the host has kept the channel's map itself, so any of the sessions may have had it
		tasks, err = tasksDeliveringTo(tx, key)
		tasks = slices.DeleteFunc(tasks, func(t CronTask) bool { return !t.live() })
	}
	if err != nil {
		return changes, err
	}
	if mode != ResetCronPause {
		err = changes.follow(tx, tasks, to)
		return changes, err
	}
	for _, t := range tasks {
		if err := changes.pause(tx, t, fmt.Sprintf("channel %q was reset", key.Channel)); err != nil {
			return changes, err
		}
	}
	return changes, nil
}

// follow gives a channel's tasks to the session that now has the channel. Where
// that has its own copy of a job, the copy takes over and the task is paused.
func (c *taskChanges) follow(tx *sqlite.Tx, tasks []CronTask, to sessionRef) error {
	if len(tasks) == 0 {
		return nil
	}
	own, err := sessionCronTasks(tx, to.ID)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		i := slices.IndexFunc(own, func(o CronTask) bool { return !o.Ended && o.sameJob(t) && o.SessionID != t.SessionID })
		switch {
		case t.SessionID == to.ID:
		case i >= 0:
			err = cmp.Or(admitHandOver(tx, t, own[i]), c.handOver(tx, t, own[i].ID))
		default:
			nameTaken := t.Name != "" && slices.ContainsFunc(own, func(o CronTask) bool { return o.Name == t.Name })
			err = c.move(tx, t, to, nameTaken)
			own = append(own, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *taskChanges) move(tx *sqlite.Tx, t CronTask, to sessionRef, nameTaken bool) error {
	if err := moveCronTask(tx, t.ID, to); err != nil {
		return err
	}
	c.moved++
	c.noticef(t, "moved from session %q to %q, with channel %q", t.SessionID, to.ID, t.Channel)
	if nameTaken {
		if err := tx.Exec(`UPDATE cron_tasks SET name = name || '-' || id WHERE id = ?`, t.ID); err != nil {
			return err
		}
	}
	return record(tx, to, Event{Kind: EventTaskMoved, Scope: t.Scope, Channel: t.Channel, SubjectID: t.ID, Old: t.SessionID, New: to.ID})
}

// handOver pauses a task, and has a copy of it go on in its place: with the time
// that was due and the fire that was open, so that neither is lost or repeated.
func (c *taskChanges) handOver(tx *sqlite.Tx, t CronTask, copyID string) error {
	if t.Paused {
		return nil
	}
	if err := dropBacklog(tx, `t.id = ? AND t.paused`, copyID); err != nil {
		return err
	}
	if err := tx.Exec(`
		UPDATE cron_tasks AS copy
		SET paused = 0, next_at = iif((copy.expr, copy.zone) = (t.expr, t.zone) AND NOT t.archived, t.next_at, copy.next_at)
		FROM cron_tasks t WHERE t.id = ? AND copy.id = ?`, t.ID, copyID); err != nil {
		return err
	}
	if err := handOverFire(tx, t.ID, copyID); err != nil {
		return err
	}
	return c.pause(tx, t, "its copy "+copyID+" now delivers to the channel")
}

func handOverFire(tx *sqlite.Tx, fromID, toID string) error {
	moved, err := tx.Change(`
		UPDATE cron_fires SET task = copy.pk, number = copy.fires + 1
		FROM cron_tasks t, cron_tasks copy
		WHERE t.id = ? AND copy.id = ? AND t.retry_at IS NOT NULL AND copy.retry_at IS NULL
		  AND cron_fires.task = t.pk AND cron_fires.number = t.fires`, fromID, toID)
	if err != nil || moved == 0 {
		return err
	}
	if err := tx.Exec(`UPDATE cron_tasks SET fires = fires + 1, retry_at = (SELECT retry_at FROM cron_tasks WHERE id = ?) WHERE id = ?`, fromID, toID); err != nil {
		return err
	}
	return tx.Exec(`UPDATE cron_tasks SET retry_at = NULL WHERE id = ?`, fromID)
}

func (c *taskChanges) pause(tx *sqlite.Tx, t CronTask, reason string) error {
	if t.Paused || t.Ended {
		return nil
	}
	session, err := findSession(tx, t.SessionID)
	if err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE cron_tasks SET paused = 1 WHERE id = ?`, t.ID); err != nil {
		return err
	}
	c.paused++
	c.noticef(t, "is paused in session %q: %s", t.SessionID, reason)
	return record(tx, session.sessionRef, Event{Kind: EventTaskPaused, Scope: t.Scope, Channel: t.Channel, SubjectID: t.ID, Reason: reason})
}

// pauseIfDoubled pauses a task that has just been copied in, if its channel gets that job already.
func (c *taskChanges) pauseIfDoubled(tx *sqlite.Tx, t CronTask) error {
	if t.Channel == "" {
		return nil
	}
	others, err := tasksDeliveringTo(tx, t.channel())
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(others, func(o CronTask) bool { return o.ID != t.ID && o.live() && o.sameJob(t) }); i >= 0 {
		return c.pause(tx, t, fmt.Sprintf("channel %q already gets this job from task %s", t.Channel, others[i].ID))
	}
	return nil
}
