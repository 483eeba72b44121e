package api

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestOperatingOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	for _, id := range []string{"old", "new"} {
		_, err := ts.store.Append(t.Context(), store.AppendParams{SessionID: id, Create: true, Entries: []store.Entry{store.UserMessage("main.go has sk-made-up-key")}})
		require.NoError(t, err)
	}
	assert.Equal(t, http.StatusNoContent, ts.do("POST /v1/search/rebuild", "").status)
	assert.Len(t, call[store.SearchPage](ts, http.StatusOK, "GET /v1/search?q=main.go", "").Hits, 2)
	assert.Equal(t, http.StatusBadRequest, ts.do("GET /v1/search", "").status)
	for _, filter := range []string{"agent=nobody", "author=nobody", "cwd=/nowhere", "since=2200-01-01T00:00:00Z", "until=2000-01-01T00:00:00Z", "type=file"} {
		assert.Empty(t, call[store.SearchPage](ts, http.StatusOK, "GET /v1/search?q=main.go&files=true&rewound=true&"+filter, "").Hits, filter)
	}

	backup := call[store.Backup](ts, http.StatusCreated, "POST /v1/backups", "")
	assert.Equal(t, filepath.Join(ts.store.Home(), "backups"), filepath.Dir(backup.Path))
	assert.Equal(t, http.StatusBadRequest, ts.do("POST /v1/backups", `{"path":"elsewhere.db"}`).status)

	assert.Equal(t, http.StatusBadRequest, ts.do("POST /v1/prune", `{}`).status)
	assert.Empty(t, call[store.Pruned](ts, http.StatusOK, "POST /v1/prune", `{"older_than_seconds":3600}`).Sessions)
	for _, body := range []string{`{"keep":1,"dry_run":true}`, `{"keep":1}`} {
		pruned := call[store.Pruned](ts, http.StatusOK, "POST /v1/prune", body).Sessions
		require.Len(t, pruned, 1)
		assert.Equal(t, "old", pruned[0].ID)
	}

	redaction := call[store.Redaction](ts, http.StatusOK, "POST /v1/redact", `{"secret":"sk-made-up-key"}`)
	assert.Equal(t, []string{backup.Path}, redaction.Backups)
	hits := call[store.SearchPage](ts, http.StatusOK, "GET /v1/search?q=main.go&session_id=new", "").Hits
	require.Len(t, hits, 1)
	assert.Equal(t, "main.go has [redacted]", hits[0].Snippet)

	checkup := call[store.Checkup](ts, http.StatusOK, "POST /v1/doctor", `{"fix":true}`)
	assert.False(t, checkup.Damaged)
	assert.Contains(t, checkup.Checks, "invariants")
}
