//go:build linux

package soak

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/api"
	"github.com/stemma-store/stemma/internal/proof/rig"
)

// hold starts a request that the server must take on, and that then waits for its body.
func hold(t *testing.T, s *rig.Server, framing string) rig.Held {
	t.Helper()
	held := s.Hold("POST /v1/sessions", framing)
	reply, err := held.Answer()
	require.NoError(t, err)
	require.Equal(t, http.StatusContinue, reply.Status, "%s", reply.Body)
	return held
}

func requireOverloaded(t *testing.T, reply rig.Reply, err error) {
	t.Helper()
	require.NoError(t, err)
	require.Equal(t, http.StatusTooManyRequests, reply.Status, "%s", reply.Body)
	assert.NotEmpty(t, reply.Header.Get("Retry-After"))
}

// requireRecovery asks until the server has noticed that it has room again.
func requireRecovery(t *testing.T, s *rig.Server, route, body string) {
	t.Helper()
	for {
		reply, err := s.Do(t.Context(), route, body)
		require.NoError(t, err)
		if reply.Status != http.StatusTooManyRequests {
			require.Less(t, reply.Status, 300, "%s", reply.Body)
			return
		}
	}
}

func TestTooManyRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := rig.NewHome(t).Serve()
	var last rig.Held
	for range 2048 {
		last = hold(t, s, "Content-Length: 2")
	}
	reply, err := s.Do(t.Context(), "GET /v1/sessions", "")
	requireOverloaded(t, reply, err)

	require.NoError(t, last.Close())
	requireRecovery(t, s, "GET /v1/sessions", "")
}

func TestBodiesShareOneBudget(t *testing.T) {
	t.Parallel()
	s := rig.NewHome(t).Serve()
	const room = 2 << 20
	largest := hold(t, s, fmt.Sprint("Content-Length: ", api.MaxRequestBytes))
	hold(t, s, fmt.Sprint("Content-Length: ", api.MaxRequestBytes-room))

	reply, err := s.Hold("POST /v1/sessions", fmt.Sprint("Content-Length: ", room+1)).Answer()
	requireOverloaded(t, reply, err)

	// One that does not give its length is stopped when it outgrows the room.
	padded := strings.Repeat(" ", room) + "{}"
	chunked := hold(t, s, "Transfer-Encoding: chunked")
	_, _ = fmt.Fprintf(chunked, "%x\r\n%s\r\n0\r\n\r\n", len(padded), padded) // the answer may come first
	reply, err = chunked.Answer()
	requireOverloaded(t, reply, err)

	// So is a short one that would be large once decoded.
	list := `{"create":true,"entries":[` + strings.Repeat(`{"type":"other"},`, 10_000) + `{"type":"other"}]}`
	reply, err = s.Do(t.Context(), "POST /v1/sessions/a/entries", list)
	requireOverloaded(t, reply, err)

	reply, err = s.Send(s.Request(t.Context(), "POST /v1/sessions", io.MultiReader(strings.NewReader("{}"))))
	require.NoError(t, err)
	assert.Equal(t, http.StatusCreated, reply.Status, "a small body still fits")

	require.NoError(t, largest.Close())
	requireRecovery(t, s, "POST /v1/sessions", padded)
}

func TestSlowQueriesHoldUpOnlyQueries(t *testing.T) {
	t.Parallel()
	s := rig.NewHome(t).Serve()
	const (
		endless = `{"timeout_seconds":300,"sql":"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"}`
		quick   = `{"timeout_seconds":0.05,"sql":"SELECT 1"}`
	)
	var slow [2]rig.Held
	for i := range slow {
		slow[i] = s.Hold("POST /v1/sql", fmt.Sprint("Content-Length: ", len(endless)))
		_, err := io.WriteString(slow[i], endless)
		require.NoError(t, err)
	}
	reply, err := s.Do(t.Context(), "POST /v1/sql", quick)
	for err == nil && reply.Status != http.StatusTooManyRequests { // until both have started
		reply, err = s.Do(t.Context(), "POST /v1/sql", quick)
	}
	requireOverloaded(t, reply, err)
	reply, err = s.Do(t.Context(), "POST /v1/sessions", "")
	require.NoError(t, err)
	assert.Equal(t, http.StatusCreated, reply.Status)

	require.NoError(t, slow[0].Close(), "a query ends with its client")
	requireRecovery(t, s, "POST /v1/sql", `{"sql":"SELECT 1"}`)
}

func TestShutdownAnswersThoseWhoWait(t *testing.T) {
	t.Parallel()
	s := rig.NewHome(t).Serve()
	const turn = `{"channel":"c","prompt":"p"}`
	requireRecovery(t, s, "POST /v1/turns", turn)
	var waiting []rig.Held
	for route, body := range map[string]string{"POST /v1/turns": turn, "POST /v1/cron/claim": `{"wait_seconds":90}`} {
		held := s.Hold(route, fmt.Sprint("Content-Length: ", len(body)))
		_, err := held.Answer()
		require.NoError(t, err)
		_, err = io.WriteString(held, body)
		require.NoError(t, err)
		waiting = append(waiting, held)
	}
	log, err := s.Terminate()
	require.NoError(t, err)
	assert.Empty(t, log, "an orderly stop is nothing to warn of")
	for _, held := range waiting {
		reply, err := held.Answer()
		require.NoError(t, err)
		assert.Equal(t, http.StatusServiceUnavailable, reply.Status, "%s", reply.Body)
		assert.NotEmpty(t, reply.Header.Get("Retry-After"))
	}
}
