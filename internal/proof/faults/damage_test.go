//go:build unix

package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// TestACorruptPage overwrites each page in use, with noise and with zeros.
// Whatever is then read is right or an error, and doctor finds the damage.
func TestACorruptPage(t *testing.T) {
	scene := rig.NewScene(t)
	pages := rig.Sample(pagesInUse(t, scene), 6)
	outcomes := map[string]int{}
	for _, p := range pages {
		for name, fill := range map[string]func([]byte){"zeros": func([]byte) {}, "noise": noise(p.number)} {
			t.Run(fmt.Sprint(p.table, " ", p.number, " ", name), func(t *testing.T) {
				h, u := scene.Take(t)
				overwrite(t, h.Database(), p, fill)
				outcomes[meetDamage(t, h, u)]++
			})
		}
	}
	t.Logf("%d pages; the damage was first met by %v", len(pages), outcomes)
}

type page struct {
	number, size int64
	table        string
}

func pagesInUse(t *testing.T, scene rig.Scene) (pages []page) {
	h, _ := scene.Take(t)
	result, err := h.Open().Query(t.Context(), store.QueryParams{SQL: `SELECT pageno, pgsize, name FROM dbstat ORDER BY pageno`})
	require.NoError(t, err)
	for _, row := range result.Rows {
		pages = append(pages, page{row[0].(int64), row[1].(int64), row[2].(string)})
	}
	return pages
}

func noise(stream int64) func([]byte) {
	return func(b []byte) {
		r := rig.Rand(int(stream))
		for i := range b {
			b[i] = byte(r.Uint32())
		}
	}
}

func overwrite(t *testing.T, path string, p page, fill func([]byte)) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	bytes := content[(p.number-1)*p.size:][:p.size]
	clear(bytes)
	fill(bytes)
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

// meetDamage uses a damaged home, and returns what first noticed.
func meetDamage(t *testing.T, h *rig.Home, u *rig.User) (first string) {
	s, err := h.TryOpen(0)
	if err != nil {
		require.ErrorIs(t, err, store.ErrCorrupt)
		return "open"
	}
	run := h.InProcess(s)
	if got, err := rig.Observe(t.Context(), s, u.Name); err != nil {
		require.ErrorIs(t, err, store.ErrCorrupt)
		first = "a read"
	} else {
		require.Equal(t, u.State, got)
		first = "doctor"
		if err := u.Do(run, u.State.Fork("u-full", "u-new", "channel")); err != nil {
			require.Equal(t, "corrupt", requireRefusal(t, err, "is damaged").Code)
			first = "a write"
		}
	}
	require.True(t, h.Examine(s).Damaged, "doctor missed it")
	requireWritingHasStopped(t, run, u, "is damaged")
	return first
}

func requireWritingHasStopped(t *testing.T, run rig.Runner, u *rig.User, why string) {
	t.Helper()
	_, err := run(u.State.Append("u-other", "late", 1))
	require.Equal(t, "corrupt", requireRefusal(t, err, why).Code)
	_, err = run(rig.Op{Route: "GET /healthz"})
	requireRefusal(t, err, "")
}

// TestFilesTakenFromUnderAServer does what an operator might to a home that is in use.
func TestFilesTakenFromUnderAServer(t *testing.T) {
	scene := rig.NewScene(t)
	// start returns a server that has acknowledged a write which is only in the WAL.
	start := func(t *testing.T) (*rig.Home, *rig.User, *rig.Server) {
		t.Parallel()
		h, u := scene.Take(t)
		server := h.Serve()
		require.NoError(t, u.Do(server.Run, u.State.Append("u-full", "acknowledged", 300)))
		return h, u, server
	}
	const gone = "deleted or replaced"

	for name, suffix := range map[string]string{"the database": "", "the WAL": "-wal", "the WAL's index": "-shm"} {
		t.Run(name+" is deleted", func(t *testing.T) {
			h, u, server := start(t)
			require.NoError(t, os.Remove(h.Database()+suffix))
			requireWritingHasStopped(t, server.Run, u, gone)
			server.Stop()
			if suffix == "" {
				restoreRescued(t, h, u)
			}
			u.Check(t, h.Recover())
		})
	}

	t.Run("the home is deleted", func(t *testing.T) {
		h, u, server := start(t)
		// A server that has just started may be making its search index's files meanwhile.
		require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, os.RemoveAll(h.Dir)) }, time.Minute, time.Millisecond)
		_, err := server.Run(rig.Op{Route: "GET /healthz"})
		requireRefusal(t, err, "")
		requireWritingHasStopped(t, server.Run, u, gone)
	})

	t.Run("another database is moved into its place", func(t *testing.T) {
		h, u, server := start(t)
		other, otherUser := scene.Take(t)
		require.NoError(t, os.Rename(other.Database(), h.Database()))

		// A new connection would pair the one file with the other's WAL.
		_, err := server.Run(rig.Op{Route: "POST /v1/sql", Body: []byte(`{"sql": "SELECT count(*) FROM v_history"}`)})
		requireRefusal(t, err, gone)
		_, err = server.Run(u.State.Backup())
		requireRefusal(t, err, gone)
		requireWritingHasStopped(t, server.Run, u, gone)
		server.Stop()

		s := h.Recover()
		otherUser.Check(t, s)
		require.NoError(t, s.Close())
		restoreRescued(t, h, u)
		u.Check(t, h.Recover())
	})
}

func restoreRescued(t *testing.T, h *rig.Home, u *rig.User) {
	u.LoseTokens()
	rescued, err := filepath.Glob(filepath.Join(h.Dir, "backups", "rescued-*.db"))
	require.NoError(t, err)
	require.Len(t, rescued, 1)
	_, err = store.Restore(t.Context(), h.Dir, store.RestoreParams{Path: rescued[0]})
	require.NoError(t, err)
}

func TestAReadOnlyHome(t *testing.T) {
	t.Parallel()
	scene := rig.NewScene(t)
	for name, paths := range map[string]string{"the directory": "", "the database": "stemma.db", "every file": "*"} {
		t.Run(name, func(t *testing.T) {
			h, u := scene.Take(t)
			run := unprivileged(t, h).Run
			chmod := func(paths string, mode os.FileMode) {
				matches, err := filepath.Glob(filepath.Join(h.Dir, paths))
				require.NoError(t, err)
				for _, path := range matches {
					require.NoError(t, os.Chmod(path, mode))
				}
			}
			op := u.State.Append("u-full", "new", 1)
			chmod(paths, 0o500)
			err := u.Do(run, op)
			chmod("", 0o700)
			chmod("*", 0o700) // SQLite gave the database's mode to the files beside it
			require.Contains(t, requireRefusal(t, err, "read-only").Detail, h.Dir)
			require.NoError(t, u.Do(run, op))
			u.Check(t, h.Recover())
		})
	}
}

// unprivileged gives the home to a user whom its modes bind, as they do not bind root.
func unprivileged(t *testing.T, h *rig.Home) *rig.Home {
	if os.Geteuid() != 0 {
		return h
	}
	const nobody = 65534
	require.NoError(t, filepath.WalkDir(filepath.Dir(filepath.Dir(h.Dir)), func(path string, _ os.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, nobody, nobody))
	}))
	return h.AsUser(nobody)
}
