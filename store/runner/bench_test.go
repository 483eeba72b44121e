package runner_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// BenchmarkTurn reports Stemma's own cost for a turn, in durable appends timed
// in the same loop. The agent is echo, so no program's time is counted, with
// Claude Code's layout, so that a login is copied into an instance.
func BenchmarkTurn(b *testing.B) {
	for _, entries := range []int{100, 100_000} {
		for _, mode := range []store.ResumeMode{store.ResumeNative, store.ResumeInjected} {
			b.Run(fmt.Sprintf("%d/%s", entries, mode), func(b *testing.B) { benchmarkTurn(b, entries, mode) })
		}
	}
}

func benchmarkTurn(b *testing.B, entries int, mode store.ResumeMode) {
	ctx, userHome := b.Context(), b.TempDir()
	require.NoError(b, os.Mkdir(filepath.Join(userHome, ".claude"), 0o700))
	require.NoError(b, os.WriteFile(filepath.Join(userHome, ".claude", ".credentials.json"), []byte(`{"claudeAiOauth":{"accessToken":"made-up"}}`), 0o600))
	s, err := store.Open(ctx, b.TempDir(), store.Options{UserHome: userHome})
	require.NoError(b, err)
	defer s.Close()

	history := make([]store.Entry, entries)
	for i := range history {
		history[i] = store.UserMessage(fmt.Sprint("message ", i))
	}
	stored, err := s.Append(ctx, store.AppendParams{SessionID: "s", Create: true, Entries: history})
	require.NoError(b, err)

	spec, _ := agent.Preset("claude")
	spec.Driver = agent.DriverEcho
	r := runner.New(s, runner.Options{LookupAgent: func(string) (agent.Spec, error) { return spec, nil }})
	defer r.Close()
	turn := runner.Params{Target: store.Target{SessionID: "s"}, Prompt: "hello"}
	_, err = r.Run(ctx, turn)
	require.NoError(b, err)

	between := store.Entry{Type: store.EntryOther, Content: "hello"} // no message, so the binding stays current
	var appending, turning time.Duration
	for b.Loop() {
		start := time.Now()
		_, err := s.Append(ctx, store.AppendParams{SessionID: "s", Entries: []store.Entry{between}})
		appending += time.Since(start)
		require.NoError(b, err)

		if mode == store.ResumeInjected {
			_, err = s.Rewind(ctx, store.RewindParams{SessionID: "s", EntryID: stored.HeadID})
			require.NoError(b, err)
		}

		start = time.Now()
		result, err := r.Run(ctx, turn)
		turning += time.Since(start)
		require.NoError(b, err)
		require.Equal(b, mode, result.ResumeMode)
	}
	b.ReportMetric(float64(turning)/float64(appending), "appends/turn")
}

// BenchmarkEvidence reports how much more a native turn costs Stemma when the
// history and the agent's transcript are a thousand times as long. It times the
// parts that read them, the plan and the next mark, for both sizes in one loop.
func BenchmarkEvidence(b *testing.B) {
	ctx := b.Context()
	s, err := store.Open(ctx, b.TempDir(), store.Options{UserHome: b.TempDir()})
	require.NoError(b, err)
	defer s.Close()
	spec, _ := agent.Preset("claude")

	sizes := []int{100, 100_000}
	for _, entries := range sizes {
		id, path := fmt.Sprint(entries), filepath.Join(b.TempDir(), "transcript.jsonl")
		_, err := s.Append(ctx, store.AppendParams{SessionID: id, Create: true, Entries: slices.Repeat([]store.Entry{store.UserMessage("hello")}, entries)})
		require.NoError(b, err)
		require.NoError(b, os.WriteFile(path, bytes.Repeat(fmt.Appendf(nil, "{%1000s}\n", ""), entries), 0o600))
		mark, err := resume.MarkEnd(path)
		require.NoError(b, err)
		_, err = s.SetBinding(ctx, store.SetBindingParams{Target: store.Target{SessionID: id}, Agent: spec.Name, NativeID: id, Evidence: store.Evidence(mark)})
		require.NoError(b, err)
	}

	var took [2]time.Duration
	for b.Loop() {
		for i, entries := range sizes {
			start := time.Now()
			plan, planErr := s.PlanResume(ctx, store.PlanResumeParams{SessionID: fmt.Sprint(entries), Agent: spec})
			_, markErr := resume.MarkEnd(plan.Evidence.Path)
			took[i] += time.Since(start)
			require.NoError(b, errors.Join(planErr, markErr))
			require.Equal(b, store.ResumeNative, plan.Modes[0])
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "long/short")
	b.ReportMetric(float64(took[1].Microseconds())/float64(b.N), "µs/check")
}
