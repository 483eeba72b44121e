//go:build unix

package cli

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServePrintsWhereItsConsoleIs(t *testing.T) {
	home := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "stemma", "serve", "--home", home, "--listen", "127.0.0.1:0", "--console-host", "stemma.test")
	cmd.Env = []string{"HOME=" + t.TempDir()}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	require.True(t, lines.Scan())
	address, found := strings.CutPrefix(lines.Text(), "Its console is at ")
	require.True(t, found, lines.Text())
	token, err := os.ReadFile(filepath.Join(home, "token"))
	require.NoError(t, err)

	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	send := func(method, host, path string, form url.Values) string {
		r, err := http.NewRequestWithContext(t.Context(), method, address+path, strings.NewReader(form.Encode()))
		require.NoError(t, err)
		r.Host, r.Header = host, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := (&http.Client{Jar: jar}).Do(r)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	assert.Contains(t, send(http.MethodGet, "stemma.test", "login", nil), "Sign in")
	assert.Contains(t, send(http.MethodGet, "other.test", "login", nil), "--console-host")
	assert.Contains(t, send(http.MethodPost, "", "login", url.Values{"token": {"wrong"}}), "not this server's token")
	assert.Contains(t, send(http.MethodPost, "", "login", url.Values{"token": {string(token)}}), "No sessions yet")
	assert.Contains(t, send(http.MethodGet, "", "v1/sessions", nil), "unauthorized", "the cookie is no use to the API")
}
