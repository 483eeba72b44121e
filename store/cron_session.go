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

// moveCronTask gives a task to another session, with its schedule and its fires.
func moveCronTask(tx *sqlite.Tx, id string, to sessionRef) error {
	if err := dropBacklog(tx, `t.id = ? AND t.archived`, id); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE cron_tasks SET archived = (SELECT archived_at IS NOT NULL FROM sessions WHERE pk = ?) WHERE id = ?`, to.PK, id); err != nil {
		return err
	}
	return tx.Exec(`UPDATE cron_tags SET value = ? WHERE task_id = ? AND key = 'sessionId'`, to.ID, id)
}
