package api

import (
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func TestADetachedTurnIsQueuedWatchedAndAcknowledged(t *testing.T) {
	ts := newRunServer(t)
	first := call[store.QueuedTurn](ts, http.StatusAccepted, "POST /v1/run", `{"detach":true,"scope":"bot","channel":"general","prompt":"one"}`)
	second := call[store.QueuedTurn](ts, http.StatusAccepted, "POST /v1/run", `{"detach":true,"scope":"bot","channel":"general","prompt":"two"}`)
	assert.Equal(t, store.TurnQueued, call[store.Turn](ts, http.StatusOK, "GET /v1/turns/"+first.TurnID, "").Outcome)
	assert.Len(t, call[store.TurnPage](ts, http.StatusOK, "GET /v1/turns?queued=true", "").Turns, 2)
	assert.Equal(t, store.TurnInterrupted, call[store.Turn](ts, http.StatusOK, "POST /v1/turns/"+second.TurnID+"/cancel", "").Outcome)
	call[store.Turn](ts, http.StatusOK, "POST /v1/turns/"+second.TurnID+"/ack", "")
	assert.Equal(t, http.StatusConflict, ts.do("POST /v1/turns/"+first.TurnID+"/ack", "").status)

	elsewhere := runner.New(ts.store, runner.Options{})
	var running sync.WaitGroup
	defer running.Wait()
	defer elsewhere.Close()
	running.Go(func() { elsewhere.RunQueue(t.Context(), runner.QueueOptions{}) })
	watch := func(lastID string) reply {
		r := ts.request("GET /v1/turns/"+first.TurnID+"/events", nil)
		r.Header.Set("Last-Event-ID", lastID)
		return ts.send(r)
	}
	all := watch("").body
	events := regexp.MustCompile(`id: (.*)\nevent: (.*)\ndata: .*\n\n`).FindAllStringSubmatch(all, -1)
	require.Len(t, events, 4, all)
	assert.Equal(t, []string{"session", "text", "entry", "result"}, []string{events[0][2], events[1][2], events[2][2], events[3][2]})
	assert.Equal(t, events[2][0]+events[3][0], watch(events[1][1]).body)
	assert.Equal(t, http.StatusNoContent, watch(events[3][1]).status)
	assert.Equal(t, http.StatusBadRequest, watch("soon").status)
	assert.Equal(t, http.StatusNotFound, ts.do("GET /v1/turns/missing/events", "").status)

	waiting := call[store.TurnPage](ts, http.StatusOK, "GET /v1/turns?undelivered=true&scope=bot&wait_seconds=60", "").Turns
	require.Len(t, waiting, 1)
	assert.Equal(t, "one", waiting[0].Reply)
	assert.Equal(t, http.StatusBadRequest, ts.do("GET /v1/turns", "").status)
	assert.JSONEq(t, `{"turns":[]}`, ts.do("POST /v1/turns/cancel", `{"scope":"bot","channel":"general"}`).body)
}
