package store

import "github.com/stemma-store/stemma/internal/sqlite"

// deleteCronTasks is the cron step of deleting a session.
func deleteCronTasks(tx *sqlite.Tx, session sessionRef) error {
	return tx.Exec(`DELETE FROM cron_tasks WHERE id IN (SELECT task_id FROM cron_tags WHERE session_id = ?)`, session.ID)
}

// archiveCronTasks pauses or resumes a session's tasks, apart from their own paused flag.
func archiveCronTasks(tx *sqlite.Tx, session sessionRef, archived bool) error {
	if err := dropBacklog(tx, `t.id IN (SELECT task_id FROM cron_tags WHERE session_id = ?) AND t.archived`, session.ID); err != nil {
		return err
	}
	return tx.Exec(`UPDATE cron_tasks SET archived = ? WHERE id IN (SELECT task_id FROM cron_tags WHERE session_id = ?)`, archived, session.ID)
}

// forkCronTasks is the cron step of a fork. A clone has no backlog: it is next
// due after now. A task with no time left is not cloned, and nor is an overdue one-shot.
func forkCronTasks(tx *sqlite.Tx, source, target sessionRef, mode ForkCron) error {
	switch mode {
	case ForkCronNone:
		return nil
	case ForkCronMove:
		if err := archiveCronTasks(tx, source, false); err != nil {
			return err
		}
		return tx.Exec(`UPDATE cron_tags SET value = ? WHERE session_id = ?`, target.ID, source.ID)
	}
	tasks, err := sessionCronTasks(tx, source.ID)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if t.NextAt.IsZero() || t.Once && !t.NextAt.After(tx.Now) {
			continue
		}
		t.ID, t.ClonedFrom, t.SessionID, t.Paused = newID(), t.ID, target.ID, t.Paused || mode == ForkCronPaused
		if err := putCronTask(tx, t); err != nil {
			return err
		}
	}
	return nil
}
