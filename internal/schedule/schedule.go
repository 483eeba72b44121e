// Package schedule turns cron expressions into instants. It reads no clock.
//
// When a zone's clocks change, a schedule of fixed times (30 2 * * *) fires
// once for each: a skipped time as the gap ends, and a repeated time on its
// first pass. An interval schedule, whose minute or hour starts with * or which
// covers every hour, fires whenever the clock shows a match.
package schedule

import (
	"hash/fnv"
	"math/bits"
	"time"
)

const day = 24 * time.Hour

// horizon ends every schedule, a little before 64-bit nanoseconds do.
var horizon = time.Date(2262, time.January, 1, 0, 0, 0, 0, time.UTC)

// Schedule is a parsed expression in a zone. It is immutable.
type Schedule struct {
	minutes, hours, days, months, weekdays set

	eitherDay bool // days and weekdays are both restricted, so either suffices
	interval  bool
	only      time.Time // if not zero, the one instant, and the sets are unused
	zone      *time.Location
}

// Zone returns the zone whose clock the schedule follows.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Next returns the first instant after the given one, in UTC, or the zero time
// if there is none before the year 2262.
func (s *Schedule) Next(after time.Time) time.Time {
	if !s.only.IsZero() {
		if s.only.After(after) {
			return s.only
		}
		return time.Time{}
	}
	// Within a period the zone's offset is constant. A wall time is a reading
	// of the zone's clock, held as if it were UTC.
	for from := after.UTC().Add(time.Nanosecond); from.Before(horizon); {
		start, end := s.period(from)
		offset, before := s.offset(from), s.offset(start.Add(-time.Second))
		earliest := from.Add(offset)
		if !s.interval {
			// Resume where the previous period's clock stopped: before a gap,
			// or after a repeat.
			if stopped := start.Add(before); from.Equal(start) || stopped.After(earliest) {
				earliest = stopped
			}
		}
		at := s.nextWall(earliest).Add(-offset)
		if at.Before(from) {
			return from // in the gap that ends here
		}
		if at.Before(end) {
			return at
		}
		from = end
	}
	return time.Time{}
}

// Between returns how many instants there are after one time, up to and
// including another, and the last of them. Its cost grows with the number of
// days, not of instants.
func (s *Schedule) Between(after, until time.Time) (count int64, last time.Time) {
	for at := s.Next(after); !at.IsZero() && !at.After(until); at = s.Next(last) {
		count, last = count+1, at
		if !s.only.IsZero() {
			break
		}
		start, end := s.period(at)
		offset := s.offset(at)
		wall := at.Add(offset)
		final := wall.Truncate(day).Add(clock(s.hours.last(), s.minutes.last()) - offset)
		if final.Before(end) && !final.After(until) && at.Sub(start) > day {
			// Nothing disturbs the rest of this day, so it can be counted.
			count += int64(s.minutes.above(wall.Minute()) + s.hours.above(wall.Hour())*s.minutes.size())
			last = final
		}
	}
	return count, last
}

// Jitter returns a delay below limit that depends on key alone, so that tasks
// with one schedule spread out and each keeps its own rhythm.
func Jitter(key string, limit time.Duration) time.Duration {
	steps := limit.Milliseconds()
	if steps <= 0 {
		return 0
	}
	h := fnv.New32a()
	_, _ = h.Write([]byte(key)) // a hash never fails to write
	return time.Duration(int64(h.Sum32())%steps) * time.Millisecond
}

// nextWall returns the first matching wall time that is not before from.
// Parse has made sure that there is one.
func (s *Schedule) nextWall(from time.Time) time.Time {
	from = from.Add(time.Minute - time.Nanosecond).Truncate(time.Minute)
	hour, minute := from.Hour(), from.Minute()
	for date := from.Truncate(day); ; date, hour, minute = date.Add(day), 0, 0 {
		if !s.matchesDate(date) {
			continue
		}
		if m := s.minutes.from(minute); s.hours.has(hour) && m < 60 {
			return date.Add(clock(hour, m))
		}
		if h := s.hours.from(hour + 1); h < 24 {
			return date.Add(clock(h, s.minutes.from(0)))
		}
	}
}

func (s *Schedule) matchesDate(date time.Time) bool {
	_, month, dayOfMonth := date.Date()
	if !s.months.has(int(month)) {
		return false
	}
	if s.eitherDay {
		return s.days.has(dayOfMonth) || s.weekdays.has(int(date.Weekday()))
	}
	return s.days.has(dayOfMonth) && s.weekdays.has(int(date.Weekday()))
}

// period returns a span around t in which the zone's offset is constant.
func (s *Schedule) period(t time.Time) (start, end time.Time) {
	start, end = t.In(s.zone).ZoneBounds()
	switch {
	case end.IsZero() || end.After(horizon):
		end = horizon
	case !end.After(t):
		// Beyond a zone's listed changes, ZoneBounds ends a leap year a day early.
		end = t.Add(day)
	}
	return start.UTC(), end.UTC()
}

func (s *Schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

func clock(hour, minute int) time.Duration {
	return time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
}

// set holds the values of a field, a bit each.
type set uint64

func (s set) has(n int) bool  { return s>>n&1 != 0 }
func (s set) size() int       { return bits.OnesCount64(uint64(s)) }
func (s set) above(n int) int { return (s >> (n + 1)).size() }
func (s set) last() int       { return bits.Len64(uint64(s)) - 1 }

// from returns the least value that is at least n, or 64.
func (s set) from(n int) int { return bits.TrailingZeros64(uint64(s >> n << n)) }
