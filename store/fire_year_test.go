package store

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/cronmodel"
)

// A host claims at uneven steps through a year, closely around each change of
// the clocks. It restarts, its clock jumps both ways, and it abandons claims.
// At every step, each task's fire must be the one that the model predicts.
func TestAYearOfFiresAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	for seed, name := range cronmodel.Zones {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			zone := must(time.LoadLocation(name))(t)
			f, random := newFiring(t), rand.New(rand.NewPCG(uint64(seed), 5))
			end := f.Now().AddDate(1, 0, 0)
			left := map[string][]time.Time{} // for each task, the times that no fire has stood for
			for i, instants := range cronmodel.Instants(cronmodel.Cases, zone, f.Now(), end) {
				left[f.task(AddCronTaskParams{Expr: cronmodel.Cases[i].Expr, Zone: name}).ID] = instants
			}
			for f.Now().Before(end) {
				step := min(yearStep(random, f.Now(), zone), end.Sub(f.Now()))
				fires := f.after(step)
				checkAgainstModel(t, left, fires, f.Now())
				if random.IntN(25) == 0 {
					require.NoError(t, f.Close())
					f.Store = openAt(t, f.Home(), Options{SyncNormal: true, Now: f.Now})
					fires = reclaim(f, fires)
				}
				for _, fire := range fires {
					f.ack(fire)
				}
			}
			checkAgainstModel(t, left, f.after(0), f.Now())
			for _, instants := range left {
				require.Empty(t, instants)
			}
			require.Zero(t, countRows(t, f.Store, `v_cron_fires WHERE state NOT IN ('done', 'claimed')`))
		})
	}
}

func yearStep(random *rand.Rand, now time.Time, zone *time.Location) time.Duration {
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	const margin = 2 * time.Hour
	step := upTo(5 * 24 * time.Hour)
	_, change := now.Add(-margin).In(zone).ZoneBounds()
	switch {
	case random.IntN(15) == 0:
		return -upTo(3 * time.Hour)
	case change.IsZero():
		return step
	case change.Sub(now) <= margin:
		return upTo(25 * time.Minute)
	}
	return min(step, change.Sub(now)-margin)
}

func checkAgainstModel(t *testing.T, left map[string][]time.Time, fires []ClaimedFire, now time.Time) {
	t.Helper()
	type run struct {
		at     time.Time
		missed int64
	}
	want, got := map[string]run{}, map[string]run{}
	for id, instants := range left {
		due, _ := slices.BinarySearchFunc(instants, now.Add(1), time.Time.Compare)
		if due > 0 {
			want[id], left[id] = run{instants[due-1], int64(due - 1)}, instants[due:]
		}
	}
	for _, fire := range fires {
		got[fire.TaskID] = run{fire.ScheduledAt, fire.Missed}
	}
	require.Equal(t, want, got, "at %s", now)
	require.Len(t, fires, len(want))
}

// reclaim takes over the claims of a host that died. Their tasks were due just
// now, and other tasks' times must not pass, so the leases are cut short.
func reclaim(f firing, abandoned []ClaimedFire) []ClaimedFire {
	const pause = 6 * time.Second
	f.advance(-pause)
	var want, got []string
	for _, fire := range abandoned {
		must(f.RenewFire(f.t.Context(), RenewFireParams{Token: fire.Token, Lease: time.Second}))(f.t)
		want = append(want, fire.Key)
	}
	fires := f.after(pause)
	for _, fire := range fires {
		got = append(got, fire.Key)
	}
	require.ElementsMatch(f.t, want, got)
	return fires
}
