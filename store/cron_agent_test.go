package store

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// selfScheduler is an agent that adds tasks to the session "a".
type selfScheduler struct {
	*Store
	*clock
	t *testing.T
}

func newSelfScheduler(t *testing.T) selfScheduler {
	s, clock := newStoreWithClock(t)
	must(s.CreateSession(t.Context(), CreateSessionParams{ID: "a"}))(t)
	return selfScheduler{s, clock, t}
}

func (a selfScheduler) add(expr string, in time.Duration) (CronTask, error) {
	return a.AddCronTask(a.t.Context(), AddCronTaskParams{SessionID: "a", ByAgent: true, Expr: expr, In: in, Prompt: "Go on."})
}

func (a selfScheduler) claimAfter(wait time.Duration) ClaimedFire {
	a.t.Helper()
	a.advance(wait)
	fires := must(a.ClaimFires(a.t.Context(), ClaimFiresParams{}))(a.t)
	require.Len(a.t, fires, 1)
	return fires[0]
}

func (a selfScheduler) ack(fire ClaimedFire, failure string) Fire {
	return must(a.AckFire(a.t.Context(), AckFireParams{Token: fire.Token, Error: failure}))(a.t)
}

func TestAnAgentsTaskMayNotFireTooOften(t *testing.T) {
	for expr, cause := range map[string]string{
		"* * * * *": "too often", "0,4 9 * * *": "too often", "0,58 0,23 * * sat,sun": "too often", "*/7 9,10 1 1 *": "too often",
		"*/5 * * * *": "288 times a day", "*/10 * 29 2 *": "144 times a day",
		"*/15 * * * *": "", "*/5 9-16 * * *": "", "@yearly": "",
	} {
		_, err := newSelfScheduler(t).add(expr, 0)
		if cause == "" {
			assert.NoError(t, err, expr)
			continue
		}
		require.ErrorIs(t, err, ErrTooLarge, expr)
		assert.ErrorContains(t, err, cause)
	}
}

func TestAgentsTasksShareTheirSessionsLimits(t *testing.T) {
	a := newSelfScheduler(t)
	must(a.AddCronTask(t.Context(), AddCronTaskParams{SessionID: "a", Expr: "* * * * *", Prompt: "The host's own does not count."}))(t)
	frequent := must(a.add("*/15 * * * *", 0))(t)
	assert.ErrorContains(t, errOf(a.add("@hourly", 0)), "120 times a day")
	require.NoError(t, a.CancelCronTask(t.Context(), frequent.ID))
	assert.ErrorIs(t, errOf(a.CronTask(t.Context(), frequent.ID)), ErrNotFound)

	for range MaxAgentTasks {
		must(a.add("@daily", 0))(t)
	}
	assert.ErrorContains(t, errOf(a.add("@daily", 0)), "the limit is 20")
	must(a.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	inFork := AddCronTaskParams{SessionID: "b", ByAgent: true, Expr: "@daily", Prompt: "Go on."}
	assert.ErrorContains(t, errOf(a.AddCronTask(t.Context(), inFork)), "the limit is 20", "clones count")
	inFork.Prompt = strings.Repeat("x", MaxAgentPromptBytes+1)
	assert.ErrorContains(t, errOf(a.AddCronTask(t.Context(), inFork)), "the limit is 8192")
}

func TestAChainOfOneShotsIsHeldToTheLimitsThoughItRemovesEachLink(t *testing.T) {
	a := newSelfScheduler(t)
	must(a.add("", time.Second))(t)
	for link := 1; link <= MaxAgentTasks; link++ {
		fire := a.claimAfter(MinAgentTaskInterval)
		require.NoError(t, a.CancelCronTask(t.Context(), fire.TaskID))
		require.ErrorIs(t, errOf(a.add("", MinAgentTaskInterval-time.Second)), ErrTooLarge)
		_, err := a.add("", MinAgentTaskInterval)
		require.Equal(t, link == MaxAgentTasks, err != nil, "link %d: %v", link, err)
		assert.Equal(t, FireDone, a.ack(fire, "").State, "a task that removes itself finishes its fire")
		require.NoError(t, a.CancelCronTask(t.Context(), fire.TaskID))
	}
	assert.ErrorContains(t, errOf(a.add("", time.Hour)), "the limit is 20")
	assert.Empty(t, must(a.ListCronTasks(t.Context(), ListCronTasksParams{Upcoming: true}))(t).Tasks)
	a.advance(oneDay)
	must(a.add("", time.Second))(t)
}

func TestACancelledTaskIsNotTriedAgain(t *testing.T) {
	for _, failsFirst := range []bool{true, false} {
		a := newSelfScheduler(t)
		task := must(a.add("@hourly", 0))(t)
		fire := a.claimAfter(time.Hour)
		if failsFirst {
			a.ack(fire, "it failed")
		}
		require.NoError(t, a.CancelCronTask(t.Context(), task.ID))
		if !failsFirst {
			a.ack(fire, "it failed")
		}
		a.advance(3 * time.Hour)
		assert.Empty(t, must(a.ClaimFires(t.Context(), ClaimFiresParams{}))(t))
		assert.True(t, must(a.CronTask(t.Context(), task.ID))(t).Ended)
	}
}
