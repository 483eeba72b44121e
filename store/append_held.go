package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// A turn's entries must stand together, so what others say while it runs is
// held, and enters the history when it has ended.

// maxHeldMessages bounds the commit that ends a turn.
const maxHeldMessages = sliceEntries

// mayBeHeld reports whether an append is only what people said, at the end of the history, from outside any turn.
func (p *AppendParams) mayBeHeld() bool {
	notSaid := func(e Entry) bool { return e.Type != EntryUserMessage || e.Author == "" || e.Usage != Usage{} }
	return p.Token == "" && p.ParentID == "" && p.ExpectHead == nil && p.Model == "" && p.Provider == "" &&
		len(p.Entries) > 0 && !slices.ContainsFunc(p.Entries, notSaid)
}

// holdMessages holds an append if a turn is running, and otherwise releases the messages held before it.
func holdMessages(tx *sqlite.Tx, p AppendParams) (_ AppendResult, held bool, _ error) {
	session, found, err := lookUpSession(tx, p.SessionID)
	if err != nil || !found {
		return AppendResult{}, false, err
	}
	turn, err := runningTurn(tx, &session)
	if err != nil {
		return AppendResult{}, false, err
	}
	if turn.PK == 0 {
		return AppendResult{}, false, releaseMessages(tx, session.sessionRef)
	}
	plan, err := lookUpAndPlan(tx, p)
	if err != nil {
		return AppendResult{}, false, err
	}
	added := 0
	for _, i := range plan.fresh {
		fresh, err := holdMessage(tx, session.sessionRef, &plan.Entries[i])
		if err != nil {
			return AppendResult{}, false, inBatch(plan.Entries, i, err)
		}
		if !fresh {
			continue
		}
		added++
		event := Event{Kind: EventMessageHeld, Scope: turn.Scope, Channel: turn.Channel, SubjectID: plan.Entries[i].ID}
		if err := record(tx, session.sessionRef, event); err != nil {
			return AppendResult{}, false, err
		}
	}
	result := plan.result()
	result.Added, result.Held = added, len(plan.fresh) > 0
	return result, true, nil
}

const selectHeldMessages = `
	SELECT 'user_message' AS type, 'user' AS role, id, key, time, author, attachments, content, payload
	FROM held_messages WHERE session = ?1`

// holdMessage makes e the message as it is held, and reports whether it is new.
func holdMessage(tx *sqlite.Tx, session sessionRef, e *Entry) (bool, error) {
	earlier, found, err := sqlite.Get[Entry](tx, selectHeldMessages+` AND (key = ?2 OR id = ?3)`, session.PK, e.Key, e.ID)
	if err != nil {
		return false, err
	}
	if found {
		same, err := isRetry(tx, *e, &earlier)
		if err != nil || !same || e.Key != earlier.Key || e.Key == "" {
			return false, cmp.Or(err, fault.Conflictf("its key or id was already used for another message (give each entry its own)"))
		}
		*e = earlier
		return false, nil
	}
	count, err := sqlite.Value[int](tx, `SELECT count(*) FROM held_messages WHERE session = ?`, session.PK)
	if err != nil || count >= maxHeldMessages {
		return false, cmp.Or(err, fault.Busyf("%d messages already wait for the turn in session %q to end (try again when it has)", count, session.ID))
	}
	e.ID, e.Time, e.Role = orNewID(e.ID), cmp.Or(e.Time, tx.Now).UTC(), defaultRoles[e.Type]
	e.Seq, e.ParentID, e.Turn, e.Inherited = 0, "", 0, false
	return true, tx.Exec(`INSERT INTO held_messages (session, id, key, time, author, attachments, content, payload) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		session.PK, e.ID, sqlite.Null(e.Key), e.Time, e.Author, storedAttachments(e.Attachments), e.Content, e.Payload)
}

// releaseMessages appends the held messages of a session in which no turn is running.
func releaseMessages(tx *sqlite.Tx, session sessionRef) error {
	held, err := sqlite.Select[Entry](tx, selectHeldMessages+` ORDER BY pk`, session.PK)
	if err != nil || len(held) == 0 {
		return err
	}
	p := AppendParams{SessionID: session.ID, Entries: held}
	if _, err := lookUpAndPlan(tx, p); errors.Is(err, ErrConflict) {
		// The turn has used a held message's key or id. Each message was acknowledged, so none may be refused now.
		for i := range held {
			held[i].ID, held[i].Key = "", ""
		}
	}
	if err := appendEntries(tx, p); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM held_messages WHERE session = ?`, session.PK)
}

// releaseAfterDeadTurn does for one session what the next sweep would: if no live turn holds
// its messages, it releases them. It returns the session as that leaves it.
func releaseAfterDeadTurn(tx *sqlite.Tx, session sessionState) (sessionState, error) {
	held, err := hasHeldMessages(tx, session.PK)
	if err != nil || !held {
		return session, err
	}
	turn, err := runningTurn(tx, &session)
	if err != nil || turn.PK != 0 {
		return session, err
	}
	if err := releaseMessages(tx, session.sessionRef); err != nil {
		return session, err
	}
	return findSession(tx, session.ID)
}

// releaseBeforeExport is [releaseAfterDeadTurn] for a session and its children. It writes only if
// one needs it, and logs a failure: an export must work on a store that takes no writes.
func (s *Store) releaseBeforeExport(ctx context.Context, sessionID string) {
	// The export itself meets any error of this read.
	stranded, _ := read(ctx, s, func(tx *sqlite.Tx) ([]sessionRef, error) { return strandedInFamily(tx, sessionID) })
	for _, ref := range stranded {
		err := s.db.Write(WithoutGrant(ctx), func(tx *sqlite.Tx) error {
			session, err := findSession(tx, ref.ID)
			if err == nil {
				_, err = releaseAfterDeadTurn(tx, session)
			}
			return err
		})
		if err != nil {
			s.log.WarnContext(ctx, "the export lacks messages that were held during a turn", "error", err)
		}
	}
}

// strandedInFamily returns those of a session and its children that have held messages and no live turn.
func strandedInFamily(tx *sqlite.Tx, sessionID string) (stranded []sessionRef, _ error) {
	family, err := withChildren(tx, sessionID)
	if err != nil {
		return nil, err
	}
	for _, session := range family {
		held, err := hasHeldMessages(tx, session.PK)
		if err != nil {
			return nil, err
		}
		if !held {
			continue
		}
		live, err := leaseIsHeld(tx, `t.session = ?`, session.PK)
		if err != nil {
			return nil, err
		}
		if !live {
			stranded = append(stranded, session)
		}
	}
	return stranded, nil
}

func hasHeldMessages(tx *sqlite.Tx, session int64) (bool, error) {
	return sqlite.Value[bool](tx, `SELECT 1 FROM held_messages WHERE session = ? LIMIT 1`, session)
}

// strandedSessions have messages that no turn holds any more.
const strandedSessions = `sessions
	WHERE pk IN (SELECT session FROM held_messages) AND NOT EXISTS (SELECT 1 FROM turns WHERE session = sessions.pk AND state = 'running')`

// releaseStrandedMessages releases the messages whose turns lost their leases.
func releaseStrandedMessages(tx *sqlite.Tx) error {
	sessions, err := sqlite.Select[sessionRef](tx, `SELECT pk, id FROM `+strandedSessions)
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if err := releaseMessages(tx, session); err != nil {
			return err
		}
	}
	return nil
}
