package store

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// An agent writes its own transcript of each turn that is run in a session. An
// import of that transcript goes into the same session, passes over the turns
// that are there, and adds only what was said in the agent's own terminal.

// operationTerminal is the OperationID of the entries that are added so.
const operationTerminal = "terminal"

// The bounds of an alias's OwnUntil.
const (
	never   = 1
	forever = math.MaxInt64
)

// lateRecords is how long after a turn's end its agent may still be writing it down.
const lateRecords = time.Second

// selectNative finds the sessions whose turns have used the native session ?1.
// A session that was cleared since is not to get that history back.
const selectNative = `
	SELECT s.id AS session_id, n.agent, n.started_at FROM native_sessions n
	CROSS JOIN sessions s ON s.pk = n.session
	WHERE n.native_id = ?1 AND NOT EXISTS (
		SELECT 1 FROM events WHERE session = s.pk AND kept AND kind = 'session_cleared' AND time > coalesce(n.started_at, 0))`

type nativeSession struct {
	SessionID, Agent string
	StartedAt        time.Time
}

// sessionOfNative returns the session that an agent's transcript belongs in: the
// one with its id, or else the one whose turns made it, or else a new one with its id.
func sessionOfNative(tx *sqlite.Tx, id string) (string, error) {
	native, err := sqlite.Value[nativeSession](tx, selectNative+`
		AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?1) ORDER BY n.started_at DESC LIMIT 1`, id)
	return cmp.Or(native.SessionID, id), err
}

// checkNotOwn refuses to make a session of a transcript that a turn has taken
// for its own since the import began, or may be about to.
func (si *sessionImport) checkNotOwn(tx *sqlite.Tx) error {
	if si.bundle.Source == nil {
		return nil
	}
	id, err := sessionOfNative(tx, si.id)
	if err != nil || id != si.id {
		return cmp.Or(err, errImportOvertaken)
	}
	if si.hasMessages || !si.params.Live {
		return nil
	}
	// An agent may start its file before it tells the turn its id, but not write the prompt there.
	running, err := sqlite.Value[bool](tx, `SELECT 1 FROM turns WHERE state = 'running' AND lease_expires_at > ?`, tx.Now)
	if running {
		return fault.Busyf("it has no message yet, and may be the transcript of a running turn")
	}
	return err
}

// ownTurns recognises a session's own turns in the transcript of one of its native sessions.
type ownTurns struct {
	session  sessionState
	since    time.Time // when the native session was first used; zero if it never was
	turns    []ownTurn // that it may hold, in order
	lastTurn int64     // the latest that it is known to hold
	// firstRead says that the transcript is new to the store. Only then can it begin with a rebuilt history.
	firstRead bool
	earlier   map[int64]int64
}

type ownTurn struct {
	PK, Prompt         int64
	Text               string
	StartedAt, EndedAt time.Time
	Done               bool
}

func loadOwnTurns(tx *sqlite.Tx, session sessionState, nativeID string, lastTurn int64) (own ownTurns, err error) {
	native, found, err := sqlite.Get[nativeSession](tx, selectNative+` AND s.pk = ?2`, nativeID, session.PK)
	if err != nil || !found {
		return own, err
	}
	own = ownTurns{session: session, since: cmp.Or(native.StartedAt, time.Unix(0, 0)), lastTurn: lastTurn}
	first := lastTurn
	if first == 0 {
		first, err = sqlite.Value[int64](tx, `SELECT max(pk) FROM turns WHERE session = ? AND started_at <= ?`, session.PK, own.since)
		if err != nil {
			return own, err
		}
	}
	own.turns, err = sqlite.Select[ownTurn](tx, `
		SELECT t.pk, t.prompt, e.content AS text, min(t.started_at, e.time) AS started_at, t.ended_at, t.state = 'done' AS done
		FROM turns t CROSS JOIN entries e ON e.pk = t.prompt
		WHERE t.session = ? AND t.pk >= ? AND t.agent = ? ORDER BY t.pk`, session.PK, first, native.Agent)
	return own, err
}

// match returns the alias of an entry that the session has from a turn of its own, or else the zero alias.
func (o *ownTurns) match(tx *sqlite.Tx, e *Entry, parent alias) (alias, error) {
	if o.since.IsZero() {
		return alias{}, nil
	}
	if e.Type != EntryUserMessage {
		if parent.own() && (e.Type == EntryOther || !e.Time.After(time.Unix(0, parent.OwnUntil))) {
			return parent, nil
		}
		return alias{}, nil
	}
	if o.firstRead && o.lastTurn == 0 && parent.own() {
		if a, err := o.matchRebuilt(tx, e); err != nil || a.own() {
			return a, err
		}
	}
	turn, until := o.findTurn(e, tx.Now)
	if turn.PK == 0 {
		return alias{}, nil
	}
	o.lastTurn = max(o.lastTurn, turn.PK)
	end, err := o.endOfTurnAt(tx, turn.Prompt)
	if end.PK == turn.Prompt {
		until = never // nothing of the answer was saved, so the transcript's is taken
	}
	return alias{end.ID, until}, err
}

// findTurn returns the turn that sent a prompt, and the time after which a message is no part of it.
func (o *ownTurns) findTurn(prompt *Entry, now time.Time) (ownTurn, int64) {
	// A record from before its native session, or from the future, was dated by a wrong clock.
	datedWrongly := prompt.Time.Before(o.since.Truncate(time.Second)) || prompt.Time.After(now.Add(time.Minute))
	sent := strings.TrimSpace(prompt.Content)
	var again ownTurn // a turn that is tried again sends its prompt again
	for _, turn := range o.turns {
		text := strings.TrimSpace(turn.Text)
		if !strings.Contains(sent, text) || text == "" && sent != "" {
			continue
		}
		during := !prompt.Time.Before(turn.StartedAt.Truncate(time.Second)) && (turn.EndedAt.IsZero() || !prompt.Time.After(turn.EndedAt))
		switch {
		case during && turn.PK <= o.lastTurn:
			again = turn
		case during:
			return turn, turn.until()
		// The history or the system prompt may have been sent around it, on other lines.
		case datedWrongly && turn.Done && turn.PK > o.lastTurn && strings.Contains("\n"+sent+"\n", "\n"+text+"\n"):
			return turn, forever
		}
	}
	return again, again.until()
}

func (t ownTurn) until() int64 {
	if t.EndedAt.IsZero() {
		return forever
	}
	return t.EndedAt.Add(lateRecords).UnixNano()
}

// matchRebuilt recognises the history that a rebuilt transcript starts with. Its
// text may have been cleaned or cut, but its records have the times of their entries.
func (o *ownTurns) matchRebuilt(tx *sqlite.Tx, prompt *Entry) (alias, error) {
	if o.earlier == nil {
		if err := o.loadEarlier(tx); err != nil {
			return alias{}, err
		}
	}
	entry, ok := o.earlier[prompt.Time.UnixMilli()]
	if !ok {
		return alias{}, nil
	}
	end, err := o.endOfTurnAt(tx, entry)
	return alias{end.ID, forever}, err
}

// loadEarlier notes the entries from before the native session's first turn, by their times in milliseconds.
func (o *ownTurns) loadEarlier(tx *sqlite.Tx) error {
	before := int64(math.MaxInt64)
	if len(o.turns) > 0 {
		before = o.turns[0].Prompt
	}
	history, err := pathTo(tx, o.session.Head, 1)
	if err != nil {
		return err
	}
	type dated struct{ PK, Time, Branch, Seq int64 }
	o.earlier = map[int64]int64{}
	rewound := map[int64]int64{}
	for e, err := range sqlite.Rows[dated](tx, withTree+`
		SELECT e.pk, e.time, e.branch, e.seq FROM tree CROSS JOIN entries e ON e.branch = tree.branch AND e.seq <= tree.last
		WHERE +e.pk < ?2`, o.session.PK, before) {
		if err != nil {
			return err
		}
		into := rewound
		if e.Seq <= o.session.Head.Seq && history.at(e.Seq).Branch == e.Branch {
			into = o.earlier
		}
		ms := time.Unix(0, e.Time).UnixMilli()
		into[ms] = max(into[ms], e.PK)
	}
	// Entries that were appended together share a time. One in the history is the likelier.
	for ms, pk := range rewound {
		o.earlier[ms] = cmp.Or(o.earlier[ms], pk)
	}
	return nil
}

// endOfTurnAt returns the last entry of the turn that an entry is in.
func (o *ownTurns) endOfTurnAt(tx *sqlite.Tx, entry int64) (node, error) {
	n, err := nodeByPK(tx, entry)
	if err != nil {
		return node{}, err
	}
	end := o.session.Head
	inHistory, err := leadsTo(tx, n.place, end)
	if err == nil && !inHistory {
		end.Branch = n.Branch
		end.Seq, err = sqlite.Value[int64](tx, `SELECT max(seq) FROM entries WHERE branch = ?`, n.Branch)
	}
	if err != nil {
		return node{}, err
	}
	return endOfTurn(tx, end, n.Turn)
}
