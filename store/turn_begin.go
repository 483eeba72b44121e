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
	return Entry{Type: EntryUserMessage, Content: p.Prompt, Payload: p.Payload}
}

// Delivery says what the store already knew of a message.
type Delivery string

// The answers. Only with the first two does the caller get the lease.
const (
	DeliveryNew         Delivery = "new"         // nothing: its prompt is now recorded
	DeliveryInterrupted Delivery = "interrupted" // its turn never finished: take it again
	DeliveryRunning     Delivery = "running"     // someone is answering it now
	DeliveryDone        Delivery = "done"        // it has been answered: see Reply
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
// process, in the order that they arrived.
//
// A message that it has seen before is never in the history twice, and stays with
// the session that first took it: see [Delivery].
func (s *Store) BeginTurn(ctx context.Context, p BeginTurnParams) (BegunTurn, error) {
	if err := p.check(); err != nil {
		return BegunTurn{}, err
	}
	var w waiter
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
			w = waiter{} // it has left the queue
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

// awaitTurn returns once nobody holds a turn's lease.
func (s *Store) awaitTurn(ctx context.Context, id string) error {
	return s.db.Await(ctx, func() (bool, error) {
		return read(ctx, s, func(tx *sqlite.Tx) (bool, error) {
			return sqlite.Value[bool](tx, `SELECT NOT EXISTS (SELECT 1 FROM turns WHERE id = ? AND state = 'running' AND lease_expires_at > ?)`, id, tx.Now)
		})
	})
}

// tryTurn returns the zero BegunTurn if the caller must wait.
func tryTurn(tx *sqlite.Tx, p BeginTurnParams, w *waiter) (BegunTurn, error) {
	turn, seen, err := earlierTurn(tx, p)
	if err != nil {
		return BegunTurn{}, err
	}
	if turn.Outcome == TurnDone || turn.Outcome == TurnRunning && !turn.expired(tx.Now) {
		return BegunTurn{Turn: turn.Turn, Delivery: Delivery(turn.Outcome)}, w.leave(tx)
	}
	var session sessionState
	switch {
	case seen:
		session, err = findSession(tx, turn.SessionID)
	case p.SessionID == "" && p.Channel == "":
		session, err = insertSession(tx, p.Session)
	default:
		session, err = p.open(tx, p.Label, p.Session)
	}
	if err != nil {
		return BegunTurn{}, err
	}
	if _, err := runningTurn(tx, &session); err != nil {
		return BegunTurn{}, err
	}
	w.session = session.PK
	switch blocked, err := w.blocked(tx); {
	case err != nil:
		return BegunTurn{}, err
	case blocked && p.NoWait:
		return BegunTurn{}, fault.Busyf("session %q is busy with another turn", session.ID)
	case blocked:
		return BegunTurn{}, w.hold(tx)
	}
	if err := w.leave(tx); err != nil {
		return BegunTurn{}, err
	}
	return takeTurn(tx, session, turn, p)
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
	if turn.PK == 0 {
		begun.Delivery = DeliveryNew
		if turn.PK, err = insertTurn(tx, session.PK, p); err != nil {
			return begun, err
		}
	}
	// An attempt that came to nothing does not count against a binding that was following it.
	if err := tx.Exec(`UPDATE turns SET state = 'running' WHERE pk = ?`, turn.PK); err != nil {
		return begun, err
	}
	if begun.Binding, err = followTurn(tx, session, cmp.Or(p.Agent, turn.Agent), turn.PK); err != nil {
		return begun, err
	}
	if err := placePrompt(tx, &session, &turn, p.prompt()); err != nil {
		return begun, err
	}
	lease := cmp.Or(p.Lease, DefaultLease)
	if err := tx.Exec(`
		UPDATE turns SET attempts = attempts + 1, token = ?, lease = ?, lease_expires_at = ?, prompt = ?, base = ?, start_seq = ?,
			agent = coalesce(?, agent), ended_at = NULL, error = NULL, reply = NULL
		WHERE pk = ?`,
		begun.Token, int64(lease), tx.Now.Add(lease), turn.Prompt, sqlite.Null(turn.Base), session.Head.Seq, sqlite.Null(p.Agent), turn.PK); err != nil {
		return begun, err
	}
	if err := tx.Exec(`UPDATE sessions SET agent = ?1 WHERE pk = ?2 AND ?1 NOT IN ('', agent)`, p.Agent, session.PK); err != nil {
		return begun, err
	}
	if turn, err = turnByPK(tx, turn.PK); err != nil {
		return begun, err
	}
	begun.Turn = turn.Turn
	return begun, recordTurn(tx, turn, EventTurnBegan, TurnRunning, "")
}

func insertTurn(tx *sqlite.Tx, session int64, p BeginTurnParams) (int64, error) {
	var key channelKey
	if p.Channel != "" {
		key = channelKeyOf(p.Scope, p.Channel)
	}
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
func placePrompt(tx *sqlite.Tx, session *sessionState, turn *turnRow, prompt Entry) error {
	head, err := nodeAt(tx, session.Head)
	if err != nil {
		return err
	}
	var recorded node
	if turn.Prompt != 0 {
		if err := loseToolCalls(tx, session.PK); err != nil {
			return err
		}
		var inHistory bool
		if recorded, inHistory, err = earlierPrompt(tx, turn.Prompt, head); err != nil || inHistory {
			if recorded.Turn != head.Turn {
				turn.Base = head.PK // other turns have come between, and a fork should have them
			}
			return err
		}
	}
	if recorded.PK == 0 {
		branch, err := branchUnder(tx, session.PK, head)
		if err != nil {
			return err
		}
		if recorded, err = insertEntry(tx, branch, head, &prompt, 0); err != nil {
			return err
		}
	}
	turn.Prompt, turn.Base = recorded.PK, head.PK
	if err := moveHead(tx, session, recorded.place); err != nil {
		return err
	}
	return recordAppend(tx, session.sessionRef, recorded.Seq, recorded.place)
}

// earlierPrompt returns the entry that an earlier attempt recorded. If a rewind
// has left it behind, it is of use only as a child of head; otherwise the node is zero.
func earlierPrompt(tx *sqlite.Tx, pk int64, head node) (prompt node, inHistory bool, err error) {
	if prompt, err = nodeByPK(tx, pk); err != nil {
		return node{}, false, err
	}
	if inHistory, err = leadsTo(tx, prompt.place, head.place); err != nil || inHistory {
		return prompt, inHistory, err
	}
	if below, err := leadsTo(tx, head.place, prompt.place); err != nil || !below || prompt.Seq != head.Seq+1 {
		return node{}, false, err
	}
	return prompt, false, nil
}

// waiterLife is how long a waiter whose process has died holds up those behind it.
const waiterLife = 6 * time.Second

// waiter is a place in the queue for a session's lease. With no pk, it is behind everyone.
type waiter struct {
	pk, session int64
	renewAt     time.Time
}

func (w *waiter) blocked(tx *sqlite.Tx) (bool, error) {
	return sqlite.Value[bool](tx, `
		SELECT EXISTS (SELECT 1 FROM turns WHERE session = ?1 AND state = 'running' AND lease_expires_at > ?3)
		    OR EXISTS (SELECT 1 FROM turn_waiters WHERE session = ?1 AND (?2 = 0 OR pk < ?2) AND expires_at > ?3)`,
		w.session, w.pk, tx.Now)
}

// hold takes a place or keeps it, even if the channel has moved to another session.
func (w *waiter) hold(tx *sqlite.Tx) (err error) {
	w.renewAt = tx.Now.Add(waiterLife / 3)
	w.pk, err = tx.Insert(`REPLACE INTO turn_waiters (pk, session, expires_at) VALUES (?, ?, ?)`, sqlite.Null(w.pk), w.session, tx.Now.Add(waiterLife))
	return err
}

func (w *waiter) shouldTry(tx *sqlite.Tx) (bool, error) {
	blocked, err := w.blocked(tx)
	return !blocked || !tx.Now.Before(w.renewAt), err
}

func (w *waiter) leave(tx *sqlite.Tx) error {
	if w.pk == 0 {
		return nil
	}
	return tx.Exec(`DELETE FROM turn_waiters WHERE pk = ?`, w.pk)
}
