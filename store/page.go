package store

import (
	"encoding/base64"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/fault"
)

// The sizes of a page of any list.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

func pageSize(limit int) (int, error) {
	switch {
	case limit < 0 || limit > MaxPageSize:
		return 0, fault.Invalidf("limit %d is not from 1 to %d", limit, MaxPageSize)
	case limit == 0:
		return DefaultPageSize, nil
	}
	return limit, nil
}

// cutPage takes the rows of a query for size+1, and returns the page and, if
// there is more, a token that holds the sort key of its last row.
func cutPage[T, K any](rows []T, size int, key func(T) K) ([]T, string) {
	if len(rows) <= size {
		return rows, ""
	}
	encoded, _ := json.Marshal(key(rows[size-1])) // keys are numbers and strings
	return rows[:size], base64.RawURLEncoding.EncodeToString(encoded)
}

// parsePage returns the key in a token from cutPage, or first if there is no token.
func parsePage[K any](token string, first K) (K, error) {
	if token == "" {
		return first, nil
	}
	var key K
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(encoded, &key) != nil {
		return key, fault.Invalidf("page %.64q is not a value of next from this list", token)
	}
	return key, nil
}
