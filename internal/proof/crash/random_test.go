//go:build unix

// Package crash kills real stemma processes, and checks what they leave against
// what they had acknowledged.
package crash

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/internal/proof/rig"
)

func TestMain(m *testing.M) {
	fakeagent.Main()
	rig.Main(m)
}

// tally is what a run did, by kind of call.
type tally struct {
	mu                          sync.Mutex
	acknowledged, whole, absent map[string]int
}

func (c *tally) add(to map[string]int, kind string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	to[kind]++
	to["all"]++
}

// TestKillsAtRandom kills a server with four clients, and with it a command
// that is at work on the same home. Each round starts on what the last left.
func TestKillsAtRandom(t *testing.T) {
	homes, kills := rig.Size(1, 400), rig.Size(8, 25)
	count := &tally{acknowledged: map[string]int{}, whole: map[string]int{}, absent: map[string]int{}}
	killed := 0
	for n := range homes {
		t.Run(fmt.Sprint("home", n), func(t *testing.T) {
			h, r, feed := rig.NewHome(t), rig.Rand(n), rig.NewFeedReader()
			users := make([]*rig.User, 5)
			for i := range users {
				users[i] = rig.NewUser(fmt.Sprint("u", i), rand.New(rand.NewPCG(r.Uint64(), 0)))
			}
			for kill := range kills {
				killed++
				// With a survivor, the WAL's index outlives the kill. Without, it is rebuilt.
				if kill%3 == 2 {
					survivor := h.Open()
					loadAndKill(t, h, r, users, count)
					check(t, h, users, feed, count)
					require.NoError(t, survivor.Close())
				} else {
					loadAndKill(t, h, r, users, count)
					check(t, h, users, feed, count)
				}
			}
		})
	}
	require.Positive(t, count.whole["all"]+count.absent["all"], "no kill cut a call short")
	t.Logf("%d kills\nacknowledged: %v\ncut short and whole: %v\ncut short and absent: %v", killed, count.acknowledged, count.whole, count.absent)
}

// loadAndKill kills a random moment after a random number of acknowledgements.
func loadAndKill(t *testing.T, h *rig.Home, r *rand.Rand, users []*rig.User, count *tally) {
	var (
		server  = h.Serve()
		acks    = make(chan struct{})
		failed  = make(chan struct{}, len(users))
		kill    = make(chan struct{})
		working sync.WaitGroup
	)
	for i, u := range users {
		run := server.Run
		if i == 0 {
			run = func(op rig.Op) ([]byte, error) { return h.RunUntil(kill, op) }
		}
		working.Go(func() {
			defer func() { failed <- struct{}{} }()
			for {
				op := u.Next()
				if err := u.Do(run, op); err != nil {
					assert.ErrorIs(t, err, rig.ErrNoAnswer, "%s: %s", u.Name, op.Kind)
					return
				}
				count.add(count.acknowledged, op.Kind)
				select {
				case acks <- struct{}{}:
				case <-kill:
					return
				}
			}
		})
	}
	for left := r.IntN(40); left > 0; left-- {
		select {
		case <-acks:
		case <-failed:
			left = 0
		}
	}
	time.Sleep(time.Duration(r.Int64N(int64(2 * time.Millisecond)))) // the moment of the kill; nothing waits on it
	close(kill)
	defer working.Wait()
	server.Kill()
}

func check(t *testing.T, h *rig.Home, users []*rig.User, feed *rig.FeedReader, count *tally) {
	s := h.Recover()
	feed.Check(t, s)
	for _, u := range users {
		u.LoseLease()
		if u.Check(t, s) {
			count.add(count.whole, u.InDoubt.Kind)
		} else if u.InDoubt != nil {
			count.add(count.absent, u.InDoubt.Kind)
		}
	}
	require.NoError(t, s.Close())
	checkBackups(t, h, users...)
}

// checkBackups requires each backup that has a name to be sound, and each that
// was acknowledged to hold what its user had then. It removes them.
func checkBackups(t *testing.T, h *rig.Home, users ...*rig.User) {
	paths, err := filepath.Glob(filepath.Join(h.Dir, "backups", "*.db"))
	require.NoError(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.NotZero(t, info.Size(), path)
		copied := rig.NewHome(t)
		require.NoError(t, os.Mkdir(copied.Dir, 0o700))
		require.NoError(t, os.Rename(path, copied.Database()))
		s := copied.Open()
		require.Empty(t, copied.Examine(s).Damage(), path)
		for _, u := range users {
			for id, want := range u.Backups[path] {
				got, err := s.Session(t.Context(), id)
				require.NoError(t, err, path)
				require.Len(t, want.History, int(got.Entries), "%s in %s", id, path)
			}
			delete(u.Backups, path)
		}
		require.NoError(t, s.Close())
	}
	for _, u := range users {
		require.Empty(t, u.Backups, "acknowledged backups are missing")
	}
}
