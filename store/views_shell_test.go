//go:build e2e

package store

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/home"
)

// The sqlite3 shell of Debian 12 is version 3.40, much older than the driver's.
func TestViewsInTheStockShell(t *testing.T) {
	s := newStore(t)
	fullSession(t, s, "a")
	add(t, s, "a", ToolCall("c", "read", "{}"), ToolResult("c", "read", "text"))
	must(s.Fork(t.Context(), ForkParams{SourceID: "a", ID: "b"}))(t)
	must(s.BeginTurn(t.Context(), message("m")))(t)

	for _, row := range queryRows(t, s, `SELECT name FROM sqlite_schema WHERE type = 'view' AND name GLOB 'v_*'`) {
		view := row[0].(string)
		out := inShell(t, s, "SELECT * FROM "+view)
		var rows []json.RawMessage
		if len(out) > 0 {
			require.NoError(t, json.Unmarshal(out, &rows))
		}
		assert.Len(t, rows, countRows(t, s, view), view)
	}

	entries, _ := repeatingEntries()
	add(t, s, "packed", entries...)
	var rows []struct{ Hex string }
	require.NoError(t, json.Unmarshal(inShell(t, s, `SELECT hex(payload) AS hex FROM v_history WHERE session_id = 'packed' ORDER BY seq`), &rows))
	require.Len(t, rows, len(entries))
	for i, e := range entries {
		assert.Equal(t, fmt.Sprintf("%X", []byte(e.Payload)), rows[i].Hex)
	}
}

func inShell(t *testing.T, s *Store, query string) []byte {
	shell := exec.CommandContext(t.Context(), "sqlite3", "-readonly", "-json", filepath.Join(s.Home(), home.DatabaseFile), query)
	shell.Env = []string{"HOME=" + t.TempDir()}
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s: %s", query, out)
	return out
}
