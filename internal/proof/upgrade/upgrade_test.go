//go:build unix

package upgrade

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/internal/sqlite"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// envDieAt makes a child migrate its home, and die at the given one of the places.
const envDieAt = "STEMMA_UPGRADE_DIE_AT"

func TestMain(m *testing.M) {
	if n, err := strconv.Atoi(os.Getenv(envDieAt)); err == nil {
		modernc.MustRegisterScalarFunction("die", 0, func(*modernc.FunctionContext, []driver.Value) (driver.Value, error) {
			rig.Die()
			return 0, nil
		})
		_, err := sqlite.Open(context.Background(), configFor(os.Getenv("STEMMA_HOME"), places()[n].insert("SELECT die();")))
		panic(fmt.Sprint("the migration was not killed: ", err))
	}
	rig.Main(m)
}

func TestEachVersionOpensWhole(t *testing.T) {
	t.Parallel()
	for version := 1; version <= len(migrationNames()); version++ {
		t.Run(fmt.Sprint("schema ", version), func(t *testing.T) {
			h := homeAt(t, version)
			before := readAll(t, h.Database())
			requireUpgrades(t, h, before)

			backups, err := filepath.Glob(filepath.Join(h.Dir, "backups", fmt.Sprintf("schema-%d-*.db", version)))
			require.NoError(t, err)
			if version < len(migrationNames()) {
				require.Len(t, backups, 1)
				require.Equal(t, before, readAll(t, backups[0]))
			}
			requireUsable(t, h)
		})
	}
}

// requireUpgrades opens a home in the current code. It must end with the schema
// of a new one, and every table and view must hold what it did.
func requireUpgrades(t *testing.T, h *rig.Home, before map[string]relation) {
	s := h.Open()
	require.Empty(t, h.Examine(s).Damage())
	require.NoError(t, s.Close())
	require.Equal(t, schemaOf(t, homeAt(t, len(migrationNames())).Database()), schemaOf(t, h.Database()))
	requireHolds(t, h, before)
}

func requireHolds(t *testing.T, h *rig.Home, before map[string]relation) {
	after := readAll(t, h.Database())
	for name, old := range before {
		if strings.HasPrefix(name, "search_") || name == "payload_packing" {
			continue // the index is made again, and the packing is finished
		}
		for _, row := range after[name].rows { // a migration may add columns
			maps.DeleteFunc(row, func(column string, _ any) bool { return !slices.Contains(old.columns, column) })
		}
		require.ElementsMatch(t, old.rows, after[name].rows, name)
	}
}

// requireUsable reads every session of a fixture, and goes on with its story.
func requireUsable(t *testing.T, h *rig.Home) {
	ctx, s := t.Context(), h.Open()
	require.NoError(t, s.Sweep(ctx))
	page, err := s.ListSessions(ctx, store.ListSessionsParams{Archived: store.ArchivedInclude})
	require.NoError(t, err)
	for _, session := range page.Sessions {
		require.NoError(t, transcript.Export(ctx, s, io.Discard, session.ID, transcript.ExportOptions{}))
	}
	found, err := s.Search(ctx, store.SearchParams{Query: "quinces", SessionID: "stormy"})
	require.NoError(t, err)
	require.Len(t, found.Hits, 1)

	retry, err := s.Append(ctx, store.AppendParams{SessionID: "harvest", Entries: []store.Entry{
		{Type: store.EntryUserMessage, Content: "When do we pick the quinces?", Key: "question"},
	}})
	require.NoError(t, err)
	require.Zero(t, retry.Added, "a key outlasts an upgrade")
	_, err = s.Fork(ctx, store.ForkParams{SourceID: "harvest"})
	require.NoError(t, err)
	require.NoError(t, s.DeleteSession(ctx, store.DeleteSessionParams{SessionID: "harvest"}))

	u, run := rig.NewUser("u", rig.Rand(0)), h.InProcess(s)
	for range rig.Size(5, 200) {
		require.NoError(t, u.Do(run, u.Next()))
	}
	u.Check(t, s)
	require.Empty(t, h.Examine(s).Damage())
}

// place is a point between two statements of a migration, or at its start or end.
type place struct{ version, offset int }

var statementStart = regexp.MustCompile(`(?ms)^-- \+goose StatementBegin.*?^-- \+goose StatementEnd|^(?:CREATE|ALTER|DROP|INSERT|UPDATE|DELETE) |\z`)

func places() (all []place) {
	files := migrationsUpTo(len(migrationNames()))
	for i, name := range migrationNames() {
		for _, match := range statementStart.FindAllIndex(files[name].Data, -1) {
			all = append(all, place{i + 1, match[0]})
		}
	}
	return all
}

// insert returns the migrations with one more statement, at the place.
func (p place) insert(statement string) fstest.MapFS {
	files := migrationsUpTo(len(migrationNames()))
	file := files[migrationNames()[p.version-1]]
	file.Data = slices.Insert(file.Data, p.offset, []byte(statement+"\n")...)
	return files
}

// TestAKilledMigration kills an upgrade from the version before, and one from
// the first, at each statement. What is left must be exactly the version before.
func TestAKilledMigration(t *testing.T) {
	t.Parallel()
	all, kills := places(), 0
	for _, p := range rig.Sample(all, 3) {
		for _, from := range slices.Compact([]int{min(1, p.version-1), p.version - 1}) {
			kills++
			t.Run(fmt.Sprintf("from %d at byte %d of %d", from, p.offset, p.version), func(t *testing.T) {
				h := homeAt(t, from)
				before := readAll(t, homeAt(t, from).Database())
				child := h.Command()
				child.Env = append(child.Env, fmt.Sprint(envDieAt, "=", slices.Index(all, p)))
				output, _ := child.CombinedOutput()
				require.True(t, rig.Killed(child), "%s", output)

				if p.version > 1 {
					left := h.Clone(t)
					require.Equal(t, schemaOf(t, homeAt(t, p.version-1).Database()), schemaOf(t, left.Database()))
					migrateTo(t, left, migrationsUpTo(p.version-1))
					requireHolds(t, left, before)
				}
				requireUpgrades(t, h, before)
			})
		}
	}
	t.Logf("%d kills", kills)
}

func TestAFailedMigrationLeavesTheVersionBefore(t *testing.T) {
	t.Parallel()
	all := places()
	last := all[len(all)-1]
	h := homeAt(t, last.version-1)
	schema, before := schemaOf(t, h.Database()), readAll(t, h.Database())
	_, err := sqlite.Open(t.Context(), configFor(h.Dir, last.insert("SELECT no_such_function();")))
	require.ErrorContains(t, err, "migrate from schema")
	require.Equal(t, schema, schemaOf(t, h.Database()))
	requireUpgrades(t, h, before)
}

func TestAnOlderProcessStopsWriting(t *testing.T) {
	t.Parallel()
	scene := rig.NewScene(t)
	h, u := scene.Take(t)
	server, library := h.Serve(), h.Open()
	require.NoError(t, u.Do(server.Run, u.State.Append("u-full", "before", 1)))

	newer := migrationsUpTo(len(migrationNames()))
	newer["99999_future.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\nALTER TABLE sessions ADD COLUMN colour TEXT;")}
	migrateTo(t, h, newer)
	before := readAll(t, h.Database())

	for _, op := range append(scene.Ops, rig.Op{Kind: "health", Route: "GET /healthz"}) {
		if op.Kind == "backup" {
			continue // it only reads
		}
		_, err := server.Run(op)
		refusal, ok := errors.AsType[*rig.Refusal](err)
		require.True(t, ok, "%s: %v", op.Kind, err)
		require.Equal(t, 503, refusal.Status, "%s: %v", op.Kind, err)
	}
	require.ErrorIs(t, library.Sweep(t.Context()), store.ErrVersion)
	_, err := library.Redact(t.Context(), store.RedactParams{Secret: "in no session"})
	require.ErrorIs(t, err, store.ErrVersion)
	_, err = h.Run(u.State.Append("u-full", "after", 1))
	require.ErrorContains(t, err, "from a newer Stemma")

	server.Stop()
	require.Equal(t, before, readAll(t, h.Database()))
}
