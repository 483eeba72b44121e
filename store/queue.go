package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// DefaultMaxQueued is how many detached turns may wait, in all sessions together.
const DefaultMaxQueued = 1000

// QueueTurnParams is a message to answer later.
type QueueTurnParams struct {
	// BeginTurnParams is the message, without FireKey, Lease or WaitIfRunning.
	// Its Agent defaults to that of the session's turn before, or else to DefaultAgent.
	BeginTurnParams
	// DefaultAgent is for a session that has had none.
	DefaultAgent string
	// Model is kept for whoever starts the turn.
	Model string
	// Timeout is too.
	Timeout time.Duration
	// MaxQueued defaults to [DefaultMaxQueued]. With that many waiting, one more is an [ErrBusy].
	MaxQueued int
}

func (p *QueueTurnParams) check() error {
	switch {
	case p.FireKey != "":
		return fault.Invalidf("a turn with a fire_key cannot be detached")
	case p.WaitIfRunning:
		return fault.Invalidf("a detached turn waits for nothing, so leave out wait_if_running (watch the turn instead)")
	case p.Timeout < 0:
		return fault.Invalidf("timeout %v is negative", p.Timeout)
	}
	return cmp.Or(p.BeginTurnParams.check(), checkName("agent", p.DefaultAgent), checkName("model", p.Model))
}

// QueuedTurn is the answer to [Store.QueueTurn].
type QueuedTurn struct {
	// TurnID is the turn's id, which is the same for a message that is delivered again.
	TurnID string `json:"turn_id"`
	// SessionID is the session that will answer.
	SessionID string `json:"session_id"`
	// Outcome is queued, unless the message was known and has got further.
	Outcome TurnOutcome `json:"outcome" enum:"queued,running,done,failed,interrupted"`
	// Delivery is running for a message that was already queued or being answered.
	Delivery Delivery `json:"delivery" enum:"new,interrupted,running,done"`
}

// QueueTurn opens the channel, stores the attachments and queues a detached
// turn, in one commit. Its prompt enters the history when a runner starts it,
// and its result is listed by [Store.ListUndelivered].
//
// A message that it has seen before is the same turn. That is queued again only
// if it failed or was interrupted, and nobody cancelled it.
func (s *Store) QueueTurn(ctx context.Context, p QueueTurnParams) (QueuedTurn, error) {
	if err := p.check(); err != nil {
		return QueuedTurn{}, err
	}
	var err error
	p.staged, err = s.stageAttachments(ctx, p.Attach)
	defer p.staged.end(ctx)
	if err != nil {
		return QueuedTurn{}, err
	}
	defer touchQueueLock(s.home)
	return write(ctx, s, func(tx *sqlite.Tx) (QueuedTurn, error) { return queueTurn(tx, p) })
}

func queueTurn(tx *sqlite.Tx, p QueueTurnParams) (QueuedTurn, error) {
	turn, err := knownTurn(tx, p.BeginTurnParams)
	if err != nil {
		return QueuedTurn{}, err
	}
	if delivery := turn.settled(tx.Now); delivery != "" {
		return QueuedTurn{turn.ID, turn.SessionID, turn.Outcome, delivery}, nil
	}
	session, err := p.session(tx, &turn, &waiter{})
	if err != nil {
		return QueuedTurn{}, err
	}
	if err := p.checkRoom(tx, &session); err != nil {
		return QueuedTurn{}, err
	}
	prompt, err := p.queuedPrompt(tx, session.sessionRef, turn)
	if err != nil {
		return QueuedTurn{}, err
	}
	lastAgent, err := sqlite.Value[string](tx, `
		SELECT coalesce((SELECT agent FROM queued_turns WHERE session = s.pk ORDER BY pk DESC LIMIT 1), agent)
		FROM sessions s WHERE pk = ?`, session.PK)
	if err != nil {
		return QueuedTurn{}, err
	}
	delivery, key := DeliveryNew, p.channelKey()
	if turn.PK != 0 {
		delivery = DeliveryInterrupted
		if err := withdrawResult(tx, turn.PK); err != nil {
			return QueuedTurn{}, err
		}
	}
	turn.ID, turn.Agent = orNewID(turn.ID), cmp.Or(p.Agent, lastAgent, p.DefaultAgent)
	turn.Session, turn.SessionID, turn.Scope, turn.Channel = session.PK, session.ID, key.Scope, key.Channel
	if err := tx.Exec(`
		INSERT INTO queued_turns (id, session, scope, channel, message_id, agent, model, timeout, queued_at, author, attachments, content, payload)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		turn.ID, session.PK, sqlite.Null(key.Scope), sqlite.Null(key.Channel), sqlite.Null(p.MessageID), turn.Agent, sqlite.Null(p.Model),
		int64(p.Timeout), tx.Now, sqlite.Null(prompt.Author), storedAttachments(prompt.Attachments), prompt.Content, prompt.Payload); err != nil {
		return QueuedTurn{}, err
	}
	return QueuedTurn{turn.ID, session.ID, TurnQueued, delivery}, recordTurn(tx, turn, EventTurnQueued, TurnQueued, "")
}

// checkRoom refuses a turn that the queue has no room for, or that may not wait and would have to.
func (p *QueueTurnParams) checkRoom(tx *sqlite.Tx, session *sessionState) error {
	running, err := runningTurn(tx, session)
	if err != nil {
		return err
	}
	queued, err := sqlite.Value[struct{ Total, Own int }](tx, `SELECT count(*) AS total, sum(session = ?) AS own FROM queued_turns`, session.PK)
	switch {
	case err != nil:
		return err
	case queued.Total >= cmp.Or(max(p.MaxQueued, 0), DefaultMaxQueued):
		return fault.Busyf("the queue is full, with %d turns (try again later, see that stemma serve is running, or raise max_length under [queue] in config.toml)", queued.Total)
	case p.NoWait && (running.PK != 0 || queued.Own > 0):
		return errSessionBusy(session.ID)
	}
	return nil
}

// queuedPrompt returns the prompt that an earlier attempt recorded, which may
// have been redacted since. Otherwise it stores the new one's attachments.
func (p *QueueTurnParams) queuedPrompt(tx *sqlite.Tx, session sessionRef, earlier turnRow) (Entry, error) {
	if earlier.Prompt != 0 {
		return sqlite.Value[Entry](tx, `SELECT content, `+wholePayload+` AS payload, author, attachments FROM entries WHERE pk = ?`, earlier.Prompt)
	}
	return p.prompt(), p.staged.publish(tx, session)
}

// ListQueuedParams chooses a page of the queue. The zero value is all of it.
type ListQueuedParams struct {
	// Target, with a session, a scope or a channel, keeps only the turns of that.
	Target
	// Limit is the size of the page.
	Limit int
	// Page is the Next of the page before.
	Page string
}

// ListQueued returns the detached turns that have not started, in order of arrival.
func (s *Store) ListQueued(ctx context.Context, p ListQueuedParams) (TurnPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return TurnPage{}, err
	}
	after, err := parsePage(p.Page, int64(0))
	if err != nil {
		return TurnPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (TurnPage, error) {
		if err := p.checkFilter(tx); err != nil {
			return TurnPage{}, err
		}
		args := []any{after, p.SessionID, p.scopeFilter(), p.Channel}
		inGrant := granted(tx, "s.pk", &args)
		rows, next, err := selectPage(tx, size, func(t turnRow) int64 { return t.Position }, selectQueued+`
			WHERE q.pk > ? AND ? IN ('', s.id) AND ? IN ('', q.scope) AND ? IN ('', q.channel)`+inGrant+` ORDER BY q.pk LIMIT ?`,
			append(args, size+1)...)
		return turnPage(rows, next), err
	})
}

// checkFilter is for a target that narrows a list, and may be empty.
func (t Target) checkFilter(tx *sqlite.Tx) error {
	if t.SessionID != "" {
		if _, err := findSession(tx, t.SessionID); err != nil {
			return err
		}
	}
	return cmp.Or(checkName("scope", t.Scope), checkName("channel", t.Channel))
}

// scopeFilter is empty for every scope, unless the target names a channel.
func (t Target) scopeFilter() string { return cmp.Or(t.channelKey().Scope, t.Scope) }

// channelKey is zero for a target that is no channel.
func (t Target) channelKey() channelKey {
	if t.Channel == "" {
		return channelKey{}
	}
	return channelKeyOf(t.Scope, t.Channel)
}

// selectQueued reads a queued turn as a turnRow, whose PK is 0 unless it has had an attempt.
const selectQueued = `
	SELECT t.pk, q.pk AS position, q.id, q.session, s.id AS session_id, q.scope, q.channel, q.message_id, q.agent,
	       'queued' AS outcome, t.attempts, q.queued_at, q.queued_at AS started_at, q.queued_at AS lease_expires_at
	FROM queued_turns q JOIN sessions s ON s.pk = q.session LEFT JOIN turns t ON t.id = q.id`

// queuedMessage returns the turn that is queued for a message.
func queuedMessage(tx *sqlite.Tx, p BeginTurnParams) (turnRow, bool, error) {
	switch key := p.channelKey(); {
	case p.MessageID == "":
		return turnRow{}, false, nil
	case p.Channel != "":
		return sqlite.Get[turnRow](tx, selectQueued+` WHERE q.message_id = ? AND q.scope = ? AND q.channel = ?`, p.MessageID, key.Scope, key.Channel)
	}
	return sqlite.Get[turnRow](tx, selectQueued+` WHERE q.message_id = ? AND s.id = ? AND q.channel IS NULL`, p.MessageID, p.SessionID)
}

// dequeue takes a turn out of the queue, and returns its row in turns, which the caller is to begin or end.
func dequeue(tx *sqlite.Tx, queued turnRow) (turnRow, error) {
	pk, err := sqlite.Value[int64](tx, `
		INSERT INTO turns (id, session, scope, channel, message_id, agent, queued_at, started_at, state, attempts, lease, lease_expires_at, start_seq)
		SELECT id, session, scope, channel, message_id, agent, queued_at, ?1, 'interrupted', 0, 0, ?1, 0 FROM queued_turns WHERE pk = ?2
		ON CONFLICT (id) DO UPDATE SET agent = excluded.agent, queued_at = excluded.queued_at, acked_at = NULL
		RETURNING pk`, tx.Now, queued.Position)
	if err != nil {
		return turnRow{}, err
	}
	if err := tx.Exec(`DELETE FROM queued_turns WHERE pk = ?`, queued.Position); err != nil {
		return turnRow{}, err
	}
	return turnByPK(tx, pk)
}

// interruptQueued ends a turn that has not started.
func interruptQueued(tx *sqlite.Tx, queued turnRow, reason string) error {
	if err := dropQueuedAttachments(tx, queued); err != nil {
		return err
	}
	turn, err := dequeue(tx, queued)
	if err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE turns SET state = 'interrupted', token = NULL, ended_at = ?, error = ?, code = NULL, reply = NULL WHERE pk = ?`, tx.Now, reason, turn.PK); err != nil {
		return err
	}
	return announceEnd(tx, turn, TurnInterrupted, reason)
}

// interruptQueue ends every queued turn of a restored backup, since each may have run after the backup was taken.
func interruptQueue(tx *sqlite.Tx) error {
	queued, err := sqlite.Select[turnRow](tx, selectQueued+` ORDER BY q.pk`)
	if err != nil {
		return err
	}
	for _, turn := range queued {
		if err := interruptQueued(tx, turn, "the store was restored from a backup, and the turn may have run since that was taken"); err != nil {
			return err
		}
	}
	return nil
}
