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
	const selectForks = `SELECT session_id AS id, source_id, seq, forked_at, reason FROM forks`
	origin, err := sqlite.Select[Relative](b.tx, selectForks+` WHERE session = ?`, session.PK)
	if err != nil {
		return err
	}
	forks, err := newest[Relative](b, storyRows, selectForks+` WHERE source = ? ORDER BY session DESC`, session.PK)
	for _, f := range append(origin, forks...) {
		text := fmt.Sprintf("Session %q was forked from %q, and inherited %s", f.ID, f.SourceID, textio.Count(f.Seq, "entry", "entries"))
		b.add(orderFirst, StoryStep{Time: f.ForkedAt, Topic: topicFork, SessionID: f.ID, Text: sentence(text, f.Reason)})
	}
	return err
}

// storyEvent is a kept event.
type storyEvent struct {
	Event
	Session int64
}

const selectStoryEvents = `
	SELECT pk AS position, time, kind, session, session_id, scope, channel, agent, old, new, reason FROM events WHERE kept`

func (b *storyBuilder) addSessionEvents(session sessionState) error {
	events, err := newest[storyEvent](b, storyRows, selectStoryEvents+` AND session = ? ORDER BY pk DESC`, session.PK)
	if err != nil {
		return err
	}
	// A channel's leaving is an event of the session that it went to.
	for _, e := range events {
		if e.Kind != EventChannelMoved {
			continue
		}
		leaving, err := sqlite.Select[storyEvent](b.tx,
			selectStoryEvents+` AND channel = ? AND scope = ? AND pk > ? ORDER BY pk LIMIT 1`, e.Channel, e.Scope, e.Position)
		if err != nil {
			return err
		}
		events = append(events, leaving...)
	}
	return b.addEvents(events)
}

func (b *storyBuilder) addEvents(events []storyEvent) (err error) {
	for _, e := range events {
		if b.added[e.Position] {
			continue
		}
		b.added[e.Position] = true
		step := StoryStep{Time: e.Time, Topic: topicSession, SessionID: e.SessionID}
		switch e.Kind {
		case EventChannelMoved, EventChannelClosed:
			err = b.describeMove(&step, e)
		case EventBindingChanged:
			step.Topic, step.Text = topicBinding, sentence(describeBinding(e), e.Reason)
		case EventSessionRewound:
			err = b.describeRewind(&step, e)
		case EventSessionCleared:
			step.Forgot, step.Text = true, sentence("The history was cleared", e.Reason)
		default:
			step.Text = sentence("The session was "+strings.TrimPrefix(string(e.Kind), "session_"), e.Reason)
		}
		if err != nil {
			return err
		}
		b.add(e.Position, step)
	}
	return nil
}

func (b *storyBuilder) describeMove(step *StoryStep, e storyEvent) error {
	key := channelKey{e.Scope, e.Channel}
	channel, _, err := lookUpChannel(b.tx, key)
	if err != nil {
		return err
	}
	name := cmp.Or(channel.Label, e.Channel)
	step.Topic = topicChannel
	switch {
	case e.Kind == EventChannelClosed:
		step.Forgot, step.Text = true, sentence(fmt.Sprintf("Channel %q lost session %q", cmp.Or(e.New, name), e.Old), e.Reason)
	case e.Old == "":
		step.Text = sentence(fmt.Sprintf("Channel %q began talking to session %q", name, e.New), e.Reason)
	default:
		var lost string
		lost, err = b.leftBehind(e)
		step.Forgot, step.Text = lost != "", sentence(fmt.Sprintf("Channel %q moved from session %q to %q", name, e.Old, e.New), e.Reason)
		if step.Forgot {
			step.Text += " " + lost + " stayed in the old session."
		}
	}
	return err
}

// leftBehind names what a channel's move did not carry over, if anything. Only
// a fork of the session that it left carries any of the conversation.
func (b *storyBuilder) leftBehind(move storyEvent) (string, error) {
	fork, err := sqlite.Value[struct {
		Seq  int64
		Head place // the source's, if that still exists
	}](b.tx, `
		SELECT f.seq, s.head_branch AS "head.branch", s.head_seq AS "head.seq"
		FROM forks f LEFT JOIN sessions s ON s.pk = f.source WHERE f.session = ? AND f.source_id = ?`, move.Session, move.Old)
	if err != nil || fork.Seq == 0 {
		return "The conversation until then", err
	}
	if fork.Head.Seq <= fork.Seq {
		return "", nil
	}
	next, err := ancestorAt(b.tx, fork.Head, fork.Seq+1)
	if err != nil {
		return "", err
	}
	if earlier, err := sqlite.Value[bool](b.tx, `SELECT time < ? FROM entries WHERE pk = ?`, move.Time, next.PK); err != nil || !earlier {
		return "", err
	}
	return fmt.Sprintf("What followed entry %d", fork.Seq), nil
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
	text := "The history was rewound"
	step.Forgot = e.Old != ""
	switch {
	case e.New == "":
		text += " to the start"
	case fromKnown && toKnown && to.Seq > from.Seq:
		step.Forgot, text = false, fmt.Sprintf("The history was moved on from entry %d to entry %d", from.Seq, to.Seq)
	case fromKnown && toKnown:
		text += fmt.Sprintf(" from entry %d to entry %d", from.Seq, to.Seq)
	}
	step.Text = sentence(text, e.Reason)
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
	b.add(orderLast, StoryStep{Time: at, Topic: topicSession, SessionID: session.ID, Forgot: true,
		Text: fmt.Sprintf("The history was compacted: a summary stands in for the first %s.", textio.Count(cmp.Or(head.KeptSeq, head.CompactionSeq)-1, "entry", "entries"))})
	return err
}

// storyTurn is a turn that has ended.
type storyTurn struct {
	PK int64
	Turn
}

func (b *storyBuilder) addTurns(session sessionState) error {
	const columns = `
		SELECT pk, agent, state AS outcome, attempts, fire_key, resume_mode, resume_reason, omitted, error, ended_at,
		       stop_reason,` + failureColumns + `,` + leftOutColumns + ` FROM turns t`
	turns, err := newest[storyTurn](b, storyTurns, columns+` WHERE session = ? AND state <> 'running' ORDER BY pk DESC`, session.PK)
	if err == nil && len(turns) == storyTurns {
		var older []storyTurn
		older, err = newest[storyTurn](b, storyRows, columns+` INDEXED BY turns_eventful
			WHERE session = ? AND pk < ? AND state <> 'running' AND (state <> 'done' OR resume_mode <> 'native' OR attempts > 1)
			ORDER BY pk DESC`, session.PK, turns[len(turns)-1].PK)
		turns = append(turns, older...)
	}
	for i := len(turns) - 1; i >= 0; i-- {
		step := StoryStep{Time: turns[i].EndedAt, Topic: topicTurn, SessionID: session.ID}
		b.steps = append(b.steps, rawStep{step, orderLast, &turns[i]})
	}
	return err
}

// foldTurns makes one step of each run of turns that went alike.
func foldTurns(steps []rawStep) []StoryStep {
	folded := []StoryStep{}
	for len(steps) > 0 {
		first, n := steps[0], 1
		for n < len(steps) && first.goesWith(steps[n]) {
			n++
		}
		step := steps[n-1].StoryStep
		if first.turn != nil {
			describeTurns(&step, steps[:n])
		}
		folded, steps = append(folded, step), steps[n:]
	}
	return folded
}

func (m rawStep) goesWith(other rawStep) bool {
	a, b := m.turn, other.turn
	return a != nil && b != nil && m.SessionID == other.SessionID && a.Agent == b.Agent && a.Outcome == b.Outcome &&
		a.Attempts == b.Attempts && a.ResumeMode == b.ResumeMode && a.ResumeReason == b.ResumeReason && a.Error == b.Error &&
		a.Failure == b.Failure && a.StopReason == b.StopReason
}

func describeTurns(step *StoryStep, run []rawStep) {
	last, fired, omitted := run[len(run)-1].turn, 0, int64(0)
	for _, m := range run {
		omitted = max(omitted, m.turn.Omitted)
		if m.turn.FireKey != "" {
			fired++
		}
	}
	subject, pronoun, upTo := "A turn", "It", ""
	switch {
	case len(run) > 1 && fired > 0:
		subject, pronoun, upTo = fmt.Sprintf("%d turns (%d from cron)", len(run), fired), "They", "up to "
	case len(run) > 1:
		subject, pronoun, upTo = fmt.Sprintf("%d turns", len(run)), "They", "up to "
	case fired > 0:
		subject = "A cron task's turn"
	}
	who := cmp.Or(last.Agent, "the agent")
	var sentences []string
	switch last.ResumeMode {
	case ResumeNew:
		sentences = append(sentences, sentence(subject+" started a new conversation with "+who, last.ResumeReason))
	case ResumeNative:
		sentences = append(sentences, subject+" resumed "+who+"'s native session.")
	case ResumeRebuilt:
		sentences = append(sentences, sentence(subject+" resumed from a transcript rebuilt for "+who, last.ResumeReason))
	case ResumeInjected:
		left := "no message"
		if omitted > 0 {
			left = upTo + textio.Count(omitted, "earlier message", "earlier messages")
		}
		sentences = append(sentences, sentence(fmt.Sprintf("%s had the history injected into %s's prompt, leaving out %s", subject, who, left), last.ResumeReason))
	default:
		pronoun = subject
	}
	// A native turn lacks only what an earlier step has reported.
	lacked := last.LeftOut
	if last.ResumeMode == ResumeNative {
		lacked = LeftOut{}
	} else if omitted > 0 {
		lacked.Messages = 0
	}
	if lacked != (LeftOut{}) {
		sentences = append(sentences, fmt.Sprintf("The agent was not given %v.", lacked))
	}
	if last.StopReason != "" {
		sentences = append(sentences, sentence("The reply ended early", last.StopReason))
	}
	switch {
	case last.Outcome == TurnFailed:
		sentences = append(sentences, sentence(pronoun+" failed"+describeFailure(last.Turn), last.Error))
	case last.Outcome == TurnInterrupted:
		sentences = append(sentences, sentence(pronoun+" got interrupted", last.Error))
	case last.Attempts > 1:
		sentences = append(sentences, fmt.Sprintf("%s took %d attempts.", pronoun, last.Attempts))
	case len(sentences) == 0:
		sentences = append(sentences, subject+" finished.")
	}
	step.Text, step.Forgot = strings.Join(sentences, " "), omitted > 0 || lacked.Forgets()
	step.Failed, step.Failure = last.Outcome != TurnDone, last.Failure
}

// describeFailure names a class that says more than that the turn failed.
func describeFailure(turn Turn) string {
	switch {
	case !turn.RetryAt.IsZero():
		return fmt.Sprintf(" (%s, until %s)", turn.Failure, turn.RetryAt.Format(time.RFC3339))
	case turn.Failure != FailureAgentFailed:
		return fmt.Sprintf(" (%s)", turn.Failure)
	}
	return ""
}

// addFires adds each task's latest fire, and of the recent ones that went wrong.
func (b *storyBuilder) addFires(session sessionState) error {
	type fire struct {
		Fire
		Number int64
	}
	fires, err := newest[fire](b, storyRows, `
		SELECT coalesce(nullif(t.name, ''), t.id) AS name, f.number, f.state, f.missed, f.attempts, f.error,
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
			FireRetrying: " will be offered again", FireFailed: " failed after " + textio.Count(int64(f.Attempts), "attempt", "attempts"),
		}[f.State]
		if f.State == FireDone {
			f.Error = ""
		}
		b.add(orderLast, StoryStep{Time: f.ClaimedAt, Topic: topicFire, SessionID: session.ID, Text: sentence(text, f.Error), Failed: f.Error != ""})
	}
	return err
}

// sentence ends a clause with its reason, if it has one, kept short and on one line.
func sentence(clause, reason string) string {
	reason, cut := textio.Cut(reason, 400)
	reason = strings.Join(strings.Fields(reason), " ")
	switch {
	case reason == "":
		return clause + "."
	case cut:
		return clause + ": " + reason + "…"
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
