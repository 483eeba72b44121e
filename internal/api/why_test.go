package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestWhyBySessionAndByLabel(t *testing.T) {
	ts := newTestServer(t)
	call[store.Channel](ts, http.StatusOK, "POST /v1/channels/C1/open?scope=slack", `{"label":"#support","session":{"id":"a"}}`)
	_, err := ts.store.Append(t.Context(), store.AppendParams{SessionID: "a", Entries: []store.Entry{store.UserMessage("Hello.")}})
	require.NoError(t, err)
	call[store.Channel](ts, http.StatusOK, "POST /v1/channels/C1/reset?scope=slack", `{"reason":"/new"}`)

	stories := call[storyList](ts, http.StatusOK, "GET /v1/channels/%23support/why", "").Stories
	require.Len(t, stories, 1)
	reset := stories[0].Steps[len(stories[0].Steps)-1]
	assert.True(t, reset.Forgot)
	assert.Contains(t, reset.Text, "/new")
	assert.Contains(t, call[store.Story](ts, http.StatusOK, "GET /v1/sessions/a/why", "").Steps, reset)
	assert.Equal(t, http.StatusNotFound, ts.do("GET /v1/channels/C1/why?scope=discord", "").status)
}
