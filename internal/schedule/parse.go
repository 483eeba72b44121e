package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones work on a host that has none installed

	cron "github.com/netresearch/go-cron"

	"github.com/stemma-store/stemma/internal/fault"
)

const maxExprBytes = 1024

var macros = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * 0",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

// field is one of an expression's five. go-cron reads its syntax. The times
// are worked out here, because go-cron fires twice when clocks go back.
type field struct {
	name, accepts string
	min, count    int
	option        cron.ParseOption
	values        func(*cron.SpecSchedule) uint64
}

var fields = [5]field{
	{"minute", "0-59", 0, 60, cron.Minute, func(s *cron.SpecSchedule) uint64 { return s.Minute }},
	{"hour", "0-23", 0, 24, cron.Hour, func(s *cron.SpecSchedule) uint64 { return s.Hour }},
	{"day of month", "1-31", 1, 31, cron.Dom, func(s *cron.SpecSchedule) uint64 { return s.Dom }},
	{"month", "1-12 or jan-dec", 1, 12, cron.Month, func(s *cron.SpecSchedule) uint64 { return s.Month }},
	{"weekday", "0-7 or sun-sat", 0, 7, cron.Dow, func(s *cron.SpecSchedule) uint64 { return s.Dow }},
}

// Parse reads a five-field expression, a macro such as @daily, or what [At] wrote. Its times
// are on the clock of an IANA zone. An empty zone is UTC.
func Parse(expr, zone string) (*Schedule, error) {
	if len(expr) > maxExprBytes {
		return nil, fault.TooLargef("cron expression is %d bytes; the limit is %d", len(expr), maxExprBytes)
	}
	s, err := parse(strings.ToLower(strings.TrimSpace(expr)))
	if err != nil {
		return nil, fault.Invalidf("cron expression %q: %w", expr, err)
	}
	s.zone, err = Zone(zone)
	if err != nil {
		return nil, err
	}
	return s, nil
}

const atPrefix = "@at "

// At returns an expression for one instant, rounded up to a second.
func At(t time.Time) string { return atPrefix + t.Add(time.Second-1).UTC().Format(time.RFC3339) }

// ParseTime reads a date and time that may lack its seconds, and its offset, which is then the zone's.
func ParseTime(text string, zone *time.Location) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.Parse(layout+"Z07:00", text); err == nil {
			return at, true
		}
		if wall, err := time.Parse(layout, text); err == nil {
			return firstShowing(wall, zone), true
		}
	}
	return time.Time{}, false
}

// firstShowing returns when a zone's clock first shows a wall time, or if it
// skips that, when the gap ends. [time.ParseInLocation] promises neither.
func firstShowing(wall time.Time, zone *time.Location) time.Time {
	s := Schedule{zone: zone}
	before, after := s.offset(wall.Add(-day)), s.offset(wall.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if at := wall.Add(-offset); s.offset(at) == offset {
			return at
		}
	}
	gapEnd, _ := s.period(wall.Add(-before))
	return gapEnd
}

func parseInstant(text string) (*Schedule, error) {
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text)))
	if err != nil || at.Year() < 1970 || !at.Before(horizon) {
		return nil, errors.New("@at takes a time such as 2027-03-01T09:00:00Z, before the year 2262")
	}
	return &Schedule{only: at.UTC()}, nil
}

func parse(expr string) (*Schedule, error) {
	if instant, ok := strings.CutPrefix(expr, atPrefix); ok {
		return parseInstant(instant)
	}
	words := strings.Fields(cmp.Or(macros[expr], expr))
	switch {
	case len(words) > 0 && words[0][0] == '@':
		return nil, errors.New("unknown macro (use @hourly, @daily, @weekly, @monthly, @yearly, or five fields)")
	case len(words) != len(fields):
		return nil, fmt.Errorf("want 5 fields (minute, hour, day of month, month, weekday), found %d", len(words))
	}
	var sets [5]set
	for i, f := range fields {
		for item := range strings.SplitSeq(words[i], ",") {
			values, err := f.parse(item)
			if err != nil {
				return nil, err
			}
			sets[i] |= values
		}
	}
	s := &Schedule{minutes: sets[0], hours: sets[1], days: sets[2], months: sets[3], weekdays: sets[4]}
	s.eitherDay = !isAny(words[2]) && !isAny(words[4])
	s.interval = words[0][0] == '*' || words[1][0] == '*' || s.hours.size() == 24
	if !s.eitherDay && !s.hasDate() {
		return nil, fmt.Errorf("never matches: month %s has no day %s", words[3], words[2])
	}
	return s, nil
}

func isAny(word string) bool { return word == "*" || word == "?" || word == "*/1" }

// parse reads one item of a list: a value, a range or *, with an optional step.
func (f field) parse(item string) (set, error) {
	if values, ok := f.read(item); ok {
		return values, nil
	}
	// Classic cron allows a step that passes the end of its range, as in */60
	// and 50/20. It selects the first value alone.
	span, after, _ := strings.Cut(item, "/")
	step, err := strconv.Atoi(after)
	if _, ok := f.read(span); !ok || err != nil || step < 1 {
		return 0, fmt.Errorf("%s %q is not valid (use %s, or a list, range or step of them)", f.name, item, f.accepts)
	}
	if step > f.count {
		return 0, fmt.Errorf("%s %q has a step longer than the field (%s), which cron cannot keep", f.name, item, f.accepts)
	}
	first, _, _ := strings.Cut(span, "-")
	if isAny(first) {
		first = strconv.Itoa(f.min)
	}
	values, _ := f.read(first)
	return values, nil
}

func (f field) read(item string) (set, bool) {
	if strings.Contains(item, "*-") || strings.Contains(item, "?-") {
		return 0, false // go-cron would read *-5 as *
	}
	parsed, _ := cron.MustNewParser(f.option).Parse(item)
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return 0, false
	}
	values := set(f.values(spec)) & (1<<60 - 1) // without go-cron's flag for *
	return values, values != 0
}

// hasDate reports whether one of the days exists in one of the months.
func (s *Schedule) hasDate() bool {
	const leapYear = 2000
	first := s.days.from(1)
	for month := time.January; month <= time.December; month++ {
		if s.months.has(int(month)) && time.Date(leapYear, month, first, 0, 0, 0, 0, time.UTC).Month() == month {
			return true
		}
	}
	return false
}

var zones sync.Map // name to *time.Location: loading one reads a file

// Zone loads an IANA zone. It refuses the names of the host's own zone, whose
// meaning would change when the store moves.
func Zone(name string) (*time.Location, error) {
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name == "localtime" || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil, fault.Invalidf("unknown time zone %.80q (use an IANA name such as Europe/Berlin, or UTC)", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
