//go:build e2e

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// No power is cut here. A cut keeps what was synced, so these tests read from
// the system calls that everything was, by the time that it was acknowledged.

// mark is the content of an entry, which shows in the WAL and in the answer.
var mark = regexp.MustCompile(`mark-\d+-\d+\.0\.`)

// The sizes of what SQLite writes to a WAL. One call may hold many frames.
const (
	walHeader   = 32
	frameHeader = 24
	pageSize    = 8192
)

// audit is what a trace shows of a database's durability.
type audit struct {
	acknowledged, writes, syncs, restarts int
	faults                                []string
}

// auditTrace requires that between an entry's commit frame and its answer there
// is a whole sync of the WAL, and that the WAL is never started again or removed
// while the database holds a page from it that is not synced.
func auditTrace(calls []call, database string) (a audit) {
	var (
		wal         = database + "-wal"
		uncommitted []string
		header      string             // of the frame whose page comes next
		committed   = map[string]int{} // where each mark's commit was written
		durable     = map[string]int{} // where the sync that covers it ended
		answers     []call
		unsynced    int // where the database was last written, if it has not been synced since
	)
	for _, c := range calls {
		sync, data := c.name == "fsync" || c.name == "fdatasync", c.data()
		switch {
		case c.name == "write":
			answers = append(answers, c)
		case c.file == database && c.name == "pwrite64":
			unsynced = c.end
		case c.file == database && sync && c.start > unsynced:
			unsynced = 0
		case c.file == wal && (len(data) == walHeader || c.name == "ftruncate"), strings.HasPrefix(c.name, "unlink") && data == wal:
			a.restarts++
			if unsynced > 0 {
				a.faults = append(a.faults, fmt.Sprintf("line %d drops the WAL before the database is synced", c.start))
			}
		case c.file == wal && c.name == "pwrite64":
			a.writes++
			for data != "" {
				if header == "" {
					header, data = data[:frameHeader], data[frameHeader:]
					continue
				}
				uncommitted = append(uncommitted, mark.FindAllString(data[:pageSize], -1)...)
				if endsCommit := header[4:8] != "\x00\x00\x00\x00"; endsCommit {
					for _, m := range uncommitted {
						if durable[m] == 0 && committed[m] == 0 {
							committed[m] = c.end
						}
					}
					uncommitted = nil
				}
				header, data = "", data[pageSize:]
			}
		case c.file == wal && sync:
			a.syncs++
			for m, written := range committed {
				if written < c.start {
					durable[m] = c.end
					delete(committed, m)
				}
			}
		}
	}
	for _, c := range answers {
		if m := mark.FindString(c.data()); m != "" {
			a.acknowledged++
			if durable[m] == 0 || durable[m] > c.start {
				a.faults = append(a.faults, fmt.Sprintf("line %d acknowledges %s before it is synced", c.start, m))
			}
		}
	}
	return a
}

func auditServer(t *testing.T, h *rig.Home, appends int) audit {
	const clients = 8
	a := auditTrace(traced(t, h, func() {
		server := h.Serve()
		var working sync.WaitGroup
		for client := range clients {
			working.Go(func() {
				for n := range appends / clients {
					_, err := server.Run(rig.State{}.Append(fmt.Sprint("s", client), fmt.Sprintf("mark-%d-%d", client, n), 1))
					assert.NoError(t, err)
				}
			})
		}
		working.Wait()
		server.Stop()
	}), h.Database())
	require.Equal(t, appends, a.acknowledged, "the trace must show every answer")
	return a
}

func TestTracedServerSyncsBeforeItAnswers(t *testing.T) {
	a := auditServer(t, rig.NewHome(t), rig.Size(2800, 4000))
	require.Empty(t, a.faults)
	require.Greater(t, a.restarts, 2, "the load must be enough to fill the WAL")
	require.Less(t, a.writes, 5*a.syncs, "a commit's pages are written together")
	t.Logf("%d acknowledgements, %d writes and %d syncs of the WAL, %d restarts of it", a.acknowledged, a.writes, a.syncs, a.restarts)
}

// The audit must object to the one setting that is documented to risk the last writes.
func TestTracedServerWithoutSyncsFailsTheAudit(t *testing.T) {
	h := rig.NewHome(t)
	require.NoError(t, os.Mkdir(h.Dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "config.toml"), []byte(`synchronous = "normal"`), 0o600))
	require.NotEmpty(t, auditServer(t, h, 16).faults)
}

// traceCommand returns a command's calls up to its answer.
func traceCommand(t *testing.T, h *rig.Home, op rig.Op) []call {
	calls := traced(t, h, func() {
		_, err := h.Run(op)
		require.NoError(t, err)
	})
	answer := slices.IndexFunc(calls, func(c call) bool { return c.name == "write" && strings.HasPrefix(c.file, "pipe:") })
	require.Positive(t, answer)
	return calls[:answer+1]
}

// requireInOrder requires calls that match, one after another, the patterns for "name file texts".
func requireInOrder(t *testing.T, calls []call, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		re := regexp.MustCompile(pattern)
		i := slices.IndexFunc(calls, func(c call) bool { return re.MatchString(c.name + " " + c.file + " " + strings.Join(c.texts, " ")) })
		require.NotEqual(t, -1, i, "no %s in its place among %q", pattern, patterns)
		calls = calls[i+1:]
	}
}

func TestTracedFirstCommandSyncsItsDirectories(t *testing.T) {
	h := rig.NewHome(t)
	calls := traceCommand(t, h, rig.State{}.Append("s", "mark-0-0", 1))
	a := auditTrace(calls, h.Database())
	require.Empty(t, a.faults)
	require.Equal(t, 1, a.acknowledged)
	requireInOrder(t, calls, `^mkdirat .*/store$`, `^f(data)?sync `+regexp.QuoteMeta(filepath.Dir(h.Dir))+` $`)
	requireInOrder(t, calls, `^pwrite64 \S*-wal `, `^f(data)?sync \S*/store $`)
	requireInOrder(t, calls, `^pwrite64 \S*-wal `, `^fdatasync \S*-wal $`)
}

func TestTracedBackupIsSyncedBeforeItIsNamed(t *testing.T) {
	h, u := rig.NewScene(t).Take(t)
	calls := traceCommand(t, h, u.State.Backup())
	requireInOrder(t, calls, `^f(data)?sync \S*partial-\d+ $`, `^rename.*partial.*\.db$`, `^f(data)?sync \S*/backups $`)
	requireInOrder(t, calls, `^mkdirat .*/backups$`, `^f(data)?sync \S*/store $`, `^rename`)
}

// A process that is killed on the point of syncing leaves a commit that the next
// one recovers. A retry then finds its work done and writes nothing, but is an
// acknowledgement all the same.
func TestTracedRetryOfAnUnsyncedCommitSyncsIt(t *testing.T) {
	scene := rig.NewScene(t)
	for n := 1; ; n++ {
		h, u := scene.Take(t)
		op := u.State.Append("u-full", "mark-0-0", 1)
		h.Under = []string{"strace", "-qq", "-o", os.DevNull, "-e", fmt.Sprintf("inject=fsync,fdatasync:signal=KILL:when=%d", n)}
		_, err := h.Run(op)
		require.ErrorIs(t, err, rig.ErrNoAnswer)
		wal, _ := os.ReadFile(h.Database() + "-wal")
		if !mark.Match(wal) {
			continue
		}
		// A command syncs as it closes the store, but a server answers before that.
		calls := traced(t, h, func() {
			server := h.Serve()
			answer, err := server.Run(op)
			require.NoError(t, err)
			require.Contains(t, string(answer), `"added":0`)
			server.Stop()
		})
		requireInOrder(t, calls, `^f(data)?sync \S*-wal $`, `(?s)^write .*mark-0-0`)
		return
	}
}
