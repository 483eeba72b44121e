package api

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestInstanceRoutes(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("CODEX_HOME", user)
	require.NoError(t, os.WriteFile(filepath.Join(user, "auth.json"), []byte(`{"OPENAI_API_KEY":"made-up"}`), 0o600))
	ts := newFileServer(t, "s")

	got := call[store.PreparedInstance](ts, http.StatusOK, "POST /v1/instances", `{"agent":"codex","id":"one","session_id":"s"}`)
	assert.FileExists(t, filepath.Join(got.Env["CODEX_HOME"], "auth.json"))
	assert.Equal(t, []string{"-v", got.Dir + "/.codex:/root/.codex", "-e", "CODEX_HOME=/root/.codex"}, got.DockerArgs)
	assert.Equal(t, got.Instance, call[store.Instance](ts, http.StatusOK, "GET /v1/instances/one", ""))
	assert.Equal(t, []store.Instance{got.Instance}, call[store.InstancePage](ts, http.StatusOK, "GET /v1/instances?session_id=s&agent=codex", "").Instances)

	for body, status := range map[string]int{
		`{}`:                                   http.StatusBadRequest,
		`{"agent":"codex","id":".."}`:          http.StatusBadRequest,
		`{"agent":"codex","auth_files":["a"]}`: http.StatusBadRequest,
		`{"agent":"codex","id":"ONE"}`:         http.StatusConflict,
		`{"agent":"nobody"}`:                   http.StatusNotFound,
	} {
		call[problem](ts, status, "POST /v1/instances", body)
	}

	call[store.Instance](ts, http.StatusOK, "POST /v1/instances/one/stop", "")
	assert.DirExists(t, got.Dir)
	call[store.Instance](ts, http.StatusOK, "POST /v1/instances/one/stop", `{"reason":"task deleted"}`)
	assert.NoDirExists(t, got.Dir)
	call[problem](ts, http.StatusNotFound, "GET /v1/instances/one", "")
}
