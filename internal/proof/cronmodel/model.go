// Package cronmodel is a model of cron for tests. It shares no code with
// package schedule: it parses nothing, and watches a clock minute by minute.
package cronmodel

import "time"

// Zones have, in order: a change at 02:00, a change at 01:00 UTC, a change of
// half an hour, and a half-hour offset that never changes.
var Zones = []string{"America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata"}

// Wall is a reading of a clock.
type Wall struct{ Minute, Hour, Day, Month, Weekday int }

// Case pairs an expression with its meaning, written out by hand.
type Case struct {
	Expr    string
	Fixed   bool // times of day, as opposed to an interval
	Matches func(Wall) bool
}

// Cases cover the syntax, and the hours in which clocks change.
var Cases = []Case{
	{"30 2 * * *", true, func(w Wall) bool { return w.Hour == 2 && w.Minute == 30 }},
	{"45 1 * * *", true, func(w Wall) bool { return w.Hour == 1 && w.Minute == 45 }},
	{"0,15 2,3 * * 7", true, func(w Wall) bool {
		return (w.Hour == 2 || w.Hour == 3) && (w.Minute == 0 || w.Minute == 15) && w.Weekday == 0
	}},
	{"0 9 13 * FRI", true, func(w Wall) bool { return w.Hour == 9 && w.Minute == 0 && (w.Day == 13 || w.Weekday == 5) }},
	{"59 23 31 mar-dec *", true, func(w Wall) bool { return w.Hour == 23 && w.Minute == 59 && w.Day == 31 && w.Month >= 3 }},
	{"@daily", true, func(w Wall) bool { return w.Hour == 0 && w.Minute == 0 }},
	{"@hourly", false, func(w Wall) bool { return w.Minute == 0 }},
	{"5/20 * * * *", false, func(w Wall) bool { return w.Minute%20 == 5 }},
	{"*/30 1-2 * * sat,sun", false, func(w Wall) bool {
		return w.Minute%30 == 0 && (w.Hour == 1 || w.Hour == 2) && (w.Weekday == 0 || w.Weekday == 6)
	}},
	{"0 */2 * * *", false, func(w Wall) bool { return w.Minute == 0 && w.Hour%2 == 0 }},
}

// Instants returns the times at which each case fires in zone, after from and
// up to until.
func Instants(cases []Case, zone *time.Location, from, until time.Time) [][]time.Time {
	instants := make([][]time.Time, len(cases))
	from = from.UTC().Truncate(time.Minute)
	reached := reading(from, zone) // the latest time that the clock has shown
	for t := from.Add(time.Minute); !t.After(until); t = t.Add(time.Minute) {
		shown := reading(t, zone)
		var passed []Wall // for the first time: none in a repeat, many after a gap
		for reached.Before(shown) {
			reached = reached.Add(time.Minute)
			passed = append(passed, wall(reached))
		}
		now := wall(shown)
		for i, c := range cases {
			fires := !c.Fixed && c.Matches(now)
			for _, w := range passed {
				fires = fires || c.Fixed && c.Matches(w)
			}
			if fires {
				instants[i] = append(instants[i], t)
			}
		}
	}
	return instants
}

func reading(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.Add(time.Duration(offset) * time.Second)
}

func wall(t time.Time) Wall {
	_, month, day := t.Date()
	return Wall{t.Minute(), t.Hour(), day, int(month), int(t.Weekday())}
}
