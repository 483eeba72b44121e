package store

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// FireState is how far a fire has come.
type FireState string

// The states. The last three are final.
const (
	FireClaimed  FireState = "claimed"  // a host has it, or had it until its lease expired
	FireRetrying FireState = "retrying" // it will be offered again
	FireDone     FireState = "done"
	FireFailed   FireState = "failed"  // it ran out of attempts
	FireSkipped  FireState = "skipped" // it was late, and its task skips missed times
)

// Fire is one run of a cron task.
type Fire struct {
	// Key is made of TaskID and ScheduledAt, and is the same at every attempt.
	// Delivery is at least once, so use it to recognise a repeat.
	Key         string    `json:"key"`
	TaskID      string    `json:"task_id"`
	ScheduledAt time.Time `json:"scheduled_at"`
	// Missed counts the earlier times that were merged into this fire.
	Missed int64 `json:"missed"`
	// SessionID is where the task was at the latest attempt, or where its turn is.
	SessionID string    `json:"session_id"`
	State     FireState `json:"state" enum:"claimed,retrying,done,failed,skipped"`
	Attempts  int       `json:"attempts"`
	// Error is that of the latest attempt that failed.
	Error string `json:"error,omitempty"`

	// These are the task's, as it is now.
	Name    string            `json:"name,omitempty"`
	Prompt  string            `json:"prompt"`
	Agent   string            `json:"agent,omitempty"`
	Scope   string            `json:"scope,omitempty"`
	Channel string            `json:"channel,omitempty"`
	Tags    map[string]string `json:"tags"`

	// TurnID and Reply are those of the turn that began with this Key, if one did.
	TurnID string `json:"turn_id,omitempty"`
	Reply  string `json:"reply,omitempty"`

	ClaimedAt      time.Time `json:"claimed_at,omitzero"`
	LeaseExpiresAt time.Time `json:"lease_expires_at,omitzero"`
	// RetryAt is when it will be offered again, unless it is acknowledged.
	RetryAt time.Time `json:"retry_at,omitzero"`
	EndedAt time.Time `json:"ended_at,omitzero"`
}

// AckFireParams is the outcome of an attempt.
type AckFireParams struct {
	Token string `json:"token"`
	// Error says that the attempt failed. The fire is offered again after a
	// back-off, if it has attempts left.
	Error string `json:"error,omitempty"`
	// Release gives the fire back at once, without using up an attempt.
	Release bool `json:"release,omitempty"`
}

// AckFire ends an attempt, and announces a fire that has ended on the feed, in
// one commit. Repeating the call changes nothing. A token outlives its lease
// until the fire is offered to someone else; then it is an [ErrLeaseLost].
func (s *Store) AckFire(ctx context.Context, p AckFireParams) (Fire, error) {
	if err := cmp.Or(checkID("token", p.Token), checkText("error", p.Error)); err != nil {
		return Fire{}, err
	}
	if p.Release && p.Error != "" {
		return Fire{}, fault.Invalidf("give error or release, not both")
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Fire, error) {
		f, err := findHeldFire(tx, p.Token)
		if err != nil {
			return Fire{}, err
		}
		succeeded := p.Error == "" && !p.Release
		switch {
		case f.State != FireClaimed && succeeded != (f.State == FireDone):
			return Fire{}, fault.Conflictf("fire %s was already acknowledged with another outcome, and is %s", f.Key, f.State)
		case f.State != FireClaimed:
			return showFire(tx, f)
		case succeeded:
			f.State, f.Error = FireDone, ""
		case p.Release:
			f.State, f.Attempts, f.RetryAt = FireRetrying, f.Attempts-1, tx.Now
		case f.Attempts < f.MaxAttempts:
			f.State, f.Error, f.RetryAt = FireRetrying, p.Error, tx.Now.Add(backoff(f.Attempts))
		default:
			f.State, f.Error = FireFailed, p.Error
		}
		if err := f.save(tx); err != nil {
			return Fire{}, err
		}
		return showFire(tx, f)
	})
}

// RenewFireParams extends a claim.
type RenewFireParams struct {
	Token string
	// Lease, counted from now, defaults to [DefaultLease].
	Lease time.Duration
}

// RenewFire extends a claim's lease. It is an [ErrLeaseLost] if the attempt has
// ended or the fire has been offered to someone else.
func (s *Store) RenewFire(ctx context.Context, p RenewFireParams) (Fire, error) {
	if err := cmp.Or(checkID("token", p.Token), checkLeaseLength(p.Lease)); err != nil {
		return Fire{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Fire, error) {
		f, err := findHeldFire(tx, p.Token)
		if err != nil || f.State != FireClaimed {
			return Fire{}, cmp.Or(err, errClaimLost)
		}
		f.lease(tx.Now, p.Lease)
		if err := f.save(tx); err != nil {
			return Fire{}, err
		}
		return showFire(tx, f)
	})
}

// ListFiresParams chooses a page of a task's fires.
type ListFiresParams struct {
	TaskID string
	Limit  int
	Page   string // the Next of the page before
}

// FirePage is part of a list. Next is empty on the last page.
type FirePage struct {
	Fires []Fire `json:"fires"`
	Next  string `json:"next,omitempty"`
}

// ListFires returns a task's fires, newest first. A task keeps its last 1,000.
func (s *Store) ListFires(ctx context.Context, p ListFiresParams) (FirePage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return FirePage{}, err
	}
	before, err := parsePage(p.Page, int64(math.MaxInt64))
	if err != nil {
		return FirePage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (FirePage, error) {
		if _, err := findCronTask(tx, p.TaskID); err != nil {
			return FirePage{}, err
		}
		rows, next, err := selectPage(tx, size, func(f fireRow) int64 { return f.Number },
			selectFiresWhere+`t.id = ? AND f.number < ? ORDER BY f.number DESC LIMIT ?`, p.TaskID, before, size+1)
		if err := cmp.Or(err, decodeFireTags(rows)); err != nil {
			return FirePage{}, err
		}
		page := FirePage{Fires: make([]Fire, len(rows)), Next: next}
		for i, row := range rows {
			page.Fires[i], err = showFire(tx, row)
			if err != nil {
				return FirePage{}, err
			}
		}
		return page, nil
	})
}

// backoff is the pause after a failed attempt: 5s, 20s, 80s and so on, up to an hour.
func backoff(attempts int) time.Duration {
	return min(5*time.Second<<(2*min(attempts-1, 5)), time.Hour)
}

var errClaimLost = fault.Errorf(ErrLeaseLost, "the token holds no fire: its attempt has ended, another host has claimed it, or its task is gone")

func findHeldFire(tx *sqlite.Tx, token string) (fireRow, error) {
	fire, found, err := lookUpFire(tx, `f.token = ?`, token)
	if err == nil && !found {
		err = errClaimLost
	}
	return fire, err
}

// lookUpFire returns the fire that matches where, if its task is in the caller's grant.
func lookUpFire(tx *sqlite.Tx, where string, args ...any) (fireRow, bool, error) {
	inGrant := granted(tx, "s.pk", &args)
	rows, err := selectFires(tx, where+inGrant, args...)
	if err != nil || len(rows) == 0 {
		return fireRow{}, false, err
	}
	return rows[0], true, nil
}

type fireRow struct {
	Fire
	leaseStart
	PK, Task, Number int64
	TurnSession      int64
	Owner            sessionRef // the task's session now
	Token            string
	MaxAttempts      int
	TagsJSON         json.RawMessage
}

const selectFiresWhere = `
	SELECT f.pk, f.task, f.number, f.key, f.scheduled_at, f.missed, f.state, f.attempts, f.error, f.token,
	       f.claimed_at, f.lease_expires_at, f.leased_at, f.leased_uptime, f.ended_at,
	       iif(f.ended_at IS NULL, t.retry_at, NULL) AS retry_at,
	       coalesce((SELECT id FROM sessions WHERE pk = turn.session), f.session_id) AS session_id,
	       t.id AS task_id, t.name, t.prompt, t.agent, t.scope, t.channel, t.max_attempts,
	       (SELECT json_group_object(key, value) FROM cron_tags WHERE task_id = t.id) AS tags_json,
	       s.pk AS "owner.pk", s.id AS "owner.id", turn.id AS turn_id, turn.reply, turn.session AS turn_session
	FROM cron_fires f
	JOIN cron_tasks t        ON t.pk = f.task
	CROSS JOIN cron_tags tag ON tag.task_id = t.id AND tag.key = 'sessionId'
	CROSS JOIN sessions s    ON s.id = tag.value
	LEFT JOIN turns turn     ON turn.fire_key = f.key
	WHERE `

func selectFires(tx *sqlite.Tx, where string, args ...any) ([]fireRow, error) {
	rows, err := sqlite.Select[fireRow](tx, selectFiresWhere+where, args...)
	return rows, cmp.Or(err, decodeFireTags(rows))
}

func decodeFireTags(rows []fireRow) (err error) {
	for i := range rows {
		err = cmp.Or(err, json.Unmarshal(rows[i].TagsJSON, &rows[i].Tags))
	}
	return err
}

func (f *fireRow) lease(now time.Time, length time.Duration) {
	f.leaseStart, f.LeaseExpiresAt = startLease(now), now.Add(cmp.Or(length, DefaultLease))
	f.RetryAt = f.LeaseExpiresAt.Add(backoff(f.Attempts))
}

// save stores a fire's new state. One that has ended frees its task and is announced.
func (f *fireRow) save(tx *sqlite.Tx) error {
	if f.State != FireClaimed {
		f.LeaseExpiresAt = time.Time{}
	}
	if f.State != FireClaimed && f.State != FireRetrying {
		f.RetryAt, f.EndedAt = time.Time{}, tx.Now
	}
	if err := tx.Exec(`
		UPDATE cron_fires SET session_id = ?, state = ?, attempts = ?, error = ?, token = ?, claimed_at = ?,
			lease_expires_at = ?, leased_at = ?, leased_uptime = ?, ended_at = ?
		WHERE pk = ?`,
		f.SessionID, f.State, f.Attempts, sqlite.Null(f.Error), sqlite.Null(f.Token), f.ClaimedAt,
		f.LeaseExpiresAt, f.LeasedAt, int64(f.LeasedUptime), f.EndedAt, f.PK); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE cron_tasks SET retry_at = ? WHERE pk = ?`, f.RetryAt, f.Task); err != nil || f.EndedAt.IsZero() {
		return err
	}
	if err := f.awaitDelivery(tx); err != nil {
		return err
	}
	return record(tx, f.Owner, Event{Kind: EventFireEnded, Scope: f.Scope, Channel: f.Channel, Agent: f.Agent, SubjectID: f.Key, New: string(f.State)})
}
