package agent

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/fault"
)

func TestBuiltInLayoutsAreValid(t *testing.T) {
	for name, l := range layouts {
		assert.NoError(t, l.Check(), name)
	}
}

func TestLayoutEnv(t *testing.T) {
	type env = map[string]string
	for name, c := range map[string]struct {
		layout          Layout
		host, container env
	}{
		"own variable": {layouts["codex"], env{"CODEX_HOME": "/i/.codex"}, env{"CODEX_HOME": "/root/.codex"}},
		"HOME":         {layouts["devin"], env{"HOME": "/i"}, env{"HOME": "/root"}},
		"no target":    {layouts["copilot"], env{"COPILOT_HOME": "/i/.copilot"}, env{}},
		"no template":  {layouts["auggie"], env{"HOME": "/i"}, env{}},
		"no layout":    {Layout{}, env{}, env{}},
		"other target": {Layout{SessionDir: "~/.x", Target: "/state"}, env{"HOME": "/i"}, env{}},
		"whole home":   {Layout{SessionDir: "{home}", Target: "/h", HomeEnv: env{"D": "d"}}, env{"D": "/i/d"}, env{"D": "/h/d"}},
	} {
		assert.Equal(t, c.host, c.layout.Env("/i"), name)
		assert.Equal(t, c.container, c.layout.ContainerEnv(), name)
	}
}

func TestAuthFilesFollowTheOS(t *testing.T) {
	l := Layout{AuthFiles: []string{"a"}, AuthFilesByOS: map[string][]string{"darwin": {"Library/a"}, "windows": {}}}
	assert.Equal(t, []string{"a"}, l.AuthFilesOn("linux"))
	assert.Equal(t, []string{"Library/a"}, l.AuthFilesOn("darwin"))
	assert.Empty(t, l.AuthFilesOn("windows"))
}

func TestSourceFollowsTheUsersVariable(t *testing.T) {
	for value, want := range map[string]string{"": "/u/.codex/auth.json", "/moved": "/moved/auth.json"} {
		got := layouts["codex"].Source(".codex/auth.json", "/u", func(string) string { return value })
		assert.Equal(t, want, filepath.ToSlash(got))
	}
}

func TestCheckRefusesBadLayouts(t *testing.T) {
	for _, l := range []Layout{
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
		assert.ErrorIs(t, l.Check(), fault.ErrInvalid, "%+v", l)
	}
}
