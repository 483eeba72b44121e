package faults

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// TestWritesThatTheKernelRefuses needs no privilege: it limits the size of a server's files.
func TestWritesThatTheKernelRefuses(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t)
	server := h.Serve()
	limit := func(bytes uint64) {
		require.NoError(t, unix.Prlimit(server.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	outOfRoom(t, h, server, rig.Size(1, 8), func(room int) {
		wal, err := os.Stat(h.Database() + "-wal")
		require.NoError(t, err)
		limit(uint64(min(wal.Size(), 3<<20)) + uint64(room))
	}, func() { limit(unix.RLIM_INFINITY) }, func(err error) { requireRefusal(t, err, "check the disk|too large") })
}

// outOfRoom has eight users work until each is refused, so that commits fail
// with several callers in them, and then has each go on once there is room.
func outOfRoom(t *testing.T, h *rig.Home, server *rig.Server, rounds int, squeeze func(room int), release func(), refused func(error)) {
	users := make([]*rig.User, 8)
	for i := range users {
		users[i] = rig.NewUser(fmt.Sprint("u", i), rig.Rand(i))
	}
	r, s := rig.Rand(len(users)), h.Open()
	for range rounds {
		squeeze(r.IntN(900 << 10))
		errs := make([]error, len(users))
		var working sync.WaitGroup
		for i, u := range users {
			working.Go(func() {
				for errs[i] == nil {
					errs[i] = u.Do(server.Run, u.Next())
				}
			})
		}
		working.Wait()
		for i, u := range users {
			refused(errs[i])
			require.False(t, u.Check(t, s), "%s failed, yet took effect", u.InDoubt.Kind)
		}
		release()
		for _, u := range users {
			require.NoError(t, u.Do(server.Run, *u.InDoubt), "once there is room")
		}
	}
	require.NoError(t, s.Close())
	server.Kill()
	s = h.Recover()
	for _, u := range users {
		u.Check(t, s)
	}
	t.Logf("%d refusals", rounds*len(users))
}
