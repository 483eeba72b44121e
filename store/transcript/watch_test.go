package transcript_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// watching is a watch under test.
type watching struct {
	host
	reports chan transcript.ImportReport
	stop    func()
}

// watch returns once the first import is done.
func (h host) watch(paths ...string) watching {
	ctx, cancel := context.WithCancel(h.ctx)
	w := watching{host: h, reports: make(chan transcript.ImportReport, 100)}
	var wg sync.WaitGroup
	wg.Go(func() {
		assert.NoError(h.t, transcript.Watch(ctx, h.Store, paths, transcript.WatchOptions{
			OnImport: func(r transcript.ImportReport) { w.reports <- r },
			OnError:  func(err error) { h.t.Error(err) },
		}))
	})
	w.stop = func() { cancel(); wg.Wait() }
	h.t.Cleanup(w.stop)
	w.next()
	return w
}

func (w watching) next() transcript.ImportReport {
	w.t.Helper()
	select {
	case r := <-w.reports:
		return r
	case <-time.After(time.Minute):
		require.FailNow(w.t, "the watch reported nothing")
		return transcript.ImportReport{}
	}
}

// await waits until a session's history is the given one, with nothing lost or refused on the way.
func (w watching) await(id string, want []string) {
	w.t.Helper()
	for {
		if _, err := w.Session(w.ctx, id); err == nil && assert.ObjectsAreEqual(want, w.historyTexts(id)) {
			return
		}
		r := w.next()
		require.Zero(w.t, r.Lost+r.Repaired+r.Refused(), "%+v", r)
	}
}

func TestWatchFollowsFilesAsTheyAreWritten(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t), t.TempDir()
	f := newClaudeFile(t, dir, 1).turns("a")
	w := h.watch(dir)
	assert.Equal(t, exchanges("a"), h.historyTexts(f.id))

	prompt, reply := f.record("user", `"content":"b"`), f.reply("re b")
	f.write(prompt + reply[:50])
	w.await(f.id, append(exchanges("a"), "b"))
	f.write(reply[50:])
	w.await(f.id, exchanges("a", "b"))

	fresh := newClaudeFile(t, filepath.Join(dir, "new", "project"), 2)
	first := fresh.record("user", `"content":"c"`)
	fresh.write(first[:50])
	w.await(f.turns("d").id, exchanges("a", "b", "d"))
	fresh.write(first[50:])
	w.await(fresh.id, []string{"c"})
	assert.Equal(t, 7, h.count("entries"))
}

func TestWatchLosesNothingToAFileThatIsCutReplacedOrSwept(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t), t.TempDir()
	f, marker := newClaudeFile(t, dir, 1).turns("a"), newClaudeFile(t, dir, 2)
	short := readText(t, f.path)
	whole := readText(t, f.turns("b").path)
	w := h.watch(dir)
	var marks []string
	settle := func() { // changes are taken in order, so the file's have been once the marker's are
		marks = append(marks, strings.Repeat("m", len(marks)+1))
		w.await(marker.turns(marks[len(marks)-1]).id, exchanges(marks...))
	}

	require.NoError(t, os.WriteFile(f.path, []byte(short), 0o600))
	settle()
	assert.Equal(t, exchanges("a", "b"), h.historyTexts(f.id))
	f.write(whole[len(short):])
	w.await(f.turns("c").id, exchanges("a", "b", "c"))
	assert.Len(t, h.tree(f.id), 6)

	require.NoError(t, os.WriteFile(f.path+".new", []byte(strings.ReplaceAll(whole, `b"`, `B"`)), 0o600))
	require.NoError(t, os.Rename(f.path+".new", f.path))
	w.await(f.id, exchanges("a", "B"))
	f.last = "0001-4"
	w.await(f.turns("d").id, exchanges("a", "B", "d"))

	require.NoError(t, os.Remove(f.path))
	settle()
	assert.Len(t, h.tree(f.id), 10)
}

func TestWatchLeavesARemovedSessionRemoved(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t), t.TempDir()
	before, during := newClaudeFile(t, dir, 1).turns("a"), newClaudeFile(t, dir, 2).turns("b")
	h.take(dir)
	require.NoError(t, h.DeleteSession(h.ctx, store.DeleteSessionParams{SessionID: before.id}))
	w := h.watch(dir)
	pruned, err := h.Prune(h.ctx, store.PruneParams{OlderThan: time.Hour})
	require.NoError(t, err)
	require.Len(t, pruned.Sessions, 1)

	before.turns("c")
	during.turns("d")
	w.await(newClaudeFile(t, dir, 3).turns("e").id, exchanges("e"))
	assert.Equal(t, 1, h.count("sessions"))
}

func TestWatchWaitsForARunningTurn(t *testing.T) {
	t.Parallel()
	h, dir := newHost(t), t.TempDir()
	w, f := h.watch(dir), newClaudeFile(t, dir, 1)
	f.now = time.Now
	turn, err := h.BeginTurn(h.ctx, store.BeginTurnParams{Session: store.CreateSessionParams{ID: "s"}, Agent: "claude", Prompt: "a"})
	require.NoError(t, err)
	other := newClaudeFile(t, dir, 2)

	f.title("") // before the turn knows its native id
	w.await(other.turns("x").id, exchanges("x"))
	require.NoError(t, h.RecordNativeID(h.ctx, turn.Token, f.id))
	f.turns("a")
	w.await(other.turns("y").id, exchanges("x", "y"))
	h.endTurn(turn, "a")
	f.turns("b")
	w.await("s", exchanges("a", "b"))
	assert.Equal(t, 2, h.count("sessions"))
}

func TestHomesHeedTheAgentsVariables(t *testing.T) {
	user, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("HOME", user)
	for value, want := range map[string]transcript.Home{
		"":        {Program: "Claude Code", Path: filepath.Join(user, ".claude", "projects")},
		elsewhere: {Program: "Claude Code", Path: filepath.Join(elsewhere, "projects"), Exists: true},
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(elsewhere, "projects"), 0o700))
		t.Setenv("CLAUDE_CONFIG_DIR", value)
		homes, err := transcript.Homes(transcript.FormatClaude)
		require.NoError(t, err)
		assert.Contains(t, homes, want)
	}
}
