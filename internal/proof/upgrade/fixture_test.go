//go:build unix

// Package upgrade opens a database of each schema version in the current code.
package upgrade

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/migrations"
)

var update = flag.Bool("update", false, "write the fixtures of released versions that have none")

const (
	fixtureDir = "../../../testdata/upgrade"
	howToWrite = "run: go test ./internal/proof/upgrade -run TestFixtures -update"
)

func fixturePath(version int) string {
	return filepath.Join(fixtureDir, fmt.Sprintf("schema-%d.db.gz", version))
}

// migrationNames returns the migrations in order. Version n is the first n of them.
func migrationNames() []string {
	names, _ := fs.Glob(migrations.FS, "*.sql") // the pattern is sound
	return names
}

func migrationsUpTo(version int) fstest.MapFS {
	files := fstest.MapFS{}
	for _, name := range migrationNames()[:version] {
		content, _ := migrations.FS.ReadFile(name) // it is embedded
		files[name] = &fstest.MapFile{Data: content}
	}
	return files
}

func configFor(home string, files fs.FS) sqlite.Config {
	return sqlite.Config{Path: filepath.Join(home, "stemma.db"), Migrations: files, BackupDir: filepath.Join(home, "backups"), SyncNormal: true, Now: time.Now}
}

// migrateTo makes or migrates a home's database, as a Stemma with these migrations would.
func migrateTo(t *testing.T, h *rig.Home, files fs.FS) {
	require.NoError(t, os.MkdirAll(h.Dir, 0o700))
	db, err := sqlite.Open(t.Context(), configFor(h.Dir, files))
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

// releasedVersion is the newest schema that a release has had.
func releasedVersion(t *testing.T) int {
	text, err := os.ReadFile(filepath.Join(fixtureDir, "released"))
	require.NoError(t, err)
	released, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	return released
}

// homeAt returns a home that holds a fixture, or no database for version 0.
// A version that is not released gets the last release's data, migrated.
func homeAt(t *testing.T, version int) *rig.Home {
	if released := releasedVersion(t); version > released {
		h := homeAt(t, released)
		migrateTo(t, h, migrationsUpTo(version))
		require.NoError(t, os.RemoveAll(filepath.Join(h.Dir, "backups")))
		return h
	}
	if version == 0 {
		return emptyHome(t)
	}
	return homeFrom(t, fixturePath(version))
}

func emptyHome(t *testing.T) *rig.Home {
	h := rig.NewHome(t)
	require.NoError(t, os.Mkdir(h.Dir, 0o700))
	return h
}

// homeFrom returns a home that holds a gzipped database.
func homeFrom(t *testing.T, path string) *rig.Home {
	h := emptyHome(t)
	packed, err := os.ReadFile(path)
	require.NoError(t, err, howToWrite)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	content, err := io.ReadAll(r)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(h.Database(), content, 0o600))
	return h
}

// TestFixtures requires a fixture for each released version, with that version's schema and a row in every table.
func TestFixtures(t *testing.T) {
	empty := rig.NewHome(t)
	for version := 1; version <= releasedVersion(t); version++ {
		migrateTo(t, empty, migrationsUpTo(version))
		if _, err := os.Stat(fixturePath(version)); err != nil && *update {
			writeFixture(t, version, furnish(t))
		}
		fixture := homeAt(t, version).Database()
		require.Equal(t, schemaOf(t, empty.Database()), schemaOf(t, fixture), "schema %d is released, so undo the change and add a migration", version)
		for name, table := range readAll(t, fixture) {
			require.NotEmpty(t, table.rows, "schema %d has no row in %s", version, name)
		}
	}
}

// TestEveryTableIsFurnished keeps furnish ready to write the next release's fixture.
func TestEveryTableIsFurnished(t *testing.T) {
	t.Parallel()
	for name, table := range readAll(t, furnish(t).Database()) {
		if name == "search_changes" || name == "payload_packing" {
			continue // they hold only work that is yet to be done
		}
		assert.NotEmpty(t, table.rows, "have furnish make a row in %s", name)
	}
}

// writeFixture fills a database of some version with as much of a furnished one as it has columns for.
func writeFixture(t *testing.T, version int, furnished *rig.Home) {
	h := rig.NewHome(t)
	migrateTo(t, h, migrationsUpTo(version))
	db := connect(t, h.Database())
	db.MustExec(`ATTACH ? AS furnished`, furnished.Database())
	var tables []string
	require.NoError(t, db.Select(&tables, `
		SELECT name FROM pragma_table_list
		WHERE schema = 'main' AND type IN ('table', 'shadow') AND name NOT IN ('sqlite_schema', 'goose_db_version')
		ORDER BY name = 'sqlite_sequence', name`))
	for _, table := range tables {
		var columns string
		require.NoError(t, db.Get(&columns, `
			SELECT group_concat('"' || name || '"') FROM pragma_table_info(?1, 'main')
			WHERE name IN (SELECT name FROM pragma_table_info(?1, 'furnished'))`, table))
		db.MustExec(fmt.Sprintf(`DELETE FROM main.%[1]s; INSERT INTO main.%[1]s (%[2]s) SELECT %[2]s FROM furnished.%[1]s`, table, columns))
	}
	db.MustExec(`DELETE FROM main.sqlite_sequence WHERE name NOT IN (SELECT name FROM main.sqlite_schema)`)
	require.NoError(t, db.Close())

	content, err := os.ReadFile(h.Database())
	require.NoError(t, err)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(content)
	require.NoError(t, errors.Join(err, w.Close(), os.WriteFile(fixturePath(version), packed.Bytes(), 0o644)))
	t.Log("wrote", fixturePath(version))
}

// connect opens a database as any other program would, without migrating it.
func connect(t *testing.T, path string) *sqlx.DB {
	db, err := sqlx.Open("sqlite", path)
	require.NoError(t, err)
	db.SetMaxOpenConns(1)
	return db
}

func schemaOf(t *testing.T, path string) (schema string) {
	db := connect(t, path)
	defer db.Close()
	require.NoError(t, db.Get(&schema, `SELECT coalesce(group_concat(sql, char(10) ORDER BY name), '') FROM sqlite_schema`))
	return schema
}

// relation is all that a table or a view holds.
type relation struct {
	columns []string
	rows    []map[string]any
}

func readAll(t *testing.T, path string) map[string]relation {
	db := connect(t, path)
	defer db.Close()
	var names []string
	require.NoError(t, db.Select(&names, `SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT IN ('goose_db_version', 'sqlite_sequence')`))
	all := map[string]relation{}
	for _, name := range names {
		all[name] = readRelation(t, db, name)
	}
	return all
}

func readRelation(t *testing.T, db *sqlx.DB, name string) (r relation) {
	rows, err := db.Queryx(`SELECT * FROM ` + name)
	require.NoError(t, err)
	defer rows.Close()
	r.columns, err = rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		row := map[string]any{}
		require.NoError(t, rows.MapScan(row))
		r.rows = append(r.rows, row)
	}
	require.NoError(t, rows.Err())
	return r
}
