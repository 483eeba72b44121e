package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// firing is a store with a session "a", whose clock starts at noon.
type firing struct {
	*Store
	*clock
	t testing.TB
}

func newFiring(t testing.TB) firing {
	s, c := newStoreWithClock(t)
	say(t, s, "a", "hello")
	return firing{s, c, t}
}

func (f firing) task(p AddCronTaskParams) CronTask {
	f.t.Helper()
	p.SessionID, p.Prompt = "a", "report"
	if p.Expr == "" {
		p.Expr = "@hourly"
	}
	return must(f.AddCronTask(f.t.Context(), p))(f.t)
}

// after moves the clock and claims all that is due.
func (f firing) after(d time.Duration) []ClaimedFire {
	f.t.Helper()
	f.advance(d)
	return must(f.ClaimFires(f.t.Context(), ClaimFiresParams{Limit: MaxPageSize}))(f.t)
}

func (f firing) oneAfter(d time.Duration) ClaimedFire {
	f.t.Helper()
	fires := f.after(d)
	require.Len(f.t, fires, 1)
	return fires[0]
}

func (f firing) ack(fire ClaimedFire) Fire {
	f.t.Helper()
	return must(f.AckFire(f.t.Context(), AckFireParams{Token: fire.Token}))(f.t)
}

// runs returns a task's log, newest first.
func (f firing) runs(task CronTask) (lines []string) {
	f.t.Helper()
	for _, fire := range must(f.ListFires(f.t.Context(), ListFiresParams{TaskID: task.ID}))(f.t).Fires {
		lines = append(lines, fmt.Sprintf("%s +%d %s", fire.ScheduledAt.Format("15:04"), fire.Missed, fire.State))
	}
	return lines
}

func TestAFireIsOfferedAgainUntilItsAttemptsRunOut(t *testing.T) {
	f := newFiring(t)
	task := f.task(AddCronTaskParams{FirePolicy: FirePolicy{MaxAttempts: 3}})
	assert.Empty(t, f.after(time.Hour-1))
	first := f.oneAfter(1)
	assert.Equal(t, task.ID+"@2026-03-01T13:00:00Z", first.Key)
	assert.Equal(t, task.Tags, first.Tags)

	assert.Empty(t, f.after(DefaultLease+5*time.Second-1))
	second := f.oneAfter(1)
	assert.Equal(t, first.Key, second.Key)
	require.ErrorIs(t, errOf(f.AckFire(t.Context(), AckFireParams{Token: first.Token})), ErrLeaseLost)
	require.ErrorIs(t, errOf(f.RenewFire(t.Context(), RenewFireParams{Token: first.Token})), ErrLeaseLost)

	failed := must(f.AckFire(t.Context(), AckFireParams{Token: second.Token, Error: "chat is down"}))(t)
	assert.Equal(t, FireRetrying, failed.State)
	require.ErrorIs(t, errOf(f.AckFire(t.Context(), AckFireParams{Token: second.Token})), ErrConflict)
	assert.Empty(t, f.after(20*time.Second-1))
	third := f.oneAfter(1)
	assert.Equal(t, 3, third.Attempts)
	assert.Equal(t, "chat is down", third.Error)

	assert.Empty(t, f.after(10*time.Minute))
	assert.Equal(t, [][]any{{"failed", "its lease expired with no acknowledgement"}}, queryRows(t, f.Store, `SELECT state, error FROM v_cron_fires`))
	assert.Equal(t, 1, f.oneAfter(time.Hour).Attempts, "the task goes on")
}

func TestAClaimIsRenewedReleasedAndAcknowledgedLate(t *testing.T) {
	f := newFiring(t)
	f.task(AddCronTaskParams{})
	fire := f.oneAfter(time.Hour)
	must(f.RenewFire(t.Context(), RenewFireParams{Token: fire.Token, Lease: 30 * time.Minute}))(t)
	assert.Empty(t, f.after(29*time.Minute))
	must(f.AckFire(t.Context(), AckFireParams{Token: fire.Token, Release: true}))(t)
	fire = f.oneAfter(0)
	assert.Equal(t, 1, fire.Attempts)

	f.advance(10 * time.Minute)
	done := f.ack(fire)
	assert.Equal(t, FireDone, done.State)
	f.advance(time.Minute)
	assert.Equal(t, done, f.ack(fire))
	assert.Equal(t, 1, countRows(t, f.Store, `v_events WHERE kind = 'fire_ended'`))
}

func TestMissedTimesAreMergedOrSkipped(t *testing.T) {
	f := newFiring(t)
	merging, skipping := f.task(AddCronTaskParams{Name: "m"}), f.task(AddCronTaskParams{FirePolicy: FirePolicy{OnMissed: MissedSkip}})
	f.advance(3 * time.Hour)
	f.task(AddCronTaskParams{Name: "m"}) // as a host does when it starts
	f.ack(f.oneAfter(30 * time.Minute))
	for _, fire := range f.after(151 * time.Minute) {
		f.ack(fire)
	}
	assert.Equal(t, []string{"18:00 +2 done", "15:00 +2 done"}, f.runs(merging))
	assert.Equal(t, []string{"18:00 +0 done", "17:00 +1 skipped", "15:00 +2 skipped"}, f.runs(skipping))
}

func TestAOneShotEndsAndCanBeSetAgain(t *testing.T) {
	f := newFiring(t)
	task := f.task(AddCronTaskParams{Name: "remind", Once: true})
	fire := f.oneAfter(48 * time.Hour)
	assert.False(t, must(f.CronTask(t.Context(), task.ID))(t).Ended)
	f.ack(fire)
	assert.True(t, must(f.CronTask(t.Context(), task.ID))(t).Ended)
	assert.Equal(t, []string{"13:00 +0 done"}, f.runs(task))
	must(f.Fork(t.Context(), ForkParams{SourceID: "a"}))(t)
	assert.Empty(t, f.after(48*time.Hour))

	f.task(AddCronTaskParams{Name: "remind", Once: true})
	assert.Equal(t, task.ID, f.oneAfter(time.Hour).TaskID)
}

func TestExpiryAndJitter(t *testing.T) {
	f := newFiring(t)
	noon := f.Now()
	task := f.task(AddCronTaskParams{FirePolicy: FirePolicy{JitterSeconds: 600, ExpiresAt: noon.Add(3 * time.Hour)}})
	delay := task.NextAt.Sub(noon) - time.Hour
	require.True(t, delay >= 0 && delay < 10*time.Minute, delay)
	assert.Empty(t, f.after(time.Hour+delay-1))
	f.ack(f.oneAfter(1))
	assert.Equal(t, task.NextAt.Add(time.Hour), must(f.CronTask(t.Context(), task.ID))(t).NextAt)
	f.ack(f.oneAfter(9 * time.Hour))
	assert.Empty(t, f.after(9*time.Hour))
	assert.Equal(t, []string{"15:00 +1 done", "13:00 +0 done"}, f.runs(task))
	assert.Equal(t, 1, countRows(t, f.Store, `v_cron WHERE ended`))

	for cause, policy := range map[string]FirePolicy{
		"never fire": {ExpiresAt: noon}, "jitter": {JitterSeconds: -1}, "on_missed": {OnMissed: "all"}, "max_attempts": {MaxAttempts: 101},
	} {
		_, err := f.AddCronTask(t.Context(), AddCronTaskParams{SessionID: "a", Expr: "@daily", Prompt: "p", FirePolicy: policy})
		require.ErrorIs(t, err, ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	assert.Equal(t, 1, countRows(t, f.Store, `v_cron`))
}

func TestPausedAndArchivedTasksGatherNoBacklog(t *testing.T) {
	f := newFiring(t)
	task := f.task(AddCronTaskParams{})
	must(f.PauseCronTask(t.Context(), task.ID))(t)
	assert.Empty(t, f.after(5*time.Hour))
	must(f.ResumeCronTask(t.Context(), task.ID))(t)
	f.ack(f.oneAfter(time.Hour))

	must(f.ArchiveSession(t.Context(), "a"))(t)
	reminder := f.task(AddCronTaskParams{Once: true})
	assert.Empty(t, f.after(3*time.Hour))
	must(f.UnarchiveSession(t.Context(), "a"))(t)
	late := f.oneAfter(0)
	assert.Equal(t, reminder.ID, late.TaskID)
	f.ack(late)
	f.ack(f.oneAfter(time.Hour))
	assert.Equal(t, []string{"22:00 +0 done", "18:00 +0 done"}, f.runs(task))
}

func TestACloneFiresInItsOwnSessionFromTheForkOn(t *testing.T) {
	f := newFiring(t)
	f.task(AddCronTaskParams{})
	f.advance(150 * time.Minute)
	must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	missed := map[string]int64{}
	for _, fire := range f.after(30 * time.Minute) {
		missed[fire.SessionID] = fire.Missed
	}
	assert.Equal(t, map[string]int64{"a": 2, "b": 0}, missed)
}

func TestAnOverdueOneShotIsNotCloned(t *testing.T) {
	f := newFiring(t)
	f.task(AddCronTaskParams{Once: true})
	must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "early"}))(t)
	f.advance(90 * time.Minute)
	must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "late"}))(t)
	var fired []string
	for _, fire := range f.after(time.Hour) {
		fired = append(fired, fire.SessionID)
	}
	assert.ElementsMatch(t, []string{"a", "early"}, fired)
}

func TestAClaimedFireMovesWithItsTask(t *testing.T) {
	f := newFiring(t)
	task := f.task(AddCronTaskParams{})
	held := f.oneAfter(time.Hour)
	must(f.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b", Cron: ForkCronMove}))(t)
	assert.Empty(t, f.after(0))
	f.ack(held)

	abandoned := f.oneAfter(time.Hour)
	must(f.ArchiveSession(t.Context(), "b"))(t)
	must(f.Fork(t.Context(), ForkParams{SourceID: "b", ID: "c", Cron: ForkCronMove}))(t)
	require.NoError(t, f.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "b"}))
	again := f.oneAfter(2 * time.Minute)
	assert.Equal(t, []string{abandoned.Key, "c"}, []string{again.Key, again.SessionID})
	assert.Equal(t, []string{"14:00 +0 claimed", "13:00 +0 done"}, f.runs(task))

	require.NoError(t, f.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "c"}))
	require.ErrorIs(t, errOf(f.AckFire(t.Context(), AckFireParams{Token: again.Token})), ErrLeaseLost)
	assert.Zero(t, countRows(t, f.Store, `cron_fires`))
}

func TestAClockThatReadAFarYearDoesNotSilenceATask(t *testing.T) {
	const decade = 87600 * time.Hour
	f := newFiring(t)
	f.task(AddCronTaskParams{})
	f.ack(f.oneAfter(time.Hour))
	wrong := f.oneAfter(decade)
	assert.EqualValues(t, 87599, wrong.Missed)
	f.ack(wrong)
	assert.Empty(t, f.after(-decade-time.Minute))
	assert.Empty(t, f.after(time.Minute), "13:00 has fired")
	assert.Equal(t, "2026-03-01 14:00:00", f.oneAfter(time.Hour).ScheduledAt.Format(time.DateTime))
}

func TestAClaimFromAFarYearIsOfferedAgain(t *testing.T) {
	const decade = 87600 * time.Hour
	f := newFiring(t)
	f.task(AddCronTaskParams{Agent: "echo"})
	for _, step := range []time.Duration{decade, -decade} {
		f.advance(step)
		require.Len(t, must(f.ClaimFires(t.Context(), ClaimFiresParams{WithAgent: true}))(t), 1)
	}
}

func TestClaimsChooseTheirTasks(t *testing.T) {
	f := newFiring(t)
	f.task(AddCronTaskParams{Name: "bot", Scope: "bot", Channel: "c"})
	f.task(AddCronTaskParams{Name: "first", Agent: "echo"})
	f.task(AddCronTaskParams{Name: "second", Agent: "echo"})
	say(t, f.Store, "b", "hello")
	f.advance(time.Hour)
	claim := func(p ClaimFiresParams) (names []string) {
		p.Limit = 10
		for _, fire := range must(f.ClaimFires(t.Context(), p))(t) {
			names = append(names, fire.Name)
			f.ack(fire)
		}
		return names
	}
	assert.Empty(t, claim(ClaimFiresParams{Scope: "other"}))
	assert.Empty(t, claim(ClaimFiresParams{SessionID: "b"}))
	assert.Equal(t, []string{"bot"}, claim(ClaimFiresParams{Scope: "bot", SessionID: "a"}))
	assert.Empty(t, claim(ClaimFiresParams{}))
	assert.Equal(t, []string{"first"}, claim(ClaimFiresParams{WithAgent: true}))
	assert.Equal(t, []string{"second"}, claim(ClaimFiresParams{WithAgent: true}))
	require.ErrorIs(t, errOf(f.ClaimFires(t.Context(), ClaimFiresParams{SessionID: "nobody"})), ErrNotFound)
}

func TestAWaitingClaimWakesWhenAFireIsDue(t *testing.T) {
	f := newFiring(t)
	f.task(AddCronTaskParams{})
	assert.Empty(t, must(f.ClaimFires(t.Context(), ClaimFiresParams{Wait: time.Millisecond}))(t))
	// Each look at the clock moves it on, so the first few find nothing due.
	other := openAt(t, f.Home(), Options{Now: func() time.Time { f.advance(15 * time.Minute); return f.Now() }})
	assert.Len(t, must(other.ClaimFires(t.Context(), ClaimFiresParams{Wait: time.Minute}))(t), 1)
}

func TestATaskWithALostZoneHoldsUpNoOther(t *testing.T) {
	f := newFiring(t)
	broken, sound := f.task(AddCronTaskParams{}), f.task(AddCronTaskParams{})
	require.NoError(t, f.db.Write(t.Context(), func(tx *sqlite.Tx) error {
		return tx.Exec(`UPDATE cron_tasks SET zone = 'Mars/Olympus' WHERE id = ?`, broken.ID)
	}))
	assert.Equal(t, sound.ID, f.oneAfter(time.Hour).TaskID)
	assert.Equal(t, 1, countRows(t, f.Store, `v_cron_fires WHERE state = 'failed' AND error LIKE '%paused%Mars/Olympus%'`))
}

func TestATaskKeepsItsLatestFires(t *testing.T) {
	f := newFiring(t)
	task := f.task(AddCronTaskParams{})
	f.ack(f.oneAfter(time.Hour))
	f.ack(f.oneAfter(time.Hour))
	require.NoError(t, f.db.Write(t.Context(), func(tx *sqlite.Tx) error { return tx.Exec(`UPDATE cron_tasks SET fires = ?`, keptFires) }))
	f.ack(f.oneAfter(time.Hour))
	first := must(f.ListFires(t.Context(), ListFiresParams{TaskID: task.ID, Limit: 1}))(t)
	second := must(f.ListFires(t.Context(), ListFiresParams{TaskID: task.ID, Limit: 1, Page: first.Next}))(t)
	assert.Equal(t, 14, second.Fires[0].ScheduledAt.Hour())
	assert.Empty(t, second.Next)
}

// BenchmarkClaimFires claims ten due tasks in turn from a small and a large store.
func BenchmarkClaimFires(b *testing.B) {
	const due = 10
	var stores []firing
	for _, size := range []int{1_000, 100_000} {
		f := newFiring(b)
		require.NoError(b, f.db.Write(b.Context(), func(tx *sqlite.Tx) error {
			for i := range size {
				session, err := insertSession(tx, CreateSessionParams{})
				if err != nil {
					return err
				}
				task := CronTask{ID: newID(), SessionID: session.ID, Expr: "0 0 29 2 *", Prompt: "report"}
				if i%(size/due) == 0 {
					task.Expr = "* * * * *"
				}
				if err := putCronTask(tx, task); err != nil {
					return err
				}
			}
			return nil
		}))
		stores = append(stores, f)
	}
	var spent [2]time.Duration
	for b.Loop() {
		for i, f := range stores {
			start := time.Now()
			fires := f.after(time.Minute)
			spent[i] += time.Since(start)
			require.Len(b, fires, due)
			for _, fire := range fires {
				f.ack(fire)
			}
		}
	}
	b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N), "µs/claim-1k")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "100k/1k")
}
