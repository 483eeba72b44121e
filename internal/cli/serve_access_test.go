//go:build unix

package cli

import (
	"io"
	"net/http"
	"net/url"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func (s *served) get(t *testing.T, token, path string) *http.Response {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+path, nil)
	require.NoError(t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func TestServeWithAScopedToken(t *testing.T) {
	home := t.TempDir()
	s := startServe(t, home, "127.0.0.1:0")
	other, err := store.Open(t.Context(), home, store.Options{SyncNormal: true})
	require.NoError(t, err)
	defer other.Close()
	made, err := other.CreateToken(t.Context(), store.CreateTokenParams{Scope: "bot", Access: store.AccessRun})
	require.NoError(t, err)

	assert.Equal(t, http.StatusForbidden, s.get(t, made.Secret, "/metrics").StatusCode)    //nolint:bodyclose // get closes it with the test
	assert.Equal(t, "/login", s.get(t, made.Secret, "/search?q=private").Request.URL.Path) //nolint:bodyclose // get closes it with the test
	signIn, err := http.PostForm(s.url+"/login", url.Values{"token": {made.Secret}})
	require.NoError(t, err)
	defer signIn.Body.Close()
	assert.Equal(t, http.StatusUnauthorized, signIn.StatusCode)

	feed := s.get(t, made.Secret, "/v1/feed") //nolint:bodyclose // get closes it with the test
	_, err = other.RevokeToken(t.Context(), made.ID)
	require.NoError(t, err)
	rest, err := io.ReadAll(feed.Body)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "the token was revoked")

	metrics, err := io.ReadAll(s.get(t, s.token, "/metrics").Body) //nolint:bodyclose // get closes it with the test
	require.NoError(t, err)
	assert.Contains(t, string(metrics), `stemma_requests_total{operation="POST /login",status="401"} 1`)
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, s.cmd.Wait())
	assert.Contains(t, s.log.String(), `route="GET /search" status=303`)
	assert.NotContains(t, s.log.String(), "private")
	assert.NotContains(t, s.log.String(), made.Secret)
}
