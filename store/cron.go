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

const (
	maxTags          = 64
	maxJitterSeconds = 24 * 60 * 60
	defaultAttempts  = 5
	maxAttempts      = 100
)

// MissedPolicy says what becomes of the times at which a task could not fire.
type MissedPolicy string

// The policies. The zero value merges.
const (
	MissedMerge MissedPolicy = "merge" // one fire, for the latest, counts the others
	MissedSkip  MissedPolicy = "skip"  // only the latest fires, and only if it is at most five minutes late
)

// FirePolicy adjusts when a task fires and how hard it tries. Every field is optional.
type FirePolicy struct {
	OnMissed MissedPolicy `json:"on_missed,omitempty" enum:"merge,skip"`
	// JitterSeconds delays all the task's fires by one amount, below this, that follows from its id.
	JitterSeconds int `json:"jitter_seconds,omitempty"`
	// MaxAttempts is how often a fire is offered. It defaults to 5.
	MaxAttempts int `json:"max_attempts,omitempty"`
	// ExpiresAt ends the task: no later time is scheduled.
	ExpiresAt time.Time `json:"expires_at,omitzero" required:"false"`
}

func (p *FirePolicy) check() error {
	switch {
	case p.OnMissed != "" && p.OnMissed != MissedMerge && p.OnMissed != MissedSkip:
		return fault.Invalidf("on_missed %.64q is not one of merge, skip", p.OnMissed)
	case p.JitterSeconds < 0 || p.JitterSeconds > maxJitterSeconds:
		return fault.Invalidf("jitter of %d seconds is not from 0 to %d (a day)", p.JitterSeconds, maxJitterSeconds)
	case p.MaxAttempts < 0 || p.MaxAttempts > maxAttempts:
		return fault.Invalidf("max_attempts %d is not from 1 to %d", p.MaxAttempts, maxAttempts)
	}
	return checkTime("expires_at", p.ExpiresAt)
}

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
	// Archived says that its session is, so that it does not fire.
	Archived bool `json:"archived,omitempty"`
	// Ended says that no time is left to it, and no fire is open.
	Ended bool `json:"ended"`
	FirePolicy
	// Agent is who should answer, and Channel where the answer should go.
	Agent   string `json:"agent,omitempty"`
	Scope   string `json:"scope,omitempty"`
	Channel string `json:"channel,omitempty"`
	// Tags include [SessionTag].
	Tags map[string]string `json:"tags"`
	// ClonedFrom is the id of the task that a fork copied to make this one.
	ClonedFrom string    `json:"cloned_from,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	// NextAt, which includes the jitter, is in the past while a fire waits to be claimed.
	NextAt time.Time `json:"next_at,omitzero"`
}

func (t *CronTask) delay() time.Duration {
	return schedule.Jitter(t.ID, time.Duration(t.JitterSeconds)*time.Second)
}

// AddCronTaskParams describes a task.
type AddCronTaskParams struct {
	SessionID string `json:"-"`
	// Name, if the session has a task by that name, updates that task.
	Name string `json:"name,omitempty"`
	Expr string `json:"expr,omitempty"`
	// At, in place of Expr, fires once at that time, and In once that long from now.
	At time.Time     `json:"at,omitzero" required:"false"`
	In time.Duration `json:"-"`
	// Zone is an IANA name. It defaults to UTC.
	Zone    string            `json:"zone,omitempty"`
	Prompt  string            `json:"prompt"`
	Once    bool              `json:"once,omitempty"`
	Paused  bool              `json:"paused,omitempty"`
	Agent   string            `json:"agent,omitempty"`
	Scope   string            `json:"scope,omitempty"`
	Channel string            `json:"channel,omitempty"`
	Tags    map[string]string `json:"tags,omitempty"`
	// ByAgent says that an agent adds it, in place of Name, Agent, Channel and Tags. The task then delivers
	// to the session's channel, names the agent of the grant's turn if it has one, and is held to [MaxAgentTasks] and its like.
	ByAgent bool `json:"-"`
	FirePolicy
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
		checkName("agent", p.Agent), checkName("scope", p.Scope), checkName("channel", p.Channel), p.FirePolicy.check())
}

// setOneTime turns At or In into an expression.
func (p *AddCronTaskParams) setOneTime(now time.Time) error {
	switch {
	case p.At.IsZero() && p.In == 0:
		return nil
	case p.Expr != "" || !p.At.IsZero() && p.In != 0:
		return fault.Invalidf("give one of expr, at and in")
	case p.In != 0:
		p.At = now.Add(p.In)
	}
	if !p.At.After(now) {
		return fault.Invalidf("%s has passed, so the task would never fire", p.At.Format(time.RFC3339))
	}
	p.Expr, p.Once = schedule.At(p.At), true
	return checkTime("at", p.At)
}

// AddCronTask stores a task and its tags in one commit. A task that it updates
// keeps its id and its fires, and stays paused if it was; one that had ended starts again.
// If the task of that name has gone to another session with its channel, it is updated there.
func (s *Store) AddCronTask(ctx context.Context, p AddCronTaskParams) (CronTask, error) {
	if err := cmp.Or(p.check(), p.setOneTime(s.now())); err != nil {
		return CronTask{}, err
	}
	task := CronTask{
		SessionID: p.SessionID, Name: p.Name, Expr: p.Expr, Zone: cmp.Or(p.Zone, "UTC"), Prompt: p.Prompt,
		Once: p.Once, Paused: p.Paused, Agent: p.Agent, Scope: p.Scope, Channel: p.Channel, Tags: p.Tags, FirePolicy: p.FirePolicy,
	}
	if p.Channel != "" {
		task.Scope = cmp.Or(p.Scope, DefaultScope)
	}
	return write(ctx, s, func(tx *sqlite.Tx) (CronTask, error) {
		if _, err := findSession(tx, p.SessionID); err != nil {
			return CronTask{}, err
		}
		if p.ByAgent {
			if err := prepareAgentTask(tx, &task); err != nil {
				return CronTask{}, err
			}
		}
		if err := followDeclaredTask(tx, &task); err != nil {
			return CronTask{}, err
		}
		if err := keepDeclaredTaskRedacted(tx, &task); err != nil {
			return CronTask{}, err
		}
		old, err := sqlite.Value[CronTask](tx, `
			SELECT t.id, t.paused, t.agent FROM cron_tags owner JOIN cron_tasks t ON t.id = owner.task_id
			WHERE owner.session_id = ?1 AND t.name = ?2 AND ?2 <> ''`, task.SessionID, task.Name)
		if err := cmp.Or(err, admitTask(tx, task, old.Agent)); err != nil {
			return CronTask{}, err
		}
		task.ID, task.Paused = orNewID(old.ID), task.Paused || old.Paused
		if err := putCronTask(tx, task); err != nil {
			return CronTask{}, err
		}
		if err := markUsed(tx, task.SessionID); err != nil {
			return CronTask{}, err
		}
		task, err := findCronTask(tx, task.ID)
		if err == nil && task.Ended && old.ID == "" {
			err = errNeverFires(task)
		}
		return task, err
	})
}

func errNeverFires(t CronTask) error {
	if t.ExpiresAt.IsZero() {
		return fault.Invalidf("the task would never fire: %q has passed", t.Expr)
	}
	return fault.Invalidf("the task would never fire: it expires at %s, before its first time", t.ExpiresAt.Format(time.RFC3339))
}

// putCronTask inserts or updates a task, which is next due at its first time from now.
func putCronTask(tx *sqlite.Tx, t CronTask) error {
	when, err := schedule.Parse(t.Expr, t.Zone)
	if err != nil {
		return err
	}
	// Registering an unchanged schedule again, as hosts do when they start, keeps the times that it has missed.
	if err := tx.Exec(`
		INSERT INTO cron_tasks (id, name, expr, zone, prompt, once, paused, agent, scope, channel, next_at, cloned_from, created_at, planned_at,
		                        on_missed, max_attempts, jitter, delay, expires_at, archived)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?13,
		        ?14, ?15, ?16, ?17, ?18, (SELECT archived_at IS NOT NULL FROM sessions WHERE id = ?19))
		ON CONFLICT (id) DO UPDATE SET
			expr = ?3, zone = ?4, prompt = ?5, once = ?6, paused = ?7, agent = ?8, scope = ?9, channel = ?10,
			on_missed = ?14, max_attempts = ?15, jitter = ?16, delay = ?17, expires_at = ?18, planned_at = max(planned_at, ?13),
			next_at = iif(expr = ?3 AND zone = ?4 AND next_at <= coalesce(?18, next_at), next_at, ?11)`,
		t.ID, t.Name, t.Expr, t.Zone, t.Prompt, t.Once, t.Paused, t.Agent, t.Scope, t.Channel,
		nextBefore(when, tx.Now, t.ExpiresAt), sqlite.Null(t.ClonedFrom), tx.Now,
		cmp.Or(t.OnMissed, MissedMerge), cmp.Or(t.MaxAttempts, defaultAttempts), t.JitterSeconds, int64(t.delay()), t.ExpiresAt, t.SessionID); err != nil {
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
	Tags map[string]string
	// Upcoming leaves out the tasks that have no time left.
	Upcoming bool
	Limit    int
	Page     string // the Next of the page before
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
		args := []any{p.SessionID, after, json.RawMessage(wanted), p.Upcoming}
		inGrant := granted(tx, taskSession, &args)
		rows, next, err := selectPage(tx, size, func(r cronRow) int64 { return r.PK }, selectCronTasks+`
			WHERE `+ofSession+` AND t.pk > ?2 AND (NOT ?4 OR t.next_at IS NOT NULL) AND NOT EXISTS (
				SELECT 1 FROM json_each(nullif(?3, 'null')) wanted
				WHERE wanted.value IS NOT (SELECT value FROM cron_tags WHERE task_id = t.id AND key = wanted.key))`+inGrant+`
			ORDER BY t.pk LIMIT ?`, append(args, size+1)...)
		if err != nil {
			return CronTaskPage{}, err
		}
		tasks, err := cronTasksOf(rows)
		return CronTaskPage{tasks, next}, err
	})
}

// PauseCronTask stops a task from firing. A fire that is claimed can still be acknowledged.
func (s *Store) PauseCronTask(ctx context.Context, id string) (CronTask, error) {
	return s.setPaused(ctx, id, true)
}

// ResumeCronTask undoes [Store.PauseCronTask]. The times that passed meanwhile
// are not made up, except for a one-shot's.
func (s *Store) ResumeCronTask(ctx context.Context, id string) (CronTask, error) {
	return s.setPaused(ctx, id, false)
}

func (s *Store) setPaused(ctx context.Context, id string, paused bool) (CronTask, error) {
	return write(ctx, s, func(tx *sqlite.Tx) (CronTask, error) {
		if _, err := findTaskToChange(tx, id); err != nil {
			return CronTask{}, err
		}
		if err := dropBacklog(tx, `t.id = ? AND t.paused`, id); err != nil {
			return CronTask{}, err
		}
		if err := tx.Exec(`UPDATE cron_tasks SET paused = ? WHERE id = ?`, paused, id); err != nil {
			return CronTask{}, err
		}
		task, err := findCronTask(tx, id)
		if err != nil {
			return CronTask{}, err
		}
		return task, markUsed(tx, task.SessionID)
	})
}

// DeleteCronTask removes a task and its fires.
func (s *Store) DeleteCronTask(ctx context.Context, id string) error {
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		task, err := findTaskToChange(tx, id)
		if err != nil {
			return err
		}
		if err := markUsed(tx, task.SessionID); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM cron_tasks WHERE id = ?`, id)
	})
}

type cronRow struct {
	CronTask
	PK       int64
	TagsJSON json.RawMessage
}

const selectCronTasks = `
	SELECT t.pk, t.id, owner.value AS session_id, t.name, t.expr, t.zone, t.prompt, t.once, t.paused, t.archived,
	       t.agent, t.scope, t.channel, t.cloned_from, t.created_at, t.next_at + t.delay AS next_at,
	       t.next_at IS NULL AND t.retry_at IS NULL AS ended, t.on_missed, t.max_attempts, t.jitter AS jitter_seconds, t.expires_at,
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
	row, found, err := getCovered[cronRow](tx, taskSession, selectCronTasks+` WHERE t.id = ?`, id)
	if err != nil || !found {
		return CronTask{}, cmp.Or[error](err, fault.Missing{Kind: "cron task", ID: id})
	}
	err = json.Unmarshal(row.TagsJSON, &row.Tags)
	return row.CronTask, err
}
