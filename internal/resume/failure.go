package resume

// Cause is what a failure says about the conversation that the agent was given.
type Cause int

// The causes.
const (
	Outage      Cause = iota // nothing: it was a login, a limit or an outage
	Interrupted              // nothing: the turn was stopped
	Lost                     // the agent cannot find or read the native session
	TooLong                  // the model's context cannot hold it
	Refused                  // the provider called the request malformed, which it may have done in error
	Crashed                  // unknown: the agent died, or failed in words that have no class
)

// Failure is an attempt that failed.
type Failure struct {
	Rung  Rung
	Cause Cause
	// Worked says that the agent replied or called a tool first.
	Worked bool
	// HidesTools says that the agent does not show its tool calls.
	HidesTools bool
	// FailedBefore says that the turn before failed too, and not by an outage.
	FailedBefore bool
	// Repeated says that this turn has made the same attempt already.
	Repeated bool
	// CanReduce says that this rung can give less, in a way that suits the Cause.
	CanReduce bool
	// PromptIsLarger says that the prompt is longer than the history that went with it.
	PromptIsLarger bool
}

// Step is what a turn does after a failure.
type Step int

// The steps.
const (
	Stop    Step = iota // the turn fails
	Repeat              // the same attempt, once more
	Reduce              // the same rung, with less of the conversation
	Descend             // the next rung
)

// After returns the step that follows a failure. It gives up part of the
// conversation only for a failure that is certain to return, or has returned.
func After(f Failure) Step {
	switch {
	case f.Worked, f.Cause == Outage, f.Cause == Interrupted, f.Rung == New:
		return Stop // after work, another attempt could run a tool twice
	case f.Cause == Lost && f.Rung != Injected:
		return Descend
	case f.HidesTools && !f.FailedBefore:
		return Stop // it may have worked unseen
	case f.Cause == TooLong:
		return f.afterTooLong()
	}
	return f.afterRefusalOrCrash()
}

func (f Failure) afterTooLong() Step {
	switch {
	case f.Rung == Native:
		return Descend
	case f.Rung == Rebuilt && f.CanReduce:
		return Reduce // this shortens long entries, and drops none
	case f.PromptIsLarger:
		return Stop // the history is not dropped to make room for one message
	case f.Rung == Rebuilt:
		return Descend
	case f.CanReduce:
		return Reduce
	}
	return Stop
}

func (f Failure) afterRefusalOrCrash() Step {
	switch {
	case f.Rung == Rebuilt && !f.Repeated:
		return Repeat
	case f.Rung != Rebuilt && !f.FailedBefore:
		return Stop // the next turn shows whether it lasts
	case f.Rung == Injected && f.HidesTools && f.Cause == Crashed:
		return Stop // nothing says that it failed before its tools
	case f.Rung == Injected && !f.HidesTools && !f.Repeated:
		return Repeat
	case f.CanReduce:
		return Reduce
	case f.Rung == Injected:
		return Stop
	}
	return Descend
}
