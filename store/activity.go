package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// OpenTurn is a turn that is running or queued, with what a person who watches it would see.
type OpenTurn struct {
	Turn
	// Prompt is the message that it answers, and Author who wrote that.
	Prompt, Author string
	// Draft is the message that its agent is in the middle of.
	Draft string
	// Abandoned marks a running turn whose lease has expired.
	Abandoned bool
}

// ListOpenTurnsParams chooses a page of open turns. The zero value is those of every session.
type ListOpenTurnsParams struct {
	SessionID, TurnID string
	Limit             int
	Page              string // the Next of the page before
}

// OpenTurnPage is part of a list. Next is empty on the last page.
type OpenTurnPage struct {
	Turns []OpenTurn
	Next  string
}

type openTurnKey struct {
	Queued bool
	PK     int64
}

// ListOpenTurns returns the turns that are running, and then those that are queued, each in order of arrival.
func (s *Store) ListOpenTurns(ctx context.Context, p ListOpenTurnsParams) (OpenTurnPage, error) {
	size, sizeErr := pageSize(p.Limit)
	after, pageErr := parsePage(p.Page, openTurnKey{})
	if err := cmp.Or(sizeErr, pageErr); err != nil {
		return OpenTurnPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (page OpenTurnPage, _ error) {
		session, err := optionalSession(tx, p.SessionID)
		if err != nil {
			return page, err
		}
		keys, next, err := selectPage(tx, size, func(k openTurnKey) openTurnKey { return k }, `
			SELECT queued, pk FROM (
				SELECT 0 AS queued, pk, session, id FROM turns INDEXED BY turns_running WHERE state = 'running'
				UNION ALL
				SELECT 1, pk, session, id FROM queued_turns)
			WHERE ?1 IN (0, session) AND ?2 IN ('', id) AND (queued, pk) > (?3, ?4)
			ORDER BY queued, pk LIMIT ?5`, session.PK, p.TurnID, after.Queued, after.PK, size+1)
		if err != nil {
			return page, err
		}
		page.Next = next
		start := tx.BytesRead()
		for i, key := range keys {
			if i > 0 && tx.BytesRead()-start >= MaxPageBytes {
				page.Next = pageToken(keys[i-1])
				break
			}
			turn, err := loadOpenTurn(tx, key)
			if err != nil {
				return page, err
			}
			page.Turns = append(page.Turns, turn)
		}
		return page, nil
	})
}

func loadOpenTurn(tx *sqlite.Tx, key openTurnKey) (OpenTurn, error) {
	if key.Queued {
		row, rowErr := sqlite.Value[turnRow](tx, selectQueued+` WHERE q.pk = ?`, key.PK)
		open, err := sqlite.Value[OpenTurn](tx, `SELECT content AS prompt, author FROM queued_turns WHERE pk = ?`, key.PK)
		open.Turn = row.Turn
		return open, cmp.Or(rowErr, err)
	}
	row, err := turnByPK(tx, key.PK)
	if err != nil {
		return OpenTurn{}, err
	}
	open, err := sqlite.Value[OpenTurn](tx, `SELECT content AS prompt, author FROM entries WHERE pk = ?`, row.Prompt)
	if err != nil {
		return OpenTurn{}, err
	}
	open.Turn, open.Abandoned = row.Turn, row.expired(tx.Now)
	open.Draft, err = currentDraft(tx, row)
	return open, err
}

// currentDraft returns a running turn's live text, unless that message has been stored since.
func currentDraft(tx *sqlite.Tx, turn turnRow) (string, error) {
	draft, found, err := sqlite.Get[struct {
		Message int
		Text    string
	}](tx, `SELECT message, text FROM turn_drafts WHERE turn = ?`, turn.PK)
	if err != nil || !found {
		return "", err
	}
	head, err := sqlite.Value[place](tx, `SELECT head_branch AS branch, head_seq AS seq FROM sessions WHERE pk = ?`, turn.Session)
	if err != nil {
		return "", err
	}
	spans, err := pathTo(tx, head, turn.StartSeq+1)
	for _, s := range spans {
		stored, err := sqlite.Value[int](tx, `
			SELECT count(*) FROM entries
			WHERE branch = ? AND seq BETWEEN ? AND ? AND type = 'agent_message' AND octet_length(content) > 0`, s.Branch, s.First, s.Last)
		draft.Message -= stored
		if err != nil || draft.Message < 0 {
			return "", err
		}
	}
	return draft.Text, err
}

// CountPendingApprovals returns how many tool calls wait for a person.
func (s *Store) CountPendingApprovals(ctx context.Context) (int64, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (int64, error) {
		return sqlite.Value[int64](tx, `SELECT count(*)`+fromApprovals+` WHERE a.state = 'pending' AND `+approvalState+` = 'pending'`, tx.Now)
	})
}

// AwaitChangeParams says what to wait for.
type AwaitChangeParams struct {
	// SessionID is the session, with its children. If it is empty, it is the turns and approvals of every session.
	SessionID string
	// Since is what an earlier call returned. Any other value ends the wait at once.
	Since string
	Wait  time.Duration
}

// changeMark is how far the feed had come, and how much live text there was, which the feed does not report.
type changeMark struct{ Event, Drafts int64 }

const changeMarkFormat = "%d.%d"

// AwaitChange waits until there may be something new to show, or the time is up. It
// returns the Since for the next call, so read the state after it and not before.
func (s *Store) AwaitChange(ctx context.Context, p AwaitChangeParams) (string, error) {
	if err := checkWait(p.Wait); err != nil {
		return "", err
	}
	var seen changeMark
	_, malformed := fmt.Sscanf(p.Since, changeMarkFormat, &seen.Event, &seen.Drafts)
	look := func() (changed bool, _ error) {
		err := s.db.Read(ctx, func(tx *sqlite.Tx) (err error) {
			changed, err = seen.advance(tx, p.SessionID, malformed == nil)
			return err
		})
		return changed, err
	}
	changed, err := look()
	if err == nil && !changed {
		err = s.awaitFor(ctx, p.Wait, look)
	}
	return fmt.Sprintf(changeMarkFormat, seen.Event, seen.Drafts), err
}

// advance moves the mark to now, and reports whether that passed a change.
func (m *changeMark) advance(tx *sqlite.Tx, sessionID string, valid bool) (changed bool, _ error) {
	session, err := optionalSession(tx, sessionID)
	if err != nil {
		return false, err
	}
	before := *m
	*m, err = sqlite.Value[changeMark](tx, `
		SELECT (SELECT max(pk) FROM events) AS event,
		       (SELECT sum(octet_length(d.text) + d.message) FROM turn_drafts d CROSS JOIN turns t ON t.pk = d.turn
		        WHERE ?1 IN (0, t.session)) AS drafts`, session.PK)
	if err != nil || !valid || m.Drafts != before.Drafts || m.Event < before.Event {
		return true, err
	}
	// Of a child, only what may change its name counts.
	return sqlite.Value[bool](tx, `
		SELECT EXISTS (
			SELECT 1 FROM events e WHERE pk > ?1 AND CASE
				WHEN kind = 'redacted' THEN 1
				WHEN ?2 = 0 THEN kind GLOB 'turn_*' OR kind GLOB 'approval_*' OR kind = 'session_deleted'
				WHEN kind = 'channel_moved' THEN ?3 IN (old, new)
				WHEN kind GLOB 'session_*' OR first_seq = 1 THEN EXISTS (SELECT 1 FROM sessions WHERE pk = e.session AND ?2 IN (pk, owner))
				ELSE session = ?2 END)`, before.Event, session.PK, sessionID)
}
