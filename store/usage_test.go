package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func costing(dollars float64) Entry {
	return Entry{Type: EntryAgentMessage, Content: "reply", Usage: Usage{OutputTokens: 10, CostUSD: dollars}}
}

func totalSpent(t testing.TB, s *Store) Usage {
	t.Helper()
	return must(s.Usage(t.Context(), UsageParams{}))(t).Total.Usage
}

func TestSpendStaysSpent(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	question := say(t, s, "a", "q")[0]
	add(t, s, "a", costing(2))
	must(s.Rewind(ctx, RewindParams{SessionID: "a", EntryID: question.ID}))(t)
	retried := costing(3)
	retried.Key = "k"
	add(t, s, "a", retried)
	add(t, s, "a", retried)
	a := must(s.Session(ctx, "a"))(t)
	assert.Equal(t, []float64{5, 3}, []float64{a.Spent.CostUSD, a.Usage.CostUSD})

	assert.Zero(t, must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "fork"}))(t).Spent)
	assert.Equal(t, 5.0, must(s.ClearSession(ctx, ClearSessionParams{SessionID: "a"}))(t).Spent.CostUSD)
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "a"}))
	assert.Zero(t, must(s.CreateSession(ctx, CreateSessionParams{ID: "a"}))(t).Spent, "a new session adopts nothing")
	assert.Equal(t, Usage{OutputTokens: 20, CostUSD: 5}, totalSpent(t, s))
	assert.Equal(t, [][]any{{"a", 2.0, int64(0)}, {"a", 3.0, int64(0)}},
		queryRows(t, s, `SELECT session_id, cost_usd, session_exists FROM v_usage ORDER BY cost_usd`))
}

func TestAnAppendedCopyIsNotAnotherUse(t *testing.T) {
	s := newStore(t)
	reply := costing(2)
	reply.ID, reply.Time = "reply", time.Unix(1_700_000_000, 0)
	for _, id := range []string{"a", "copy", "other"} {
		say(t, s, id, "q")
	}
	add(t, s, "a", reply)
	add(t, s, "copy", reply)
	assert.Equal(t, 2.0, totalSpent(t, s).CostUSD)

	reply.Usage.CostUSD = 3
	add(t, s, "other", reply)
	assert.Equal(t, 5.0, totalSpent(t, s).CostUSD, "the same id and time, but other figures")
}

func TestAUseIsPutDownToItsTurn(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{Scope: "bot", Channel: "ops"}, Agent: "claude", Prompt: "q"}))(t)
	must(s.CreateSession(ctx, CreateSessionParams{ID: "child", OwnerID: turn.SessionID, Agent: "helper", Model: "small"}))(t)
	add(t, s, "child", costing(0))
	end := EndTurnParams{Token: turn.Token, Model: "large", Entries: []Entry{costing(1)}, Usage: Usage{CostUSD: 0.5}}
	must(s.EndTurn(ctx, end))(t)
	must(s.EndTurn(ctx, end))(t)
	must(s.ResetChannel(ctx, ResetChannelParams{Scope: "bot", Channel: "ops"}))(t)

	assert.Equal(t, [][]any{
		{"bot", "ops", "helper", "small", nil, int64(0)},
		{"bot", "ops", "claude", "large", 0.5, int64(1)},
		{"bot", "ops", "claude", "large", 1.0, int64(1)},
	}, queryRows(t, s, `SELECT scope, channel, agent, model, cost_usd, turn_id IS NOT NULL FROM v_usage ORDER BY cost_usd`))
	assert.Equal(t, 1.5, must(s.Session(ctx, turn.SessionID))(t).Spent.CostUSD)
	assert.Equal(t, []UsageRow{{Scope: "bot", Channel: "ops", Uses: 3, Unpriced: 1, Usage: Usage{OutputTokens: 20, CostUSD: 1.5}}},
		must(s.Usage(ctx, UsageParams{By: []UsageGroup{UsageByChannel}}))(t).Rows)
}

func TestAUseAfterALeaseRanOutIsNotTheTurns(t *testing.T) {
	s, clock := newStoreWithClock(t)
	turn := must(s.BeginTurn(t.Context(), BeginTurnParams{Target: Target{Channel: "ops"}, Agent: "claude", Prompt: "q", Lease: time.Minute}))(t)
	must(s.Append(t.Context(), AppendParams{SessionID: turn.SessionID, Token: turn.Token, Entries: []Entry{costing(1)}}))(t)
	clock.advance(time.Hour)
	add(t, s, turn.SessionID, costing(2))

	assert.Equal(t, [][]any{{1.0, int64(1)}, {2.0, int64(0)}},
		queryRows(t, s, `SELECT cost_usd, turn_id IS NOT NULL FROM v_usage ORDER BY cost_usd`))
}

func TestALargeWriteSpendsAllOrNothing(t *testing.T) {
	s := newStore(t)
	entries := make([]Entry, 3*importSliceEntries) // the reader may be two slices ahead of the writer
	for i := range entries {
		entries[i] = costing(0.001)
		entries[i].ID, entries[i].ParentID = fmt.Sprint("e", i), entries[max(i-1, 0)].ID
	}
	entries[0].ParentID = ""
	broken := errors.New("the file broke off")
	bundle := &Bundle{Session: Session{ID: "a"}, Entries: func(yield func(Entry, error) bool) {
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
		assert.Positive(t, countRows(t, s, "usage"), "some are staged by now")
		assert.Zero(t, totalSpent(t, s))
		assert.Zero(t, countRows(t, s, "v_usage"))
		yield(Entry{}, broken)
	}}
	require.ErrorIs(t, errOf(s.Import(t.Context(), ImportParams{Bundle: bundle})), broken)
	assert.Zero(t, countRows(t, s, "usage")+countRows(t, s, "usage_days"))

	must(s.Append(t.Context(), AppendParams{Channel: "ops", Model: "large", Entries: entries[:1100]}))(t)
	assert.Equal(t, []UsageRow{{Scope: "default", Channel: "ops", Model: "large", Uses: 1100, Usage: Usage{OutputTokens: 11_000, CostUSD: 1.1}}},
		must(s.Usage(t.Context(), UsageParams{By: []UsageGroup{UsageByChannel, UsageByModel}}))(t).Rows)
}

// Havana's clocks go forward at midnight, and Kathmandu is 5:45 from UTC.
func TestReportsMatchAPlainSum(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewPCG(1, 2))
	start := time.Date(2026, 3, 5, 0, 0, 0, 0, time.UTC)
	sometime := func() time.Time { return start.Add(time.Duration(random.IntN(6*24*4)) * 15 * time.Minute) }
	uses := map[string][]Entry{}
	for _, id := range []string{"a", "b", "c"} {
		for range 300 {
			uses[id] = append(uses[id], Entry{Type: EntryAgentMessage, Time: sometime(), Usage: Usage{InputTokens: 1 + random.Int64N(1000)}})
		}
		add(t, s, id, uses[id]...)
	}
	for _, name := range []string{"UTC", "America/Havana", "Asia/Kathmandu", "Pacific/Kiritimati"} {
		zone := must(time.LoadLocation(name))(t)
		for round := range 10 {
			p := UsageParams{By: []UsageGroup{UsageByDay, UsageBySession}, Zone: name, Limit: 4}
			if round > 0 {
				p.Since = sometime()
				p.Until = p.Since.Add(sometime().Sub(start))
			}
			want, got := map[string]int64{}, map[string]int64{}
			for id, entries := range uses {
				for _, e := range entries {
					if round == 0 || !e.Time.Before(p.Since) && e.Time.Before(p.Until) {
						want[e.Time.In(zone).Format(time.DateOnly)+id] += e.Usage.InputTokens
					}
				}
			}
			for more := true; more; more = p.Page != "" {
				report := must(s.Usage(t.Context(), p))(t)
				for _, row := range report.Rows {
					got[row.Day+row.SessionID] += row.Usage.InputTokens
				}
				p.Page = report.Next
			}
			require.Equal(t, want, got, "%+v", p)
		}
	}
}

func TestABadReportIsRefused(t *testing.T) {
	s, now := newStore(t), time.Now()
	for cause, p := range map[string]UsageParams{
		`by "week"`:         {By: []UsageGroup{"week"}},
		"unknown time zone": {Zone: "Mars/Olympus"},
		"is before since":   {Since: now, Until: now.Add(-time.Hour)},
		"page":              {Page: "x"},
	} {
		err := errOf(s.Usage(t.Context(), p))
		assert.ErrorIs(t, err, ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
}

// BenchmarkUsageOfAMonth has 1,000,000 uses in 1,000 sessions, each of which is busy all through every day.
func BenchmarkUsageOfAMonth(b *testing.B) {
	const sessions, each = 1000, 1000
	s, start := newStore(b), time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)
	end, entries := start.AddDate(0, 1, 0), make([]Entry, each)
	for n := range sessions {
		for i := range entries {
			entries[i] = Entry{
				Type: EntryAgentMessage, Time: start.Add(end.Sub(start) / each * time.Duration(i)),
				Usage: Usage{InputTokens: 1200, OutputTokens: 300, CacheReadTokens: 30_000, CostUSD: 0.02},
			}
		}
		must(s.Append(b.Context(), AppendParams{Channel: fmt.Sprint("room", n), Model: fmt.Sprint("model", n%5), Entries: entries}))(b)
	}
	size := queryRows(b, s, `SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'usage%'`)[0][0].(int64)
	for _, zone := range []string{"UTC", "Asia/Tokyo"} {
		for _, by := range usageGroups {
			b.Run(fmt.Sprint(by, " in ", zone), func(b *testing.B) {
				for b.Loop() {
					report := must(s.Usage(b.Context(), UsageParams{By: []UsageGroup{by}, Since: start, Until: end, Zone: zone}))(b)
					require.EqualValues(b, sessions*each, report.Total.Uses)
				}
				b.ReportMetric(float64(size)/(sessions*each), "B/use")
			})
			if zone != "UTC" {
				break // only days depend on the zone
			}
		}
	}
}
