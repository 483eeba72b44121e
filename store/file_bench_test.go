//go:build linux

package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// peakMemory returns the most that the process has held, in MiB, since the last call.
func peakMemory(b *testing.B) float64 {
	status := must(os.ReadFile("/proc/self/status"))(b)
	kib := must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64))(b)
	debug.FreeOSMemory()
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	return kib / 1024
}

// longestAppend returns the slowest of the appends that a second Store, as
// another process would, makes while work runs.
func longestAppend(b *testing.B, home string, work func()) time.Duration {
	other := openAt(b, home, Options{})
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var longest time.Duration
	done := make(chan error, 1)
	go func() {
		var err error
		for tick := time.Tick(5 * time.Millisecond); err == nil && ctx.Err() == nil; <-tick {
			start := time.Now()
			_, err = other.Append(b.Context(), AppendParams{SessionID: "other", Create: true, Entries: []Entry{UserMessage("hello")}})
			longest = max(longest, time.Since(start))
		}
		done <- err
	}()
	work()
	stop()
	require.NoError(b, <-done)
	return longest
}

// BenchmarkLargestFile puts, gets and removes a file at the limit, beside another writer.
func BenchmarkLargestFile(b *testing.B) {
	s := openAt(b, b.TempDir(), Options{})
	say(b, s, "s", "hello")
	peakMemory(b)
	stall := longestAppend(b, s.Home(), func() {
		for b.Loop() {
			start := time.Now()
			must(s.PutFile(b.Context(), PutFileParams{SessionID: "s", Path: "big", Content: noise(1, MaxFileBytes)}))(b)
			put := time.Now()
			require.EqualValues(b, MaxFileBytes, must(io.Copy(io.Discard, must(s.OpenFile(b.Context(), "s", "big"))(b)))(b))
			b.ReportMetric(put.Sub(start).Seconds(), "put-s")
			b.ReportMetric(time.Since(put).Seconds(), "get-s")
			must(s.DeleteFiles(b.Context(), DeleteFilesParams{SessionID: "s", Paths: []string{"big"}}))(b)
		}
	})
	peak := peakMemory(b)
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(float64(stall.Milliseconds()), "longest-append-ms")
	require.Less(b, peak, 100.0)
	require.Less(b, stall, time.Second)
}

// BenchmarkForkWithFiles forks a session that holds 1 GiB in 1,024 files.
func BenchmarkForkWithFiles(b *testing.B) {
	s := newStore(b)
	say(b, s, "s", "hello")
	for i := range 1024 {
		content := io.MultiReader(noise(byte(i/256), 8), noise(byte(i), 1<<20-8))
		must(s.PutFile(b.Context(), PutFileParams{SessionID: "s", Path: fmt.Sprintf("agents/main/blobs/%064d", i), Content: content}))(b)
	}
	size := func() float64 {
		return float64(queryRows(b, s, `SELECT sum(pgsize) FROM dbstat WHERE aggregate = TRUE`)[0][0].(int64))
	}
	before := size()
	require.Greater(b, before, float64(1<<30))
	for b.Loop() {
		must(s.Fork(b.Context(), ForkParams{SourceID: "s"}))(b)
	}
	added := (size() - before) / float64(b.N)
	b.ReportMetric(added/1024, "KiB-added/op")
	require.Less(b, added, float64(1<<20))
}

// BenchmarkLargestSnapshot records as many files as the limit allows, beside another writer.
func BenchmarkLargestSnapshot(b *testing.B) {
	files := map[string]string{}
	for i := range MaxSnapshotFiles {
		files[fmt.Sprintf("tasks/%d/%d.txt", i%100, i)] = strconv.Itoa(i)
	}
	dir, s := writeTree(b, b.TempDir(), files), openAt(b, b.TempDir(), Options{})
	stall := longestAppend(b, s.Home(), func() {
		for b.Loop() {
			session := must(s.CreateSession(b.Context(), CreateSessionParams{}))(b)
			must(s.SnapshotFiles(b.Context(), SnapshotFilesParams{SessionID: session.ID, Dir: dir}))(b)
		}
	})
	b.ReportMetric(float64(stall.Milliseconds()), "longest-append-ms")
}
