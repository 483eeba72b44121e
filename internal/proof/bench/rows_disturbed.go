package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stemma-store/stemma/store"
)

// disturbedAppends times appends while a long job runs on the same Store, as in
// stemma serve, and then while it runs in another process.
func disturbedAppends(b *bench) (lines []line) {
	size, file, command := b.long/4, b.shared.claudeTranscript(), b.shared.command()
	backup := filepath.Join(b.newDir(), "backup.db")
	oneSession := func(s *store.Store) { b.fill(s, session, size) }
	jobs := []struct {
		name string
		seed func(*store.Store)
		run  func(*store.Store)
		args []string
	}{
		{"backup", oneSession, func(s *store.Store) {
			must(s.Backup(b.ctx, store.BackupParams{Path: backup}))
		}, []string{"backup", backup + "2"}},
		{"delete", oneSession, func(s *store.Store) {
			check(s.DeleteSession(b.ctx, store.DeleteSessionParams{SessionID: session}))
		}, []string{"rm", session}},
		{"prune", func(s *store.Store) {
			for i := range 50 {
				b.fill(s, fmt.Sprint("old-", i), size/50)
			}
		}, func(s *store.Store) {
			expect("sessions pruned", len(must(s.Prune(b.ctx, store.PruneParams{Keep: 1})).Sessions), 50)
		}, []string{"prune", "--keep", "1"}},
		{"import", func(*store.Store) {}, func(s *store.Store) { b.importFile(s, file) }, []string{"import", file}},
	}
	var longest time.Duration
	for _, job := range jobs {
		outside := func(s *store.Store) {
			output(b.isolated(command, append([]string{"--home", s.Home()}, job.args...)...))
		}
		for i, run := range []func(*store.Store){job.run, outside} {
			s := b.newStore()
			job.seed(s)
			check(s.UpdateSearchIndex(b.ctx)) // an indexed entry costs far more to delete
			emptyPageCache()
			rest := func() { time.Sleep(4 * b.turn) }
			quiet := b.appendsDuring(s, rest)
			disturbed := b.appendsDuring(s, func() { run(s) })
			quiet = append(quiet, b.appendsDuring(s, rest)...)
			longest = max(longest, slices.Max(disturbed))
			lines = append(lines, slowDown("p99 append during "+job.name+[]string{"", " by another process"}[i],
				[]timing{{took: percentile(disturbed, 99)}, {"quiet", percentile(quiet, 99)}}, atMost(10, 2)))
		}
	}
	return append(lines, slowDown("Longest of those appends", []timing{{took: longest}, {"the limit", time.Second}}, atMost(1, 1)))
}

// appendsDuring returns how long each append took while a job ran. They come
// a little apart: back to back, hundreds of quick ones would hide each stall.
func (b *bench) appendsDuring(s *store.Store, job func()) (took []time.Duration) {
	var finished atomic.Bool
	next := feed(workload())
	together(2, func(i int) {
		if i == 0 {
			defer finished.Store(true)
			job()
			return
		}
		for more := true; more; more = !finished.Load() {
			took = append(took, timed(func() { b.append(s, "live", next()) }))
			time.Sleep(2 * time.Millisecond)
		}
	})
	return took
}
