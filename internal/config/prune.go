package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
)

// Prune is the [prune] table. With no limit in it, nothing is pruned.
type Prune struct {
	OlderThan    Age  `toml:"older_than"`
	Keep         uint `toml:"keep"`
	MaxSize      Size `toml:"max_size"`
	ArchivedOnly bool `toml:"archived_only"`
}

// HasLimit reports whether there is anything to prune by.
func (p Prune) HasLimit() bool { return p != Prune{ArchivedOnly: p.ArchivedOnly} }

// Params returns the limits as the store takes them.
func (p Prune) Params() store.PruneParams {
	return store.PruneParams{OlderThan: time.Duration(p.OlderThan.nanoseconds), Keep: int(p.Keep), MaxBytes: p.MaxSize.bytes, ArchivedOnly: p.ArchivedOnly}
}

// Age is a length of time with a unit, up to days and weeks.
type Age struct{ nanoseconds int64 }

// UnmarshalText accepts an age above zero.
func (a *Age) UnmarshalText(text []byte) error {
	const day = float64(24 * time.Hour)
	if a.nanoseconds = quantity(string(text), map[string]float64{"d": day, "w": 7 * day}); a.nanoseconds > 0 {
		return nil
	}
	if d, err := time.ParseDuration(string(text)); err == nil && d > 0 {
		a.nanoseconds = int64(d)
		return nil
	}
	return fmt.Errorf(`%.64q is not an age such as "12h", "90d" or "8w"`, text)
}

// Size is a number of bytes with a unit. A bare number is refused, as one meant
// as megabytes would have nearly everything deleted.
type Size struct{ bytes int64 }

var sizeUnits = map[string]float64{
	"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// UnmarshalText accepts a size above zero.
func (s *Size) UnmarshalText(text []byte) error {
	if s.bytes = quantity(strings.ToLower(string(text)), sizeUnits); s.bytes == 0 {
		return fmt.Errorf(`%.64q is not a size such as "500MB" or "2GiB"`, text)
	}
	return nil
}

var numberAndUnit = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+)$`)

// quantity returns 0 for anything but a number and one of the units.
func quantity(text string, units map[string]float64) int64 {
	m := numberAndUnit.FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	n, err := strconv.ParseFloat(m[1], 64)
	if n *= units[m[2]]; err != nil || n >= math.MaxInt64 {
		return 0
	}
	return int64(n)
}
