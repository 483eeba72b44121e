package store

import (
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// EventKind says what an event records. Later versions may add kinds.
type EventKind string

// The kinds of event, with what Old and New hold for each.
const (
	EventSessionCreated    EventKind = "session_created"
	EventSessionUpdated    EventKind = "session_updated"
	EventSessionArchived   EventKind = "session_archived"
	EventSessionUnarchived EventKind = "session_unarchived"
	EventSessionCleared    EventKind = "session_cleared"
	EventSessionDeleted    EventKind = "session_deleted"
	EventSessionForked     EventKind = "session_forked"   // the source's id and the fork's
	EventSessionRewound    EventKind = "session_rewound"  // entry ids of the head
	EventEntriesAppended   EventKind = "entries_appended" // see FirstSeq and LastSeq
	EventMessageHeld       EventKind = "message_held"     // the subject is its entry's id; entries_appended follows the turn
	EventChannelMoved      EventKind = "channel_moved"    // session ids; no Old when it was opened
	EventChannelClosed     EventKind = "channel_closed"   // its session's id and its label
	EventBindingChanged    EventKind = "binding_changed"  // native ids; no New when it was unbound
	EventTurnBegan         EventKind = "turn_began"
	EventTurnEnded         EventKind = "turn_ended" // New is the outcome
	EventTurnQueued        EventKind = "turn_queued"
	EventTurnCancelled     EventKind = "turn_cancelled" // Reason says by whom; turn_ended follows
	EventTurnAcked         EventKind = "turn_acked"     // its result was delivered
	EventFireEnded         EventKind = "fire_ended"     // New is the state; the subject is the fire's key
)

// Event is something that happened, recorded in the commit that made it happen.
type Event struct {
	// Position orders events, with no gaps.
	Position  int64     `json:"position"`
	Time      time.Time `json:"time"`
	Kind      EventKind `json:"kind"`
	SessionID string    `json:"session_id,omitempty"`
	Scope     string    `json:"scope,omitempty"`
	Channel   string    `json:"channel,omitempty"`
	Agent     string    `json:"agent,omitempty"`
	// SubjectID is the turn, task or other thing concerned.
	SubjectID string `json:"subject_id,omitempty"`
	Old       string `json:"old,omitempty"`
	New       string `json:"new,omitempty"`
	Reason    string `json:"reason,omitempty"`
	FirstSeq  int64  `json:"first_seq,omitempty"`
	LastSeq   int64  `json:"last_seq,omitempty"`
}

// storyKinds stay for as long as their session does, to explain how it came to be as it is.
// A channel's newest events stay longer.
var storyKinds = map[EventKind]bool{
	EventSessionArchived: true, EventSessionUnarchived: true, EventSessionCleared: true, EventSessionRewound: true,
	EventChannelMoved: true, EventChannelClosed: true, EventBindingChanged: true,
}

// The log holds at least the newest eventWindow events. Each time that it has
// grown by eventTrimStep, that many of the oldest go.
const eventTrimStep = 256

var eventWindow int64 = 512 * eventTrimStep // a variable so that tests can shrink it

// record logs an event of a session.
func record(tx *sqlite.Tx, session sessionRef, e Event) error {
	position, err := tx.Insert(`
		INSERT INTO events (time, kind, kept, session, session_id, scope, channel, agent, subject_id, old, new, reason)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		tx.Now, e.Kind, storyKinds[e.Kind], sqlite.Null(session.PK), sqlite.Null(session.ID),
		sqlite.Null(e.Scope), sqlite.Null(e.Channel), sqlite.Null(e.Agent), sqlite.Null(e.SubjectID),
		sqlite.Null(e.Old), sqlite.Null(e.New), sqlite.Null(e.Reason))
	if err != nil {
		return err
	}
	if storyKinds[e.Kind] {
		e.Position = position
		if err := addToStory(tx, storyEvent{Event: e, Session: session.PK}); err != nil {
			return err
		}
	}
	if session.PK != 0 {
		if err := markUsed(tx, session.ID); err != nil {
			return err
		}
	}
	return trimEvents(tx, position)
}

// markUsed keeps a session from being pruned as idle. Each event does so, and a write that has no event calls it itself.
func markUsed(tx *sqlite.Tx, sessionID string) error {
	return tx.Exec(`UPDATE sessions SET used_at = ?1 WHERE id = ?2 AND updated_at <> ?1`, tx.Now, sessionID)
}

// recordAppend logs that the entries from firstSeq on the path to head are new.
func recordAppend(tx *sqlite.Tx, session sessionRef, firstSeq int64, head place) error {
	position, err := tx.Insert(`
		INSERT INTO events (time, kind, session, session_id, branch, first_seq, last_seq)
		VALUES (?, 'entries_appended', ?, ?, ?, ?, ?)`,
		tx.Now, session.PK, session.ID, head.Branch, firstSeq, head.Seq)
	if err != nil {
		return err
	}
	return trimEvents(tx, position)
}

func trimEvents(tx *sqlite.Tx, newest int64) error {
	if newest%eventTrimStep != 0 {
		return nil
	}
	floor := eventFloor(newest)
	return tx.Exec(`DELETE FROM events WHERE pk > ? AND pk <= ? AND NOT kept`, floor-eventTrimStep, floor)
}

// eventFloor returns the position above which the log is whole.
func eventFloor(newest int64) int64 { return max(0, newest-newest%eventTrimStep-eventWindow) }

// releaseEvents lets go of the kept events that match where. Those still in the
// window stay until they leave it, so that the log has no gaps.
func releaseEvents(tx *sqlite.Tx, where string, args ...any) error {
	newest, err := newestEvent(tx)
	if err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM events WHERE kept AND `+where+` AND +pk <= ?`, append(args, eventFloor(newest))...); err != nil {
		return err
	}
	return tx.Exec(`UPDATE events SET kept = 0 WHERE kept AND `+where, args...)
}
