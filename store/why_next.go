package store

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store/agent"
)

// predictTurn puts the plan of the next turn into the story.
func (s *Store) predictTurn(tx *sqlite.Tx, p WhyParams, session Session, story *Story) error {
	state, err := findSession(tx, session.ID)
	if err != nil {
		return err
	}
	running, err := turnByPK(tx, state.Running)
	if err != nil {
		return err
	}
	spec, unknown := p.lookUp(session.Agent)
	plan, err := s.planResume(tx, PlanResumeParams{SessionID: session.ID, Agent: spec})
	if err != nil {
		return err
	}
	bindings, err := loadBindings(tx, state)
	if err != nil {
		return err
	}

	text := "The next turn will "
	switch until := running.LeaseExpiresAt.Format(time.RFC3339); {
	case running.PK != 0 && running.expired(tx.Now):
		text = fmt.Sprintf("A turn was left unfinished: its lease expired at %s. The next turn will take over, and ", until)
	case running.PK != 0:
		text = fmt.Sprintf("A turn is running, with a lease until %s. The next turn will wait for it, and as things stand ", until)
	}
	story.NextMode, story.Next = plan.Modes[0], text+describePlan(spec.Name, plan)
	if story.NextMode == ResumeNative {
		story.NextLeftOut = plan.Binding.LeftOut
	}
	if unknown != nil {
		story.refuseUnknownAgent(spec.Name, unknown)
	}
	if unknown != nil && story.NextMode == ResumeNative {
		story.Next += fmt.Sprintf(" Such a host has native session %q to go on with.", plan.Binding.NativeID)
	}
	for _, b := range bindings {
		if (unknown != nil || story.NextMode != ResumeNative) && b.Outdated == "" && b.Agent != spec.Name && p.resumes(b.Agent) {
			story.Next += fmt.Sprintf(" A turn that names the agent could resume %s's native session %q.", b.Agent, b.NativeID)
		}
	}
	return nil
}

// refuseUnknownAgent leaves NextMode as it is, for a host that runs the agent in a loop of its own.
func (s *Story) refuseUnknownAgent(name string, cause error) {
	s.NextRefused = true
	s.Next = sentence("The next turn will be refused, unless a host runs "+name+" itself", cause.Error())
}

// lookUp returns the spec of the agent that takes the next turn. With an error, it has only its name.
func (p WhyParams) lookUp(sessionAgent string) (spec agent.Spec, err error) {
	name := cmp.Or(p.Agent, sessionAgent, p.DefaultAgent, agent.DefaultName)
	if p.LookupAgent != nil {
		spec, err = p.LookupAgent(name)
	} else if preset, ok := agent.Preset(name); ok {
		spec = preset
	} else {
		err = fault.NotFoundf("agent %.64q is not built in", name)
	}
	if err != nil {
		spec = agent.Spec{}
	}
	spec.Name = name
	return spec, err
}

func (p WhyParams) resumes(name string) bool {
	p.Agent = name
	spec, err := p.lookUp("")
	return err == nil && spec.Resumes()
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
		text += fmt.Sprintf(" The agent first gets the %s that it missed.", textio.Count(int64(len(plan.Missed)), "message", "messages"))
	}
	if plan.Evidence.Path == "" {
		text += " Only the agent can say whether it still has that session."
	}
	if plan.FailedBefore {
		text += " An earlier turn failed; if this one fails too, it leaves that native session and puts the conversation back."
	}
	return text
}
