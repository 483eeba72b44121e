package store

import (
	"cmp"
	"sort"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// This file works out what an event did to the conversation, and keeps a channel's events beyond its sessions.

// storyEvent is a kept event.
type storyEvent struct {
	Event
	Session int64
	change
}

// change is what an event did to the conversation, in messages.
type change struct {
	Known          bool
	Lost, Regained int64
	SharedSeq      int64 // the last entry that it kept
	Left           place // where the conversation ended until then, if it lost any. The entry may be gone
}

const selectStoryEvents = `
	SELECT pk AS position, time, kind, session, session_id, scope, channel, agent, old, new, reason,
	       lost IS NOT NULL AS known, lost, regained, shared_seq, left_branch AS "left.branch", left_seq AS "left.seq"
	FROM events WHERE kept`

const selectChannelEvents = selectStoryEvents + ` AND channel = ? AND scope = ?`

func (e *storyEvent) ofChannel() bool {
	return e.Kind == EventChannelMoved || e.Kind == EventChannelClosed
}

func (e *storyEvent) changesConversation() bool {
	return e.ofChannel() || e.Kind == EventSessionRewound || e.Kind == EventSessionCleared
}

// addToStory follows the recording of a kept event. A clear must not have moved the head yet, and a move must have.
func addToStory(tx *sqlite.Tx, e storyEvent) error {
	if !e.changesConversation() {
		return nil
	}
	if err := e.saveChange(tx, false); err != nil || !e.ofChannel() {
		return err
	}
	oldest, err := oldestOutlivingEvent(tx, channelKey{e.Scope, e.Channel})
	if err != nil {
		return err
	}
	return releaseEvents(tx, `
		pk = (SELECT max(pk) FROM events WHERE kept AND channel = ? AND scope = ? AND pk < ?)
		AND NOT EXISTS (SELECT 1 FROM sessions WHERE pk = events.session)`, e.Channel, e.Scope, oldest)
}

// oldestOutlivingEvent returns the position from which a channel's events stay
// though their sessions go. They are as many as a story reads, and one to show that there were more.
func oldestOutlivingEvent(tx *sqlite.Tx, key channelKey) (int64, error) {
	return sqlite.Value[int64](tx, `SELECT pk FROM events WHERE kept AND channel = ? AND scope = ? ORDER BY pk DESC LIMIT 1 OFFSET ?`,
		key.Channel, key.Scope, storyRows)
}

// releaseStory lets go of the events of a session that is about to be deleted, except those that its channels' stories need.
func releaseStory(tx *sqlite.Tx, session int64) error {
	keys, err := sqlite.Select[channelKey](tx, `SELECT DISTINCT scope, channel FROM events WHERE kept AND session = ? AND kind = 'channel_moved'`, session)
	if err != nil {
		return err
	}
	for _, key := range keys {
		oldest, err := oldestOutlivingEvent(tx, key)
		if err != nil {
			return err
		}
		unknown, err := sqlite.Select[storyEvent](tx, selectChannelEvents+` AND pk >= ? AND lost IS NULL`, key.Channel, key.Scope, oldest)
		for _, e := range unknown {
			err = cmp.Or(err, e.saveChange(tx, true))
		}
		if err != nil {
			return err
		}
		if err := releaseEvents(tx, `session = ? AND +channel = ? AND +scope = ? AND +pk < ?`, session, key.Channel, key.Scope, oldest); err != nil {
			return err
		}
	}
	return releaseEvents(tx, `session = ? AND kind <> 'channel_moved'`, session)
}

func (e *storyEvent) saveChange(tx *sqlite.Tx, past bool) error {
	c, err := e.findChange(tx, past)
	if err != nil || !c.Known {
		return err
	}
	return tx.Exec(`UPDATE events SET lost = ?, regained = ?, shared_seq = ?, left_branch = ?, left_seq = ? WHERE pk = ?`,
		c.Lost, c.Regained, c.SharedSeq, sqlite.Null(c.Left.Branch), sqlite.Null(c.Left.Seq), e.Position)
}

// findChange compares the conversation before the event with that after. For a
// past event, which an older Stemma recorded, there may be too little left to tell.
func (e *storyEvent) findChange(tx *sqlite.Tx, past bool) (change, error) {
	before, known, err := e.headBefore(tx, past)
	if err != nil || !known {
		return change{}, err
	}
	after, known, err := e.headAfter(tx, past)
	if err != nil || !known {
		return change{}, err
	}
	shared, err := lastShared(tx, before.place, after.place)
	if err != nil {
		return change{}, err
	}
	c := change{Known: true, Lost: before.Messages - shared.Messages, SharedSeq: shared.Seq}
	if c.Lost > 0 {
		c.Left = before.place
	}
	if after.Messages == shared.Messages {
		return c, nil
	}
	left, err := e.headsLeftEarlier(tx)
	if err != nil {
		return change{}, err
	}
	for _, head := range left {
		back, err := lastShared(tx, head, after.place)
		if err != nil {
			return change{}, err
		}
		c.Regained = max(c.Regained, back.Messages-shared.Messages)
	}
	return c, nil
}

func (e *storyEvent) headBefore(tx *sqlite.Tx, past bool) (_ node, known bool, _ error) {
	switch {
	case e.Kind == EventSessionCleared:
		return e.headOf(tx, e.Session, past)
	case e.Old == "":
		return node{}, true, nil
	case e.Kind == EventSessionRewound:
		return nodeByID(tx, e.Session, e.Old)
	}
	old, err := e.oldSession(tx)
	if err != nil {
		return node{}, false, err
	}
	return e.headOf(tx, old, past)
}

func (e *storyEvent) headAfter(tx *sqlite.Tx, past bool) (_ node, known bool, _ error) {
	switch {
	case e.Kind == EventChannelMoved:
		return e.headOf(tx, e.Session, past)
	case e.Kind == EventSessionRewound && e.New != "":
		return nodeByID(tx, e.Session, e.New)
	}
	return node{}, true, nil
}

// oldSession returns the pk of the session that a channel left, or 0 if that is gone. Its id may be another's now.
func (e *storyEvent) oldSession(tx *sqlite.Tx) (int64, error) {
	return sqlite.Value[int64](tx, `
		SELECT s.pk FROM sessions s
		WHERE s.id = ? AND s.pk = (SELECT session FROM events WHERE kept AND channel = ? AND scope = ? AND pk < ? ORDER BY pk DESC LIMIT 1)`,
		e.Old, e.Channel, e.Scope, e.Position)
}

// headOf returns where a session's history ended at the event.
func (e *storyEvent) headOf(tx *sqlite.Tx, session int64, past bool) (_ node, known bool, _ error) {
	head, known, err := sqlite.Get[place](tx, `
		SELECT head_branch AS branch, head_seq AS seq FROM sessions WHERE pk = ?1 AND NOT (?2 AND EXISTS (
			SELECT 1 FROM events WHERE kept AND session = ?1 AND pk >= ?3 AND kind IN ('session_rewound', 'session_cleared')))`,
		session, past, e.Position)
	if err == nil && past {
		head, err = lastEntryBy(tx, head, e.Time)
	}
	if err != nil {
		return node{}, false, err
	}
	n, err := nodeAt(tx, head)
	return n, known, err
}

// lastEntryBy returns the last entry on the path to end that is not later than a time.
func lastEntryBy(tx *sqlite.Tx, end place, t time.Time) (place, error) {
	p, err := pathTo(tx, end, 1)
	seq := sort.Search(int(end.Seq), func(above int) bool {
		at := p.at(int64(above) + 1)
		later, failed := sqlite.Value[bool](tx, `SELECT time > ? FROM entries WHERE branch = ? AND seq = ?`, t, at.Branch, at.Seq)
		err = cmp.Or(err, failed)
		return later
	})
	return p.at(int64(seq)), err
}

func nodeByID(tx *sqlite.Tx, session int64, id string) (_ node, found bool, _ error) {
	at, found, err := lookUpEntry(tx, session, id)
	if err != nil || !found {
		return node{}, false, err
	}
	n, err := nodeAt(tx, at)
	return n, true, err
}

// headsLeftEarlier returns where the conversation ended before each of the channel's recent moves, or the session's recent rewinds.
func (e *storyEvent) headsLeftEarlier(tx *sqlite.Tx) (heads []place, _ error) {
	query, args := selectChannelEvents, []any{e.Channel, e.Scope}
	if !e.ofChannel() {
		query, args = selectStoryEvents+` AND session = ? AND kind = 'session_rewound'`, []any{e.Session}
	}
	events, err := sqlite.Select[storyEvent](tx, query+` AND pk < ? ORDER BY pk DESC LIMIT ?`, append(args, e.Position, storyRows)...)
	if err != nil {
		return nil, err
	}
	for _, earlier := range events {
		head := node{place: earlier.Left}
		if !earlier.Known {
			head, _, err = earlier.headBefore(tx, true)
		}
		if err != nil {
			return nil, err
		}
		heads = append(heads, head.place)
	}
	return heads, nil
}

// lastShared returns the last entry that is on the paths to both a and b. It costs a step for each branch that is on only one.
func lastShared(tx *sqlite.Tx, a, b place) (_ node, err error) {
	for a.Branch != b.Branch && a.Seq > 0 && b.Seq > 0 {
		if a.Branch < b.Branch { // a branch is newer than its parent
			a, b = b, a
		}
		a, err = sqlite.Value[place](tx, `SELECT parent_branch AS branch, parent_seq AS seq FROM branches WHERE pk = ?`, a.Branch)
		if err != nil {
			return node{}, err
		}
	}
	if a.Branch != b.Branch {
		return node{}, nil
	}
	return nodeAt(tx, place{a.Branch, min(a.Seq, b.Seq)})
}
