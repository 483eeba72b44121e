package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store/agent"
)

func TestFlagsKeepTheirOrder(t *testing.T) {
	spec := agent.Spec{
		ModelFlag: []string{"--model={model}"}, AllowFlags: []string{"--yes"}, DenyFlags: []string{"--no"}, ExtraFlags: []string{"--mine"},
	}
	assert.Equal(t, []string{"--no", "--mine"}, specFlags(spec, ""))
	assert.Equal(t, []string{"--model=a b; c", "--no", "--mine"}, specFlags(spec, "a b; c"))
	spec.Permissions, spec.ModelFlag = agent.PolicyAllow, []string{"-m"}
	assert.Equal(t, []string{"-m", "big", "--yes", "--mine"}, specFlags(spec, "big"))
}

func TestPresetsJoinCommandsWithLayouts(t *testing.T) {
	for name, home := range map[string]agent.Home{
		"claude": agent.HomeSession, "codex": agent.HomeSession, "claude-acp": agent.HomeShared,
		"copilot": agent.HomeShared, "opencode": agent.HomeShared, "echo": agent.HomeHost,
	} {
		spec, ok := agent.Preset(name)
		require.True(t, ok, name)
		_, err := driverOf(spec)
		assert.NoError(t, err)
		assert.Equal(t, home, spec.WithDefaults().Home, name)
		assert.Contains(t, agent.Presets(), spec)
	}

	layoutOnly, ok := agent.Preset("kiro")
	require.True(t, ok)
	assert.ErrorContains(t, Check(layoutOnly), "[agents.kiro]")
	_, ok = agent.Preset("Claude")
	assert.False(t, ok)
}

func TestASettingThatWouldBeIgnoredIsRefused(t *testing.T) {
	for want, spec := range map[string]agent.Spec{
		"no use for mode":             {Driver: agent.DriverClaude, Mode: "plan"},
		"no use for allow_kinds":      {Driver: agent.DriverCodex, AllowKinds: []string{"read"}},
		"no use for continue_command": {Driver: agent.DriverACP, ContinueCommand: []string{"bot"}},
		"set model_flag":              {Model: "big"},
		"needs deny_flags":            {Permissions: agent.PolicyDeny},
	} {
		spec.Name, spec.Command = "mine", []string{"bot"}
		err := Check(spec)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "[agents.mine]")
	}
}

func TestTheStoreKnowsEveryDriver(t *testing.T) {
	for name, d := range drivers() {
		assert.NoError(t, new(agent.Driver).UnmarshalText([]byte(name)))
		assert.Equal(t, d.transcriptName != nil, agent.Spec{Driver: name, Home: agent.HomeSession}.Rebuilds(), name)
	}
}
