package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestClosingAChannelComparesItsSession(t *testing.T) {
	ts := newTestServer(t)
	channel := call[store.Channel](ts, 200, "POST /v1/channels/room/open", "")
	assert.Equal(t, http.StatusConflict, ts.do("DELETE /v1/channels/room?expect_session=another", "").status)
	assert.Equal(t, http.StatusNoContent, ts.do("DELETE /v1/channels/room?reason=kicked&expect_session="+channel.SessionID, "").status)
	assert.Contains(t, ts.do("GET /v1/channels/room/why", "").body, "kicked")
}

func TestAResetSaysWhatBecameOfTheChannelsTasks(t *testing.T) {
	ts := newTestServer(t)
	channel := call[store.Channel](ts, 200, "POST /v1/channels/room/open", "")
	ts.do("POST /v1/sessions/"+channel.SessionID+"/cron", `{"expr":"@daily","prompt":"digest","channel":"room"}`)
	assert.Equal(t, 1, call[store.Channel](ts, 200, "POST /v1/channels/room/reset", "").TasksMoved)
	assert.Equal(t, 1, call[store.Channel](ts, 200, "POST /v1/channels/room/reset", `{"cron":"pause"}`).TasksPaused)

	assert.Empty(t, call[store.Pruned](ts, 200, "POST /v1/prune", `{"max_bytes":1}`).Sessions)
	forced := call[store.Pruned](ts, 200, "POST /v1/prune", `{"max_bytes":1,"force":true}`)
	assert.Len(t, forced.Sessions, 1)
	assert.Len(t, forced.OutOfReach.Holders, 2)
}
