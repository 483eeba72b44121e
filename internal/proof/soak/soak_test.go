//go:build linux

package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

var length = flag.Duration("length", 10*time.Minute, "how long the long soak lasts")

func TestMain(m *testing.M) { rig.Main(m) }

// TestSoak runs chat bridges beside followers, slow SQL, pruning and backups,
// and sends SIGTERM while they are all still at work.
func TestSoak(t *testing.T) {
	home := rig.NewHome(t)
	group, ctx := errgroup.WithContext(t.Context())
	l := &load{Server: home.Serve(), home: home, ctx: ctx, statuses: map[int]int{}}
	l.HTTP.Transport = &http.Transport{MaxIdleConnsPerHost: 512}
	pace, stopPacing := context.WithCancel(ctx)
	defer stopPacing()
	repeat := func(pause time.Duration, work func() error) {
		group.Go(func() error {
			for {
				if err := work(); errors.Is(err, errStopped) {
					return nil
				} else if err != nil {
					return err
				}
				select {
				case <-time.After(pause):
				case <-pace.Done():
				}
			}
		})
	}

	bridges := make([]*bridge, rig.Size(16, 256))
	for i := range bridges {
		bridges[i] = &bridge{load: l, rand: rig.Rand(i), channel: fmt.Sprint("room-", i)}
		repeat(0, bridges[i].converse)
	}
	for range rig.Size(2, 4) {
		repeat(0, l.follow)
	}
	// Two queries of different lengths, so that one or the other always holds a snapshot.
	for _, seconds := range rig.Size([]float64{0.1}, []float64{3, 5}) {
		repeat(0, func() error { return l.slowQuery(seconds) })
	}
	repeat(rig.Size(200*time.Millisecond, 10*time.Second), func() error { return l.prune(rig.Size(8, 300)) })
	repeat(rig.Size(200*time.Millisecond, 30*time.Second), l.backUp)

	samples, err := l.watch()
	l.stopping.Store(true)
	stopPacing()
	signalled := time.Now()
	log, exit := l.Terminate()
	drained := time.Since(signalled)
	require.NoError(t, group.Wait())
	assert.NoError(t, err)
	require.NoError(t, exit)
	assert.Empty(t, log, "the server had something to warn of")

	// A drained server has answered every request that it acted on, so nothing is in doubt.
	s := home.Open()
	for _, b := range bridges {
		if b.session == "" {
			continue
		}
		var stored []string
		for e, err := range s.History(t.Context(), store.HistoryParams{SessionID: b.session}) {
			require.NoError(t, err)
			stored = append(stored, e.Content)
		}
		assert.True(t, slices.Equal(b.acked, stored), "%s: %d entries were acknowledged, and %d stored", b.channel, len(b.acked), len(stored))
	}
	assert.Empty(t, home.Examine(s).Damage())

	require.NotEmpty(t, l.appends)
	slices.Sort(l.appends)
	t.Logf("statuses %v; %d conversations, %d sessions pruned, %d backups, %d slow queries, %d items followed; drained in %v",
		l.statuses, l.conversations.Load(), l.pruned.Load(), l.backups.Load(), l.timedOut.Load(), l.followed.Load(), drained)
	t.Logf("appends: median %v, p99 %v, slowest %v", l.appends[len(l.appends)/2], l.appends[len(l.appends)*99/100], l.appends[len(l.appends)-1])
	if rig.Size(false, true) {
		requireFlat(t, samples)
	}
}

// sample is what the server holds at one moment.
type sample struct{ memory, wal, database, descriptors int64 }

// watch takes samples until the soak has gone on for long enough. The quick
// form waits for work to be done, not for time, so that a slow machine does as much.
func (l *load) watch() (samples []sample, _ error) {
	for start := time.Now(); l.ctx.Err() == nil; l.pause(100 * time.Millisecond) {
		everything := l.conversations.Load() >= 32 && l.pruned.Load() > 0 && l.backups.Load() > 0 && l.timedOut.Load() > 0 && l.followed.Load() > 0
		if everything && time.Since(start) >= rig.Size(0, *length) {
			break
		}
		if time.Since(start) > rig.Size(0, *length)+3*time.Minute {
			return samples, fmt.Errorf("some work is starved: %d conversations, %d pruned, %d backups, %d slow queries, %d followed",
				l.conversations.Load(), l.pruned.Load(), l.backups.Load(), l.timedOut.Load(), l.followed.Load())
		}
		memory, memoryErr := l.Memory("RssAnon")
		descriptors, descriptorsErr := l.Descriptors()
		wal, walErr := os.Stat(l.home.Database() + "-wal")
		database, err := os.Stat(l.home.Database())
		if err := errors.Join(memoryErr, descriptorsErr, walErr, err); err != nil {
			return nil, err
		}
		samples = append(samples, sample{memory, wal.Size(), database.Size(), descriptors})
	}
	return samples, nil
}

// requireFlat compares the peaks of the last fifth of the soak with those of
// the second, by when the caches are warm and pruning has begun.
func requireFlat(t *testing.T, samples []sample) {
	const mib = 1 << 20
	var peaks [5]sample
	for i, s := range samples {
		p := &peaks[i*len(peaks)/len(samples)]
		*p = sample{max(p.memory, s.memory), max(p.wal, s.wal), max(p.database, s.database), max(p.descriptors, s.descriptors)}
	}
	for i, p := range peaks {
		t.Logf("fifth %d: memory %d MiB, WAL %d MiB, database %d MiB, %d descriptors", i+1, p.memory/mib, p.wal/mib, p.database/mib, p.descriptors)
		// How far the WAL gets while a snapshot is held goes with the machine's speed.
		assert.Less(t, p.wal, int64(512*mib), "WAL")
	}
	early, late := peaks[1], peaks[4]
	assert.Less(t, late.memory, early.memory*3/2, "memory")
	assert.Less(t, late.wal, early.wal*3/2+32*mib, "WAL")
	assert.Less(t, late.descriptors, early.descriptors+32, "descriptors")
}
