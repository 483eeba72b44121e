//go:build linux

package soak

import (
	"encoding/json"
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

func TestStalledUploadsCostNoTurnItsLease(t *testing.T) {
	t.Parallel()
	s := rig.NewHome(t).Serve()
	begun, err := s.Do(t.Context(), "POST /v1/turns", `{"prompt":"p"}`)
	require.NoError(t, err)
	var turn struct{ Token string }
	require.NoError(t, json.Unmarshal(begun.Body, &turn))

	// In the long form, they stall only once they have sent all but their last MiB.
	spaces := []byte(strings.Repeat(" ", 1<<20))
	for range 2 {
		held := s.Hold("POST /v1/sessions", fmt.Sprint("Content-Length: ", api.MaxRequestBytes))
		for range rig.Size(1, api.MaxRequestBytes>>20-1) {
			_, _ = held.Write(spaces) // the second may be refused
		}
	}
	renewed, err := s.Do(t.Context(), "POST /v1/turns/renew", fmt.Sprintf(`{"token":%q}`, turn.Token))
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, renewed.Status, "%s", renewed.Body)
	ended, err := s.Do(t.Context(), "POST /v1/turns/end", fmt.Sprintf(`{"token":%q,"reply":%q}`, turn.Token, spaces))
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, ended.Status, "%.200s", ended.Body)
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
