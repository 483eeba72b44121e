package store

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// storyTurn is a turn that has ended.
type storyTurn struct {
	PK int64
	Turn
}

func (b *storyBuilder) addTurns(session sessionState) error {
	const columns = `
		SELECT pk, id, agent, state AS outcome, attempts, fire_key, resume_mode, resume_reason, omitted, error, ended_at,
		       stop_reason,` + failureColumns + `,` + leftOutColumns + ` FROM turns t`
	turns, err := newest[storyTurn](b, storyTurns, columns+` WHERE session = ? AND state <> 'running' ORDER BY pk DESC`, session.PK)
	if err == nil && len(turns) == storyTurns {
		var older []storyTurn
		older, err = newest[storyTurn](b, storyRows, columns+` INDEXED BY turns_eventful
			WHERE session = ? AND pk < ? AND state <> 'running' AND (state <> 'done' OR resume_mode <> 'native' OR attempts > 1)
			ORDER BY pk DESC`, session.PK, turns[len(turns)-1].PK)
		turns = append(turns, older...)
	}
	lacks := map[string]LeftOut{} // by agent, since its last turn that was not native
	for _, turn := range slices.Backward(turns) {
		turn.LeftOut.Messages = max(turn.LeftOut.Messages, turn.Omitted)
		told, seen := lacks[turn.Agent]
		switch {
		case turn.ResumeMode == ResumeNative && seen: // only what a catch-up could not carry is news
			turn.LeftOut = turn.LeftOut.beyond(told)
		case turn.ResumeMode == ResumeNative: // what it lacks was lost in a turn that is not told
			lacks[turn.Agent], turn.LeftOut = turn.LeftOut, LeftOut{}
		case turn.Outcome == TurnDone || turn.LeftOut != LeftOut{}:
			lacks[turn.Agent] = turn.LeftOut
		}
		step := StoryStep{Time: turn.EndedAt, Topic: topicTurn, SessionID: session.ID, TurnID: turn.ID}
		b.steps = append(b.steps, rawStep{StoryStep: step, order: orderLast, turn: &turn})
	}
	return err
}

// combine applies f to each count of l and the same count of other.
func (l LeftOut) combine(other LeftOut, f func(a, b int64) int64) LeftOut {
	return LeftOut{
		Messages: f(l.Messages, other.Messages), Refused: f(l.Refused, other.Refused), Shortened: f(l.Shortened, other.Shortened),
		ToolCalls: f(l.ToolCalls, other.ToolCalls), Images: f(l.Images, other.Images), Thinking: f(l.Thinking, other.Thinking),
	}
}

// beyond returns by how much l is more than other.
func (l LeftOut) beyond(other LeftOut) LeftOut {
	return l.combine(other, func(a, b int64) int64 { return max(0, a-b) })
}

// foldTurns makes one step of each run of turns that went alike.
func foldTurns(steps []rawStep) []StoryStep {
	folded := []StoryStep{}
	lacking := false // the last loss was that of a turn, so the history still has what the agent lacks
	for len(steps) > 0 {
		first, n := steps[0], 1
		for n < len(steps) && first.goesWith(steps[n]) {
			n++
		}
		step := steps[n-1].StoryStep
		if first.turn != nil {
			describeTurns(&step, steps[:n])
		}
		switch {
		case step.Forgot:
			lacking = first.turn != nil
		case lacking && first.putsAllBack():
			lacking, step.Recovered = false, true
			step.say("What earlier turns left out came back", "")
		}
		folded, steps = append(folded, step), steps[n:]
	}
	return folded
}

func (m rawStep) putsAllBack() bool {
	return m.turn != nil && m.turn.Outcome == TurnDone && (m.turn.ResumeMode == ResumeRebuilt || m.turn.ResumeMode == ResumeInjected)
}

func (m rawStep) goesWith(other rawStep) bool {
	a, b := m.turn, other.turn
	return a != nil && b != nil && m.SessionID == other.SessionID && a.Agent == b.Agent && a.Outcome == b.Outcome &&
		a.Attempts == b.Attempts && a.ResumeMode == b.ResumeMode && a.ResumeReason == b.ResumeReason && a.Error == b.Error &&
		a.Failure == b.Failure && a.StopReason == b.StopReason && a.LeftOut.Forgets() == b.LeftOut.Forgets()
}

func describeTurns(step *StoryStep, run []rawStep) {
	last, fired := run[len(run)-1].turn, 0
	for _, m := range run {
		step.LeftOut = step.LeftOut.combine(m.turn.LeftOut, func(a, b int64) int64 { return max(a, b) })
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
	who, leftOut := cmp.Or(last.Agent, "the agent"), step.LeftOut
	switch last.ResumeMode {
	case ResumeNew:
		step.say(subject+" started a new conversation with "+who, last.ResumeReason)
	case ResumeNative:
		step.say(subject+" resumed "+who+"'s native session", "")
	case ResumeRebuilt:
		step.say(subject+" resumed from a transcript rebuilt for "+who, last.ResumeReason)
	case ResumeInjected:
		text := fmt.Sprintf("%s had the history injected into %s's prompt", subject, who)
		if leftOut.Messages > 0 {
			text += ", leaving out " + upTo + LeftOut{Messages: leftOut.Messages}.String()
		} else if last.Outcome == TurnDone { // otherwise nobody has counted
			text += ", leaving out no message"
		}
		leftOut.Messages, leftOut.Refused = 0, 0
		step.say(text, last.ResumeReason)
	default:
		pronoun = subject
	}
	if leftOut != (LeftOut{}) {
		step.say(fmt.Sprintf("The agent was not given %s%v", upTo, leftOut), "")
	}
	if last.StopReason != "" {
		step.say("The reply ended early", last.StopReason)
	}
	switch {
	case last.Outcome == TurnFailed:
		step.say(pronoun+" failed"+describeFailure(last.Turn), last.Error)
	case last.Outcome == TurnInterrupted:
		step.say(pronoun+" got interrupted", last.Error)
	case last.Attempts > 1:
		step.say(fmt.Sprintf("%s took %d attempts", pronoun, last.Attempts), "")
	case step.Text == "":
		step.say(subject+" finished", "")
	}
	step.Forgot, step.Failed, step.Failure = step.LeftOut.Forgets(), last.Outcome != TurnDone, last.Failure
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
