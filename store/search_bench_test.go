package store

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// BenchmarkSearch indexes sessions of ten entries of 1.8 KB, and compares a
// search for a rare word with a LIKE scan. STEMMA_BENCH_SESSIONS sets how many.
func BenchmarkSearch(b *testing.B) {
	sessions := 10_000
	if n := os.Getenv("STEMMA_BENCH_SESSIONS"); n != "" {
		sessions = must(strconv.Atoi(n))(b)
	}
	s := openAt(b, b.TempDir(), Options{})
	fillForSearch(b, s, sessions)

	began := time.Now()
	require.NoError(b, s.UpdateSearchIndex(b.Context()))
	perSecond := float64(10*sessions) / time.Since(began).Seconds()

	b.Run("rare", func(b *testing.B) {
		start := time.Now()
		require.Equal(b, 10, must(read(b.Context(), s, func(tx *sqlite.Tx) (int, error) {
			return sqlite.Value[int](tx, `SELECT count(*) FROM entries WHERE content LIKE '%xylophone%'`)
		}))(b))
		scan := time.Since(start)
		for b.Loop() {
			require.Len(b, must(s.Search(b.Context(), SearchParams{Query: "xylophone"}))(b).Hits, 10)
		}
		b.ReportMetric(float64(scan)*float64(b.N)/float64(b.Elapsed()), "like/search")
		b.ReportMetric(perSecond, "indexed/s")
	})
	for name, p := range map[string]SearchParams{
		"common": {}, "common in a session": {SessionID: "0"}, "common of an agent": {Agent: "echo"}, "common in a period": {Since: time.Unix(1, 0)},
	} {
		p.Query, p.Limit = "0eation", 10
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.Len(b, must(s.Search(b.Context(), p))(b).Hits, 10)
			}
		})
	}
}

// fillForSearch puts the word xylophone in ten entries.
func fillForSearch(b *testing.B, s *Store, sessions int) {
	text := prose()
	for first := 0; first < sessions; first += 100 {
		require.NoError(b, s.db.Write(b.Context(), func(tx *sqlite.Tx) error {
			for n := first; n < min(first+100, sessions); n++ {
				p := AppendParams{SessionID: fmt.Sprint(n), Create: true}
				for _, size := range []int{200, 900, 400, 6000, 1500, 100, 300, 4500, 2600, 1500} {
					p.Entries = append(p.Entries, AgentMessage(text(size)))
				}
				if n%(sessions/10) == 0 {
					p.Entries[1].Content += "xylophone"
				}
				if err := appendEntries(tx, p); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	require.NoError(b, s.db.Write(b.Context(), func(tx *sqlite.Tx) error { return tx.Exec(`UPDATE sessions SET agent = 'echo'`) }))
}
