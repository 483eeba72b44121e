package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

func load(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte(text), 0o600))
	return config.Load(home)
}

func TestNoFileGivesThePresets(t *testing.T) {
	c, err := config.Load(filepath.Join(t.TempDir(), "not-made-yet"))
	require.NoError(t, err)
	assert.Equal(t, "full", c.Synchronous)
	assert.Equal(t, agent.Presets(), c.Agents())

	_, err = c.Agent("cluade")
	assert.ErrorIs(t, err, fault.ErrNotFound)
	assert.ErrorContains(t, err, "claude")
}

func TestAskFirstLeavesNoAgentThatWouldNotAsk(t *testing.T) {
	c, err := load(t, "[agents.codex]\npermissions = 'allow'\n[agents.plain]\ncommand = ['plain']\n")
	require.NoError(t, err)
	c.AskFirst()
	codex, err := c.Agent("codex")
	require.NoError(t, err)
	assert.Equal(t, agent.PolicyAsk, codex.Permissions)
	_, err = c.Agent("plain")
	assert.ErrorIs(t, err, fault.ErrInvalid)
}

func TestTableOverridesOnlyItsFields(t *testing.T) {
	for name, text := range map[string]string{
		"table":  "[agents.codex]\ncommand = ['/opt/codex']\nauth_files = ['mine']\ntimeout = '90s'\n[agents.codex.env]\nKey = 'v'\n",
		"dotted": "agents.codex.command = ['/opt/codex']\nagents.codex.auth_files = ['mine']\nagents.codex.timeout = '90s'\nagents.codex.env.Key = 'v'\n",
		"inline": "[agents]\ncodex = {command = ['/opt/codex'], auth_files = ['mine'], timeout = '90s', env = {Key = 'v'}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			c, err := load(t, text)
			require.NoError(t, err)
			got, err := c.Agent("codex")
			require.NoError(t, err)

			want, _ := agent.Preset("codex")
			assert.NotEqual(t, want.AuthFiles, got.AuthFiles, "the preset itself is untouched")
			want.Command, want.AuthFiles, want.Env = []string{"/opt/codex"}, []string{"mine"}, map[string]string{"Key": "v"}
			want.Timeout.Duration = 90 * time.Second
			assert.Equal(t, want, got)
		})
	}
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	const clean = "default_agent = 'böt'\nsynchronous = 'normal'\nallow_network_fs = true\n[agents.'böt']\ncommand = ['bot']\n"
	want, err := load(t, clean)
	require.NoError(t, err)
	assert.Equal(t, "normal", want.Synchronous)
	assert.True(t, want.AllowNetworkFS)
	bot, err := want.Agent(want.DefaultAgent)
	require.NoError(t, err)
	assert.Equal(t, agent.Spec{Name: "böt", Driver: agent.DriverCommand, Command: []string{"bot"}}, bot)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), utf16} {
		got, err := load(t, text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestMistakesNameTheKeyAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n[agents.x]\ncomand = ['a']":          `line 3: unknown key "agents.x.comand"`,
		"[agent.x]\ncommand = ['a']":            `line 1: unknown key "agent.x"`,
		"[agents.x]\ncommand = 'a --flag'":      "line 2: agents.x.command: must be an array",
		"[agents.x]\ndriver = 'cluade'":         `line 2: agents.x.driver: "cluade" is not one of`,
		"[agents.x]\npermissions = 'yes'":       `line 2: agents.x.permissions: "yes" is not one of`,
		"[agents.x]\ntimeout = 30":              "line 2: agents.x.timeout:",
		"[agents.x]\nidle_ttl = '-1h'":          "is not a duration",
		"synchronous = 'off'":                   `line 1: synchronous: "off" is not`,
		"[prune]\nmax_size = 500":               "line 2: prune.max_size: must be a string",
		"[prune]\nolder_than = 'soon'":          `line 2: prune.older_than: "soon" is not a length of time`,
		"[prune]\nkeep = '3'":                   "line 2: prune.keep: must be a whole number",
		"default_agent = 'nobody'":              `default_agent: agent "nobody"`,
		"[agents.x.env]\nKEY = 'sk-made-up\n":   "line 2",
		"[agents.x.env]\nKEY = ['sk-made-up']":  "line 2",
		"#" + strings.Repeat(" ", 1<<20) + "\n": "limit",
	} {
		_, err := load(t, text)
		require.ErrorIs(t, err, fault.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "sk-made-up")
	}
}

func TestAnInlineTableAddsToTheBuiltInOne(t *testing.T) {
	c, err := load(t, "[agents.claude]\nhome_env = { XDG_CACHE_HOME = '.cache' }\nsettings = { 'mine.json' = '{}' }")
	require.NoError(t, err)
	claude, err := c.Agent("claude")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"CLAUDE_CONFIG_DIR": "{home}/.claude", "XDG_CACHE_HOME": ".cache"}, claude.HomeEnv)
	assert.Len(t, claude.Settings, 2)
}

func TestWatchedPathsBecomeAbsolute(t *testing.T) {
	user, home, other := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", user)
	require.NoError(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte("watch = ['~/a', '~b', '"+other+"']"), 0o600))
	c, err := config.Load(home)
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(user, "a"), filepath.Join(home, "~b"), other}, c.Watch)

	_, err = load(t, "watch = ['']")
	assert.ErrorContains(t, err, "watch: a path is empty")
}
