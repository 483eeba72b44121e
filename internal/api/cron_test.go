package api

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestCronTasksOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	call[store.Session](ts, http.StatusCreated, "POST /v1/sessions", `{"id":"a/b"}`)
	task := call[store.CronTask](ts, http.StatusCreated, "POST /v1/sessions/a%2Fb/cron",
		`{"expr":"@daily","prompt":"report","tags":{"team":"x,y"},"on_missed":"skip","expires_at":"2200-01-01T00:00:00Z"}`)
	assert.Equal(t, store.FirePolicy{OnMissed: store.MissedSkip, MaxAttempts: 5, ExpiresAt: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)}, task.FirePolicy)
	for route, want := range map[string][]store.CronTask{
		"GET /v1/sessions/a%2Fb/cron": {task}, "GET /v1/cron/tasks?tag=team=x,y": {task}, "GET /v1/cron/tasks?tag=team=z": {},
	} {
		assert.Equal(t, want, call[store.CronTaskPage](ts, http.StatusOK, route, "").Tasks, route)
	}
	path := "/v1/cron/tasks/" + task.ID
	assert.True(t, call[store.CronTask](ts, http.StatusOK, "POST "+path+"/pause", "").Paused)
	assert.False(t, call[store.CronTask](ts, http.StatusOK, "POST "+path+"/resume", "").Paused)
	assert.Equal(t, http.StatusNoContent, ts.do("DELETE "+path, "").status)
	assert.Equal(t, http.StatusNotFound, ts.do("GET "+path, "").status)

	assert.Contains(t, call[problem](ts, http.StatusBadRequest, "POST /v1/sessions/a%2Fb/cron", `{"expr":"0 0 31 4 *","prompt":"p"}`).Detail, "never matches")
	assert.JSONEq(t, `{"times":[{"at":"2027-01-01T23:00:00Z","local":"2027-01-02T00:00:00+01:00"}]}`,
		ts.do("GET /v1/cron/next?expr=@daily&zone=Europe/Berlin&from=2027-01-01T00:00:00Z&count=1", "").body)
}

func TestALongPollGetsAFireThatAnotherProcessScheduled(t *testing.T) {
	ts := newTestServer(t)
	assert.JSONEq(t, `{"fires":[]}`, ts.do("POST /v1/cron/claim", "").body)
	call[store.Session](ts, http.StatusCreated, "POST /v1/sessions", `{"id":"a"}`)
	added := make(chan error, 1)
	go func() {
		earlier, err := store.Open(t.Context(), ts.store.Home(), store.Options{Now: func() time.Time { return time.Now().Add(-time.Hour) }})
		if err == nil {
			defer earlier.Close()
			_, err = earlier.AddCronTask(t.Context(), store.AddCronTaskParams{SessionID: "a", Expr: "* * * * *", Prompt: "report", Once: true})
		}
		added <- err
	}()
	fires := call[claimedFires](ts, http.StatusOK, "POST /v1/cron/claim", `{"wait_seconds":60,"lease_seconds":30}`).Fires
	require.NoError(t, <-added)
	require.Len(t, fires, 1)
	assert.Equal(t, 30*time.Second, fires[0].LeaseExpiresAt.Sub(fires[0].ClaimedAt))

	token := `{"token":"` + fires[0].Token + `"}`
	assert.True(t, call[store.Fire](ts, http.StatusOK, "POST /v1/cron/renew", token).LeaseExpiresAt.After(fires[0].LeaseExpiresAt))
	done := call[store.Fire](ts, http.StatusOK, "POST /v1/cron/ack", token)
	assert.Equal(t, store.FireDone, done.State)
	assert.Equal(t, "lease_lost", call[problem](ts, http.StatusConflict, "POST /v1/cron/renew", token).Code)
	assert.Equal(t, []store.Fire{done}, call[store.FirePage](ts, http.StatusOK, "GET /v1/cron/tasks/"+done.TaskID+"/fires", "").Fires)
}
