package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// Binding is an agent's own id for a session, and where that agent keeps it.
type Binding struct {
	SessionID  string `json:"session_id"`
	Agent      string `json:"agent"`
	NativeID   string `json:"native_id"`
	CWD        string `json:"cwd,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
	// SeenID is the last message that the native session has seen.
	SeenID string `json:"seen_id,omitempty"`
	// Outdated says why the native session no longer matches the history. If it
	// is empty, the agent can resume it.
	Outdated string `json:"outdated,omitempty"`
	// Usage is the last NativeUsage that a turn gave for this native session.
	Usage Usage `json:"usage,omitzero"`
	// Reason is why the binding was last changed.
	Reason    string    `json:"reason,omitempty"`
	UpdatedAt time.Time `json:"updated_at"`
	// LeftOut is what the native session was not given when it began.
	LeftOut LeftOut `json:"left_out,omitzero"`
}

// Target names a session, by its id or else by a channel that points at it.
type Target struct {
	SessionID string `json:"session_id,omitempty"`
	Scope     string `json:"scope,omitempty"`
	Channel   string `json:"channel,omitempty"`
}

func (t Target) check() error {
	if (t.SessionID == "") == (t.Channel == "") {
		return fault.Invalidf("name either a session or a channel")
	}
	return cmp.Or(checkName("session id", t.SessionID), checkName("scope", t.Scope), checkName("channel", t.Channel))
}

func (t Target) find(tx *sqlite.Tx) (sessionState, error) {
	if err := t.check(); err != nil {
		return sessionState{}, err
	}
	if t.Channel == "" {
		return findSession(tx, t.SessionID)
	}
	c, err := findChannel(tx, channelKeyOf(t.Scope, t.Channel))
	if err != nil {
		return sessionState{}, err
	}
	return findSession(tx, c.SessionID)
}

// findTarget is find for a call whose session id has always been required.
func findTarget(tx *sqlite.Tx, t Target) (sessionState, error) {
	if t.Channel == "" {
		return findSession(tx, t.SessionID)
	}
	return t.find(tx)
}

// openForMessage is open, and brings a channel's session back if it is archived.
func (t Target) openForMessage(tx *sqlite.Tx, label string, like CreateSessionParams) (sessionState, error) {
	session, err := t.open(tx, label, like)
	if err != nil || t.Channel == "" {
		return session, err
	}
	archived, err := sqlite.Value[bool](tx, `SELECT archived_at IS NOT NULL FROM sessions WHERE pk = ?`, session.PK)
	if err == nil && archived {
		err = archiveFamily(tx, session.ID, false)
	}
	return session, err
}

// open is find, but first opens a channel that does not exist.
func (t Target) open(tx *sqlite.Tx, label string, like CreateSessionParams) (sessionState, error) {
	if t.Channel != "" {
		if _, err := openChannel(tx, channelKeyOf(t.Scope, t.Channel), label, like); err != nil {
			return sessionState{}, err
		}
	}
	return t.find(tx)
}

// SetBindingParams binds a native session.
type SetBindingParams struct {
	Target     `json:"-"`
	Agent      string `json:"-"`
	NativeID   string `json:"native_id"`
	CWD        string `json:"cwd,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
	// ExpectNative makes it an [ErrConflict] if any other id is bound. "" expects none.
	ExpectNative *string `json:"expect_native,omitempty"`
	Reason       string  `json:"reason,omitempty"`
	// Token, if given, must be that of the running turn.
	Token string `json:"token,omitempty"`
	// LeftOut is what a new native session was not given.
	LeftOut LeftOut `json:"left_out,omitzero"`
	// Evidence, if given, is checked before the native session is next resumed.
	Evidence Evidence `json:"-"`
}

// SetBinding records an agent's own id for a session, and takes it that this
// native session knows the history so far. In a
// turn, call it once the agent has taken the conversation, and not before. A channel that does not exist is
// opened in the same commit.
func (s *Store) SetBinding(ctx context.Context, p SetBindingParams) (Binding, error) {
	if err := cmp.Or(p.check(), checkID("agent", p.Agent), checkID("native_id", p.NativeID),
		checkText("cwd", p.CWD), checkName("instance_id", p.InstanceID), checkText("reason", p.Reason), p.LeftOut.check(), p.Evidence.check()); err != nil {
		return Binding{}, err
	}
	p.Evidence = s.relativeToHome(p.Evidence)
	return write(ctx, s, func(tx *sqlite.Tx) (Binding, error) { return setBinding(tx, p) })
}

func setBinding(tx *sqlite.Tx, p SetBindingParams) (Binding, error) {
	session, err := p.open(tx, "", CreateSessionParams{Agent: p.Agent, CWD: p.CWD})
	if err != nil {
		return Binding{}, err
	}
	old, err := expectBinding(tx, &session, p.Agent, p.ExpectNative, p.Token)
	if err != nil {
		return Binding{}, err
	}
	seen, err := lastSpoken(tx, session.Head)
	if err != nil {
		return Binding{}, err
	}
	if old.NativeID == p.NativeID {
		p.CWD, p.InstanceID, p.Reason = cmp.Or(p.CWD, old.CWD), cmp.Or(p.InstanceID, old.InstanceID), cmp.Or(p.Reason, old.Reason)
		p.LeftOut = cmp.Or(p.LeftOut, old.LeftOut)
	} else if err := record(tx, session.sessionRef, Event{Kind: EventBindingChanged, Agent: p.Agent, Old: old.NativeID, New: p.NativeID, Reason: p.Reason}); err != nil {
		return Binding{}, err
	}
	turn, err := sqlite.Value[int64](tx, `SELECT pk FROM turns WHERE pk = ? AND agent = ?`, session.Running, p.Agent)
	if err != nil {
		return Binding{}, err
	}
	if err := tx.Exec(`
		REPLACE INTO bindings (session, agent, native_id, cwd, instance_id, seen, following, mid_turn, reason, updated_at, left_out, instructions)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7 IS NOT NULL, ?8, ?9, ?10,
		        (SELECT instructions FROM bindings WHERE session = ?1 AND agent = ?2 AND native_id = ?3))`,
		session.PK, p.Agent, p.NativeID, p.CWD, p.InstanceID, sqlite.Null(seen), sqlite.Null(turn), p.Reason, tx.Now, p.LeftOut.stored()); err != nil {
		return Binding{}, err
	}
	if err := storeEvidence(tx, session, p.Agent, p.Evidence); err != nil {
		return Binding{}, err
	}
	if turn != 0 {
		if err := recordNativeID(tx, session.PK, p.Agent, p.NativeID); err != nil {
			return Binding{}, err
		}
	}
	if err := markUsed(tx, session.ID); err != nil {
		return Binding{}, err
	}
	b, _, err := lookUpBinding(tx, session, p.Agent)
	return b.Binding, err
}

// DeleteBindingParams names a binding to drop.
type DeleteBindingParams struct {
	Target
	Agent string
	// ExpectNative and Token are as in [SetBindingParams].
	ExpectNative *string
	Token        string
	Reason       string
}

// DeleteBinding drops a binding. The session's story keeps the old id and the reason.
func (s *Store) DeleteBinding(ctx context.Context, p DeleteBindingParams) error {
	if err := cmp.Or(checkID("agent", p.Agent), checkText("reason", p.Reason)); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		session, err := p.find(tx)
		if err != nil {
			return err
		}
		old, err := expectBinding(tx, &session, p.Agent, p.ExpectNative, p.Token)
		if err == nil && old.NativeID == "" {
			err = errNoBinding(session.ID, p.Agent)
		}
		if err != nil {
			return err
		}
		return unbind(tx, session.sessionRef, old, p.Reason)
	})
}

// Binding returns an agent's binding.
func (s *Store) Binding(ctx context.Context, target Target, agent string) (Binding, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (Binding, error) {
		session, err := target.find(tx)
		if err != nil {
			return Binding{}, err
		}
		b, found, err := lookUpBinding(tx, session, agent)
		if err == nil && !found {
			err = errNoBinding(session.ID, agent)
		}
		return b.Binding, err
	})
}

// Bindings returns all of a session's bindings, in order of agent.
func (s *Store) Bindings(ctx context.Context, target Target) ([]Binding, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]Binding, error) {
		session, err := target.find(tx)
		if err != nil {
			return nil, err
		}
		return loadBindings(tx, session)
	})
}

func errNoBinding(sessionID, agent string) error {
	return fault.NotFoundf("session %q has no binding for agent %.600q", sessionID, agent)
}

type bindingRow struct {
	Binding
	Seen      place
	SeenPK    int64
	Following int64
	// MidTurn says that a turn has written to it and not ended, and TurnIsLive that this turn holds its lease.
	MidTurn, TurnIsLive bool
}

// The reasons of a native session that lacks the history's last messages, and of one that has others.
const (
	outdatedBehind  = "the conversation has gone on without it"
	outdatedRewound = "the history was rewound"
)

func lookUpBinding(tx *sqlite.Tx, session sessionState, agent string) (bindingRow, bool, error) {
	b, found, err := sqlite.Get[bindingRow](tx, `
		SELECT b.agent, b.native_id, b.cwd, b.instance_id, b.outdated, b.reason, b.updated_at, b.following, b.mid_turn,
		       EXISTS (SELECT 1 FROM turns WHERE pk = b.following AND state = 'running' AND lease_expires_at > ?) AS turn_is_live,
		       b.seen AS seen_pk, e.id AS seen_id, e.branch AS "seen.branch", e.seq AS "seen.seq",
		       u.input_tokens AS "usage.input_tokens", u.output_tokens AS "usage.output_tokens", coalesce(u.cost, 0) / 1e9 AS "usage.cost_usd",
		       u.cache_read_tokens AS "usage.cache_read_tokens", u.cache_write_tokens AS "usage.cache_write_tokens",`+leftOutColumns+`
		FROM bindings b
		LEFT JOIN entries e      ON e.pk = b.seen
		LEFT JOIN native_usage u ON u.session = b.session AND u.agent = b.agent AND u.native_id = b.native_id
		WHERE b.session = ? AND b.agent = ?`, tx.Now, session.PK, agent)
	if found && b.Outdated == "" {
		b.Outdated, err = whyOutdated(tx, b, session.Head)
	}
	b.SessionID = session.ID
	return b, found, err
}

// whyOutdated compares what a native session has seen with the history that ends at head.
func whyOutdated(tx *sqlite.Tx, b bindingRow, head place) (string, error) {
	last, err := lastSpoken(tx, head)
	if err != nil || last == b.SeenPK {
		return "", err
	}
	// It is about to be given the prompt of the turn that it follows.
	if prompt, err := sqlite.Value[int64](tx, `SELECT prompt FROM turns WHERE pk = ? AND state = 'running'`, b.Following); err != nil || prompt != 0 && prompt == last {
		return "", err
	}
	if on, err := leadsTo(tx, b.Seen, head); err != nil || on {
		return outdatedBehind, err
	}
	return outdatedRewound, nil
}

// outdateUnsureBindings gives up each native session that may hold the prompt of an
// unfinished turn which the path to head lacks. [whyOutdated] knows only what it is sure to hold.
// The holder of a live turn knows what its agent was given, and says so when the turn ends.
func outdateUnsureBindings(tx *sqlite.Tx, session int64, head place) error {
	unsure, err := sqlite.Select[struct {
		Agent  string
		Prompt place
	}](tx, `
		SELECT b.agent, prompt.branch AS "prompt.branch", prompt.seq AS "prompt.seq"
		FROM bindings b
		CROSS JOIN turns t ON t.session = b.session AND t.agent = b.agent AND t.pk > coalesce(
			(SELECT pk FROM turns WHERE session = b.session AND agent = b.agent AND state = 'done' ORDER BY pk DESC LIMIT 1), 0)
		JOIN entries prompt    ON prompt.pk = t.prompt
		LEFT JOIN entries seen ON seen.pk = b.seen
		WHERE b.session = ?1 AND b.outdated IS NULL AND prompt.seq > coalesce(seen.seq, 0) AND coalesce(t.ended_at, ?2) >= b.updated_at
		  AND NOT (t.state = 'running' AND t.lease_expires_at > ?2)`, session, tx.Now)
	if err != nil {
		return err
	}
	for _, u := range unsure {
		kept, err := leadsTo(tx, u.Prompt, head)
		if err == nil && !kept {
			err = tx.Exec(`UPDATE bindings SET outdated = ? WHERE session = ? AND agent = ?`, outdatedRewound, session, u.Agent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func loadBindings(tx *sqlite.Tx, session sessionState) ([]Binding, error) {
	agents, err := sqlite.Select[string](tx, `SELECT agent FROM bindings WHERE session = ? ORDER BY agent`, session.PK)
	if err != nil {
		return nil, err
	}
	bindings := make([]Binding, len(agents))
	for i, agent := range agents {
		b, _, err := lookUpBinding(tx, session, agent)
		if err != nil {
			return nil, err
		}
		bindings[i] = b.Binding
	}
	return bindings, nil
}

// expectBinding returns the binding, or one with no NativeID, if the caller may change it.
func expectBinding(tx *sqlite.Tx, session *sessionState, agent string, expected *string, token string) (Binding, error) {
	if token != "" {
		if err := checkLease(tx, session, token); err != nil {
			return Binding{}, err
		}
	}
	b, _, err := lookUpBinding(tx, *session, agent)
	if err == nil && expected != nil && *expected != b.NativeID {
		err = fault.Conflictf("agent %q is bound to %q in session %q, not to %.600q (read it again)", agent, b.NativeID, session.ID, *expected)
	}
	return b.Binding, err
}

func unbind(tx *sqlite.Tx, session sessionRef, b Binding, reason string) error {
	if err := tx.Exec(`DELETE FROM bindings WHERE session = ? AND agent = ?`, session.PK, b.Agent); err != nil {
		return err
	}
	return record(tx, session, Event{Kind: EventBindingChanged, Agent: b.Agent, Old: b.NativeID, Reason: reason})
}

func unbindAll(tx *sqlite.Tx, session sessionState, reason string) error {
	bindings, err := loadBindings(tx, session)
	if err != nil {
		return err
	}
	for _, b := range bindings {
		if err := unbind(tx, session.sessionRef, b, reason); err != nil {
			return err
		}
	}
	return nil
}

// catchUpBinding notes that the binding which follows the running turn has seen all of it so far.
func catchUpBinding(tx *sqlite.Tx, session sessionState) error {
	seen, err := lastSpoken(tx, session.Head)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE bindings SET seen = ?1, mid_turn = 1 WHERE session = ?2 AND following = ?3 AND (seen IS NOT ?1 OR NOT mid_turn)`,
		sqlite.Null(seen), session.PK, session.Running)
}

// setNativeUsage keeps a running total for the binding of a turn's agent.
func setNativeUsage(tx *sqlite.Tx, turn turnRow, total tally) error {
	if total == (tally{}) {
		return nil
	}
	return tx.Exec(`
		REPLACE INTO native_usage (session, agent, native_id, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost)
		SELECT session, agent, native_id, ?, ?, ?, ?, ? FROM bindings WHERE session = ? AND agent = ?`,
		total.Input, total.Output, total.CacheRead, total.CacheWrite, total.Cost, turn.Session, turn.Agent)
}
