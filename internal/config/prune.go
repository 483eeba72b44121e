package config

import (
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/store"
)

// Prune is the [prune] table. With no limit in it, nothing is pruned.
type Prune struct {
	OlderThan    Age  `toml:"older_than"`
	Keep         uint `toml:"keep"`
	MaxSize      Size `toml:"max_size"`
	ArchivedOnly bool `toml:"archived_only"`
	Force        bool `toml:"force"`
}

// HasLimit reports whether there is anything to prune by.
func (p Prune) HasLimit() bool { return p != Prune{ArchivedOnly: p.ArchivedOnly, Force: p.Force} }

// Params returns the limits as the store takes them.
func (p Prune) Params() store.PruneParams {
	return store.PruneParams{
		OlderThan: p.OlderThan.Duration(), Keep: int(p.Keep), MaxBytes: p.MaxSize.bytes, ArchivedOnly: p.ArchivedOnly, Force: p.Force,
	}
}

// Age is a length of time with a unit, as [schedule.ParseDuration] reads it.
type Age struct{ nanoseconds int64 }

// Duration returns the age's length.
func (a Age) Duration() time.Duration { return time.Duration(a.nanoseconds) }

// UnmarshalText accepts an age above zero.
func (a *Age) UnmarshalText(text []byte) error {
	d, ok := schedule.ParseDuration(string(text))
	if !ok {
		return fmt.Errorf(`%.64q is not a length of time such as "30m" (minutes), "12h", "90d", "8w", "6mo" or "1y"`, text)
	}
	a.nanoseconds = int64(d)
	return nil
}

// Size is a number of bytes with a unit. A bare number is refused, as one meant
// as megabytes would have nearly everything deleted.
type Size struct{ bytes int64 }

var numberAndUnit = regexp.MustCompile(`^\d+(\.\d+)? ?[a-zA-Z]+$`)

// UnmarshalText accepts a size above zero.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt64 || !numberAndUnit.Match(text) {
		return fmt.Errorf(`%.64q is not a size such as "500MB" or "2GiB"`, text)
	}
	s.bytes = int64(n)
	return nil
}
