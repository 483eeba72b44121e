package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

func TestExtends(t *testing.T) {
	c, err := load(t, `
		[agents.a-night]
		extends = "day"
		model = ""
		allow_repeats = false
		extra_flags = ["--night"]
		env = { KEY = "night" }
		auth_keys = [{ from = "night.json", to = ".codex/auth.json", keys = ["k"] }]

		[agents.day]
		extends = "codex"
		model = "big"
		permissions = "ask"
		allow_repeats = true
		extra_flags = ["--day", "--light"]
		env = { KEY = "day", "with.dot" = "1" }
		auth_keys = [{ from = "day.json", to = ".codex/auth.json", keys = ["a", "b"] }]

		[agents.bare]
		extends = "day"
		env = {}

		[agents.codex]
		timeout = "90s"`)
	require.NoError(t, err)
	specs := map[string]agent.Spec{}
	for _, spec := range c.Agents() {
		specs[spec.Name] = spec
	}

	want := specs["codex"]
	assert.Equal(t, "1m30s", want.Timeout.String())
	assert.Empty(t, want.Env, "what extends an agent does not change it")
	want.Name, want.Permissions, want.ExtraFlags = "a-night", agent.PolicyAsk, []string{"--night"}
	want.Env = map[string]string{"KEY": "night", "with.dot": "1"}
	want.AuthKeys = []agent.AuthKeys{{From: "night.json", To: ".codex/auth.json", Keys: []string{"k"}}}
	assert.Equal(t, want, specs["a-night"])
	assert.Equal(t, "day", specs["day"].Env["KEY"])
	assert.Equal(t, "big", specs["bare"].Model)
	assert.Empty(t, specs["bare"].Env)
}

func TestAnAgentThatCannotWorkIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"[agents.a]\nextends = 'b'\n[agents.b]\nextends = 'a'": "agents.a: extends goes round in a circle, a -> b -> a",
		"[agents.claude]\nextends = 'claude'":                  "claude -> claude",
		"[agents.a]\nextends = 'cluade'":                       `"a" extends "cluade", which is neither`,
		"[agents.a]\nextends = ['claude']":                     "line 2: agents.a.extends: must be a string",
		"[agents.a]\nextends = 'pi'\npermissions = 'ask'":      `agents.a: permissions = "ask" needs an agent that can ask`,
		"[agents.codex]\napproval_timeout = '999h'":            "approval_timeout is longer than the limit",
	} {
		_, err := load(t, text)
		require.ErrorIs(t, err, fault.ErrInvalid, text)
		assert.ErrorContains(t, err, want)
	}
}
