//go:build unix

package authfiles

import (
	"encoding/base64"
	"encoding/json"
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
		"gemini":      {`{"refresh_token":"reusable"}`, time.Time{}},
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
		l := scanLogin(content)
		out := l.blank(content)
		assert.Empty(t, scanLogin(out).refreshTokens)
		assert.Equal(t, json.Valid(content), json.Valid(out))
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
	require.NoError(t, Seed(root, nil, map[string]string{"s.json": `{"days":9}`}))
	got, err := safefs.Read(root, "s.json")
	require.NoError(t, err)
	assert.JSONEq(t, `{"theme":"dark","days":9}`, string(got))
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

				require.NoError(t, Seed(root, []File{load(t, "login", false)}, map[string]string{".agent/settings.json": `{"a":1}`}))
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
