package contract

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// A column's position is part of the contract, for programs that SELECT *.
func TestViews(t *testing.T) {
	s, err := store.Open(t.Context(), t.TempDir(), store.Options{})
	require.NoError(t, err)
	defer s.Close()
	result, err := s.Query(t.Context(), store.QueryParams{SQL: `
		SELECT format('%s %02d %s', v.name, c.cid + 1, c.name)
		FROM sqlite_schema v, pragma_table_info(v.name) c
		WHERE v.type = 'view' AND v.name GLOB 'v_*'`})
	require.NoError(t, err)
	var facts []string
	for _, row := range result.Rows {
		facts = append(facts, row[0].(string))
	}
	Check(t, "views", facts)
}
