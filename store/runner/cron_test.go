package runner_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// cronHost is a host whose clock moves only when the test moves it.
type cronHost struct {
	*host
	elapsed *atomic.Int64
}

func newCronHost(t *testing.T) cronHost {
	t.Parallel()
	elapsed, noon := new(atomic.Int64), time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	now := func() time.Time { return noon.Add(time.Duration(elapsed.Load())) }
	return cronHost{newHostWith(t, store.Options{Now: now}, "claude"), elapsed}
}

// due gives each session a task, and moves the clock to when they are due.
func (h cronHost) due(prompt string, sessions ...string) {
	for _, id := range sessions {
		_, err := h.CreateSession(h.t.Context(), store.CreateSessionParams{ID: id})
		require.NoError(h.t, err)
		_, err = h.AddCronTask(h.t.Context(), store.AddCronTaskParams{
			SessionID: id, Expr: "@hourly", Prompt: prompt, Agent: h.Name, Channel: "general", FirePolicy: store.FirePolicy{MaxAttempts: 1},
		})
		require.NoError(h.t, err)
	}
	h.elapsed.Add(int64(time.Hour))
}

func (h cronHost) fireCron(concurrency int) (stop func()) {
	ctx, cancel := context.WithCancel(h.t.Context())
	var firing sync.WaitGroup
	firing.Go(func() { h.runner.FireCron(ctx, runner.CronOptions{Concurrency: concurrency}) })
	return func() { cancel(); firing.Wait() }
}

// await returns the feed up to the nth event of a kind.
func (h cronHost) await(n int, kind store.EventKind) (items []store.FeedItem) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	for item, err := range h.FollowFeed(ctx, store.FeedParams{After: store.FeedOldest}) {
		require.NoError(h.t, err)
		items = append(items, item)
		if item.Event.Kind == kind {
			n--
			if n == 0 {
				break
			}
		}
	}
	return items
}

func (h cronHost) firstEnded() *store.Fire {
	h.t.Helper()
	items := h.await(1, store.EventFireEnded)
	return items[len(items)-1].Fire
}

func TestAFireRunsBehindTheRunningTurnAndItsReplyIsAnnounced(t *testing.T) {
	h := newCronHost(t)
	h.due("report #a2", "a")
	begun, err := h.BeginTurn(t.Context(), store.BeginTurnParams{Target: store.Target{SessionID: "a"}, Prompt: "hello #a1"})
	require.NoError(t, err)
	defer h.fireCron(0)()
	require.Eventually(t, func() bool {
		waiting, err := h.Query(t.Context(), store.QueryParams{SQL: `SELECT 1 FROM turn_waiters`})
		return err == nil && len(waiting.Rows) == 1
	}, time.Minute, 5*time.Millisecond)
	_, err = h.EndTurn(t.Context(), store.EndTurnParams{Token: begun.Token, Reply: "hi"})
	require.NoError(t, err)

	fire := h.firstEnded()
	assert.Equal(t, []string{"done", "general", "saw=[a1 a2]"}, []string{string(fire.State), fire.Channel, fire.Reply})
	assert.Equal(t, []string{"user_message hello #a1", "agent_message hi", "user_message report #a2", "agent_message saw=[a1 a2]"}, h.history("a"))
}

func TestAnAnsweredFireIsNotRunAgainAfterACrashAndAMove(t *testing.T) {
	h := newCronHost(t)
	h.due("report #a1", "a")
	// A server that died between the end of the turn and its acknowledgement.
	fires, err := h.ClaimFires(t.Context(), store.ClaimFiresParams{WithAgent: true})
	require.NoError(t, err)
	first := h.run(runner.Params{Target: store.Target{SessionID: "a"}, Prompt: fires[0].Prompt, FireKey: fires[0].Key})
	_, err = h.AckFire(t.Context(), store.AckFireParams{Token: fires[0].Token, Release: true})
	require.NoError(t, err)
	_, err = h.Fork(t.Context(), store.ForkParams{SourceID: "a", ID: "b", Cron: store.ForkCronMove})
	require.NoError(t, err)

	defer h.fireCron(0)()
	fire := h.firstEnded()
	assert.Equal(t, []string{first.TurnID, first.Text, "a"}, []string{fire.TurnID, fire.Reply, fire.SessionID})
	assert.Len(t, h.history("b"), 2)
	assert.Equal(t, 1, h.turn(first.TurnID).Attempts)
}

func TestAFailedTurnFailsItsFire(t *testing.T) {
	h := newCronHost(t)
	h.due("report FAIL", "a")
	defer h.fireCron(0)()
	fire := h.firstEnded()
	assert.Equal(t, store.FireFailed, fire.State)
	assert.Equal(t, h.turn(fire.TurnID).Error, fire.Error)
}

func TestFiresAreBoundedAndAShutdownGivesThemBack(t *testing.T) {
	h := newCronHost(t)
	h.due("report HANG", "a", "b", "c")
	stop := h.fireCron(2)
	h.await(4, store.EventEntriesAppended) // two prompts, and two agents that hang
	stop()

	log, err := h.Query(t.Context(), store.QueryParams{SQL: `SELECT state, attempts FROM v_cron_fires`})
	require.NoError(t, err)
	assert.Equal(t, [][]any{{"retrying", int64(0)}, {"retrying", int64(0)}}, log.Rows)
	fires, err := h.ClaimFires(t.Context(), store.ClaimFiresParams{WithAgent: true, Limit: 10})
	require.NoError(t, err)
	assert.Len(t, fires, 3)
}

func TestAFireIsTriedAgainOnlyIfNoToolHasRun(t *testing.T) {
	for prompt, wantRuns := range map[string]int{"report FAIL": 2, "report SPILL": 1} {
		t.Run(prompt, func(t *testing.T) {
			h := newCronHost(t)
			h.due(prompt, "a")
			// A server that died between the end of the turn and its acknowledgement.
			fires, err := h.ClaimFires(t.Context(), store.ClaimFiresParams{WithAgent: true})
			require.NoError(t, err)
			_, err = h.runner.Run(t.Context(), runner.Params{Target: store.Target{SessionID: "a"}, Prompt: prompt, FireKey: fires[0].Key})
			require.Error(t, err)
			_, err = h.AckFire(t.Context(), store.AckFireParams{Token: fires[0].Token, Release: true})
			require.NoError(t, err)

			defer h.fireCron(0)()
			assert.Equal(t, wantRuns, h.turn(h.firstEnded().TurnID).Attempts)
		})
	}
}
