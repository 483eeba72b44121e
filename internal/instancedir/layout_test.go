package instancedir

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

func preset(name string) agent.Layout {
	spec, _ := agent.Preset(name)
	return spec.Layout
}

func TestBuiltInLayoutsAreValid(t *testing.T) {
	for _, spec := range agent.Presets() {
		assert.NoError(t, Check(spec.Layout), spec.Name)
	}
}

func TestLayoutEnv(t *testing.T) {
	type env = map[string]string
	for name, c := range map[string]struct {
		layout          agent.Layout
		host, container env
	}{
		"own variable": {preset("codex"), env{"CODEX_HOME": "/i/.codex"}, env{"CODEX_HOME": "/root/.codex"}},
		"HOME":         {preset("devin"), env{"HOME": "/i"}, env{"HOME": "/root"}},
		"no target":    {preset("copilot"), env{"COPILOT_HOME": "/i/.copilot"}, env{}},
		"no template":  {preset("auggie"), env{"HOME": "/i"}, env{}},
		"no layout":    {agent.Layout{}, env{}, env{}},
		"other target": {agent.Layout{SessionDir: "~/.x", Target: "/state"}, env{"HOME": "/i"}, env{}},
		"whole home":   {agent.Layout{SessionDir: "{home}", Target: "/h", HomeEnv: env{"D": "d"}}, env{"D": "/i/d"}, env{"D": "/h/d"}},
	} {
		assert.Equal(t, c.host, Env(c.layout, "/i"), name)
		assert.Equal(t, c.container, ContainerEnv(c.layout), name)
	}
}

func TestAuthFilesFollowTheOS(t *testing.T) {
	l := agent.Layout{AuthFiles: []string{"a"}, AuthFilesByOS: map[string][]string{"darwin": {"Library/a"}, "windows": {}}}
	assert.Equal(t, []string{"a"}, AuthFilesOn(l, "linux"))
	assert.Equal(t, []string{"Library/a"}, AuthFilesOn(l, "darwin"))
	assert.Empty(t, AuthFilesOn(l, "windows"))
}

func TestSourceFollowsTheUsersVariable(t *testing.T) {
	for value, want := range map[string]string{"": "/u/.codex/auth.json", "/moved": "/moved/auth.json"} {
		got := Source(preset("codex"), ".codex/auth.json", "/u", func(string) string { return value })
		assert.Equal(t, want, filepath.ToSlash(got))
	}
}

func TestCheckRefusesBadLayouts(t *testing.T) {
	for _, l := range []agent.Layout{
		{SessionDir: "{home}/../x"},
		{SessionDir: "{home}.codex"},
		{SessionDir: "/etc"},
		{Target: "root"},
		{AuthFiles: []string{"~//etc/passwd"}},
		{AuthFiles: []string{""}},
		{AuthFilesByOS: map[string][]string{"plan9": {"../a"}}},
		{ConfigFiles: []string{"a/../../b"}},
		{HomeEnv: map[string]string{"A=B": "{home}"}},
		{HomeEnv: map[string]string{"A": "/tmp"}},
		{Settings: map[string]string{"s.json": "null"}},
	} {
		assert.ErrorIs(t, Check(l), fault.ErrInvalid, "%+v", l)
	}
}
