package sqlite

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/fault"
)

// FuzzQuery checks that whatever a user's SQL says, it writes nothing, makes no
// file, and fails only as bad input.
func FuzzQuery(f *testing.F) {
	for _, query := range []string{
		`SELECT text, count(*) OVER () FROM notes WHERE text LIKE 'k%' ORDER BY 1 -- why`,
		`WITH t (n) AS (VALUES (1)) INSERT INTO notes SELECT n FROM t RETURNING *`,
		`EXPLAIN QUERY PLAN DELETE FROM notes`,
		`SELECT ';' /* ; */; UPDATE notes SET text = [a;]`,
		`SELECT 1) LIMIT 1) DELETE FROM notes --`,
		`PRAGMA main.table_info(notes)`,
		`PRAGMA user_version = 7`,
		`ATTACH 'other.db' AS other`,
		`/**/VACUUM INTO 'copy.db'`,
		`SELECT * FROM pragma_optimize(65535), json_each('[1]')`,
		`EXPLAIN SELECT $a(') ; DELETE FROM notes; --')`,
	} {
		f.Add(query)
	}
	path := tempPath(f)
	db := openDB(f, config(path, 1))
	require.NoError(f, insert(f.Context(), db, "kept"))
	// state changes with any commit by another connection, or any new file.
	state := func(t testing.TB) (version int64, files int) {
		require.NoError(t, db.Write(t.Context(), func(tx *Tx) (err error) {
			version, err = Value[int64](tx, `PRAGMA data_version`)
			return err
		}))
		listed, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		return version, len(listed)
	}
	version, files := state(f)
	f.Fuzz(func(t *testing.T, query string) {
		t.Chdir(filepath.Dir(path))
		result, err := db.Query(t.Context(), query, 3, 200*time.Millisecond)
		if err != nil {
			require.ErrorIs(t, err, fault.ErrInvalid)
		}
		require.LessOrEqual(t, len(result.Rows), 3)
		versionNow, filesNow := state(t)
		require.Equal(t, version, versionNow)
		require.Equal(t, files, filesNow)
	})
}
