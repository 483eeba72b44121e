package store

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
)

const (
	topicSession = "session"
	topicChannel = "channel"
	topicBinding = "binding"
	topicTurn    = "turn"
	topicFork    = "fork"
	topicFire    = "fire"
)

// Of the steps of one instant, a session's start comes first, then events in
// their order, then what they led to.
const (
	orderFirst = 0
	orderLast  = math.MaxInt64
)

func (b *storyBuilder) addSession(session Session) error {
	state, err := findSession(b.tx, session.ID)
	if err != nil {
		return err
	}
	if session.SourceID == "" {
		b.add(orderFirst, StoryStep{Time: session.CreatedAt, Topic: topicSession, SessionID: session.ID, Text: fmt.Sprintf("Session %q was created.", session.ID)})
	}
	for _, add := range []func(sessionState) error{b.addForks, b.addSessionEvents, b.addCompaction, b.addTurns, b.addFires} {
		if err := add(state); err != nil {
			return err
		}
	}
	return nil
}

func (b *storyBuilder) addForks(session sessionState) error {
	type fork struct {
		Relative
		Foreign, SourceExists bool
	}
	const selectForks = `
		SELECT session_id AS id, source_id, seq, forked_at, reason, source IS NULL AS "foreign",
		       EXISTS (SELECT 1 FROM sessions WHERE pk = forks.source) AS source_exists,
		       NOT EXISTS (SELECT 1 FROM sessions WHERE pk = forks.session) AS gone
		FROM forks`
	origin, err := sqlite.Select[fork](b.tx, selectForks+` WHERE session = ?`, session.PK)
	if err != nil {
		return err
	}
	forks, err := newest[fork](b, storyRows, selectForks+` WHERE source = ? ORDER BY session DESC`, session.PK)
	for _, f := range append(origin, forks...) {
		source := mention(f.SourceID, f.SourceExists)
		if f.Foreign {
			source = fmt.Sprintf("%q (not in this store)", f.SourceID)
		}
		step := StoryStep{Time: f.ForkedAt, Topic: topicFork, SessionID: f.ID, Deleted: f.Gone}
		step.say(fmt.Sprintf("Session %s was forked from %s, and inherited %s", mention(f.ID, !f.Gone), source, textio.Count(f.Seq, "entry", "entries")), f.Reason)
		b.add(orderFirst, step)
	}
	return err
}

// addCompaction adds the latest, which is the one that decides what a model sees.
func (b *storyBuilder) addCompaction(session sessionState) error {
	head, err := nodeAt(b.tx, session.Head)
	if err != nil || head.CompactionSeq == 0 {
		return err
	}
	compaction, err := ancestorAt(b.tx, head.place, head.CompactionSeq)
	if err != nil {
		return err
	}
	at, err := sqlite.Value[time.Time](b.tx, `SELECT time FROM entries WHERE pk = ?`, compaction.PK)
	replaced := cmp.Or(head.KeptSeq, head.CompactionSeq) - 1
	step := StoryStep{Time: at, Topic: topicSession, SessionID: session.ID, Forgot: replaced > 0}
	step.say("The history was compacted: a summary stands in for the first "+textio.Count(replaced, "entry", "entries"), "")
	b.steps = append(b.steps, rawStep{StoryStep: step, order: orderLast, compaction: compaction.PK})
	return err
}

// addFires adds each task's latest fire, and of the recent ones that went wrong.
func (b *storyBuilder) addFires(session sessionState) error {
	type fire struct {
		Fire
		Number      int64
		MaxAttempts int
	}
	fires, err := newest[fire](b, storyRows, `
		SELECT coalesce(nullif(t.name, ''), t.id) AS name, f.number, f.state, f.missed, f.attempts, t.max_attempts, f.error,
		       coalesce(f.claimed_at, f.ended_at, f.scheduled_at) AS claimed_at
		FROM (SELECT task_id FROM cron_tags WHERE session_id = ?1 LIMIT ?2) tag
		CROSS JOIN cron_tasks t ON t.id = tag.task_id
		CROSS JOIN cron_fires f ON f.task = t.pk AND f.number > t.fires - ?2
		WHERE f.number = t.fires OR f.state <> 'done' OR f.missed > 0
		ORDER BY f.pk DESC`, session.ID, storyRows)
	for _, f := range fires {
		text := fmt.Sprintf("Fire %d of cron task %q", f.Number, f.Name)
		if f.Missed > 0 {
			text += ", which stood in for " + textio.Count(f.Missed, "missed time", "missed times") + ","
		}
		text += map[FireState]string{
			FireDone: " was delivered", FireClaimed: " was claimed, and has not been acknowledged", FireSkipped: " was skipped for being late",
			FireRetrying: fmt.Sprintf(" will be offered again, for attempt %d of %d", f.Attempts+1, max(f.MaxAttempts, f.Attempts+1)),
			FireFailed:   " failed after " + textio.Count(int64(f.Attempts), "attempt", "attempts"),
		}[f.State]
		if f.State == FireDone {
			f.Error = ""
		}
		step := StoryStep{Time: f.ClaimedAt, Topic: topicFire, SessionID: session.ID, Failed: f.Error != ""}
		step.say(text, f.Error)
		b.add(orderLast, step)
	}
	return err
}

// say adds a sentence to the step's text. If that cannot show the reason as it is, Detail does.
func (s *StoryStep) say(clause, reason string) {
	s.Text = strings.TrimPrefix(s.Text+" "+sentence(clause, reason), " ")
	if len(reason) > shownReason || strings.Contains(strings.TrimSpace(reason), "\n") {
		s.Detail = strings.TrimPrefix(s.Detail+"\n\n"+reason, "\n\n")
	}
}

// shownReason is how many bytes of a reason go in a sentence.
const shownReason = 400

// sentence ends a clause with its reason, if it has one, on one line. Of a long
// one it keeps both ends, as a traceback has the cause last.
func sentence(clause, reason string) string {
	if len(reason) > shownReason {
		head, _ := textio.Cut(reason, shownReason/2)
		skipped, _ := textio.Cut(reason, len(reason)-shownReason/2)
		reason = head + " … " + reason[len(skipped):]
	}
	reason = strings.Join(strings.Fields(reason), " ")
	if reason == "" {
		return clause + "."
	}
	return clause + ": " + strings.TrimSuffix(reason, ".") + "."
}

func sizeOf(s Session) string {
	if s.Messages == 0 {
		return "no messages"
	}
	return textio.Count(s.Messages, "message", "messages") + " in " + textio.Count(s.Turns, "turn", "turns")
}

func nameSession(s Session) string {
	if s.Title == "" {
		return fmt.Sprintf("%q", s.ID)
	}
	return fmt.Sprintf("%q (%.80s)", s.ID, strings.Join(strings.Fields(s.Title), " "))
}

func nameChannel(key channelKey, label string) string {
	if label == "" {
		return fmt.Sprintf("%q (in scope %s)", key.Channel, key.Scope)
	}
	return fmt.Sprintf("%q (%s in scope %s)", label, key.Channel, key.Scope)
}
