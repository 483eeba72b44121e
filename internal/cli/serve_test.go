//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// served is a stemma serve process.
type served struct {
	cmd        *exec.Cmd
	url, token string
	log        bytes.Buffer // to be read once it has exited
}

func startServe(t *testing.T, home, address string) *served {
	t.Helper()
	s := &served{cmd: exec.CommandContext(t.Context(), "stemma", "serve", "--json", "--home", home, "--listen", address)}
	s.cmd.Env, s.cmd.Stderr = []string{"HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, &s.log
	stdout, err := s.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.cmd.Start())
	t.Cleanup(func() { _ = s.cmd.Wait() })

	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	require.NoError(t, err)
	var listening struct{ URL string }
	require.NoError(t, json.Unmarshal(line, &listening))
	token, err := os.ReadFile(filepath.Join(home, "token"))
	require.NoError(t, err)
	s.url, s.token = listening.URL, string(token)
	return s
}

func TestServeDrainsAndLogsNoContent(t *testing.T) {
	home := t.TempDir()
	s := startServe(t, home, "127.0.0.1:0")

	// The request is in the handler, waiting for its body, when the signal arrives.
	body, send := io.Pipe()
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() {
		go func() {
			assert.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
			for { // until it has stopped listening
				conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
				if err != nil {
					break
				}
				conn.Close()
			}
			_, err := io.WriteString(send, `{"create":true,"entries":[{"type":"user_message","content":"private words"}]}`)
			send.CloseWithError(err)
		}()
	}})
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v1/sessions/private-id/entries", body)
	require.NoError(t, err)
	r.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Expect": {"100-continue"}}
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusCreated, response.StatusCode)

	require.NoError(t, s.cmd.Wait())
	assert.Contains(t, s.log.String(), `route="POST /v1/sessions/{id}/entries" status=201`)
	assert.NotContains(t, s.log.String(), "private")
	assert.NotContains(t, s.log.String(), s.token)
	assert.Equal(t, s.token, startServe(t, home, "127.0.0.1:0").token, "the token lasts")
}

func TestServeOnASocketThatAKilledServerLeft(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home) // a socket's path must be short
	killed := startServe(t, home, "unix:s.sock")
	require.NoError(t, killed.cmd.Process.Kill())
	require.Error(t, killed.cmd.Wait())

	startServe(t, home, "unix:s.sock")
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", "s.sock")
	}}}
	response, err := client.Get("http://localhost/healthz")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
	for _, name := range []string{"s.sock", "token"} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm(), name)
	}
}

func TestServeCountsRequestsAndCommits(t *testing.T) {
	s := startServe(t, t.TempDir(), "127.0.0.1:0")
	send := func(method, path, token, body string) string {
		r, err := http.NewRequestWithContext(t.Context(), method, s.url+path, strings.NewReader(body))
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(text)
	}
	send(http.MethodPost, "/v1/sessions", s.token, "{}")
	assert.Contains(t, send(http.MethodGet, "/metrics", "wrong", ""), "unauthorized")
	text := send(http.MethodGet, "/metrics", s.token, "")
	assert.Contains(t, text, `stemma_requests_total{operation="POST /v1/sessions",status="201"} 1`)
	assert.Regexp(t, `stemma_commit_batch_size_count [1-9]`, text)
}

func TestServePrunesToTheConfiguredLimits(t *testing.T) {
	home := t.TempDir()
	s, err := store.Open(t.Context(), home, store.Options{})
	require.NoError(t, err)
	defer s.Close()
	for _, id := range []string{"old", "new"} {
		_, err := s.CreateSession(t.Context(), store.CreateSessionParams{ID: id})
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(filepath.Join(home, "config.toml"), []byte("[prune]\nkeep = 1\n"), 0o600))

	startServe(t, home, "127.0.0.1:0")
	deleted, err := s.ReadFeed(t.Context(), store.FeedParams{After: store.FeedOldest, Kinds: []store.EventKind{store.EventSessionDeleted}}, time.Minute)
	require.NoError(t, err)
	require.Len(t, deleted.Items, 1)
	assert.Equal(t, "old", deleted.Items[0].Event.SessionID)
}
