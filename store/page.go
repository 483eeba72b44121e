package store

import (
	"encoding/base64"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The sizes of a page of any list.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
	// MaxPageBytes ends a page early, with the item that takes its texts to this
	// size. So only an empty Next, and not a short page, marks the end of a list.
	MaxPageBytes = 8 << 20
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

// selectPage runs a query for size+1 rows, and returns a page of them within
// MaxPageBytes. If there are more, next is a token for the sort key of its last row.
func selectPage[T, K any](tx *sqlite.Tx, size int, key func(T) K, query string, args ...any) (rows []T, next string, _ error) {
	rows = []T{}
	start, full := tx.BytesRead(), false
	for row, err := range sqlite.Rows[T](tx, query, args...) {
		if err != nil {
			return nil, "", err
		}
		if full {
			return rows, pageToken(key(rows[len(rows)-1])), nil
		}
		rows = append(rows, row)
		full = len(rows) == size || tx.BytesRead()-start >= MaxPageBytes
	}
	return rows, "", nil
}

func pageToken[K any](key K) string {
	encoded, _ := json.Marshal(key) // keys are numbers and strings
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// parsePage returns the key in a token from pageToken, or first if there is no token.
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
