package store

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

// The defaults and limits of [Store.Query].
const (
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

// Query runs a user's own SQL, on a connection that cannot write, attach a file
// or change a setting. The v_ views are stable; the tables may change in any version.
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
