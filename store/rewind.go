package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
)

// RewindParams says where to put a session's head.
type RewindParams struct {
	SessionID string `json:"-"`
	// Channel, in place of SessionID, is the session that this channel of Scope points at.
	Scope   string `json:"-"`
	Channel string `json:"-"`
	// EntryID may be on any branch of the session's tree.
	EntryID string `json:"entry_id,omitempty"`
	// ToStart, in place of EntryID, leaves the history empty.
	ToStart bool `json:"to_start,omitempty"`
	// Turns, in place of EntryID, takes back that many of the last turns, and all that follows them.
	Turns int `json:"turns,omitempty"`
	// ExpectHead and Token are as in [AppendParams].
	ExpectHead *string `json:"expect_head,omitempty"`
	Token      string  `json:"token,omitempty"`
	Reason     string  `json:"reason,omitempty"`
}

// Rewind moves a session's head. No entry is lost: the next append starts a
// branch, and a rewind to the old head brings the old history back.
func (s *Store) Rewind(ctx context.Context, p RewindParams) (Session, error) {
	if p.Turns < 0 {
		return Session{}, fault.Invalidf("turns %d is negative", p.Turns)
	}
	if byEntry, byTurns := p.EntryID != "", p.Turns > 0; byEntry && byTurns || p.ToStart == (byEntry || byTurns) {
		return Session{}, fault.Invalidf("a rewind needs one of entry_id, turns and to_start")
	}
	if err := checkText("reason", p.Reason); err != nil {
		return Session{}, err
	}
	return write(ctx, s, func(tx *sqlite.Tx) (Session, error) {
		session, err := findTarget(tx, Target{p.SessionID, p.Scope, p.Channel})
		if err != nil {
			return Session{}, err
		}
		if err := checkLease(tx, &session, p.Token); err != nil {
			return Session{}, err
		}
		if p.ExpectHead == nil { // or the release itself would move the head that was expected
			session, err = releaseAfterDeadTurn(tx, session)
			if err != nil {
				return Session{}, err
			}
		}
		head, err := nodeAt(tx, session.Head)
		if err := cmp.Or(err, checkHead(session.ID, head, p.ExpectHead)); err != nil {
			return Session{}, err
		}
		to, err := p.destination(tx, session, head)
		if err != nil {
			return Session{}, err
		}
		if to.place != head.place {
			if err := moveHead(tx, &session, to.place); err != nil {
				return Session{}, err
			}
			if err := recordRewind(tx, session.sessionRef, head, to, p.Reason); err != nil {
				return Session{}, err
			}
		}
		return loadSession(tx, session.ID)
	})
}

func (p *RewindParams) destination(tx *sqlite.Tx, session sessionState, head node) (node, error) {
	switch {
	case p.ToStart:
		return node{}, nil
	case p.Turns > 0:
		return beforeLastTurns(tx, session, head, p.Turns)
	}
	return findEntry(tx, session.sessionRef, p.EntryID)
}

// beforeLastTurns returns the entry before the prompt that many turns back. What
// somebody said in a group, and nobody was asked to answer, begins no turn.
func beforeLastTurns(tx *sqlite.Tx, session sessionState, head node, turns int) (node, error) {
	spans, err := pathTo(tx, head.place, 1)
	if err != nil {
		return node{}, err
	}
	found, answered := 0, false
	for _, s := range slices.Backward(spans) {
		for e, err := range sqlite.Rows[struct {
			Seq              int64
			ByUser, IsPrompt bool
		}](tx, `
			SELECT seq, type = 'user_message' AS by_user,
			       type = 'user_message' AND (author IS NULL OR EXISTS (SELECT 1 FROM turns WHERE prompt = entries.pk)) AS is_prompt
			FROM entries WHERE branch = ? AND seq <= ? AND type NOT IN ('compaction', 'other') ORDER BY seq DESC`, s.Branch, s.Last) {
			if err != nil {
				return node{}, err
			}
			if e.IsPrompt || e.ByUser && answered {
				found++
			}
			if found == turns {
				return ancestorAt(tx, head.place, e.Seq-1)
			}
			answered = !e.ByUser
		}
	}
	return node{}, fault.Invalidf("session %q has %s, so %d cannot be taken back", session.ID, textio.Count(found, "turn", "turns"), turns)
}

// recordRewind notes that the history has left the path to from, and with it the turn in hand.
func recordRewind(tx *sqlite.Tx, session sessionRef, from, to node, reason string) error {
	// A native session cannot unsee entries, so it no longer follows the turn.
	if err := tx.Exec(`UPDATE bindings SET following = NULL WHERE session = ?`, session.PK); err != nil {
		return err
	}
	if err := outdateUnsureBindings(tx, session.PK, to.place); err != nil {
		return err
	}
	if err := forgetToolChecks(tx, session.PK); err != nil {
		return err
	}
	return record(tx, session, Event{Kind: EventSessionRewound, Old: from.ID, New: to.ID, Reason: reason})
}
