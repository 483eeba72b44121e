package store

import (
	"context"
	"os"
	"slices"

	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store/agent"
)

// PlanResumeParams names a turn that has begun, or else the next one.
type PlanResumeParams struct {
	// SessionID is required.
	SessionID string
	// Agent is who takes the turn.
	Agent agent.Spec
	// PromptID is the prompt's entry, if the turn has begun.
	PromptID string
}

// ResumePlan is how a turn gives its agent the earlier conversation.
type ResumePlan struct {
	// Modes are the rungs of the ladder to try, in order. There is at least one.
	Modes []ResumeMode
	// Reason says why the first is not [ResumeNative].
	Reason string
	// Binding is the agent's. It has no NativeID if there is none.
	Binding Binding
	// Evidence and Instructions are those of the binding's last [NativeReport].
	Evidence     Evidence
	Instructions string
	// Missed are the messages that the native session lacks: those of failed turns, and
	// what others said outside any turn. A native turn gives them before its prompt.
	Missed []Entry
	// Unanswered counts the turns, before this one, since the last that was done.
	Unanswered int
	// FailedBefore says that the agent failed one of those, or an earlier
	// attempt at this turn, and not by a login, a limit or an outage.
	FailedBefore bool
}

// maxMissed is how many messages can go before a native turn's prompt.
const maxMissed = 10_000

// maxUnanswered is how many turns in a row a plan looks back over.
const maxUnanswered = 1000

// PlanResume says how a turn is to resume. It checks the agent's own
// transcript against the binding's [Evidence], and changes nothing. The runner
// follows this plan, and [Store.Why] tells it.
func (s *Store) PlanResume(ctx context.Context, p PlanResumeParams) (ResumePlan, error) {
	return read(ctx, s, func(tx *sqlite.Tx) (ResumePlan, error) { return s.planResume(tx, p) })
}

func (s *Store) planResume(tx *sqlite.Tx, p PlanResumeParams) (plan ResumePlan, err error) {
	session, err := findSession(tx, p.SessionID)
	if err != nil {
		return plan, err
	}
	facts, err := historyFacts(tx, session, p.PromptID)
	if err != nil {
		return plan, err
	}
	plan.Unanswered, plan.FailedBefore, err = latestFailures(tx, session, p.Agent.Name)
	if err != nil {
		return plan, err
	}
	b, _, err := lookUpBinding(tx, session, p.Agent.Name)
	if err != nil {
		return plan, err
	}
	plan.Missed, facts.CanCatchUp, err = missedMessages(tx, session, b, p)
	if err != nil {
		return plan, err
	}
	facts.InstanceGone, err = s.instanceGone(tx, session, b, p.Agent)
	if err != nil {
		return plan, err
	}
	plan.Evidence, plan.Instructions, err = s.loadEvidence(tx, session, p.Agent.Name)
	if err != nil {
		return plan, err
	}
	facts.Agent, facts.Rebuilds = p.Agent.Name, p.Agent.Rebuilds()
	facts.CannotResume = !p.Agent.Resumes()
	facts.NativeID, facts.Outdated = b.NativeID, b.Outdated
	facts.Damage = resume.Mark(plan.Evidence).Check()
	// To one who only asks, a turn that is still running has not been cut short.
	facts.CutShort = b.MidTurn && plan.Evidence.Path != "" && (p.PromptID != "" || !b.TurnIsLive)

	decision := resume.Decide(facts)
	for _, rung := range decision.Rungs {
		plan.Modes = append(plan.Modes, ResumeMode(rung))
	}
	plan.Reason, plan.Binding = decision.Reason, b.Binding
	return plan, nil
}

// historyFacts describes the history, less the turn's prompt if that ends it.
func historyFacts(tx *sqlite.Tx, session sessionState, promptID string) (resume.Facts, error) {
	end, err := nodeAt(tx, session.Head)
	if err == nil && promptID != "" && end.ID == promptID {
		end, err = ancestorAt(tx, end.place, end.Seq-1)
	}
	if err != nil {
		return resume.Facts{}, err
	}
	newFork, err := sqlite.Value[bool](tx, `SELECT seq = ? FROM forks WHERE session = ?`, end.Seq, session.PK)
	return resume.Facts{HasHistory: end.Messages > 0 || end.CompactionSeq > 0, NewFork: newFork}, err
}

// latestFailures looks at the turns since the last that was done.
func latestFailures(tx *sqlite.Tx, session sessionState, agent string) (count int, agentFailed bool, _ error) {
	type outcome struct {
		Agent   string
		State   TurnOutcome
		Failure Failure
	}
	for turn, err := range sqlite.Rows[outcome](tx,
		`SELECT agent, state, failure FROM turns WHERE session = ? AND attempts > 0 ORDER BY pk DESC LIMIT ?`, session.PK, maxUnanswered) {
		if err != nil || turn.State == TurnDone {
			return count, agentFailed, err
		}
		if turn.State != TurnRunning {
			count++
		}
		if turn.Agent == agent && (turn.Failure == FailureAgentFailed || turn.Failure == FailureContextFull) {
			agentFailed = true
		}
	}
	return count, agentFailed, nil
}

// missedMessages reports whether all that a native session lacks is turns of its own agent that
// were not done, and what others said outside any turn. It returns those messages, but for the prompt of this turn.
func missedMessages(tx *sqlite.Tx, session sessionState, b bindingRow, p PlanResumeParams) (_ []Entry, all bool, _ error) {
	if b.Outdated != outdatedBehind {
		return nil, false, nil
	}
	head, err := nodeAt(tx, session.Head)
	if err != nil {
		return nil, false, err
	}
	seen, err := nodeAt(tx, b.Seen)
	count := head.Messages - seen.Messages
	if err != nil || count < 1 || count > maxMissed {
		return nil, false, err
	}
	missed, err := lastMessages(tx, session.PK, head.place, count)
	if err != nil {
		return nil, false, err
	}
	blank, err := countOverheardBlanks(tx, head, seen.Seq+1)
	if err != nil {
		return nil, false, err
	}
	if all, err := canCatchUp(tx, session, b.Agent, missed, head.Turn-seen.Turn-blank); err != nil || !all {
		return nil, false, err
	}
	// Only messages can go before a prompt. A rebuild also carries what lies between them.
	blank, err = countOverheardBlanks(tx, head, missed[0].Seq)
	if err != nil {
		return nil, false, err
	}
	if onlyMessages := missed[0].Seq == head.Seq-count-blank+1; !onlyMessages && p.Agent.Rebuilds() {
		return nil, false, nil
	}
	if head.ID == p.PromptID {
		missed = slices.DeleteFunc(missed, func(e Entry) bool { return e.ID == head.ID })
	}
	return missed, true, nil
}

// countOverheardBlanks counts the messages from a depth on in which somebody said
// nothing that an agent could be given, as when a bridge passes on a sticker.
func countOverheardBlanks(tx *sqlite.Tx, head node, fromSeq int64) (count int64, _ error) {
	spans, err := pathTo(tx, head.place, fromSeq)
	if err != nil {
		return 0, err
	}
	for _, s := range spans {
		n, err := sqlite.Value[int64](tx, `
			SELECT count(*) FROM entries
			WHERE branch = ? AND seq BETWEEN ? AND ? AND type = 'user_message' AND NOT spoken AND author IS NOT NULL
			  AND NOT EXISTS (SELECT 1 FROM turns WHERE prompt = entries.pk)`, s.Branch, s.First, s.Last)
		if err != nil {
			return 0, err
		}
		count += n
	}
	return count, nil
}

// canCatchUp reports whether each message is of an unfinished turn of the agent's,
// or was overheard. Among them must be all of the missed user messages, blank prompts too.
func canCatchUp(tx *sqlite.Tx, session sessionState, agent string, missed []Entry, userMessages int64) (bool, error) {
	inOwnTurn := false
	for _, e := range missed {
		if e.Type != EntryUserMessage {
			if !inOwnTurn {
				return false, nil
			}
			continue
		}
		turn, isPrompt, err := sqlite.Get[Turn](tx, `
			SELECT t.agent, t.state AS outcome FROM entries e INDEXED BY entries_by_id CROSS JOIN turns t ON t.prompt = e.pk
			WHERE e.id = ? AND t.session = ?`, e.ID, session.PK)
		inOwnTurn = isPrompt && turn.Agent == agent && turn.Outcome != TurnDone
		if overheard := !isPrompt && e.Author != ""; err != nil || !inOwnTurn && !overheard {
			return false, err
		}
		userMessages--
	}
	return userMessages == 0, nil
}

// instanceGone reports whether the instance in which a turn used the native
// session has been destroyed. Another may have been made under its id since.
func (s *Store) instanceGone(tx *sqlite.Tx, session sessionState, b bindingRow, spec agent.Spec) (bool, error) {
	if b.InstanceID == "" || spec.WithDefaults().Home == agent.HomeHost {
		return false, nil
	}
	// A host may bind with an instance id of its own, which says nothing here.
	used, err := sqlite.Value[bool](tx, `SELECT 1 FROM native_sessions WHERE native_id = ? AND session = ?`, b.NativeID, session.PK)
	if err != nil || !used {
		return false, err
	}
	row, found, err := lookUpInstance(tx, b.InstanceID)
	if err != nil {
		return false, err
	}
	if !found || row.State == InstanceCondemned || row.CreatedAt.After(b.UpdatedAt) {
		return true, nil
	}
	_, err = os.Lstat(s.describeInstance(row).Dir)
	return os.IsNotExist(err), nil
}

// OversizedPrompts returns the entry ids of the prompts, in a session and in
// those that it was forked from, whose turns failed with [FailureContextFull].
func (s *Store) OversizedPrompts(ctx context.Context, sessionID string) ([]string, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]string, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return nil, err
		}
		return sqlite.Select[string](tx, `
			WITH RECURSIVE lineage (session) AS (
				SELECT ? UNION SELECT f.source FROM lineage JOIN forks f USING (session))
			SELECT e.id FROM lineage
			CROSS JOIN turns t INDEXED BY turns_too_long ON t.session = lineage.session AND t.failure = 'context_full'
			JOIN entries e ON e.pk = t.prompt`, session.PK)
	})
}
