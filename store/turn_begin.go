package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// BeginTurnParams is a message that has arrived.
type BeginTurnParams struct {
	// Target is an existing session, or a channel, which is opened if need be.
	// With neither, the turn gets a new session.
	Target
	// Label, if not empty, becomes the channel's.
	Label string `json:"label,omitempty"`
	// Session describes the session, if the turn makes one.
	Session CreateSessionParams `json:"session,omitzero"`

	Prompt  string          `json:"prompt"`
	Payload json.RawMessage `json:"payload,omitempty"`
	// Author is who sent the prompt, where a conversation has several people.
	Author string `json:"author,omitempty"`
	// Attach are files to store with the prompt, among the session's files.
	Attach []NewAttachment `json:"-"`
	// MessageID is the host's id for the message, unique in its channel or else
	// its session. It is how a redelivery is recognised.
	MessageID string `json:"message_id,omitempty"`
	// FireKey does the same for a cron task's fire, in any session.
	FireKey string `json:"fire_key,omitempty"`
	// Agent is who will answer, and becomes the session's.
	Agent string `json:"agent,omitempty"`

	// Lease defaults to [DefaultLease].
	Lease time.Duration `json:"-"`
	// NoWait returns [ErrBusy] in place of waiting behind other turns.
	NoWait bool `json:"no_wait,omitempty"`
	// WaitIfRunning waits, in place of returning [DeliveryRunning], until that
	// attempt ends or its lease expires. A host that has restarted wants this, as
	// the attempt may be its own, from before the crash.
	WaitIfRunning bool `json:"wait_if_running,omitempty"`

	staged   stagedAttachments
	noPrompt bool
	queuedAt time.Time // of a detached turn
}

func (p *BeginTurnParams) check() error {
	if p.Target != (Target{Scope: p.Scope}) {
		if err := p.Target.check(); err != nil {
			return err
		}
	} else if p.MessageID != "" {
		return fault.Invalidf("a message_id needs a session or a channel to be unique in")
	}
	if p.NoWait && p.WaitIfRunning {
		return fault.Invalidf("no_wait and wait_if_running contradict each other (give one)")
	}
	prompt := p.prompt()
	return cmp.Or(checkName("label", p.Label), p.Session.check(), prompt.Validate(), checkName("message_id", p.MessageID),
		checkName("fire_key", p.FireKey), checkName("agent", p.Agent), checkLeaseLength(p.Lease))
}

func (p *BeginTurnParams) prompt() Entry {
	return Entry{Type: EntryUserMessage, Content: p.Prompt, Payload: p.Payload, Author: p.Author, Attachments: p.staged.list}
}

// Delivery says what the store already knew of a message.
type Delivery string

// The answers. Only with the first two does the caller get the lease.
const (
	DeliveryNew         Delivery = "new"         // nothing: its prompt is now recorded
	DeliveryInterrupted Delivery = "interrupted" // its turn never finished: take it again
	DeliveryRunning     Delivery = "running"     // someone is answering it now, or it is queued
	DeliveryDone        Delivery = "done"        // it has been answered, or cancelled: see Reply
)

// BegunTurn is the answer to [Store.BeginTurn].
type BegunTurn struct {
	Turn
	Delivery Delivery `json:"delivery" enum:"new,interrupted,running,done"`
	// Token is set if the caller now holds the lease. Pass it with each write of the turn.
	Token string `json:"token,omitempty"`
	// Binding is the agent's, if it has one, judged by the history before the prompt.
	Binding *Binding `json:"binding,omitempty"`
}

// BeginTurn opens the channel, takes the session's lease and records the
// prompt, in one commit. It waits behind earlier turns of the session, from any
// process, in the order that they arrived, and stays with that session if the
// channel moves meanwhile.
//
// A message that it has seen before is never in the history twice, and stays with
// the session that first took it: see [Delivery].
func (s *Store) BeginTurn(ctx context.Context, p BeginTurnParams) (BegunTurn, error) {
	if err := p.check(); err != nil {
		return BegunTurn{}, err
	}
	var err error
	p.staged, err = s.stageAttachments(ctx, p.Attach)
	defer p.staged.end(ctx)
	if err != nil {
		return BegunTurn{}, err
	}
	w := waiter{home: s.home}
	for {
		var begun BegunTurn
		next := w
		err := s.db.Write(ctx, func(tx *sqlite.Tx) (err error) {
			begun, err = tryTurn(tx, p, &next)
			return err
		})
		switch {
		case err != nil:
		case begun.Delivery == "":
			w = next
			err = s.db.Await(ctx, func() (bool, error) { return read(ctx, s, w.shouldTry) })
		case begun.Delivery == DeliveryRunning && p.WaitIfRunning:
			w = waiter{home: s.home} // it has left the queue
			err = s.awaitTurn(ctx, begun.ID)
		default:
			return begun, nil
		}
		if err != nil {
			if w.pk != 0 {
				// If this fails, the place expires by itself.
				_ = s.db.Write(context.WithoutCancel(ctx), w.leave)
			}
			return BegunTurn{}, err
		}
	}
}

// awaitTurn returns once a turn is not queued, and nobody holds its lease.
func (s *Store) awaitTurn(ctx context.Context, id string) error {
	return s.db.Await(ctx, func() (bool, error) {
		return read(ctx, s, func(tx *sqlite.Tx) (bool, error) {
			if queued, err := sqlite.Value[bool](tx, `SELECT 1 FROM queued_turns WHERE id = ?`, id); err != nil || queued {
				return false, err
			}
			held, err := leaseIsHeld(tx, `t.session = (SELECT session FROM turns WHERE id = ?1) AND t.id = ?1`, id)
			return !held, err
		})
	})
}

// tryTurn returns the zero BegunTurn if the caller must wait.
func tryTurn(tx *sqlite.Tx, p BeginTurnParams, w *waiter) (BegunTurn, error) {
	turn, err := knownTurn(tx, p)
	if err != nil {
		return BegunTurn{}, err
	}
	if delivery := turn.settled(tx.Now); delivery != "" {
		if turn.Outcome == TurnQueued {
			turn.Outcome = TurnRunning // a caller that queues nothing need not know of the queue
		}
		return BegunTurn{Turn: turn.Turn, Delivery: delivery}, w.leave(tx)
	}
	session, err := p.session(tx, &turn, w)
	if err != nil {
		return BegunTurn{}, err
	}
	if _, err := runningTurn(tx, &session); err != nil {
		return BegunTurn{}, err
	}
	w.session = session.sessionRef
	switch blocked, err := w.blocked(tx); {
	case err != nil:
		return BegunTurn{}, err
	case blocked && p.NoWait:
		return BegunTurn{}, errSessionBusy(session.ID)
	case blocked:
		return BegunTurn{}, w.hold(tx)
	}
	if err := w.leave(tx); err != nil {
		return BegunTurn{}, err
	}
	// What was said during a turn that lost its lease follows that turn, even if it is taken again.
	if turn.PK == 0 {
		if err := releaseMessages(tx, session.sessionRef); err != nil {
			return BegunTurn{}, err
		}
		session, err = findSession(tx, session.ID)
		if err != nil {
			return BegunTurn{}, err
		}
	}
	return takeTurn(tx, session, turn, p)
}

func errSessionBusy(id string) error { return fault.Busyf("session %q is busy with another turn", id) }

// session returns where a turn belongs. A message stays with the session that it
// was sent to, even if its channel moves while it waits. A fire goes with its
// task, so that the reply is in the history that answers the task's channel.
func (p *BeginTurnParams) session(tx *sqlite.Tx, turn *turnRow, w *waiter) (sessionState, error) {
	if moved, err := p.movedTaskSession(tx, turn); err != nil {
		return sessionState{}, err
	} else if moved != "" {
		return findSession(tx, moved)
	}
	if turn.PK != 0 {
		return findSession(tx, turn.SessionID)
	}
	if w.pk != 0 {
		session, _, err := lookUpSession(tx, w.session.ID)
		if err != nil || session.sessionRef == w.session {
			return session, err
		}
		if p.Channel == "" {
			return sessionState{}, errNoSession(w.session.ID)
		}
	}
	if p.SessionID == "" && p.Channel == "" {
		return insertSession(tx, p.Session)
	}
	return p.openForMessage(tx, p.Label, p.Session)
}

// movedTaskSession returns the session that a fire's task has gone to with its
// channel, if it has. An attempt that failed in the old session then gives up the fire.
func (p *BeginTurnParams) movedTaskSession(tx *sqlite.Tx, turn *turnRow) (string, error) {
	if p.FireKey == "" {
		return "", nil
	}
	owner, err := sqlite.Value[string](tx, `
		SELECT s.id FROM cron_fires f
		JOIN cron_tasks t    ON t.pk = f.task
		JOIN cron_tags owner ON owner.task_id = t.id AND owner.key = 'sessionId'
		JOIN sessions s      ON s.id = owner.value
		JOIN channels c      ON c.scope = t.scope AND c.channel = t.channel AND c.session = s.pk
		WHERE f.key = ? AND ? IN (f.session_id, s.id)`, p.FireKey, p.SessionID)
	if err != nil || owner == "" || owner == cmp.Or(turn.SessionID, p.SessionID) {
		return "", err
	}
	abandoned := turn.PK
	*turn = turnRow{}
	return owner, tx.Exec(`UPDATE turns SET fire_key = NULL WHERE pk = ?`, abandoned)
}

// knownTurn returns the turn that a message already has, or the zero turnRow.
func knownTurn(tx *sqlite.Tx, p BeginTurnParams) (turnRow, error) {
	if err := admitMessage(tx, p); err != nil {
		return turnRow{}, err
	}
	turn, queued, err := queuedMessage(tx, p)
	if err == nil && !queued {
		turn, _, err = earlierTurn(tx, p)
	}
	if err := cmp.Or(err, admitKnownTurn(tx, turn)); err != nil || !turn.cancelled() || !turn.expired(tx.Now) {
		return turn, err
	}
	if err := interruptTurn(tx, turn); err != nil {
		return turn, err
	}
	return turnByPK(tx, turn.PK)
}

// settled returns what a redelivery of the turn's message is told, or "" if the turn is to be taken.
func (t *turnRow) settled(now time.Time) Delivery {
	switch {
	case t.Outcome == TurnQueued, t.Outcome == TurnRunning && !t.expired(now):
		return DeliveryRunning
	case t.Outcome == TurnDone, t.cancelled():
		return DeliveryDone
	}
	return ""
}

func earlierTurn(tx *sqlite.Tx, p BeginTurnParams) (turnRow, bool, error) {
	if p.FireKey != "" {
		if turn, found, err := sqlite.Get[turnRow](tx, selectTurns+` WHERE t.fire_key = ?`, p.FireKey); err != nil || found {
			return turn, found, err
		}
	}
	switch key := channelKeyOf(p.Scope, p.Channel); {
	case p.MessageID == "":
		return turnRow{}, false, nil
	case p.Channel != "":
		return sqlite.Get[turnRow](tx, selectTurns+` WHERE t.scope = ? AND t.channel = ? AND t.message_id = ?`, key.Scope, key.Channel, p.MessageID)
	}
	return sqlite.Get[turnRow](tx, selectTurns+` WHERE s.id = ? AND t.channel IS NULL AND t.message_id = ?`, p.SessionID, p.MessageID)
}

// takeTurn gives the caller the lease of a free session, for a turn that is new if it has no PK.
func takeTurn(tx *sqlite.Tx, session sessionState, turn turnRow, p BeginTurnParams) (begun BegunTurn, err error) {
	begun = BegunTurn{Delivery: DeliveryInterrupted, Token: rand.Text()}
	if turn.Attempts == 0 {
		begun.Delivery = DeliveryNew
	}
	if turn.PK == 0 {
		turn.PK, err = insertTurn(tx, session.PK, p)
	} else {
		err = forgetAttempt(tx, turn.PK)
	}
	if err != nil {
		return begun, err
	}
	// An attempt that came to nothing does not count against a binding that was following it.
	if err := tx.Exec(`UPDATE turns SET state = 'running' WHERE pk = ?`, turn.PK); err != nil {
		return begun, err
	}
	begun.Binding, err = followTurn(tx, session, steeredAgent(tx, cmp.Or(p.Agent, turn.Agent)), turn.PK)
	if err != nil {
		return begun, err
	}
	if err := placePrompt(tx, &session, &turn, p); err != nil {
		return begun, err
	}
	lease := cmp.Or(p.Lease, DefaultLease)
	if err := tx.Exec(`
		UPDATE turns SET attempts = attempts + 1, token = ?, lease = ?, prompt = ?, base = ?, start_seq = ?,
			agent = coalesce(?, agent), queued_at = ?, ended_at = NULL, error = NULL, reply = NULL, acked_at = NULL
		WHERE pk = ?`,
		begun.Token, int64(lease), sqlite.Null(turn.Prompt), sqlite.Null(turn.Base), session.Head.Seq, sqlite.Null(p.Agent), p.queuedAt, turn.PK); err != nil {
		return begun, err
	}
	if err := leaseTurn(tx, turn.PK, tx.Now.Add(lease)); err != nil {
		return begun, err
	}
	if err := tx.Exec(`UPDATE sessions SET agent = ?1 WHERE pk = ?2 AND ?1 NOT IN ('', agent)`, steeredAgent(tx, p.Agent), session.PK); err != nil {
		return begun, err
	}
	turn, err = turnByPK(tx, turn.PK)
	if err != nil {
		return begun, err
	}
	begun.Turn = turn.Turn
	return begun, recordTurn(tx, turn, EventTurnBegan, TurnRunning, "")
}

// forgetAttempt drops what a turn's last attempt left for its watchers and its host.
func forgetAttempt(tx *sqlite.Tx, turn int64) error {
	if err := tx.Exec(`DELETE FROM turn_notes WHERE turn = ?`, turn); err != nil {
		return err
	}
	return withdrawResult(tx, turn)
}

func insertTurn(tx *sqlite.Tx, session int64, p BeginTurnParams) (int64, error) {
	key := p.channelKey()
	return tx.Insert(`
		INSERT INTO turns (id, session, scope, channel, message_id, fire_key, agent, started_at, state, attempts, lease, lease_expires_at, start_seq)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'running', 0, 0, 0, 0)`,
		newID(), session, sqlite.Null(key.Scope), sqlite.Null(key.Channel), sqlite.Null(p.MessageID), sqlite.Null(p.FireKey), p.Agent, tx.Now)
}

// followTurn returns the agent's binding, which from now on follows the turn unless it is outdated.
func followTurn(tx *sqlite.Tx, session sessionState, agent string, turn int64) (*Binding, error) {
	b, found, err := lookUpBinding(tx, session, agent)
	if err != nil {
		return nil, err
	}
	if err := tx.Exec(`UPDATE bindings SET following = iif(agent = ? AND ?, ?, NULL) WHERE session = ?`, agent, b.Outdated == "", turn, session.PK); err != nil || !found {
		return nil, err
	}
	return &b.Binding, nil
}

// placePrompt sees that the prompt is in the history, once, and works out the turn's base.
func placePrompt(tx *sqlite.Tx, session *sessionState, turn *turnRow, p BeginTurnParams) error {
	head, err := nodeAt(tx, session.Head)
	if err != nil || p.noPrompt {
		turn.Base = head.PK
		return err
	}
	var recorded node
	if turn.Prompt != 0 {
		if err := loseToolCalls(tx, session.PK); err != nil {
			return err
		}
		var inHistory bool
		recorded, inHistory, err = earlierPrompt(tx, turn.Prompt, head)
		if err != nil || inHistory {
			if recorded.Turn != head.Turn {
				turn.Base = head.PK // other turns have come between, and a fork should have them
			}
			return err
		}
	}
	if recorded.PK == 0 {
		prompt, err := p.promptToRecord(tx, session.sessionRef, turn.Prompt)
		if err != nil {
			return err
		}
		branch, err := branchUnder(tx, session.PK, head)
		if err != nil {
			return err
		}
		recorded, err = insertEntry(tx, branch, head, &prompt, 0)
		if err != nil {
			return err
		}
	}
	turn.Prompt, turn.Base = recorded.PK, head.PK
	if err := moveHead(tx, session, recorded.place); err != nil {
		return err
	}
	return recordAppend(tx, session.sessionRef, recorded.Seq, recorded.place)
}

// promptToRecord returns an earlier attempt's prompt if that was redacted. Otherwise it stores the new one's attachments.
func (p *BeginTurnParams) promptToRecord(tx *sqlite.Tx, session sessionRef, earlier int64) (Entry, error) {
	clean, redacted, err := redactedPrompt(tx, earlier)
	if err != nil || redacted {
		return clean, err
	}
	return p.prompt(), p.staged.publish(tx, session)
}

// earlierPrompt returns the entry that an earlier attempt recorded. If a rewind
// has left it behind, it is of use only as a child of head; otherwise the node is zero.
func earlierPrompt(tx *sqlite.Tx, pk int64, head node) (prompt node, inHistory bool, err error) {
	prompt, err = nodeByPK(tx, pk)
	if err != nil {
		return node{}, false, err
	}
	inHistory, err = leadsTo(tx, prompt.place, head.place)
	if err != nil || inHistory {
		return prompt, inHistory, err
	}
	if below, err := leadsTo(tx, head.place, prompt.place); err != nil || !below || prompt.Seq != head.Seq+1 {
		return node{}, false, err
	}
	return prompt, false, nil
}
