package config

import (
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

// AskFirst makes [Config.Agent] give each agent permissions = "ask", whatever the file says, and refuse one that cannot ask.
func (c *Config) AskFirst() { c.askFirst = true }

func asking(spec agent.Spec) (agent.Spec, error) {
	if settled := spec.WithDefaults(); !settled.CanAsk() {
		return agent.Spec{}, fault.Invalidf("--ask needs an agent that can ask, and %q has the %s driver, which cannot (choose claude, codex or an ACP agent with --agent)",
			spec.Name, settled.Driver)
	}
	spec.Permissions = agent.PolicyAsk
	return spec, nil
}
