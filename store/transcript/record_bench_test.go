package transcript_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// benchFlat times a call on a session of 100 values and on one of 100,000, in turns, and reports
// the medians and their ratio. prepare fills a session, and returns the call.
func benchFlat(b *testing.B, prepare func(h host, size int) func()) {
	var calls [2]func()
	var took [2][]time.Duration
	for i, size := range []int{100, 100_000} {
		calls[i] = prepare(newHost(b), size)
	}
	for b.Loop() {
		for i, call := range calls {
			start := time.Now()
			call()
			took[i] = append(took[i], time.Since(start))
		}
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(times[len(times)/2]) / float64(time.Microsecond)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(took[0]), "µs@100")
	b.ReportMetric(median(took[1]), "µs@100k")
	b.ReportMetric(median(took[1])/median(took[0]), "ratio")
}

var benchText = strings.Repeat("a row for each crate ", 20)

// BenchmarkAppendRecords adds a keyed turn of four records. Run it with -benchtime 200x, as the sessions grow.
func BenchmarkAppendRecords(b *testing.B) {
	benchFlat(b, func(h host, size int) func() {
		last, turns := "", 0
		turn := func() []string {
			prompt, reply, parent := format.UUID(fmt.Sprint("u", turns)), format.UUID(fmt.Sprint("a", turns)), last
			last, turns = reply, turns+1
			return []string{sdkQueued, sdkPrompt(prompt, parent, benchText), sdkReply(reply, prompt, benchText), sdkQueued}
		}
		for range size / 100 {
			var batch []string
			for range 25 {
				batch = append(batch, turn()...)
			}
			h.send(mainLog, batch...)
		}
		return func() {
			records := turn()
			_, err := h.trySend(mainLog, last, records...)
			require.NoError(b, err)
		}
	})
}

func benchItems(h host, size int) []string {
	turn := []string{
		fmt.Sprintf(`{"role":"user","content":%q}`, benchText),
		fmt.Sprintf(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}`, benchText),
	}
	h.addItems(slices.Repeat(turn, size/2)...)
	return turn
}

// BenchmarkAddItems adds a keyed turn of two items.
func BenchmarkAddItems(b *testing.B) {
	benchFlat(b, func(h host, size int) func() {
		turn, n := rawValues(benchItems(h, size)...), 0
		return func() {
			n++
			h.change(transcript.ChangeItemsParams{Action: transcript.ItemsAdd, Key: format.UUID(fmt.Sprint(n)), Items: turn})
		}
	})
}

// BenchmarkLastItems reads the last 50.
func BenchmarkLastItems(b *testing.B) {
	benchFlat(b, func(h host, size int) func() {
		benchItems(h, size)
		return func() { require.Len(b, h.items(50, store.MaxPageSize), 50) }
	})
}

// BenchmarkPopThenAdd takes an item back and adds two, in sessions that have done so for one item in twenty.
func BenchmarkPopThenAdd(b *testing.B) {
	benchFlat(b, func(h host, size int) func() {
		turn := rawValues(benchItems(h, size)...)
		return afterRepeating(size/20, func() {
			h.change(transcript.ChangeItemsParams{Action: transcript.ItemsPop})
			h.change(transcript.ChangeItemsParams{Action: transcript.ItemsAdd, Items: turn})
		})
	})
}

// BenchmarkRetakeTurn sends a turn and then another in its place, in logs that have 5 such branches and 5,000.
func BenchmarkRetakeTurn(b *testing.B) {
	benchFlat(b, func(h host, size int) func() {
		last, turns := "", 0
		return afterRepeating(size/20, func() {
			for _, parent := range []string{last, last} {
				prompt, reply := format.UUID(fmt.Sprint("u", turns)), format.UUID(fmt.Sprint("a", turns))
				last, turns = reply, turns+1
				h.send(mainLog, sdkPrompt(prompt, parent, benchText), sdkReply(reply, prompt, benchText))
			}
		})
	})
}

func afterRepeating(times int, call func()) func() {
	for range times {
		call()
	}
	return call
}
