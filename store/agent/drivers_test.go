package agent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store/agent"
)

func TestADriverBringsItsBuiltInAgentsSettings(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		builtIn, _ := agent.Preset(name)
		assert.Equal(t, builtIn.WithDefaults(), agent.Spec{Name: name, Driver: builtIn.Driver}.WithDefaults())
	}
}

func TestWhatASpecGivesIsKept(t *testing.T) {
	spec := agent.Spec{Driver: agent.DriverCodex, Command: []string{"wrapper"}, DenyFlags: []string{}, Home: agent.HomeHost}.WithDefaults()
	assert.Equal(t, []string{"wrapper"}, spec.Command)
	assert.Empty(t, spec.DenyFlags)
	assert.NotEmpty(t, spec.AllowFlags)
	assert.False(t, spec.Rebuilds())
}
