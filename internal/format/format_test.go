package format

import (
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestEveryFormatIsComplete(t *testing.T) {
	for _, f := range All() {
		for _, name := range append(f.Aliases, f.Name) {
			assert.Equal(t, f.Name, Lookup(name).Name, "%s names one format", name)
		}
		assert.True(t, f.Imports() || f.Exports(), f.Name)
		assert.Equal(t, f.Program != "", f.Paths != nil, "%s: a program keeps its sessions somewhere", f.Name)
		if f.detect != nil {
			assert.True(t, f.identify != nil && f.codec != nil, "%s: what is detected can be read", f.Name)
		}
	}
}

func TestPathsFollowTheAgentsVariables(t *testing.T) {
	for _, tc := range []struct {
		name                  Name
		variable, value, want string
	}{
		{Claude, "", "", "/home/a/.claude/projects"},
		{Claude, "CLAUDE_CONFIG_DIR", "/c", "/c/projects"},
		{Codex, "CODEX_HOME", "/c", "/c/sessions"},
		{Gemini, "", "", "/home/a/.gemini/tmp"},
		{Gemini, "GEMINI_CLI_HOME", "/g", "/g/.gemini/tmp"},
		{Copilot, "COPILOT_HOME", "/c", "/c/session-state"},
		{OpenCode, "", "", "/home/a/.local/share/opencode/opencode.db"},
		{OpenCode, "XDG_DATA_HOME", "/x", "/x/opencode/opencode.db"},
		{OpenCode, "OPENCODE_DB", "work.db", "/home/a/.local/share/opencode/work.db"},
		{Pi, "", "", "/home/a/.pi/agent/sessions"},
		{Pi, "PI_CODING_AGENT_DIR", "~/p", "/home/a/p/sessions"},
		{Pi, "PI_CODING_AGENT_SESSION_DIR", "/s", "/s"},
	} {
		set := map[string]string{tc.variable: tc.value}
		paths := Lookup(tc.name).Paths(Env{Home: "/home/a", Getenv: func(name string) string { return set[name] }})
		assert.Equal(t, tc.want, filepath.ToSlash(paths[0]))
	}
}

// refusal returns the reason for which a file is not imported.
func refusal(t *testing.T, name, text string) error {
	t.Helper()
	in := Input{FS: fstest.MapFS{name: {Data: []byte(text)}}}
	require.NoError(t, in.Find(name))
	require.Len(t, in.Refused, 1)
	require.Empty(t, in.Transcripts)
	return in.Refused[0].Err
}

func TestUTF16NeedsItsMark(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(lines(claudeUser("a", "", `"A"`)))
		require.NoError(t, err)
		require.ErrorContains(t, refusal(t, "s.jsonl", text), "not UTF-8 JSON")
	}
}
