package store

import (
	"context"
	"errors"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// DeleteSessionParams names a session to delete.
type DeleteSessionParams struct {
	SessionID string
	// MissingOK makes it no error if there is no such session.
	MissingOK bool
	// Token is that of the running turn, if there is one.
	Token  string
	Reason string
}

// DeleteSession removes a session in one commit, with its children, channels,
// bindings, turns, cron tasks and files. Its forks stay whole. Its instances,
// and the entries and content that no other session needs, are then removed; if
// that is cut short, [Store.Sweep] or the next deletion finishes it.
func (s *Store) DeleteSession(ctx context.Context, p DeleteSessionParams) error {
	if err := checkText("reason", p.Reason); err != nil {
		return err
	}
	err := s.db.Write(ctx, func(tx *sqlite.Tx) error { return deleteFamily(tx, p) })
	if p.MissingOK && errors.Is(err, ErrNotFound) {
		return nil
	}
	if err == nil {
		s.cleanUp(ctx)
	}
	return err
}

func deleteFamily(tx *sqlite.Tx, p DeleteSessionParams) error {
	sessions, err := withChildren(tx, p.SessionID)
	if err != nil {
		return err
	}
	for _, ref := range slices.Backward(sessions) {
		token := ""
		if ref.ID == p.SessionID {
			token = p.Token
		}
		session, err := findUnlocked(tx, ref.ID, token)
		if err != nil {
			return err
		}
		if err := deleteSession(tx, session, p.Reason); err != nil {
			return err
		}
	}
	return nil
}

func deleteSession(tx *sqlite.Tx, session sessionState, reason string) error {
	if err := deleteCronTasks(tx, session.sessionRef); err != nil {
		return err
	}
	// The caller holds the lease if anyone does, so its turn ends here.
	if err := tx.Exec(`DELETE FROM turns WHERE pk = ?`, session.Running); err != nil {
		return err
	}
	if err := condemnInstances(tx, session.sessionRef, "session deleted"); err != nil {
		return err
	}
	if err := releaseStory(tx, session.PK); err != nil {
		return err
	}
	if err := closeChannels(tx, session.sessionRef, reason); err != nil {
		return err
	}
	if err := forgetSources(tx, session.sessionRef); err != nil {
		return err
	}
	if err := releaseBranches(tx, session.PK); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM sessions WHERE pk = ?`, session.PK); err != nil {
		return err
	}
	if err := releaseProvenance(tx, session.PK); err != nil {
		return err
	}
	return record(tx, session.sessionRef, Event{Kind: EventSessionDeleted, Reason: reason})
}

// ClearSessionParams names a session to clear.
type ClearSessionParams struct {
	SessionID string `json:"-"`
	Reason    string `json:"reason,omitempty"`
}

// ClearSession drops a session's history, and its bindings so that no agent
// remembers it either. Its channels, cron tasks, files, children and forks stay,
// and a message that it has answered is still not answered again. It is an
// [ErrBusy] while a turn is running.
func (s *Store) ClearSession(ctx context.Context, p ClearSessionParams) (Session, error) {
	if err := checkText("reason", p.Reason); err != nil {
		return Session{}, err
	}
	cleared, err := write(ctx, s, func(tx *sqlite.Tx) (Session, error) {
		session, err := findUnlocked(tx, p.SessionID, "")
		if err != nil {
			return Session{}, err
		}
		if err := clearSession(tx, session, p.Reason); err != nil {
			return Session{}, err
		}
		return loadSession(tx, session.ID)
	})
	if err == nil {
		s.cleanUp(ctx)
	}
	return cleared, err
}

func clearSession(tx *sqlite.Tx, session sessionState, reason string) error {
	if err := record(tx, session.sessionRef, Event{Kind: EventSessionCleared, Reason: reason}); err != nil {
		return err
	}
	if err := unbindAll(tx, session, "the history was cleared"); err != nil {
		return err
	}
	if err := clearTurns(tx, session.PK); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM held_messages WHERE session = ?`, session.PK); err != nil {
		return err
	}
	if err := forgetToolChecks(tx, session.PK); err != nil {
		return err
	}
	if err := forgetApprovals(tx, session.PK); err != nil {
		return err
	}
	if err := forgetSources(tx, session.sessionRef); err != nil {
		return err
	}
	if err := clearLog(tx, session.PK); err != nil {
		return err
	}
	if err := clearWriteKeys(tx, session.PK); err != nil {
		return err
	}
	if err := moveHead(tx, &session, place{}); err != nil {
		return err
	}
	return releaseBranches(tx, session.PK)
}
