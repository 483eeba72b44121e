package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The defaults and limits of [Store.Query].
const (
	MaxQueryBytes       = sqlite.MaxQueryBytes // of SQL
	DefaultQueryRows    = 10_000
	MaxQueryRows        = 1_000_000
	DefaultQueryTimeout = 5 * time.Second
	MaxQueryTimeout     = 5 * time.Minute
)

// QueryParams is one SQL statement that only reads.
type QueryParams struct {
	SQL     string
	MaxRows int
	Timeout time.Duration
}

// QueryResult is a table. Each value is nil, an int64, a float64, a string or a []byte.
// An infinity is the string "+Inf" or "-Inf".
type QueryResult struct {
	Columns []string `json:"columns"`
	Rows    [][]any  `json:"rows"`
	// Truncated reports that there was more than MaxRows, or than 64 MiB.
	Truncated bool `json:"truncated"`
}

// LimitQueryMemory makes [Store.Query] refuse a statement that takes over 64 MiB
// to plan. Without it, a few hundred bytes of nested subqueries can take all the
// machine's memory, and no timeout stops them. Call it if the SQL comes from
// anyone whom you do not trust with that.
//
// It wraps the allocator of modernc.org/sqlite for the whole process, the host's
// own databases included, though it limits only Query. So it must be called before
// any of them is opened, and is an [ErrConflict] after that.
func LimitQueryMemory() error { return sqlite.InstallAllocator() }

// Query runs a user's own SQL, on a connection that cannot write, attach a file
// or change a setting. The v_ views are stable; the tables may change in any version.
// Its time, rows and values are limited; for its planning, see [LimitQueryMemory].
func (s *Store) Query(ctx context.Context, p QueryParams) (QueryResult, error) {
	if p.MaxRows < 0 || p.MaxRows > MaxQueryRows {
		return QueryResult{}, fault.Invalidf("max_rows %d is not from 1 to %d", p.MaxRows, MaxQueryRows)
	}
	if p.Timeout < 0 || p.Timeout > MaxQueryTimeout {
		return QueryResult{}, fault.Invalidf("timeout %v is not from 0 to %v", p.Timeout, MaxQueryTimeout)
	}
	result, err := s.db.Query(ctx, p.SQL, cmp.Or(p.MaxRows, DefaultQueryRows), cmp.Or(p.Timeout, DefaultQueryTimeout))
	return QueryResult(result), err
}
