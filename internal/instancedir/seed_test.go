//go:build unix

package instancedir

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/safefs"
)

func load(t *testing.T, content string, plain bool) File {
	t.Helper()
	f := File{Name: ".agent/auth.json", Source: filepath.Join(t.TempDir(), "auth.json")}
	require.NoError(t, os.WriteFile(f.Source, []byte(content), 0o400))
	require.NoError(t, f.Load(plain))
	return f
}

func newRoot(t *testing.T) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func TestLoadBlanksOnlyRefreshTokens(t *testing.T) {
	expiry := time.Unix(1800000000, 0).UTC()
	jwt := "h." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1800000000}`)) + ".s"
	for name, c := range map[string]struct {
		content string // SECRET marks what must go
		expires time.Time
	}{
		"claude":      {`{"claudeAiOauth":{"accessToken":"a","refreshToken":"SECRET","expiresAt":1800000000000}}`, expiry},
		"claude mcp":  {`{"mcpOAuth":{"x":{"refreshToken":"SECRET"},"y":{"refreshToken":"SECRET","expiresAt":1}}}`, time.Time{}},
		"codex":       {`{"OPENAI_API_KEY":null,"tokens":{"access_token":"` + jwt + `","refresh_token":"SECRET"},"n":1e400}`, expiry},
		"as saved":    {"\ufeff{\r\n  \"tokens\" : {\r\n\t\"refresh_token\" :\r\n \"SECRET\"\r\n }\r\n}\r\n", time.Time{}},
		"escaped key": {`{"tokens":{"refresh\u005ftoken":"SECRET","refresh_token":"SECRET"}}`, time.Time{}},
		"torn":        {`{"tokens":{"refresh_token":"SECRET","acc`, time.Time{}},
		"api key":     {`{ "OPENAI_API_KEY": "k",  "tokens": null }`, time.Time{}},
		"no token":    {`{"claudeAiOauth":{"refreshToken":null,"expiresAt":1e300},"tokens":{"refresh_token":""}}`, time.Time{}},
		"gemini":      {`{"access_token":"a","refresh_token":"SECRET","expiry_date":1800000000000}`, expiry},
		"opencode":    {`{"a":{"type":"oauth","refresh":"SECRET","access":"a","expires":1},"b":{"refresh":"SECRET","access":"","expires":1800000000000}}`, expiry},
		"with a key":  {`{"a":{"type":"oauth","refresh":"SECRET","access":"a","expires":1},"b":{"type":"api","key":"k"}}`, time.Time{}},
		"one token":   {`{"github-copilot":{"type":"oauth","refresh":"t","access":"t","expires":0}}`, time.Time{}},
		"deep":        {`{"pool":{"a":[{"tokens":{"refresh_token":"SECRET"}}]}}`, time.Time{}},
		"comments":    {"// the user's \"own\n{\"refreshToken\": \"SECRET\"}", time.Time{}},
		"settings":    {`{"refresh":"5s","note":"\"refresh_token\": \"x\""}`, time.Time{}},
		"lines":       {"refresh_token = \"SECRET\"\r\nexport A_REFRESH_TOKEN=SECRET\n  refreshToken: 'SECRET' # old\nkey = \"k\"\n", time.Time{}},
		"not JSON":    {"KEY=\xff\x00", time.Time{}},
		"empty":       {"", time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			f := load(t, c.content, false)
			assert.Equal(t, strings.ReplaceAll(c.content, "SECRET", ""), string(f.content))
			assert.Equal(t, strings.Contains(c.content, "SECRET"), f.Blanked)
			assert.Equal(t, c.expires, f.ExpiresAt)

			plain := load(t, c.content, true)
			assert.Equal(t, c.content, string(plain.content))
			assert.False(t, plain.Blanked)
		})
	}
}

func FuzzBlank(f *testing.F) {
	f.Add([]byte(`{"tokens":{"refresh_token":"a\"b"},"mcpOAuth":{"x":{"refreshToken":"c"}}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		out := withoutRefreshTokens(content)
		for _, m := range members(out) {
			assert.False(t, json.Valid(out) && refreshKey.MatchString(m.key))
		}
		assert.True(t, json.Valid(out) || !json.Valid(content))
	})
}

func TestLoadSources(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/file", []byte("x"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/huge", nil, 0o600))
	require.NoError(t, os.Truncate(dir+"/huge", safefs.MaxReadBytes+1))
	require.NoError(t, os.Symlink("file", dir+"/link"))
	require.NoError(t, syscall.Mkfifo(dir+"/fifo", 0o600))

	for name, missing := range map[string]bool{"link": false, "none": true, "file/none": true} {
		f := File{Source: dir + "/" + name}
		require.NoError(t, f.Load(false))
		assert.Equal(t, missing, f.Missing, name)
	}
	for _, name := range []string{"fifo", "huge", "."} {
		f := File{Source: dir + "/" + name}
		assert.ErrorContains(t, f.Load(false), f.Source)
	}
}

func TestSeedKeepsTheAgentsOwnSettings(t *testing.T) {
	root := newRoot(t)
	require.NoError(t, root.WriteFile("s.json", []byte(`{"theme":"dark","days":1}`), 0o644))
	require.NoError(t, Seed{keys: map[string]object{"s.json": {"days": []byte("9")}}}.write(root))
	got, err := safefs.Read(root, "s.json")
	require.NoError(t, err)
	assert.JSONEq(t, `{"theme":"dark","days":9}`, string(got))
}

func TestOnlyTheLoginIsTakenFromClaudesState(t *testing.T) {
	const copied = ".claude/.claude.json"
	user, root := t.TempDir(), newRoot(t)
	reseed := func(userHome, file, content string) string {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		seed, err := LoadSeed(preset("claude"), userHome)
		require.NoError(t, err)
		require.NoError(t, seed.write(root))
		got, _ := root.ReadFile(copied)
		return string(got)
	}
	own := filepath.Join(user, ".claude.json")
	assert.Empty(t, reseed(user, own, `{"projects":{}}`))
	require.NoError(t, root.WriteFile(copied, []byte(`{"starts":3}`), 0o600))
	assert.JSONEq(t, `{"starts":3,"primaryApiKey":"k"}`, reseed(user, own, `{"primaryApiKey":"k","mcpServers":{}}`))
	assert.JSONEq(t, `{"starts":3,"primaryApiKey":"k"}`, reseed(user, own, `{"half writ`))
	assert.JSONEq(t, `{"starts":3}`, reseed(user, own, `{}`), "the user has logged out")

	moved := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("CLAUDE_CONFIG_DIR", moved)
	assert.Contains(t, reseed("", filepath.Join(moved, ".claude.json"), `{"primaryApiKey":"moved"}`), "moved")
	assert.Contains(t, Secrets(preset("claude")), copied)
}

func TestALoginIsKnownByNameAndContent(t *testing.T) {
	for _, c := range []struct {
		name, content string
		isLogin       bool
	}{
		{"a/auth.json", `{"p":{"type":"api","key":"k"}}`, true},
		{"backups/.claude.json.backup.17", `{"primaryApiKey":"k"}`, true},
		{"oauth_creds.json", `{"access_token":"k"}`, true},
		{"locales/auth.json", `{"title":"Sign in"}`, false},
		{"notes.json", `{"access_token":"k"}`, false},
	} {
		isLogin, whole, err := Sniff(c.name, strings.NewReader(c.content))
		require.NoError(t, err)
		assert.Equal(t, c.isLogin, isLogin, c.name)
		content, _ := io.ReadAll(whole)
		assert.Equal(t, c.content, string(content))
	}
}

func TestWhatAnAgentLeftNeverReachesOutside(t *testing.T) {
	const private = `{"private":true}`
	traps := map[string]func(outside, at string) error{
		"symlink to a file":      func(outside, at string) error { return os.Symlink(outside+"/auth.json", at) },
		"symlink to a directory": os.Symlink,
		"dangling symlink":       func(outside, at string) error { return os.Symlink(outside+"/new", at) },
		"hard link":              func(outside, at string) error { return os.Link(outside+"/auth.json", at) },
		"fifo":                   func(_, at string) error { return syscall.Mkfifo(at, 0o600) },
		"read-only directory": func(outside, at string) error {
			require.NoError(t, os.Mkdir(at, 0o700))
			require.NoError(t, os.Symlink(outside, at+"/link"))
			return os.Chmod(at, 0o500)
		},
	}
	for name, trap := range traps {
		for _, at := range []string{".agent", ".agent/auth.json", ".agent/settings.json", ".agent/other"} {
			t.Run(name+" at "+at, func(t *testing.T) {
				root, outside := newRoot(t), t.TempDir()
				require.NoError(t, os.WriteFile(outside+"/auth.json", []byte(private), 0o644))
				require.NoError(t, root.MkdirAll(filepath.Dir(at), 0o700))
				require.NoError(t, trap(outside, filepath.Join(root.Name(), at)))

				seed := Seed{Auth: []File{load(t, "login", false)}, keys: map[string]object{".agent/settings.json": {"a": []byte("1")}}}
				require.NoError(t, seed.write(root))
				for file, want := range map[string]string{".agent/auth.json": "login", ".agent/settings.json": "{\n  \"a\": 1\n}\n"} {
					got, err := safefs.Read(root, file)
					require.NoError(t, err)
					assert.Equal(t, want, string(got))
					info, err := root.Lstat(file)
					require.NoError(t, err)
					assert.Equal(t, os.FileMode(0o600), info.Mode())
				}
				require.NoError(t, safefs.RemoveAll(root, ".agent"))
				assert.NoDirExists(t, filepath.Join(root.Name(), ".agent"))

				entries, err := os.ReadDir(outside)
				require.NoError(t, err)
				assert.Len(t, entries, 1)
				got, err := os.ReadFile(outside + "/auth.json")
				require.NoError(t, err)
				assert.Equal(t, private, string(got))
			})
		}
	}
}
