package transcript_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// bigTranscript writes a Claude Code session of the given size, in turns of a
// prompt, a tool call, its result and a reply. Lines average 1.8 KB.
func bigTranscript(b *testing.B, size int) string {
	name := filepath.Join(b.TempDir(), claudeID+".jsonl")
	f, err := os.Create(name)
	require.NoError(b, err)
	w := bufio.NewWriter(f)
	text := func(lines int) string {
		return strings.Repeat(`the \"harvest\" table has a row for each crate\n`, lines)
	}
	const usage = `"id":"msg_%d","model":"m","usage":{"input_tokens":100,"output_tokens":20,"cache_read_input_tokens":0,"service_tier":"standard"}`
	turn := []struct{ role, body string }{
		{"user", `"n":%d,"content":"` + text(4) + `"`},
		{"assistant", usage + `,"content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"` + text(4) + `"}}]`},
		{"user", `"n":%d,"content":[{"type":"tool_result","tool_use_id":"t","content":"` + text(80) + `"}]`},
		{"assistant", usage + `,"content":[{"type":"text","text":"` + text(24) + `"}]`},
	}
	for i, parent := 0, ""; size > 0; i++ {
		id, step := format.UUID(fmt.Sprint(i)), turn[i%len(turn)]
		n, err := fmt.Fprintf(w, `{"parentUuid":%q,"isSidechain":false,"type":%[2]q,"message":{"role":%[2]q,%[3]s},"uuid":%[4]q,`+
			`"timestamp":"2026-03-01T10:00:00.000Z","userType":"external","cwd":"/srv/orchard","sessionId":%[5]q,"version":"2.1.0","gitBranch":"main"}`+"\n",
			parent, step.role, fmt.Sprintf(step.body, i), id, claudeID)
		require.NoError(b, err)
		size, parent = size-n, id
	}
	require.NoError(b, w.Flush())
	require.NoError(b, f.Close())
	return name
}

func durableHost(b *testing.B) host {
	st, err := store.Open(b.Context(), b.TempDir(), store.Options{})
	require.NoError(b, err)
	b.Cleanup(func() { st.Close() })
	return host{st, b, b.Context()}
}

func timed(fn func()) float64 {
	start := time.Now()
	fn()
	return time.Since(start).Seconds()
}

// BenchmarkLargeSession moves a session in and out beside another writer, and
// reports the most memory that Go held and the longest that an append waited.
// Run it with -benchtime 1x.
func BenchmarkLargeSession(b *testing.B) {
	for _, mib := range []int{128, 1024} {
		b.Run(fmt.Sprint(mib, "MiB"), func(b *testing.B) {
			name := bigTranscript(b, mib<<20)
			for b.Loop() {
				h := durableHost(b)
				stop := watch(b, h)
				b.ReportMetric(float64(mib)/timed(func() { h.take(name) }), "in-MiB/s")
				for _, f := range []transcript.Format{transcript.FormatClaude, transcript.FormatCodex, transcript.FormatBundle} {
					b.ReportMetric(float64(mib)/timed(func() {
						require.NoError(b, transcript.Export(h.ctx, h.Store, io.Discard, claudeID, transcript.ExportOptions{Format: f}))
					}), string(f)+"-out-MiB/s")
				}
				stop()
			}
		})
	}
}

func watch(b *testing.B, h host) (stop func()) {
	var (
		wg            sync.WaitGroup
		peak, longest float64
	)
	done, tick := make(chan struct{}), time.NewTicker(20*time.Millisecond)
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-tick.C:
			}
			longest = max(longest, timed(func() { h.add("other", store.UserMessage("hello")) }))
			metrics.Read(memory)
			peak = max(peak, float64(memory[0].Value.Uint64()-memory[1].Value.Uint64()))
		}
	})
	return func() {
		tick.Stop()
		close(done)
		wg.Wait()
		b.ReportMetric(peak/(1<<20), "peak-MiB")
		b.ReportMetric(longest*1000, "longest-wait-ms")
	}
}
