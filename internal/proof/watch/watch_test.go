//go:build unix

package watch

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

func TestMain(m *testing.M) { rig.Main(m) }

// agent writes a transcript where Claude Code would, for a home's scratch user.
type agent struct {
	t        *testing.T
	id, path string
	records  int
}

func newAgent(t *testing.T, h *rig.Home, n int) *agent {
	id := fmt.Sprintf("00000000-0000-4000-8000-%012d", n)
	return &agent{t: t, id: id, path: filepath.Join(h.User, ".claude", "projects", fmt.Sprint("p", n), id+".jsonl")}
}

// say writes replies of one token each, numbered from 1. Each line takes two writes.
func (a *agent) say(n int) *agent {
	require.NoError(a.t, os.MkdirAll(filepath.Dir(a.path), 0o700))
	f, err := os.OpenFile(a.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(a.t, err)
	defer f.Close()
	for range n {
		parent := "null"
		if a.records > 0 {
			parent = fmt.Sprintf(`"r%d"`, a.records)
		}
		a.records++
		line := fmt.Sprintf(`{"parentUuid":%s,"uuid":"r%d","type":"assistant","sessionId":%q,"timestamp":"2026-03-01T10:00:00Z",`+
			`"message":{"id":"%[3]s-%[2]d","content":"%[2]d","usage":{"input_tokens":1}}}`+"\n", parent, a.records, a.id)
		for _, half := range []string{line[:len(line)/2], line[len(line)/2:]} {
			_, err := f.WriteString(half)
			require.NoError(a.t, err)
		}
	}
	return a
}

// await waits until the store has all that the agent has said.
func (a *agent) await(s *store.Store) {
	require.Eventually(a.t, func() bool {
		session, err := s.Session(a.t.Context(), a.id)
		return err == nil && session.Messages >= int64(a.records)
	}, time.Minute, 10*time.Millisecond)
}

// check requires that the store has each of the agents' records, once, and no other.
func check(t *testing.T, s *store.Store, agents ...*agent) {
	records := 0
	for _, a := range agents {
		session, err := s.Session(t.Context(), a.id)
		require.NoError(t, err)
		assert.Equal(t, []int64{int64(a.records), int64(a.records)}, []int64{session.Messages, session.Usage.InputTokens})
		records += a.records
	}
	result, err := s.Query(t.Context(), store.QueryParams{SQL: "SELECT count(*) FROM entries"})
	require.NoError(t, err)
	assert.EqualValues(t, records, result.Rows[0][0])
}

// start returns a watch of the agents' homes once it has made its first import, or has died.
func start(t *testing.T, h *rig.Home) *exec.Cmd {
	cmd := h.Command("import", "--watch")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(stdout)
	_, _ = lines.ReadString('\n') // Wait tells if it died
	go func() { _, _ = lines.Discard(1 << 30) }()
	return cmd
}

func stop(t *testing.T, cmd *exec.Cmd) {
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
}

// scene has a transcript that has grown, a new one, and a new one that takes several commits.
func scene(t *testing.T) (*rig.Home, []*agent) {
	h := rig.NewHome(t)
	grown := newAgent(t, h, 1).say(2)
	_, err := h.Run(rig.Op{Args: []string{"import"}})
	require.NoError(t, err)
	return h, []*agent{grown.say(2), newAgent(t, h, 2).say(2), newAgent(t, h, 3).say(1001)}
}

func TestKilledAtEachStep(t *testing.T) {
	h, _ := scene(t)
	steps := h.Steps(rig.Op{Args: []string{"import"}})
	numbers := rig.Distinct(steps)
	commits := slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return steps[n-1] != failpoint.Committed })
	for _, n := range rig.Size(append(rig.Sample(commits, 2), rig.Sample(numbers, 2)...), numbers) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			h, agents := scene(t)
			killed := start(t, h.KillAt(n))
			require.Error(t, killed.Wait())
			require.True(t, rig.Killed(killed), steps[n-1])
			for _, a := range agents {
				a.say(1)
			}
			stop(t, start(t, h))
			check(t, h.Recover(), agents...)
		})
	}
}

func TestTwoWatchersDoubleNothing(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t)
	s := h.Open()
	agents := []*agent{newAgent(t, h, 1).say(1), newAgent(t, h, 2), newAgent(t, h, 3)}
	watchers := []*exec.Cmd{start(t, h), start(t, h)}
	for round := range rig.Size(6, 200) {
		for _, a := range agents {
			a.say(3)
		}
		if round%3 == 2 { // at whatever point it has reached
			require.NoError(t, watchers[0].Process.Kill())
			require.Error(t, watchers[0].Wait())
			watchers = []*exec.Cmd{watchers[1], start(t, h)}
		}
		for _, a := range agents {
			a.await(s)
		}
	}
	for _, w := range watchers {
		stop(t, w)
	}
	check(t, h.Recover(), agents...)
}

func TestServeWatchesWhatConfigLists(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t)
	s := h.Open()
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "config.toml"), []byte(`watch = ["~/.claude"]`), 0o600))
	serve := h.Command("serve", "--listen", "127.0.0.1:0")
	require.NoError(t, serve.Start())
	a := newAgent(t, h, 1)
	for range 2 {
		a.say(2).await(s)
	}
	stop(t, serve)
	check(t, s, a)
}
