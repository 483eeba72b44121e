//go:build e2e

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// disk is a small file system that holds a home. Mounting it needs a mount namespace: see .ci/suites/faults.
type disk struct {
	t   *testing.T
	dir string
}

// mountHome moves a home, which may not exist yet, to a disk of its own.
func mountHome(t *testing.T, h *rig.Home) disk {
	d := disk{t, t.TempDir()}
	require.NoError(t, unix.Mount("tmpfs", d.dir, "tmpfs", 0, "size=128m"))
	t.Cleanup(func() { require.NoError(t, unix.Unmount(d.dir, unix.MNT_DETACH)) })
	h.MoveTo(filepath.Join(d.dir, "store"))
	return d
}

// fill leaves only so many bytes free.
func (d disk) fill(room int) {
	var stat unix.Statfs_t
	require.NoError(d.t, unix.Statfs(d.dir, &stat))
	ballast, err := os.Create(filepath.Join(d.dir, "ballast"))
	require.NoError(d.t, err)
	defer ballast.Close()
	require.NoError(d.t, unix.Fallocate(int(ballast.Fd()), 0, 0, int64(stat.Bavail)*int64(stat.Bsize)-int64(room))) //nolint:unconvert // Bsize is narrower on some systems
}

func (d disk) empty() { require.NoError(d.t, os.Remove(filepath.Join(d.dir, "ballast"))) }

func TestMountedDiskFillsUnderAServer(t *testing.T) {
	for n := range rig.Size(2, 20) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h := rig.NewHome(t)
			d := mountHome(t, h)
			outOfRoom(t, h, h.Serve(), 2, func(room int) { d.fill(room + n*50_000) }, d.empty, func(err error) {
				require.Equal(t, http.StatusInsufficientStorage, requireRefusal(t, err, "no room|no space").Status, "%v", err)
			})
		})
	}
}

// TestMountedDiskFillsUnderACommand gives each command more and more room, until it succeeds.
func TestMountedDiskFillsUnderACommand(t *testing.T) {
	scene := rig.NewScene(t)
	for _, op := range scene.Ops {
		t.Run(op.Kind, func(t *testing.T) {
			h, u := scene.Take(t)
			d := mountHome(t, h)
			refusals := 0
			for room := 0; ; room += 8192 + room/rig.Size(1, 8) {
				d.fill(room)
				err := u.Do(h.Run, op)
				d.empty()
				s := h.Open()
				tookEffect := u.Check(t, s)
				require.NoError(t, s.Close())
				if err == nil {
					break
				}
				requireRefusal(t, err, "no room|no space")
				refusals++
				if tookEffect { // only a redaction may, as it rewrites the database after its commits
					require.Equal(t, "redact", op.Kind, "it failed, yet took effect")
					requireRefusal(t, err, "redact it again")
					require.NoError(t, u.Do(h.Run, u.Next()), "the retry")
					break
				}
			}
			require.Positive(t, refusals)
			u.Check(t, h.Recover())
			t.Logf("%d refusals", refusals)
		})
	}
}

func TestMountedDiskIsReadOnly(t *testing.T) {
	h, u := rig.NewScene(t).Take(t)
	d := mountHome(t, h)
	op := u.State.Append("u-full", "new", 1)
	require.NoError(t, unix.Mount("", d.dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	requireRefusal(t, u.Do(h.Run, op), "read-only")
	require.NoError(t, unix.Mount("", d.dir, "", unix.MS_REMOUNT, ""))
	require.NoError(t, u.Do(h.Run, op))
	u.Check(t, h.Recover())
}
