package api

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

const kandevHistory = `{"timestamp":"2026-03-01T10:00:00Z","type":"user_message","role":"user","content":"<b>hi</b>","session_id":"team/a"}` + "\n"

func TestASessionMovesBetweenServers(t *testing.T) {
	here, there := newTestServer(t), newTestServer(t)
	dry := call[transcript.ImportReport](here, http.StatusOK, "POST /v1/import?dry_run=true", kandevHistory)
	assert.True(t, dry.DryRun)
	assert.Equal(t, "not_found", call[problem](here, http.StatusNotFound, "GET /v1/sessions/team%2Fa/export", "").Code)

	report := call[transcript.ImportReport](here, http.StatusOK, "POST /v1/import?name=team_a.jsonl", kandevHistory+"{torn")
	assert.Equal(t, []transcript.ImportProblem{{File: "team_a.jsonl", Line: 2, Kind: "lost", Message: "the record is cut short"}}, report.Problems)

	bundle := here.do("GET /v1/sessions/team%2Fa/export", "")
	assert.Equal(t, "application/zip", bundle.header.Get("Content-Type"))
	assert.Equal(t, 1, call[transcript.ImportReport](there, http.StatusOK, "POST /v1/import", bundle.body).Sessions.Created)
	assert.JSONEq(t, kandevHistory, there.do("GET /v1/sessions/team%2Fa/export?format=kandev", "").body)

	page := there.do("GET /v1/sessions/team%2Fa/export?format=html", "")
	assert.Contains(t, page.body, "&lt;b&gt;hi")
	assert.Contains(t, page.header.Get("Content-Disposition"), "attachment")
}

func TestImportAndExportRefusals(t *testing.T) {
	ts := newTestServer(t)
	_, err := ts.store.Append(t.Context(), store.AppendParams{SessionID: "team/a", Create: true, Entries: []store.Entry{store.UserMessage("mine")}})
	require.NoError(t, err)
	call[problem](ts, http.StatusConflict, "POST /v1/import", kandevHistory)
	call[problem](ts, http.StatusBadRequest, "POST /v1/import?strict=true", `{"type":"user_message","content":"hi","session_id":"b"}`+"\n{torn")
	call[problem](ts, http.StatusBadRequest, "GET /v1/sessions/team%2Fa/export?format=pdf", "")

	onHost := filepath.Join(t.TempDir(), "s.jsonl")
	require.NoError(t, os.WriteFile(onHost, []byte(kandevHistory), 0o600))
	assert.Contains(t, call[problem](ts, http.StatusBadRequest, "POST /v1/import?name="+filepath.ToSlash(onHost), "").Detail, "empty", "a name is not a path")

	partly := call[transcript.ImportReport](ts, http.StatusOK, "POST /v1/import", kandevHistory+`{"type":"user_message","content":"hi","session_id":"b"}`)
	assert.Equal(t, transcript.ImportTally{Found: 2, Created: 1, Conflicts: 1}, partly.Sessions)
}
