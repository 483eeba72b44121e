package store

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
)

func (b *storyBuilder) addSessionEvents(session sessionState) error {
	// In a channel's story its own moves are added apart, and another's lose it nothing.
	events, err := newest[storyEvent](b, storyRows,
		selectStoryEvents+` AND session = ? AND NOT (? AND kind = 'channel_moved') ORDER BY pk DESC`, session.PK, b.ofChannel)
	if err != nil {
		return err
	}
	// A channel's leaving is an event of the session that it went to.
	for _, e := range events {
		if e.Kind != EventChannelMoved {
			continue
		}
		leaving, err := sqlite.Select[storyEvent](b.tx, selectChannelEvents+` AND pk > ? AND old = ? ORDER BY pk LIMIT 1`, e.Channel, e.Scope, e.Position, session.ID)
		if err != nil {
			return err
		}
		events = append(events, leaving...)
	}
	return b.addEvents(events)
}

func (b *storyBuilder) addEvents(events []storyEvent) (err error) {
	for _, e := range events {
		if !e.Known && e.changesConversation() {
			e.change, err = e.findChange(b.tx, true)
			if err != nil {
				return err
			}
		}
		step := StoryStep{Time: e.Time, Topic: topicSession, SessionID: e.SessionID}
		step.Forgot, step.Recovered, step.LeftOut.Messages = e.Lost > 0, e.Regained > 0, e.Lost
		switch e.Kind {
		case EventChannelMoved, EventChannelClosed:
			err = b.describeMove(&step, e)
		case EventBindingChanged:
			step.Topic = topicBinding
			step.say(describeBinding(e), e.Reason)
		case EventSessionRewound:
			err = b.describeRewind(&step, e)
		case EventSessionCleared:
			step.Forgot = step.Forgot || !e.Known
			step.say("The history was cleared", e.Reason)
		default:
			step.say("The session was "+strings.TrimPrefix(string(e.Kind), "session_"), e.Reason)
		}
		if err != nil {
			return err
		}
		if step.Recovered {
			step.say(textio.Count(e.Regained, "message", "messages")+" that had been left behind came back", "")
		}
		b.add(e.Position, step)
	}
	return nil
}

func (b *storyBuilder) describeMove(step *StoryStep, e storyEvent) error {
	now, err := sqlite.Value[struct {
		Label             string
		Exists, ForkOfOld bool
	}](b.tx, `
		SELECT coalesce(
				(SELECT label FROM channels WHERE scope = ?1 AND channel = ?2),
				(SELECT new FROM events WHERE kept AND scope = ?1 AND channel = ?2 ORDER BY pk DESC LIMIT 1)) AS label,
		       EXISTS (SELECT 1 FROM sessions WHERE pk = ?3) AS "exists",
		       EXISTS (SELECT 1 FROM forks WHERE session = ?3 AND source_id = ?4 AND seq > 0) AS fork_of_old`, e.Scope, e.Channel, e.Session, e.Old)
	if err != nil {
		return err
	}
	old, err := e.oldSession(b.tx)
	if err != nil {
		return err
	}
	if !e.Known {
		step.Forgot = e.Old != "" && !now.ForkOfOld
	}
	name := cmp.Or(now.Label, e.Channel)
	step.Topic, step.Deleted = topicChannel, !now.Exists
	switch {
	case e.Kind == EventChannelClosed:
		step.Deleted = old == 0
		step.say(fmt.Sprintf("Channel %q lost session %q", cmp.Or(e.New, name), e.Old), e.Reason)
		return nil
	case e.Old == "":
		step.say(fmt.Sprintf("Channel %q began talking to session %s", name, mention(e.New, now.Exists)), e.Reason)
		return nil
	}
	step.say(fmt.Sprintf("Channel %q moved from session %s to %s", name, mention(e.Old, old != 0), mention(e.New, now.Exists)), e.Reason)
	switch {
	case step.Forgot && e.SharedSeq > 0:
		step.say(fmt.Sprintf("What followed entry %d stayed in the old session", e.SharedSeq), "")
	case step.Forgot:
		step.say("The conversation until then stayed in the old session", "")
	}
	return nil
}

func mention(sessionID string, exists bool) string {
	if exists {
		return fmt.Sprintf("%q", sessionID)
	}
	return fmt.Sprintf("%q (since deleted)", sessionID)
}

func describeBinding(e storyEvent) string {
	switch {
	case e.New == "":
		return fmt.Sprintf("Agent %s was unbound from native session %q", e.Agent, e.Old)
	case e.Old == "":
		return fmt.Sprintf("Agent %s was bound to native session %q", e.Agent, e.New)
	}
	return fmt.Sprintf("Agent %s went from native session %q to %q", e.Agent, e.Old, e.New)
}

func (b *storyBuilder) describeRewind(step *StoryStep, e storyEvent) error {
	from, fromKnown, err := lookUpEntry(b.tx, e.Session, e.Old)
	if err != nil {
		return err
	}
	to, toKnown, err := lookUpEntry(b.tx, e.Session, e.New)
	if !e.Known {
		step.Forgot = e.Old != ""
	}
	text := "The history was rewound"
	switch {
	case e.New == "":
		text += " to the start"
	case toKnown && e.Old == "", fromKnown && toKnown && from.Seq == e.SharedSeq:
		text = fmt.Sprintf("The history was moved on from entry %d to entry %d", from.Seq, to.Seq)
	case fromKnown && toKnown && to.Seq > e.SharedSeq:
		text = fmt.Sprintf("The history was moved from entry %d to entry %d of another branch", from.Seq, to.Seq)
	case fromKnown && toKnown:
		text += fmt.Sprintf(" from entry %d to entry %d", from.Seq, to.Seq)
	}
	step.say(text, e.Reason)
	return err
}
