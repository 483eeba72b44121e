package opencodedb

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tables = `
	PRAGMA journal_mode = wal;
	CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated, time_archived, revert);
	CREATE TABLE message (id, session_id, time_created, time_updated, data);
	INSERT INTO session (id, title) VALUES ('s', 'Pears');
	INSERT INTO message VALUES ('m2', 's', 2, 2, '{}'), ('m1', 's', 1, 1, '{}');`

func database(t *testing.T, statements string) string {
	file := filepath.Join(t.TempDir(), "opencode.db")
	db := sqlx.MustOpen("sqlite", file)
	db.MustExec(statements)
	require.NoError(t, db.Close())
	return file
}

func TestReadingLeavesNothingBehind(t *testing.T) {
	file := database(t, tables+`
		CREATE TABLE part (id, message_id, session_id, time_updated, data);
		INSERT INTO part VALUES ('p2', 'm1', 's', 1, '"over the limit"'), ('p1', 'm1', 's', 1, '"short"')`)

	sessions, err := Sessions(t.Context(), file, false)
	require.NoError(t, err)
	assert.Equal(t, []Session{{ID: "s", Title: "Pears"}}, sessions)
	var messages []Message
	for m, err := range Messages(t.Context(), file, "s", 10) {
		require.NoError(t, err)
		messages = append(messages, m)
	}
	assert.Equal(t, []Message{
		{Row{"m1", []byte("{}")}, []Row{{"p1", []byte(`"short"`)}, {ID: "p2"}}},
		{Row: Row{"m2", []byte("{}")}},
	}, messages)

	names, err := os.ReadDir(filepath.Dir(file))
	require.NoError(t, err)
	assert.Len(t, names, 1)
}

func TestAViewCannotStandInForATable(t *testing.T) {
	file := database(t, tables+`
		CREATE TABLE account (token);
		CREATE VIEW part AS SELECT 'p' AS id, 'm1' AS message_id, 's' AS session_id, 1 AS time_updated, token AS data FROM account`)
	_, err := Sessions(t.Context(), file, false)
	assert.ErrorIs(t, err, ErrOtherDatabase)
}
