package transcript_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// BenchmarkFlat reports what each operation costs on a history of 100,000
// entries, as a multiple of its cost on 100. The two take turns, in one run.
func BenchmarkFlat(b *testing.B) {
	ctx := b.Context()
	short, long := storeWithHistory(b, 100), storeWithHistory(b, 100_000)
	for _, operation := range []struct {
		name string
		run  func(*store.Store) error
	}{
		{"prompt", func(s *store.Store) error {
			_, err := transcript.ResumePrompt(ctx, s, transcript.ResumePromptParams{SessionID: "s", Prompt: "next"})
			return err
		}},
		{"fork", func(s *store.Store) error {
			_, err := s.Fork(ctx, store.ForkParams{SourceID: "s"})
			return err
		}},
		{"append", func(s *store.Store) error {
			_, err := s.Append(ctx, store.AppendParams{SessionID: "s", Entries: []store.Entry{store.UserMessage("more")}})
			return err
		}},
	} {
		b.Run(operation.name, func(b *testing.B) {
			took := map[*store.Store]time.Duration{}
			for b.Loop() {
				for _, s := range []*store.Store{short, long} {
					start := time.Now()
					require.NoError(b, operation.run(s))
					took[s] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[long])/float64(took[short]), "long/short")
		})
	}
}

// storeWithHistory has a session "s", half of whose entries are messages, with three cron tasks.
func storeWithHistory(b *testing.B, length int) *store.Store {
	s, err := store.Open(b.Context(), b.TempDir(), store.Options{})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, s.Close()) })
	text := strings.Repeat("some words ", 100)
	turn := []store.Entry{store.UserMessage(text), store.ToolCall("c", "read", "{}"), store.ToolResult("c", "read", text), store.AgentMessage(text)}
	_, err = s.Append(b.Context(), store.AppendParams{SessionID: "s", Create: true, Entries: slices.Repeat(turn, length/len(turn))})
	require.NoError(b, err)
	for range 3 {
		_, err = s.AddCronTask(b.Context(), store.AddCronTaskParams{SessionID: "s", Expr: "0 9 * * *", Prompt: "report"})
		require.NoError(b, err)
	}
	return s
}
