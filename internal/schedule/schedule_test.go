package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/proof/cronmodel"
	"github.com/stemma-store/stemma/internal/schedule"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02T15:04Z07:00", text)
	require.NoError(t, err)
	return parsed.UTC()
}

func TestNext(t *testing.T) {
	const ny = "America/New_York"
	for _, c := range []struct{ name, expr, zone, from, want string }{
		{"gap", "30 2 * * *", ny, "2026-03-07T12:00Z", "2026-03-08T03:00-04:00 2026-03-09T02:30-04:00"},
		{"repeat", "30 1 * * *", ny, "2026-10-31T12:00Z", "2026-11-01T01:30-04:00 2026-11-02T01:30-05:00"},
		{"from inside the repeat", "30 1 * * *", ny, "2026-11-01T01:10-05:00", "2026-11-02T01:30-05:00"},
		{"interval in the repeat", "*/30 * * * *", ny, "2026-11-01T01:00-04:00", "2026-11-01T01:30-04:00 2026-11-01T01:00-05:00 2026-11-01T01:30-05:00"},
		{"interval in the gap", "30 * * * *", ny, "2026-03-08T01:00-05:00", "2026-03-08T01:30-05:00 2026-03-08T03:30-04:00"},
		{"skipped midnight", "@daily", "America/Havana", "2026-03-07T12:00Z", "2026-03-08T01:00-04:00 2026-03-09T00:00-04:00"},
		{"skipped day", "0 9 * * *", "Pacific/Apia", "2011-12-29T10:00-10:00", "2011-12-31T00:00+14:00 2011-12-31T09:00+14:00"},
		{"leap day over 2100", "0 0 29 2 *", "", "2096-03-01T00:00Z", "2104-02-29T00:00Z"},
		{"end of a far leap year", "0 12 * * *", ny, "2040-12-30T18:00Z", "2040-12-31T12:00-05:00 2041-01-01T12:00-05:00"},
		{"weekday rescues a missing day", "0 0 30 2 mon", "UTC", "2026-01-01T00:00Z", "2026-02-02T00:00Z"},
		{"stepped day or weekday", "0 0 */10 * mon", "UTC", "2026-01-01T00:00Z", "2026-01-05T00:00Z 2026-01-11T00:00Z"},
		{"step as long as the field", "*/60 */24 * * *", "UTC", "2026-01-01T00:00Z", "2026-01-02T00:00Z"},
		{"step past the end", "50/20 * * * *", "UTC", "2026-01-01T00:00Z", "2026-01-01T00:50Z 2026-01-01T01:50Z"},
		{"range to Sunday", " 0\t0 * * Sat-SUN\r\n", "UTC", "2026-01-01T00:00Z", "2026-01-03T00:00Z 2026-01-04T00:00Z 2026-01-10T00:00Z"},
		{"Wednesday in July", "0 0 * JUL WED", "UTC", "2026-01-01T00:00Z", "2026-07-01T00:00Z"},
		{"horizon", "@yearly", ny, "2261-06-01T00:00Z", "0001-01-01T00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := schedule.Parse(c.expr, c.zone)
			require.NoError(t, err)
			got := at(t, c.from)
			for want := range strings.FieldsSeq(c.want) {
				got = s.Next(got)
				require.Equal(t, at(t, want), got)
			}
		})
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for expr, cause := range map[string]string{
		"":                       "found 0",
		"0 0 9 * * *":            "found 6",
		"@reboot":                "unknown macro",
		"@every 5m":              "unknown macro",
		"60 * * * *":             `minute "60"`,
		"1,,2 * * * *":           `minute ""`,
		"*/0 * * * *":            `minute "*/0"`,
		"*-5 * * * *":            `minute "*-5"`,
		"*/90 * * * *":           "step longer",
		"0 24 * * *":             `hour "24"`,
		"0 0 L * *":              `day of month "l"`,
		"0 0 * 13 *":             `month "13"`,
		"0 0 * * 8":              `weekday "8"`,
		"0 0 30 2 *":             "never matches",
		"0 0 31 4,6 *":           "never matches",
		strings.Repeat("1", 2e3): "the limit",
	} {
		_, err := schedule.Parse(expr, "UTC")
		require.ErrorIs(t, err, fault.ErrInvalid, expr)
		require.ErrorContains(t, err, cause)
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "+02:00", "../UTC", "Europe"} {
		_, err := schedule.Parse("@daily", zone)
		require.ErrorIs(t, err, fault.ErrInvalid, zone)
		require.ErrorContains(t, err, "unknown time zone")
	}
}

func TestAYearAgreesWithTheModel(t *testing.T) {
	from, until := at(t, "2028-01-01T00:00Z"), at(t, "2029-01-02T00:00Z")
	for _, name := range cronmodel.Zones {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			zone, err := time.LoadLocation(name)
			require.NoError(t, err)
			random := rand.New(rand.NewPCG(1, 2))
			for i, want := range cronmodel.Instants(cronmodel.Cases, zone, from, until) {
				expr := cronmodel.Cases[i].Expr
				s, err := schedule.Parse(expr, name)
				require.NoError(t, err)
				var got []time.Time
				for next := s.Next(from); !next.After(until); next = s.Next(next) {
					got = append(got, next)
				}
				require.Equal(t, want, got, expr)

				upTo := func(t time.Time) int { return sort.Search(len(want), func(i int) bool { return want[i].After(t) }) }
				for range 50 {
					a := from.Add(time.Duration(random.Int64N(int64(until.Sub(from)))))
					b := a.Add(time.Duration(random.Int64N(int64(until.Sub(a)))))
					count, last := s.Between(a, b)
					require.EqualValues(t, upTo(b)-upTo(a), count, "%s from %s to %s", expr, a, b)
					if count > 0 {
						require.Equal(t, want[upTo(b)-1], last, expr)
					}
				}
			}
		})
	}
}

func TestJitterIsStableBoundedAndSpread(t *testing.T) {
	assert.Zero(t, schedule.Jitter("a", 0))
	assert.Equal(t, 42220*time.Millisecond, schedule.Jitter("a", time.Minute), "a release must not move a task's fires")
	var tenths [10]int
	for i := range 1000 {
		tenths[schedule.Jitter(fmt.Sprint("task-", i), 10*time.Minute)/time.Minute]++
	}
	for _, n := range tenths {
		assert.InDelta(t, 100, n, 40)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range cronmodel.Cases {
		f.Add(c.Expr, int64(1793511000))
	}
	f.Fuzz(func(t *testing.T, expr string, seconds int64) {
		s, err := schedule.Parse(expr, "Australia/Lord_Howe")
		if err != nil {
			require.ErrorIs(t, err, fault.ErrInvalid)
			return
		}
		from := time.Unix(seconds%(1<<32), 0)
		require.True(t, s.Next(from).After(from))
	})
}

func TestATimeWithNoOffsetFollowsTheRuleForFixedTimes(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"Asia/Tokyo", "2027-03-01 09:00", "2027-03-01T00:00:00Z"},
		{"Asia/Tokyo", "2027-03-01T09:00+01:00", "2027-03-01T08:00:00Z"},
		{"America/New_York", "2027-03-14 02:30", "2027-03-14T07:00:00Z"},
		{"America/New_York", "2027-03-14 03:00:30", "2027-03-14T07:00:30Z"},
		{"America/New_York", "2027-11-07 01:30", "2027-11-07T05:30:00Z"},
		{"Europe/Berlin", "2027-03-28 02:30", "2027-03-28T01:00:00Z"},
		{"Europe/Berlin", "2027-10-31 02:30", "2027-10-31T00:30:00Z"},
		{"Europe/Berlin", "2027-10-31 03:00", "2027-10-31T02:00:00Z"},
	} {
		zone, err := schedule.Zone(c.zone)
		require.NoError(t, err)
		got, ok := schedule.ParseTime(c.text, zone)
		require.True(t, ok, c.text)
		assert.Equal(t, c.want, got.UTC().Format(time.RFC3339), "%s in %s", c.text, c.zone)
	}
}
