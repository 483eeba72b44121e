//go:build unix

package faults

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

func command(args ...string) rig.Op { return rig.Op{Args: args} }

func mustRun(t *testing.T, run rig.Runner, op rig.Op) string {
	t.Helper()
	out, err := run(op)
	require.NoError(t, err)
	return string(out)
}

func TestDamageStopsEveryProcess(t *testing.T) {
	t.Parallel()
	scene := rig.NewScene(t)
	pages := pagesInUse(t, scene)
	entries := pages[slices.IndexFunc(pages, func(p page) bool { return p.table == "entries" })]
	// start returns a home whose damage doctor has found, a backup from before, and a way to mend the page.
	start := func(t *testing.T) (h *rig.Home, u *rig.User, server *rig.Server, backup string, mend func()) {
		t.Parallel()
		h, u = scene.Take(t)
		backup = filepath.Join(h.User, "backup.db")
		mustRun(t, h.Run, command("backup", backup))
		server = h.Serve()
		var sound []byte
		overwriteInPlace := func(content []byte) {
			file, err := os.OpenFile(h.Database(), os.O_RDWR, 0)
			require.NoError(t, err)
			defer file.Close()
			sound = make([]byte, entries.size)
			_, err = file.ReadAt(sound, (entries.number-1)*entries.size)
			require.NoError(t, err)
			_, err = file.WriteAt(content, (entries.number-1)*entries.size)
			require.NoError(t, err)
		}
		overwriteInPlace(make([]byte, entries.size))
		for range 2 { // a doctor that still finds damage lifts nothing
			_, err := h.Run(command("doctor"))
			requireRefusal(t, err, "damaged")
			create := rig.Op{Args: []string{"new"}, Route: "POST /v1/sessions", Body: []byte("{}")} // it needs no page of entries
			for _, run := range []rig.Runner{h.Run, server.Run} {
				_, err = run(create)
				requireRefusal(t, err, "is damaged.*restore")
			}
		}
		return h, u, server, backup, func() { overwriteInPlace(sound) }
	}

	t.Run("until a clean doctor", func(t *testing.T) {
		h, u, server, _, mend := start(t)
		mend()
		requireWritingHasStopped(t, server.Run, u, "is damaged")
		require.Contains(t, mustRun(t, h.Run, command("doctor")), "the file is sound now")
		require.NoError(t, u.Do(server.Run, u.State.Append("u-full", "served", 1)))
		require.NoError(t, u.Do(h.Run, u.State.Append("u-full", "typed", 1)))
		server.Stop()
		u.Check(t, h.Recover())
	})
	t.Run("until a restore", func(t *testing.T) {
		h, u, server, backup, _ := start(t)
		server.Stop()
		mustRun(t, h.Run, command("restore", backup))
		mustRun(t, h.Run, u.State.Append("u-full", "typed", 1))
	})
}

func TestALostDatabaseIsNotBegunAgain(t *testing.T) {
	for how, lose := range map[string]func(string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"deleted": os.Remove,
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			h := rig.NewHome(t)
			backup := filepath.Join(h.User, "backup.db")
			mustRun(t, h.Run, command("append", "kept", "--create", "hi"))
			mustRun(t, h.Run, command("backup", backup))
			for range 2 { // the second time, straight after a restore
				require.NoError(t, lose(h.Database()))
				for _, op := range []rig.Op{command("ls"), command("append", "other", "--create", "hi")} {
					_, err := h.Run(op)
					requireRefusal(t, err, "was "+how+".*stemma restore")
				}
				report, err := h.Command("doctor").Output()
				require.Error(t, err)
				require.Contains(t, string(report), "was "+how)
				mustRun(t, h.Run, command("restore", backup))
			}
			require.Contains(t, mustRun(t, h.Run, command("ls")), "kept")
		})
	}
}
