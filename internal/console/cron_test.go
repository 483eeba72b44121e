package console

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

var traceback = "Traceback (most recent call last):\n" + strings.Repeat("  File \"/srv/shop/reports/monthly_summary_export.py\", line 88, in run\n", 8) + "KeyError: 'SMTP_HOST'"

// clockedSite has a session "a", and a clock that a test sets.
func clockedSite(t testing.TB) (s *site, set func(time.Time)) {
	var ahead atomic.Int64
	s = newSiteAt(t, func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) })
	s.append("a", store.UserMessage("hello"))
	return s, func(to time.Time) { ahead.Store(int64(time.Until(to))) }
}

// failFire claims the fire that is due, and fails it with a traceback.
func (s *site) failFire() store.Fire {
	fires := must(s.store.ClaimFires(s.ctx, store.ClaimFiresParams{}))(s.t)
	require.Len(s.t, fires, 1)
	return must(s.store.AckFire(s.ctx, store.AckFireParams{Token: fires[0].Token, Error: traceback}))(s.t)
}

func TestCronShowsTheTimesAtWhichATaskFires(t *testing.T) {
	t.Parallel()
	s, setClock := clockedSite(t)
	must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Zone: "Asia/Tokyo", Prompt: "p", Paused: true}))(t)
	assert.Regexp(t, `Next [^A-Z]*UTC( \w+ \d+ \w+( \d{4})? 09:00 JST your time: \S+ 00:00 UTC){3} Latest`, s.submit(s.page("/cron"), "/task", "action", "resume").text())
	s.submit(s.page("/cron"), "/task", "action", "pause")

	task := must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "q", FirePolicy: store.FirePolicy{JitterSeconds: 3000}}))(t)
	shown := s.page(link("/task", "id", task.ID)).all(`class="absolute" datetime="([^"]*)"`)
	require.Len(t, shown, 3)
	for _, text := range shown {
		at := must(time.Parse(time.RFC3339, text))(t)
		setClock(at.Add(-time.Minute))
		assert.Empty(t, must(s.store.ClaimFires(s.ctx, store.ClaimFiresParams{}))(t))
		setClock(at.Add(time.Second))
		fires := must(s.store.ClaimFires(s.ctx, store.ClaimFiresParams{}))(t)
		require.Len(t, fires, 1)
		must(s.store.AckFire(s.ctx, store.AckFireParams{Token: fires[0].Token}))(t)
	}
}

func TestCronShowsARetryAndItsWholeError(t *testing.T) {
	t.Parallel()
	s, setClock := clockedSite(t)
	next := must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "p"}))(t).NextAt
	for range 3 {
		setClock(next.Add(time.Second))
		next = s.failFire().RetryAt
	}
	a := s.page("/cron")
	assert.Contains(t, a.text(), "retrying attempt 4 of 5")
	assert.Contains(t, a.text(), "Next try, "+next.UTC().Format("2006-01-02 15:04 UTC"))
	assert.NotContains(t, a.text(), "overdue")
	assert.Equal(t, "Traceback (most recent call last): … KeyError: 'SMTP_HOST'", a.first(`<summary>([^<]*)`))
	assert.Equal(t, traceback, a.first(`<pre>([^<]*)`))
}

func TestAllOfATasksFiresCanBeReached(t *testing.T) {
	t.Parallel()
	s, setClock := clockedSite(t)
	task := must(s.store.AddCronTask(s.ctx, store.AddCronTaskParams{SessionID: "a", Expr: "0 9 * * *", Prompt: "p", FirePolicy: store.FirePolicy{MaxAttempts: 1}}))(t)
	for day := range shownFires + 2 {
		setClock(task.NextAt.AddDate(0, 0, day).Add(time.Second))
		s.failFire()
	}
	assert.Len(t, s.page(s.page("/cron").href("Older fires")).all(`class="(fire)"`), shownFires+2)
}

func TestAStoryMarksTheLossAndTheReturn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	take := func(end store.EndTurnParams) string {
		turn := must(s.store.BeginTurn(s.ctx, store.BeginTurnParams{Target: store.Target{Channel: "C"}, Agent: "mine", Prompt: "hello"}))(t)
		end.Token = turn.Token
		return must(s.store.EndTurn(s.ctx, end))(t).SessionID
	}
	old := take(store.EndTurnParams{Reply: "hi"})
	take(store.EndTurnParams{Error: traceback})
	s.append(old, store.Compaction("in short", ""))
	made := must(s.store.ResetChannel(s.ctx, store.ResetChannelParams{Channel: "C", Reason: "someone typed /new"}))(t).SessionID
	must(s.store.Fork(s.ctx, store.ForkParams{SourceID: old, Channel: "C"}))(t)
	require.NoError(t, s.store.DeleteSession(s.ctx, store.DeleteSessionParams{SessionID: made}))

	a := s.page("/channel?name=C")
	marks := fmt.Sprint(a.all(`class="tag \w+">(forgot|came back)<`))
	assert.True(t, strings.HasSuffix(marks, "forgot came back]"), marks)
	assert.Contains(t, a.text(), "someone typed /new")
	assert.Len(t, a.all(`(?i)(compact)`), 1)
	assert.Contains(t, a.first(`<pre>([^<]*)`), traceback)
	assert.NotContains(t, a.html, link("/session", "id", made))
	assert.NotContains(t, a.text(), old, "a session has its name")
	assert.Contains(t, s.post("/sql", "q", olderSteps(store.Story{Scope: "default", Channel: "C", SessionID: "it's"})).text(), "someone typed /new")
}
