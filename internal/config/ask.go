package config

import "github.com/stemma-store/stemma/store/agent"

// AskFirst sets permissions to "ask" for every agent that can, whatever the file says.
func (c *Config) AskFirst() {
	for name, spec := range c.agents {
		if spec.WithDefaults().CanAsk() {
			spec.Permissions = agent.PolicyAsk
			c.agents[name] = spec
		}
	}
}
