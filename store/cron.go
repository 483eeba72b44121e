package store

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// SessionTag is the tag that links a cron task to its session.
const SessionTag = "sessionId"

const maxTags = 64

// CronTask is a prompt for a session, on a schedule.
type CronTask struct {
	ID        string `json:"id"`
	SessionID string `json:"session_id"`
	Name      string `json:"name,omitempty"`
	Expr      string `json:"expr"`
	Zone      string `json:"zone"`
	Prompt    string `json:"prompt"`
	Once      bool   `json:"once"`
	Paused    bool   `json:"paused"`
	// Agent is who should answer, and Channel where the answer should go.
	Agent   string `json:"agent,omitempty"`
	Scope   string `json:"scope,omitempty"`
	Channel string `json:"channel,omitempty"`
	// Tags include [SessionTag].
	Tags map[string]string `json:"tags"`
	// ClonedFrom is the id of the task that a fork copied to make this one.
	ClonedFrom string    `json:"cloned_from,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	NextAt     time.Time `json:"next_at,omitzero"`
}

// AddCronTaskParams describes a task.
type AddCronTaskParams struct {
	SessionID string `json:"-"`
	// Name, if the session has a task by that name, updates that task.
	Name string `json:"name,omitempty"`
	Expr string `json:"expr"`
	// Zone is an IANA name. It defaults to UTC.
	Zone    string            `json:"zone,omitempty"`
	Prompt  string            `json:"prompt"`
	Once    bool              `json:"once,omitempty"`
	Paused  bool              `json:"paused,omitempty"`
	Agent   string            `json:"agent,omitempty"`
	Scope   string            `json:"scope,omitempty"`
	Channel string            `json:"channel,omitempty"`
	Tags    map[string]string `json:"tags,omitempty"`
}

func (p *AddCronTaskParams) check() error {
	if strings.TrimSpace(p.Prompt) == "" {
		return fault.Invalidf("prompt is empty")
	}
	if len(p.Tags) > maxTags {
		return fault.TooLargef("there are %d tags; the limit is %d", len(p.Tags), maxTags)
	}
	for key, value := range p.Tags {
		if err := cmp.Or(checkID("tag key", key), checkName("tag value", value)); err != nil {
			return err
		}
		if key == SessionTag && value != p.SessionID {
			return fault.Invalidf("tag %s must be the task's own session, %q", SessionTag, p.SessionID)
		}
	}
	return cmp.Or(checkName("name", p.Name), checkName("expr", p.Expr), checkName("zone", p.Zone), checkText("prompt", p.Prompt),
		checkName("agent", p.Agent), checkName("scope", p.Scope), checkName("channel", p.Channel))
}

// AddCronTask stores a task and its tags in one commit. A task that it updates
// keeps its id, and stays paused if it was.
func (s *Store) AddCronTask(ctx context.Context, p AddCronTaskParams) (CronTask, error) {
	if err := p.check(); err != nil {
		return CronTask{}, err
	}
	task := CronTask{
		SessionID: p.SessionID, Name: p.Name, Expr: p.Expr, Zone: cmp.Or(p.Zone, "UTC"), Prompt: p.Prompt,
		Once: p.Once, Paused: p.Paused, Agent: p.Agent, Channel: p.Channel, Tags: p.Tags,
	}
	if p.Channel != "" {
		task.Scope = cmp.Or(p.Scope, DefaultScope)
	}
	return write(ctx, s, func(tx *sqlite.Tx) (CronTask, error) {
		if _, err := findSession(tx, p.SessionID); err != nil {
			return CronTask{}, err
		}
		old, err := sqlite.Value[CronTask](tx, `
			SELECT t.id, t.paused FROM cron_tags owner JOIN cron_tasks t ON t.id = owner.task_id
			WHERE owner.session_id = ?1 AND t.name = ?2 AND ?2 <> ''`, p.SessionID, p.Name)
		if err != nil {
			return CronTask{}, err
		}
		task.ID, task.Paused = orNewID(old.ID), task.Paused || old.Paused
		if err := putCronTask(tx, task); err != nil {
			return CronTask{}, err
		}
		return findCronTask(tx, task.ID)
	})
}

// putCronTask inserts or updates a task, which is next due at its first time from now.
func putCronTask(tx *sqlite.Tx, t CronTask) error {
	when, err := schedule.Parse(t.Expr, t.Zone)
	if err != nil {
		return err
	}
	if err := tx.Exec(`
		INSERT INTO cron_tasks (id, name, expr, zone, prompt, once, paused, agent, scope, channel, next_at, cloned_from, created_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
		ON CONFLICT (id) DO UPDATE SET
			expr = ?3, zone = ?4, prompt = ?5, once = ?6, paused = ?7, agent = ?8, scope = ?9, channel = ?10,
			next_at = iif(expr = ?3 AND zone = ?4, next_at, ?11)`,
		t.ID, t.Name, t.Expr, t.Zone, t.Prompt, t.Once, t.Paused, t.Agent, t.Scope, t.Channel,
		when.Next(tx.Now), sqlite.Null(t.ClonedFrom), tx.Now); err != nil {
		return err
	}
	tags := map[string]string{}
	maps.Copy(tags, t.Tags)
	tags[SessionTag] = t.SessionID
	encoded, err := json.Marshal(tags)
	if err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM cron_tags WHERE task_id = ?`, t.ID); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO cron_tags (task_id, key, value) SELECT ?, key, value FROM json_each(?)`, t.ID, json.RawMessage(encoded))
}

// CronTask returns the task with this id.
func (s *Store) CronTask(ctx context.Context, id string) (CronTask, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (CronTask, error) { return findCronTask(tx, id) })
}

// ListCronTasksParams filters a list. The zero value lists every task.
type ListCronTasksParams struct {
	SessionID string
	// Tags must all match.
	Tags  map[string]string
	Limit int
	Page  string // the Next of the page before
}

// CronTaskPage is part of a list. Next is empty on the last page.
type CronTaskPage struct {
	Tasks []CronTask `json:"tasks"`
	Next  string     `json:"next,omitempty"`
}

// ListCronTasks returns tasks, oldest first.
func (s *Store) ListCronTasks(ctx context.Context, p ListCronTasksParams) (CronTaskPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return CronTaskPage{}, err
	}
	after, err := parsePage(p.Page, int64(0))
	if err != nil {
		return CronTaskPage{}, err
	}
	wanted, err := json.Marshal(p.Tags)
	if err != nil {
		return CronTaskPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (CronTaskPage, error) {
		ofSession := `?1 = ''`
		if p.SessionID != "" {
			if _, err := findSession(tx, p.SessionID); err != nil {
				return CronTaskPage{}, err
			}
			ofSession = `owner.session_id = ?1`
		}
		rows, err := sqlite.Select[cronRow](tx, selectCronTasks+`
			WHERE `+ofSession+` AND t.pk > ?2 AND NOT EXISTS (
				SELECT 1 FROM json_each(nullif(?3, 'null')) wanted
				WHERE wanted.value IS NOT (SELECT value FROM cron_tags WHERE task_id = t.id AND key = wanted.key))
			ORDER BY t.pk LIMIT ?4`, p.SessionID, after, json.RawMessage(wanted), size+1)
		if err != nil {
			return CronTaskPage{}, err
		}
		rows, next := cutPage(rows, size, func(r cronRow) int64 { return r.PK })
		tasks, err := cronTasksOf(rows)
		return CronTaskPage{tasks, next}, err
	})
}

// PauseCronTask stops a task from firing.
func (s *Store) PauseCronTask(ctx context.Context, id string) (CronTask, error) {
	return s.setPaused(ctx, id, true)
}

// ResumeCronTask undoes [Store.PauseCronTask].
func (s *Store) ResumeCronTask(ctx context.Context, id string) (CronTask, error) {
	return s.setPaused(ctx, id, false)
}

func (s *Store) setPaused(ctx context.Context, id string, paused bool) (CronTask, error) {
	return write(ctx, s, func(tx *sqlite.Tx) (CronTask, error) {
		if err := tx.Exec(`UPDATE cron_tasks SET paused = ? WHERE id = ?`, paused, id); err != nil {
			return CronTask{}, err
		}
		return findCronTask(tx, id)
	})
}

// DeleteCronTask removes a task.
func (s *Store) DeleteCronTask(ctx context.Context, id string) error {
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		if _, err := findCronTask(tx, id); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM cron_tasks WHERE id = ?`, id)
	})
}

func deleteCronTasks(tx *sqlite.Tx, session sessionRef) error {
	return tx.Exec(`DELETE FROM cron_tasks WHERE id IN (SELECT task_id FROM cron_tags WHERE session_id = ?)`, session.ID)
}

// forkCronTasks is the cron step of a fork. A clone has no backlog: it is next due after now.
func forkCronTasks(tx *sqlite.Tx, source, target sessionRef, mode ForkCron) error {
	switch mode {
	case ForkCronNone:
		return nil
	case ForkCronMove:
		return tx.Exec(`UPDATE cron_tags SET value = ? WHERE session_id = ?`, target.ID, source.ID)
	}
	tasks, err := sessionCronTasks(tx, source.ID)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		t.ID, t.ClonedFrom, t.SessionID, t.Paused = newID(), t.ID, target.ID, t.Paused || mode == ForkCronPaused
		if err := putCronTask(tx, t); err != nil {
			return err
		}
	}
	return nil
}

type cronRow struct {
	CronTask
	PK       int64
	TagsJSON json.RawMessage
}

const selectCronTasks = `
	SELECT t.pk, t.id, owner.value AS session_id, t.name, t.expr, t.zone, t.prompt, t.once, t.paused,
	       t.agent, t.scope, t.channel, t.cloned_from, t.created_at, t.next_at,
	       (SELECT json_group_object(key, value) FROM cron_tags WHERE task_id = t.id) AS tags_json
	FROM cron_tasks t JOIN cron_tags owner ON owner.task_id = t.id AND owner.key = 'sessionId'`

func cronTasksOf(rows []cronRow) ([]CronTask, error) {
	tasks := make([]CronTask, len(rows))
	for i, row := range rows {
		tasks[i] = row.CronTask
		if err := json.Unmarshal(row.TagsJSON, &tasks[i].Tags); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func sessionCronTasks(tx *sqlite.Tx, sessionID string) ([]CronTask, error) {
	rows, err := sqlite.Select[cronRow](tx, selectCronTasks+` WHERE owner.session_id = ? ORDER BY t.pk`, sessionID)
	if err != nil {
		return nil, err
	}
	return cronTasksOf(rows)
}

func findCronTask(tx *sqlite.Tx, id string) (CronTask, error) {
	row, found, err := sqlite.Get[cronRow](tx, selectCronTasks+` WHERE t.id = ?`, id)
	if err != nil || !found {
		return CronTask{}, cmp.Or(err, fault.NotFoundf("cron task %.600q does not exist", id))
	}
	err = json.Unmarshal(row.TagsJSON, &row.Tags)
	return row.CronTask, err
}
