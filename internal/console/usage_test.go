package console

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestUsageChartAndTables(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	assert.Contains(t, s.page("/usage").text(), "No usage in the last 30 days")
	day := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -3)
	spend := func(agent string, at time.Time, usd float64) {
		id := must(s.store.CreateSession(s.ctx, store.CreateSessionParams{Agent: agent}))(t).ID
		s.append(id, store.Entry{Type: store.EntryAgentMessage, Time: at, Usage: store.Usage{InputTokens: 1000, CostUSD: usd}})
		require.NoError(t, s.store.DeleteSession(s.ctx, store.DeleteSessionParams{SessionID: id}))
	}
	spend("claude", day.Add(20*time.Hour), 3)
	spend("pi", day.Add(time.Hour), 1)
	spend("pi", day.Add(25*time.Hour), 0.004)
	spend("codex", day.Add(time.Hour), 0)
	spend("pi", day.AddDate(0, 0, -40), 900)
	first, second := day.Format(time.DateOnly), day.AddDate(0, 0, 1).Format(time.DateOnly)

	a := s.page(s.page("/usage").href("By agent"))
	assert.Contains(t, a.text(), "Cost at least $4.00 Tokens in 4,000")
	assert.Contains(t, a.text(), "claude $3.00 1,000 0 0 0 1 pi $1.00 2,000 0 0 0 2 codex unknown 1,000")
	assert.Contains(t, a.text(), "Total claude pi codex "+second+" $0.004 $0.004 "+first+" at least $4.00 $3.00 $1.00 unknown")
	assert.Equal(t, []string{"$0", "$1", "$2", "$3", "$4"}, a.all(`class="tick"[^>]*>([^<]*)`))
	assert.Equal(t, []string{"25.000", "0.000", "99.900"}, a.all(`<rect[^>]* y="([\d.]+)%"`))
	assert.Equal(t, []string{"75.000", "25.000", "0.100"}, a.all(`<rect[^>]* height="([\d.]+)%"`))

	assert.Contains(t, s.page(a.href("Tokens")).text(), first+" 3,000 1,000 1,000 1,000")
	assert.Contains(t, s.page(a.href("90 days")).text(), "Cost at least $904.00")
	assert.Contains(t, s.page(a.address+"&zone=Asia/Tokyo").text(), second+" $3.00 $3.00 $0.004")
	for _, query := range []string{"by=day", "days=9999", "zone=Mars"} {
		assert.Equal(t, http.StatusBadRequest, s.get("/usage?"+query).status, query)
	}
}

func TestUsageWithNoCostShowsTokens(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.append("a", store.Entry{Type: store.EntryAgentMessage, Usage: store.Usage{OutputTokens: 1500}})
	a := s.page("/usage")
	assert.Contains(t, a.text(), "Cost unknown")
	assert.Contains(t, a.text(), "Tokens by day")
	assert.Contains(t, a.text(), "No channel: 1,500")
	assert.Contains(t, s.page("/session?id=a").text(), "Cost unknown")

	s.append("a", reply(2, "ok")...)
	assert.Contains(t, s.page("/session?id=a").text(), "Cost at least $2.00")
	assert.Contains(t, s.page("/").text(), "at least $2.00")
}

func TestSmallGroupsShareASeries(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for n := range chartSeries + 2 {
		s.append(strconv.Itoa(n), reply(float64(n+1), "ok")...)
	}
	assert.Regexp(t, `Total 6 5 4 3 2 Others \S+ \$28.00 \$7.00 \$6.00 \$5.00 \$4.00 \$3.00 \$3.00`, s.page("/usage?by=session").text())
}
