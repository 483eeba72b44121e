package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newDigest is a store whose session "a" has channel C, a task that delivers to it, and one that does not.
func newDigest(t *testing.T) (firing, CronTask) {
	f := newFiring(t)
	must(f.SetChannel(t.Context(), SetChannelParams{Channel: "C", SessionID: "a"}))(t)
	f.task(AddCronTaskParams{Name: "private", Expr: "@yearly"})
	return f, f.task(AddCronTaskParams{Name: "digest", Channel: "C"})
}

// deliveries lists the tasks that have a channel. A session with no name of its own is "new".
func (f firing) deliveries() (lines []string) {
	for _, task := range must(f.ListCronTasks(f.t.Context(), ListCronTasksParams{}))(f.t).Tasks {
		if len(task.SessionID) > 10 {
			task.SessionID = "new"
		}
		if task.Channel != "" {
			lines = append(lines, fmt.Sprintf("%s>%s%s", task.SessionID, task.Channel, map[bool]string{true: " paused"}[task.Paused]))
		}
	}
	return lines
}

func TestAForkGivesNoChannelOneJobTwice(t *testing.T) {
	for _, c := range []struct {
		cron    ForkCron
		channel string
		want    []string
	}{
		{ForkCronCopy, "", []string{"a>C", "b>C paused"}},
		{ForkCronCopy, "C", []string{"a>C paused", "b>C"}},
		{ForkCronCopy, "D", []string{"a>C", "b>D"}},
		{ForkCronPaused, "C", []string{"a>C paused", "b>C paused"}},
		{ForkCronPaused, "D", []string{"a>C", "b>D paused"}},
		{ForkCronMove, "", []string{"a>C"}},
		{ForkCronMove, "C", []string{"b>C"}},
		{ForkCronMove, "D", []string{"a>C"}},
		{ForkCronNone, "C", []string{"b>C"}},
	} {
		f, _ := newDigest(t)
		fork := must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b", Cron: c.cron, Channel: c.channel}))(t)
		assert.Equal(t, c.want, f.deliveries(), "%+v", c)
		if asked := c.cron == ForkCronMove && c.channel == "C"; !asked && assert.Len(t, fork.Notices, 1, "%+v", c) {
			assert.Contains(t, fork.Notices[0], `cron task "digest"`)
		}
		assert.Empty(t, must(f.Doctor(t.Context(), DoctorParams{}))(t).Findings)
	}
}

func TestAJobFollowsItsChannelBetweenCopies(t *testing.T) {
	f, digest := newDigest(t)
	ctx := t.Context()
	must(f.Fork(ctx, ForkParams{SourceID: "a", ID: "b"}))(t)
	failed := f.oneAfter(time.Hour)
	must(f.AckFire(ctx, AckFireParams{Token: failed.Token, Error: "the chat is down"}))(t)

	moved := must(f.SetChannel(ctx, SetChannelParams{Channel: "C", SessionID: "b"}))(t)
	assert.Equal(t, 1, moved.TasksPaused)
	assert.Equal(t, []string{"a>C paused", "b>C"}, f.deliveries())
	retried := f.oneAfter(time.Minute)
	assert.Equal(t, []string{failed.Key, "b"}, []string{retried.Key, retried.SessionID}, "the open fire is neither lost nor repeated")
	f.ack(retried)

	f.advance(time.Hour) // a time passes that nobody claims
	must(f.SetChannel(ctx, SetChannelParams{Channel: "C", SessionID: "a"}))(t)
	assert.Equal(t, []string{"a>C", "b>C paused"}, f.deliveries())
	due := f.oneAfter(0)
	assert.Equal(t, []any{digest.ID, int64(0)}, []any{due.TaskID, due.Missed})

	must(f.Fork(ctx, ForkParams{SourceID: "a", ID: "d1", Channel: "D"}))(t)
	must(f.Fork(ctx, ForkParams{SourceID: "a", ID: "d2", Channel: "D"}))(t)
	assert.Equal(t, []string{"a>C", "b>C paused", "d1>D paused", "d2>D"}, f.deliveries())
	requireHealthy(t, f.Store)
}

func TestAResetTakesTheChannelsTasksAlong(t *testing.T) {
	for mode, want := range map[ResetCron]string{"": "new>C", ResetCronMove: "new>C", ResetCronKeep: "a>C", ResetCronPause: "a>C paused"} {
		f, _ := newDigest(t)
		say(t, f.Store, "worker", "hello")
		must(f.AddCronTask(t.Context(), AddCronTaskParams{SessionID: "worker", Name: "digest", Expr: "@daily", Prompt: "status", Channel: "C"}))(t)
		reset := must(f.ResetChannel(t.Context(), ResetChannelParams{Channel: "C", Cron: mode}))(t)
		assert.Equal(t, []string{want, "worker>C"}, f.deliveries(), mode)
		assert.Equal(t, 1, countRows(t, f.Store, `v_cron WHERE session_id = 'a' AND name = 'private' AND NOT paused`))
		if mode != ResetCronKeep {
			must(f.AddCronTask(t.Context(), AddCronTaskParams{SessionID: reset.SessionID, Name: "digest", Expr: "@hourly", Prompt: "report", Channel: "C"}))(t)
			assert.Equal(t, 1, countRows(t, f.Store, `v_cron WHERE prompt = 'report' AND channel = 'C' AND NOT paused`), mode)
		}
	}
	assert.ErrorIs(t, errOf(newStore(t).ResetChannel(t.Context(), ResetChannelParams{Channel: "C", Cron: "copy"})), ErrInvalid)
}

func TestAChannelThatIsOpenedAgainGetsItsTasksBack(t *testing.T) {
	f, _ := newDigest(t)
	require.NoError(t, f.CloseChannel(t.Context(), CloseChannelParams{Channel: "C"}))
	assert.Equal(t, 1, must(f.OpenChannel(t.Context(), OpenChannelParams{Channel: "C"}))(t).TasksMoved)
	assert.Equal(t, []string{"new>C"}, f.deliveries())
}

func TestAMovedTaskKeepsNamesUnique(t *testing.T) {
	f, digest := newDigest(t)
	say(t, f.Store, "b", "hello")
	must(f.AddCronTask(t.Context(), AddCronTaskParams{SessionID: "b", Name: "digest", Expr: "@daily", Prompt: "another job"}))(t)
	must(f.SetChannel(t.Context(), SetChannelParams{Channel: "C", SessionID: "b"}))(t)
	assert.Equal(t, "digest-"+digest.ID, must(f.CronTask(t.Context(), digest.ID))(t).Name)
}

func TestAFireIsAnsweredInTheChannelsSession(t *testing.T) {
	for _, failedBefore := range []bool{false, true} {
		f, _ := newDigest(t)
		ctx := t.Context()
		fire := f.oneAfter(time.Hour)
		begin := BeginTurnParams{Target: Target{SessionID: fire.SessionID}, Prompt: fire.Prompt, FireKey: fire.Key}
		if failedBefore {
			must(f.EndTurn(ctx, EndTurnParams{Token: must(f.BeginTurn(ctx, begin))(t).Token, Error: "the model is down"}))(t)
		}
		reset := must(f.ResetChannel(ctx, ResetChannelParams{Channel: "C"}))(t)
		must(f.EndTurn(ctx, EndTurnParams{Token: must(f.BeginTurn(ctx, begin))(t).Token, Reply: "all is well"}))(t)
		assert.Equal(t, []string{"report", "all is well"}, historyTexts(t, f.Store, reset.SessionID))
		assert.Equal(t, DeliveryDone, must(f.BeginTurn(ctx, begin))(t).Delivery)
		assert.Equal(t, "all is well", f.ack(fire).Reply)
	}
}

func TestDoctorNamesAChannelThatGetsOneJobTwice(t *testing.T) {
	f, _ := newDigest(t)
	must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	for _, task := range must(f.ListCronTasks(t.Context(), ListCronTasksParams{SessionID: "b"}))(t).Tasks {
		must(f.ResumeCronTask(t.Context(), task.ID))(t)
	}
	assert.Contains(t, problems(must(f.Doctor(t.Context(), DoctorParams{}))(t).Findings), "channels that get one job twice: 'C'")
}

func TestATaskDeclaredInTheOldSessionIsUpdatedInTheNew(t *testing.T) {
	f, digest := newDigest(t)
	must(f.ResetChannel(t.Context(), ResetChannelParams{Channel: "C"}))(t)
	assert.Equal(t, digest.ID, f.task(AddCronTaskParams{Name: "digest", Channel: "C", Expr: "@weekly"}).ID)
	assert.Equal(t, []string{"new>C"}, f.deliveries())
}

func TestOfTwoTasksForOneJobTheChannelsOwnGoesOn(t *testing.T) {
	f, _ := newDigest(t)
	ctx := t.Context()
	second := must(f.ResetChannel(ctx, ResetChannelParams{Channel: "C", Cron: ResetCronKeep}))(t)
	newer := must(f.AddCronTask(ctx, AddCronTaskParams{SessionID: second.SessionID, Name: "digest", Expr: "@daily", Prompt: "a better report", Channel: "C"}))(t)
	third := must(f.ResetChannel(ctx, ResetChannelParams{Channel: "C"}))(t)
	assert.Equal(t, []string{"a>C paused", "new>C"}, f.deliveries())
	assert.Equal(t, third.SessionID, must(f.CronTask(ctx, newer.ID))(t).SessionID)
}
