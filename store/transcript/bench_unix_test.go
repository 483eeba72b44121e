//go:build unix

package transcript_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/format"
)

// These give the figures of docs/watching.md. Run them with -benchtime 1x.

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkOneMoreTurn imports a turn that is added to a small transcript, and one that is added to a large.
func BenchmarkOneMoreTurn(b *testing.B) {
	type side struct {
		host
		file    *claudeFile
		seconds []float64
	}
	var sides []*side
	for _, mib := range []int{1, 100} {
		h, f := durableHost(b), newClaudeFile(b, "", 2)
		f.id, f.path = claudeID, bigTranscript(b, mib<<20)
		f.last = format.UUID(fmt.Sprint(h.take(f.path).Records - 1))
		sides = append(sides, &side{host: h, file: f})
	}
	for b.Loop() {
		for range 51 {
			for _, s := range sides {
				s.file.turns(fmt.Sprint(s.file.records))
				s.seconds = append(s.seconds, timed(func() { require.Equal(b, 2, s.take(s.file.path).EntriesAdded) }))
			}
		}
	}
	b.ReportMetric(median(sides[0].seconds)*1000, "1MiB-ms")
	b.ReportMetric(median(sides[1].seconds)/median(sides[0].seconds), "100MiB/1MiB")
}

// BenchmarkLargeHome imports 5,000 transcripts of five turns, again unchanged,
// and then watches them: idle, and while a turn is added.
func BenchmarkLargeHome(b *testing.B) {
	dir := b.TempDir()
	var f *claudeFile
	for n := range 5000 {
		f = newClaudeFile(b, filepath.Join(dir, fmt.Sprint("project-", n%200)), n)
		for turn := range 5 {
			f.turns(fmt.Sprint(n, " ", turn))
		}
	}
	for b.Loop() {
		h := durableHost(b)
		first := timed(func() { require.Equal(b, 5000, h.take(dir).Sessions.Created) })
		again := timed(func() { require.Equal(b, 5000, h.take(dir).Sessions.Unchanged) })
		b.ReportMetric(first, "first-s")
		b.ReportMetric(100*again/first, "again-%")

		w := h.watch(dir)
		runtime.GC()
		const idle = 10 * time.Second
		before := processorTime(b)
		time.Sleep(idle)
		b.ReportMetric(100*(processorTime(b)-before).Seconds()/idle.Seconds(), "idle-%-of-core")
		b.ReportMetric(1000*timed(func() { f.turns("more"); w.next() }), "line-to-store-ms")
		w.stop()
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
