package agenthome

import "github.com/stemma-store/stemma/store/agent"

// Of returns the home that an agent runs in, by the default that [agent.Spec] gives.
func Of(s agent.Spec) agent.Home {
	switch {
	case s.Home != "":
		return s.Home
	case s.SessionDir == "":
		return agent.HomeHost
	case s.Driver == agent.DriverACP:
		return agent.HomeShared
	default:
		return agent.HomeSession
	}
}

// Rebuilds reports whether the agent can be given a conversation as a transcript
// in its own format. One is written only in an instance, never in the user's home.
func Rebuilds(s agent.Spec) bool {
	return (s.Driver == agent.DriverClaude || s.Driver == agent.DriverCodex) && Of(s) != agent.HomeHost
}
