// Package resume decides how an agent gets the earlier conversation.
//
// [Decide] chooses the rungs of the ladder that a turn will try, and [After]
// says what follows an attempt that failed. Both are pure functions, so what
// predicts a turn and what runs it cannot disagree. A [Mark] is the evidence
// that an agent's own transcript still holds what it held.
package resume

import "fmt"

// Rung is one way to give an agent the conversation.
type Rung string

// The rungs, from the best.
const (
	Native   Rung = "native"   // it resumes its own session
	Rebuilt  Rung = "rebuilt"  // it resumes a transcript written for it
	Injected Rung = "injected" // recent messages go before the prompt
	New      Rung = "new"      // there is no earlier conversation
)

// Facts is all that the choice of a rung depends on.
type Facts struct {
	Agent string
	// Rebuilds says that a transcript can be written for the agent.
	Rebuilds bool
	// CannotResume says that the agent has no way to go on with a native session.
	CannotResume bool
	// HasHistory says that there is a message or a summary to give it.
	HasHistory bool
	// NewFork says that all of the history is inherited.
	NewFork bool

	// NativeID is the agent's native session. Without one, the rest is unused.
	NativeID string
	// Outdated says how the native session differs from the history, if it does.
	Outdated string
	// CanCatchUp says that all it lacks can go before the prompt.
	CanCatchUp bool
	// InstanceGone says that the instance which held it was destroyed.
	InstanceGone bool
	// Damage is what [Mark.Check] found wrong with its transcript.
	Damage error
	// CutShort says that its last turn did not end in good order, so its
	// transcript may lack that turn.
	CutShort bool
}

// Decision is the ladder of one turn.
type Decision struct {
	// Rungs are tried in order. The last starts a new native session, so it always applies.
	Rungs []Rung
	// Reason says why the first is not Native. It is empty for a first conversation.
	Reason string
}

// Decide returns the rungs that a turn will try.
func Decide(f Facts) Decision {
	d := Decision{Reason: f.whyNotNative()}
	if f.NativeID != "" && d.Reason == "" {
		d.Rungs = append(d.Rungs, Native)
	}
	switch {
	case !f.HasHistory:
		d.Rungs = append(d.Rungs, New)
	case f.Rebuilds:
		d.Rungs = append(d.Rungs, Rebuilt, Injected)
	default:
		d.Rungs = append(d.Rungs, Injected)
	}
	return d
}

func (f Facts) whyNotNative() string {
	switch {
	case f.NativeID == "" && !f.HasHistory:
		return ""
	case f.NativeID == "" && f.NewFork:
		return "the session is a new fork"
	case f.NativeID == "":
		return fmt.Sprintf("agent %q has no native session for this conversation", f.Agent)
	case f.CannotResume:
		return fmt.Sprintf("agent %q has no continue_command", f.Agent)
	case f.Outdated != "" && !f.CanCatchUp:
		return f.Outdated
	case f.InstanceGone:
		return fmt.Sprintf("the agent has lost native session %q: the instance that held it is gone", f.NativeID)
	case f.Damage != nil:
		return fmt.Sprintf("the agent has lost native session %q: its transcript %v", f.NativeID, f.Damage)
	case f.CutShort && f.Rebuilds && f.HasHistory:
		// A rebuild loses nothing. An injection would lose more than this doubt is worth.
		return "the last turn was cut short, and the agent may not have saved it"
	}
	return ""
}
