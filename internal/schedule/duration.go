package schedule

import (
	"math"
	"regexp"
	"strconv"
	"time"
)

var (
	longUnits     = map[string]time.Duration{"d": day, "w": 7 * day, "mo": 30 * day, "y": 365 * day}
	numberAndUnit = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+)$`)
)

// ParseDuration reads a length of time above zero: in Go's units, in which m is minutes, or in one of d, w, mo and y.
func ParseDuration(text string) (time.Duration, bool) {
	d, _ := time.ParseDuration(text) // 0 for a long unit
	if m := numberAndUnit.FindStringSubmatch(text); m != nil && d == 0 {
		n, _ := strconv.ParseFloat(m[1], 64) // the pattern has checked it
		if length := n * float64(longUnits[m[2]]); length < math.MaxInt64 {
			d = time.Duration(length)
		}
	}
	return d, d > 0
}
