package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// AddedByTag has the value "agent" on a task that an agent added, and on its clones.
const AddedByTag = "addedBy"

const addedByAgent = "agent"

// PermissionsTag has the value "ask" on a task that an agent added in a turn whose tool
// calls needed approval. Those of its fires do too, even if the agent is otherwise allowed any.
const PermissionsTag = "permissions"

// Limits on the tasks that agents add to one session, so that none can run up a bill by scheduling itself.
const (
	MaxAgentTasks        = 20              // those that wait, and those that fired in the last day
	MaxAgentFiresPerDay  = 100             // of all those together
	MinAgentTaskInterval = 5 * time.Minute // between a task's times, and from a fire to a task that is added during it
	MaxAgentPromptBytes  = 8 << 10
)

const oneDay = 24 * time.Hour

// isAgents reports whether the grant is that of the agent which answers in its session.
func (g Grant) isAgents() bool { return g.TurnID != "" || g.Agent != "" }

// prepareAgentTask gives an agent's task the agent and the channel of its turn, and holds it to the limits.
func prepareAgentTask(tx *sqlite.Tx, t *CronTask) error {
	grant := grantOf(tx)
	switch {
	case len(t.Prompt) > MaxAgentPromptBytes:
		return fault.TooLargef("prompt is %d bytes; the limit is %d (put the rest in a file)", len(t.Prompt), MaxAgentPromptBytes)
	case t.Name != "" || t.Agent != "" || t.Channel != "" || len(t.Tags) > 0:
		return fault.Invalidf("an agent's task takes no name, agent, channel or tags")
	case grant.isAgents() && t.SessionID != grant.SessionID:
		return fault.Invalidf("an agent adds tasks only to its own session, %q", grant.SessionID)
	}
	// Of several channels, it is the one that the turn came from, or else the latest.
	channel, err := sqlite.Value[channelKey](tx, `
		SELECT c.scope, c.channel FROM sessions s JOIN channels c ON c.session = s.pk
		WHERE s.id = ?1 AND ?2 IN ('', c.scope)
		ORDER BY EXISTS (
			SELECT 1 FROM turns turn LEFT JOIN cron_fires f ON f.key = turn.fire_key LEFT JOIN cron_tasks fired ON fired.pk = f.task
			WHERE turn.id = ?3 AND coalesce(turn.channel, fired.channel) = c.channel AND coalesce(fired.scope, turn.scope) = c.scope) DESC,
			c.updated_at DESC
		LIMIT 1`, t.SessionID, grant.Scope, grant.TurnID)
	if err != nil {
		return err
	}
	t.Agent, t.Scope, t.Channel, t.Tags = grant.Agent, channel.Scope, channel.Channel, map[string]string{AddedByTag: addedByAgent}
	if grant.asks {
		t.Tags[PermissionsTag] = string(agent.PolicyAsk)
	}
	return checkAgentLimits(tx, t)
}

// agentTask is what the limits need to know of a task that an agent added.
type agentTask struct {
	Expr, Zone  string
	Once        bool
	NextAt      time.Time // zero if no time is left
	RecentFires int       // in the last day
	FiringSince time.Time // zero unless a fire is claimed
}

// agentTasks returns those of a session that count toward the limits. One that has fired
// counts for a day more: otherwise each of a chain of one-shots would make room for the next.
func agentTasks(tx *sqlite.Tx, sessionID string) ([]agentTask, error) {
	return sqlite.Select[agentTask](tx, `
		SELECT t.expr, t.zone, t.once, t.next_at,
		       (SELECT count(*) FROM cron_fires WHERE task = t.pk AND claimed_at > ?3) AS recent_fires,
		       (SELECT claimed_at FROM cron_fires WHERE task = t.pk AND number = t.fires AND state = 'claimed') AS firing_since
		FROM cron_tags owner CROSS JOIN cron_tasks t ON t.id = owner.task_id
		WHERE owner.session_id = ?1 AND EXISTS (SELECT 1 FROM cron_tags WHERE task_id = t.id AND key = 'addedBy' AND value = ?2)
		  AND (t.next_at IS NOT NULL OR t.retry_at IS NOT NULL OR recent_fires > 0)`, sessionID, addedByAgent, tx.Now.Add(-oneDay))
}

func checkAgentLimits(tx *sqlite.Tx, t *CronTask) error {
	when, err := schedule.Parse(t.Expr, t.Zone)
	if err != nil {
		return err
	}
	others, err := agentTasks(tx, t.SessionID)
	if err != nil {
		return err
	}
	if len(others) >= MaxAgentTasks {
		return fault.TooLargef("agents have %d tasks in this session; the limit is %d (remove one that has not fired: one that has counts for a day more)", len(others), MaxAgentTasks)
	}
	first := when.Next(tx.Now)
	perDay, gap := frequency(when, first, t.Once)
	if gap < MinAgentTaskInterval {
		return fault.TooLargef("%q fires too often, %v apart; the limit for an agent's task is once in %v", t.Expr, gap, MinAgentTaskInterval)
	}
	for _, other := range others {
		if earliest := other.FiringSince.Add(MinAgentTaskInterval); !first.IsZero() && first.Before(earliest) {
			return fault.TooLargef("a task is firing now, so the next cannot come before %s; the limit for agents' tasks is once in %v",
				earliest.Add(time.Second-1).Format(time.RFC3339), MinAgentTaskInterval)
		}
		perDay += other.firesPerDay()
	}
	if perDay > MaxAgentFiresPerDay {
		return fault.TooLargef("agents' tasks in this session would fire %d times a day; the limit is %d (choose fewer times, or remove a task)", perDay, MaxAgentFiresPerDay)
	}
	return nil
}

func (t agentTask) firesPerDay() int {
	when, err := schedule.Parse(t.Expr, t.Zone)
	if err != nil || t.NextAt.IsZero() { // one that cannot be read here does not fire here
		return t.RecentFires
	}
	perDay, _ := frequency(when, t.NextAt, t.Once)
	return perDay
}

// frequency returns the most times that a schedule has on one date, and the least gap between two.
// Each date that it matches has the same times, so a week shows them. It stops at a gap below the limit.
func frequency(when *schedule.Schedule, first time.Time, once bool) (perDay int, gap time.Duration) {
	perDay, gap = 1, oneDay
	byDate, end := map[int]int{}, first.Add(8*oneDay)
	for at := first; !once && !at.IsZero() && at.Before(end) && gap >= MinAgentTaskInterval; {
		date := at.In(when.Zone()).YearDay()
		byDate[date]++
		perDay = max(perDay, byDate[date])
		next := when.Next(at)
		if !next.IsZero() {
			gap = min(gap, next.Sub(at))
		}
		at = next
	}
	return perDay, gap
}

// CancelCronTask keeps a task from firing again, in one commit. It is [Store.DeleteCronTask] for an
// agent, with two exceptions in which the task is only ended: a fire that is claimed may finish, since
// it may be the caller's own turn, and an agent's task that fired in the last day still counts toward its limits.
// Under a turn's token, or another grant with an agent, it takes only a task that an agent added.
func (s *Store) CancelCronTask(ctx context.Context, id string) error {
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		task, err := findTaskToChange(tx, id)
		if err != nil {
			return err
		}
		if grantOf(tx).isAgents() && task.Tags[AddedByTag] != addedByAgent {
			return fault.Forbiddenf("task %q was not added by an agent, so an agent cannot remove it (ask whoever runs this conversation)", id)
		}
		latest, err := selectFires(tx, `t.id = ? AND f.claimed_at IS NOT NULL ORDER BY f.number DESC LIMIT 1`, id)
		if err := cmp.Or(err, markUsed(tx, task.SessionID)); err != nil {
			return err
		}
		stillCounts := func(f fireRow) bool {
			return f.State == FireClaimed || task.Tags[AddedByTag] == addedByAgent && f.ClaimedAt.After(tx.Now.Add(-oneDay))
		}
		if !slices.ContainsFunc(latest, stillCounts) {
			return tx.Exec(`DELETE FROM cron_tasks WHERE id = ?`, id)
		}
		return endCronTask(tx, latest[0])
	})
}

// endCronTask leaves a task no time, and its latest fire no further attempt.
func endCronTask(tx *sqlite.Tx, latest fireRow) error {
	if err := tx.Exec(`UPDATE cron_tasks SET next_at = NULL, expires_at = ?, max_attempts = 1 WHERE pk = ?`, tx.Now, latest.Task); err != nil {
		return err
	}
	if latest.State != FireRetrying {
		return nil
	}
	latest.State, latest.Token = FireFailed, ""
	return latest.save(tx)
}
