package console

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/store"
)

// BenchmarkScale compares pages, and why, in a store of 100,000 sessions of ten
// entries and in one a tenth of its size. STEMMA_BENCH_SESSIONS sets how many.
func BenchmarkScale(b *testing.B) {
	sessions := must(strconv.Atoi(cmp.Or(os.Getenv("STEMMA_BENCH_SESSIONS"), "100000")))(b)
	sites := []*site{crowdedSite(b, sessions/10), crowdedSite(b, sessions)}
	page := func(path string) func(*site) {
		return func(s *site) { require.Equal(b, http.StatusOK, s.get(path).status) }
	}
	for _, job := range []struct {
		name string
		run  func(*site)
	}{
		{"list", page("/")},
		{"transcript", page("/session?id=long")},
		{"transcript start", page("/session?id=long&start=1")},
		{"transcript middle", func(s *site) { page(link("/session", "id", "long", "entry", orNone(s.session("long").Entries/2)))(s) }},
		{"outline", func(s *site) { page(link("/outline", "id", "long", "after", orNone(s.session("long").Entries-500)))(s) }},
		{"activity", page("/activity")},
		{"fork form", page("/fork?id=long")},
		{"files", page("/files?id=long")},
		{"usage", page("/usage")},
		{"why", func(s *site) { must(s.store.Why(s.ctx, store.WhyParams{Channel: "#long"}))(b) }},
		{"channels", page("/channels")},
		{"archived", page("/?archived=only")},
	} {
		b.Run(job.name, func(b *testing.B) {
			var took [2][]time.Duration
			for b.Loop() {
				for i, s := range sites { // by turns, so that both meet the same noise
					start := time.Now()
					job.run(s)
					took[i] = append(took[i], time.Since(start))
				}
			}
			median := func(d []time.Duration) float64 { slices.Sort(d); return d[len(d)/2].Seconds() * 1000 }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(took[0]), "ms-small")
			b.ReportMetric(median(took[1]), "ms-large")
			b.ReportMetric(median(took[1])/median(took[0]), "large/small")
		})
	}
	b.Run("cookbook", func(b *testing.B) {
		for b.Loop() {
			for _, recipe := range cookbook() {
				start := time.Now()
				sites[1].page("/sql?recipe=" + recipe.Name)
				b.ReportMetric(time.Since(start).Seconds()*1000, "ms-"+recipe.Name)
			}
		}
	})
}

// crowdedSite gives every tenth session a channel, a turn with a cost, and a binding. The
// session that is looked at grows with the store too: a turn for every 40 sessions.
func crowdedSite(b *testing.B, sessions int) *site {
	s, text := newSite(b), strings.Repeat("Some **words** about `code`. ", 8)
	work := slices.Concat([]store.Entry{store.AgentMessage(text)}, tool("1", "Bash", `{"command":"make"}`, text), []store.Entry{store.AgentMessage(text)})
	turn := func(id string) error {
		begun, err := s.store.BeginTurn(s.ctx, store.BeginTurnParams{
			Target: store.Target{Channel: id}, Label: "#" + id, Session: store.CreateSessionParams{ID: id}, Agent: "claude", Prompt: text})
		if err != nil {
			return err
		}
		_, bindErr := s.store.SetBinding(s.ctx, store.SetBindingParams{Target: store.Target{Channel: id}, Agent: "claude", NativeID: id, Token: begun.Token})
		_, err = s.store.EndTurn(s.ctx, store.EndTurnParams{Token: begun.Token, Entries: work, Usage: store.Usage{InputTokens: 900, CostUSD: 0.01}, ResumeMode: store.ResumeNative})
		return cmp.Or(bindErr, err)
	}
	var writers errgroup.Group
	writers.SetLimit(256) // so that they share commits
	for n := range sessions {
		writers.Go(func() error {
			id, entries := fmt.Sprint("s", n), slices.Concat([]store.Entry{store.UserMessage(text)}, work)
			if n%10 != 0 {
				entries = slices.Repeat(entries, 2)
			} else if err := turn(id); err != nil {
				return err
			}
			_, err := s.store.Append(s.ctx, store.AppendParams{SessionID: id, Create: true, Entries: entries})
			return err
		})
	}
	require.NoError(b, writers.Wait())
	for range sessions / 40 {
		require.NoError(b, turn("long"))
	}
	return s
}
