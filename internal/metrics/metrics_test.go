package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func scrape(t *testing.T, m *Metrics, s *store.Store) string {
	t.Helper()
	w := httptest.NewRecorder()
	m.Handler(s).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, w.Code)
	return w.Body.String()
}

func TestMetrics(t *testing.T) {
	ctx, m := t.Context(), New()
	var now atomic.Int64
	now.Store(time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC).Unix())
	open := func(home string, onCommit func(int)) *store.Store {
		s, err := store.Open(ctx, home, store.Options{OnCommit: onCommit, Now: func() time.Time { return time.Unix(now.Load(), 0) }})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		return s
	}
	served := open(t.TempDir(), m.ObserveCommit)
	other := open(served.Home(), nil)
	begin := func() store.BegunTurn {
		turn, err := other.BeginTurn(ctx, store.BeginTurnParams{Target: store.Target{Channel: "private"}, Prompt: "private"})
		require.NoError(t, err)
		return turn
	}
	end := func(p store.EndTurnParams) {
		p.Token = begin().Token
		_, err := other.EndTurn(ctx, p)
		require.NoError(t, err)
	}

	end(store.EndTurnParams{ResumeMode: store.ResumeNew})
	require.NoError(t, m.CatchUp(ctx, served))
	end(store.EndTurnParams{ResumeMode: store.ResumeInjected})
	end(store.EndTurnParams{Error: "private"})
	end(store.EndTurnParams{Failure: store.FailureRateLimited, ResumeMode: store.ResumeNative})
	session, err := served.CreateSession(ctx, store.CreateSessionParams{})
	require.NoError(t, err)
	_, err = other.AddCronTask(ctx, store.AddCronTaskParams{SessionID: session.ID, Expr: "0 9 * * *", Prompt: "private"})
	require.NoError(t, err)
	assert.Contains(t, scrape(t, m, served), "\nstemma_fire_overdue_seconds 0\n")
	now.Add(3600 + 42)
	assert.Contains(t, scrape(t, m, served), "\nstemma_fire_overdue_seconds 42\n")
	fires, err := other.ClaimFires(ctx, store.ClaimFiresParams{})
	require.NoError(t, err)
	_, err = other.AckFire(ctx, store.AckFireParams{Token: fires[0].Token})
	require.NoError(t, err)
	begin()
	m.ObserveRequest("GET /v1/sessions", http.StatusOK, 250*time.Millisecond)

	text := scrape(t, m, served)
	assert.Subset(t, strings.Split(text, "\n"), []string{
		`stemma_turns_total{outcome="done",resume_mode="new"} 0`, // it ended before the server began
		`stemma_turns_total{outcome="done",resume_mode="injected"} 1`,
		`stemma_turns_total{outcome="failed",resume_mode="none"} 1`,
		`stemma_turn_failures_total{failure="agent_failed"} 1`,
		`stemma_turn_failures_total{failure="rate_limited"} 1`,
		`stemma_turn_failures_total{failure="auth_expired"} 0`,
		`stemma_running_turns 1`,
		`stemma_fires_total{state="done"} 1`,
		`stemma_fire_lag_seconds_sum 42`,
		`stemma_fire_overdue_seconds 0`,
		`stemma_commit_batch_size_sum 1`,
		`stemma_requests_total{operation="GET /v1/sessions",status="200"} 1`,
		`stemma_request_duration_seconds_sum{operation="GET /v1/sessions"} 0.25`,
	})
	assert.Regexp(t, `\nstemma_wal_bytes [1-9]`, text)
	assert.Regexp(t, `\nstemma_database_bytes [1-9]`, text)
	assert.NotContains(t, text, "private")

	page, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)
	for _, metric := range regexp.MustCompile(`# TYPE (stemma_\w+) (\w+)`).FindAllStringSubmatch(text, -1) {
		assert.Contains(t, string(page), "| `"+metric[1]+"` | "+metric[2]+" |")
	}
}
