package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// maxExtends is the longest chain of agents that extend one another.
const maxExtends = 16

// agentTable is the shape of an [agents.NAME] table.
type agentTable struct {
	agent.Spec
	Extends string `toml:"extends"`
}

// agentKeys holds the keys that each agent's table gives, by its name. Only these
// can tell a key that is left out from one that is set to false or "".
type agentKeys map[string]map[string]any

// readAgents returns the built-in agents and those of a file that has been checked against [document].
func readAgents(data []byte) (map[string]agent.Spec, error) {
	var file struct {
		Agents agentKeys `toml:"agents"`
	}
	if err := toml.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	specs := map[string]agent.Spec{}
	for _, spec := range agent.Presets() {
		specs[spec.Name] = spec
	}
	for _, name := range slices.Sorted(maps.Keys(file.Agents)) {
		spec, err := file.Agents.resolve(name)
		if err == nil {
			err = checkAgent(spec)
		}
		if err != nil {
			return nil, fmt.Errorf("agents.%s: %w", name, err)
		}
		specs[name] = spec
	}
	return specs, nil
}

// resolve lays the table of each agent in name's chain over the one that it extends.
func (tables agentKeys) resolve(name string) (agent.Spec, error) {
	chain, err := tables.chain(name)
	if err != nil {
		return agent.Spec{}, err
	}
	spec, _ := agent.Preset(chain[len(chain)-1])
	for _, link := range slices.Backward(chain) {
		if err := overlay(&spec, tables[link]); err != nil {
			return agent.Spec{}, err
		}
	}
	spec.Name, spec.Driver = name, cmp.Or(spec.Driver, agent.DriverCommand)
	return spec, nil
}

// chain returns name, the agent that it extends, the one that that extends, and so on.
func (tables agentKeys) chain(name string) ([]string, error) {
	chain := []string{name}
	for {
		parent, extends := tables[name]["extends"].(string)
		if !extends {
			return chain, nil
		}
		_, builtIn := agent.Preset(parent)
		_, configured := tables[parent]
		switch {
		case slices.Contains(chain, parent):
			return nil, fmt.Errorf("extends goes round in a circle, %s -> %s (remove it from one of them)", strings.Join(chain, " -> "), parent)
		case !builtIn && !configured:
			return nil, fmt.Errorf("%q extends %.64q, which is neither a built-in agent nor an [agents.NAME] table", name, parent)
		case len(chain) > maxExtends:
			return nil, fmt.Errorf("extends goes through more than %d agents", maxExtends)
		}
		chain, name = append(chain, parent), parent
	}
}

// overlay sets the keys that a table gives. One that is itself a table, such as
// env, adds to what is there, unless it is empty.
func overlay(spec *agent.Spec, keys map[string]any) error {
	text, err := toml.Marshal(keys) // with tables as [tables], which the decoder adds to
	if err != nil {
		return err
	}
	if err := toml.Unmarshal(text, spec); err != nil {
		return err
	}
	for key, table := range map[string]*map[string]string{"env": &spec.Env, "home_env": &spec.HomeEnv, "settings": &spec.Settings} {
		if given, ok := keys[key].(map[string]any); ok && len(given) == 0 {
			*table = map[string]string{}
		}
	}
	return nil
}

func checkAgent(spec agent.Spec) error {
	switch {
	case spec.Permissions == agent.PolicyAsk && !spec.CanAsk():
		return fmt.Errorf(`permissions = "ask" needs an agent that can ask, and the %s driver cannot (use claude, codex or an ACP agent, or choose "deny" or "allow")`, spec.Driver)
	case spec.StemmaTools && !spec.TakesMCP():
		return fmt.Errorf("stemma_tools needs an agent that takes MCP servers, and the %s driver takes none (use claude, codex or an ACP agent)", spec.Driver)
	case spec.ApprovalTimeout.Duration > store.MaxApprovalTimeout:
		return fmt.Errorf("approval_timeout is longer than the limit of %v", store.MaxApprovalTimeout)
	}
	return instancedir.Check(spec.Layout)
}
