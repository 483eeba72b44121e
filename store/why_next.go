package store

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store/agent"
)

// nextTurn puts the plan of the next turn into words.
func (s *Store) nextTurn(tx *sqlite.Tx, p WhyParams, session Session) (ResumeMode, string, error) {
	state, err := findSession(tx, session.ID)
	if err != nil {
		return "", "", err
	}
	running, err := turnByPK(tx, state.Running)
	if err != nil {
		return "", "", err
	}
	spec, known := p.lookUp(cmp.Or(p.Agent, session.Agent, p.DefaultAgent, "claude"))
	plan, err := s.planResume(tx, PlanResumeParams{SessionID: session.ID, Agent: spec})
	if err != nil {
		return "", "", err
	}
	bindings, err := loadBindings(tx, state)
	if err != nil {
		return "", "", err
	}

	text := "The next turn will "
	switch until := running.LeaseExpiresAt.Format(time.RFC3339); {
	case running.PK != 0 && running.expired(tx.Now):
		text = fmt.Sprintf("A turn was left unfinished: its lease expired at %s. The next turn will take over, and ", until)
	case running.PK != 0:
		text = fmt.Sprintf("A turn is running, with a lease until %s. The next turn will wait for it, and as things stand ", until)
	}
	text += describePlan(spec.Name, plan)
	if !known && plan.Modes[0] != ResumeNative {
		text += fmt.Sprintf(" Agent %s is not configured here, so a host's own loop may do otherwise.", spec.Name)
	}
	for _, b := range bindings {
		if plan.Modes[0] != ResumeNative && b.Agent != spec.Name && b.Outdated == "" {
			text += fmt.Sprintf(" A turn that names the agent could resume %s's native session %q.", b.Agent, b.NativeID)
		}
	}
	return plan.Modes[0], text, nil
}

// lookUp returns an agent's spec, which has only its name if the agent is not known.
func (p WhyParams) lookUp(name string) (spec agent.Spec, known bool) {
	if p.LookupAgent == nil {
		spec, known = agent.Preset(name)
	} else if found, err := p.LookupAgent(name); err == nil {
		spec, known = found, true
	}
	spec.Name = name
	return spec, known
}

// describePlan completes "The next turn will".
func describePlan(who string, plan ResumePlan) string {
	first, binding := plan.Modes[0], plan.Binding
	if first == ResumeNative {
		return describeNative(who, plan)
	}
	if first == ResumeNew {
		return "start a new conversation: there is no history to give the agent."
	}
	why := who + " has no native session for this conversation"
	if binding.NativeID != "" {
		why = fmt.Sprintf("%s cannot resume native session %q (%s)", who, binding.NativeID, plan.Reason)
	}
	how := "The latest messages will be injected before the prompt."
	if first == ResumeRebuilt {
		how = "It will be rebuilt as the agent's own transcript; only if that is refused will the latest messages be injected."
	}
	return fmt.Sprintf("put the conversation back, because %s. %s", why, how)
}

func describeNative(who string, plan ResumePlan) string {
	text := fmt.Sprintf("resume %s's native session %q", who, plan.Binding.NativeID)
	switch lacks := plan.Binding.LeftOut; {
	case lacks.Forgets():
		text += fmt.Sprintf(", which was never given %v.", lacks)
	case len(plan.Missed) == 0:
		text += ", which has missed nothing."
	default:
		text += "."
	}
	if len(plan.Missed) > 0 {
		text += fmt.Sprintf(" The agent first gets the %s that it missed in failed turns.", textio.Count(int64(len(plan.Missed)), "message", "messages"))
	}
	if plan.Evidence.Path == "" {
		text += " Only the agent can say whether it still has that session."
	}
	if plan.FailedBefore {
		text += " An earlier turn failed; if this one fails too, it leaves that native session and puts the conversation back."
	}
	return text
}
