package store

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/store/agent"
)

const (
	claudeLogin = `{"claudeAiOauth":{"accessToken":"made-up-access","refreshToken":"made-up-refresh","expiresAt":1800000000000}}`
	codexLogin  = `{"OPENAI_API_KEY": "made-up-key"}`
)

// writeTree writes files, given by path and content, under dir.
func writeTree(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// readTree is the reverse of writeTree.
func readTree(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			files[name] = string(must(os.ReadFile(filepath.Join(dir, name)))(t))
		}
		return err
	}))
	return files
}

func newUserHome(t testing.TB) string {
	return writeTree(t, t.TempDir(), map[string]string{
		".claude/.credentials.json": claudeLogin,
		".claude/settings.json":     `{"theme":"dark","cleanupPeriodDays":7}`,
		".claude/projects/a.jsonl":  "the user's own",
		".codex/auth.json":          codexLogin,
		".codex/config.toml":        `model = "m"`,
		".codex/state_5.sqlite":     "the user's own",
	})
}

// newInstanceStore returns a store with a session "s", for a user who is logged in.
func newInstanceStore(t testing.TB) *Store {
	s := openAt(t, blank.Home(t), Options{SyncNormal: true, UserHome: newUserHome(t)})
	say(t, s, "s", "hello")
	return s
}

func instanceOf(agentName, id, session string) PrepareInstanceParams {
	spec, _ := agent.Preset(agentName)
	return PrepareInstanceParams{Agent: spec, ID: id, SessionID: session}
}

func prepareInstance(t testing.TB, s *Store, agentName, id, session string) PreparedInstance {
	t.Helper()
	return must(s.PrepareInstance(t.Context(), instanceOf(agentName, id, session)))(t)
}

func instancesOf(t testing.TB, s *Store, session string) []Instance {
	t.Helper()
	return must(s.ListInstances(t.Context(), ListInstancesParams{SessionID: session}))(t).Instances
}

// requireSettled checks that rows and directories agree, and returns how many there are.
func requireSettled(t testing.TB, s *Store) int {
	t.Helper()
	require.Equal(t, strayInstances{Unknown: []string{}, Missing: []string{}}, must(s.strayInstances(t.Context()))(t))
	require.Zero(t, countRows(t, s, `v_instances WHERE state <> 'ready'`))
	return countRows(t, s, "v_instances")
}

func TestPrepareCopiesOnlyAuthFiles(t *testing.T) {
	s := newInstanceStore(t)
	before := readTree(t, s.userHome)
	got := prepareInstance(t, s, "claude", "one", "s")

	dir := filepath.Join(s.Home(), "instances", "one")
	assert.Equal(t, dir, got.Dir)
	assert.Equal(t, map[string]string{
		".claude/.credentials.json": strings.Replace(claudeLogin, "made-up-refresh", "", 1),
		".claude/settings.json":     "{\n  \"cleanupPeriodDays\": 3650\n}\n",
	}, readTree(t, dir))
	for name, mode := range map[string]fs.FileMode{".": 0o700, ".claude": 0o700, ".claude/.credentials.json": 0o600} {
		assert.Equal(t, mode, must(os.Stat(filepath.Join(dir, name)))(t).Mode().Perm(), name)
	}
	assert.Equal(t, map[string]string{"CLAUDE_CONFIG_DIR": dir + "/.claude"}, got.Env)
	assert.Equal(t, []string{"-v", dir + "/.claude:/root/.claude", "-e", "CLAUDE_CONFIG_DIR=/root/.claude"}, got.DockerArgs)
	assert.Equal(t, time.Unix(1800000000, 0).UTC(), got.ExpiresAt)
	assert.True(t, got.Created && got.Copied[0].RefreshTokenBlanked)
	assert.Equal(t, got.Instance, must(s.Instance(t.Context(), "one"))(t))
	assert.Equal(t, before, readTree(t, s.userHome))
}

func TestPrepareFollowsTheLayout(t *testing.T) {
	s := newInstanceStore(t)
	p := instanceOf("claude", "", "")
	p.Agent.PlainCopy, p.Agent.CopyConfig = true, true
	files := readTree(t, must(s.PrepareInstance(t.Context(), p))(t).Dir)
	assert.JSONEq(t, claudeLogin, files[".claude/.credentials.json"])
	assert.JSONEq(t, `{"theme":"dark","cleanupPeriodDays":3650}`, files[".claude/settings.json"])

	p.Agent = agent.Spec{Name: "own", Layout: agent.Layout{SessionDir: "{home}/.a/b", Target: "/state:1", AuthFiles: []string{"~/.a/key"}}}
	own := must(s.PrepareInstance(t.Context(), p))(t)
	assert.DirExists(t, own.Dir+"/.a/b")
	assert.Equal(t, []string{"--mount", "type=bind,source=" + own.Dir + "/.a/b,target=/state:1"}, own.DockerArgs)
	assert.Equal(t, []string{s.userHome + "/.a/key"}, own.Missing)

	assert.Empty(t, prepareInstance(t, s, "auggie", "", "").Mounts)
}

func TestPrepareAgainKeepsStateAndRefreshesAuth(t *testing.T) {
	s := newInstanceStore(t)
	first := prepareInstance(t, s, "codex", "", "s")
	writeTree(t, first.Dir, map[string]string{".codex/state_5.sqlite": "threads"})
	stopped := must(s.StopInstance(t.Context(), StopInstanceParams{ID: first.ID, Reason: "backend shutdown"}))(t)
	assert.NotZero(t, stopped.StoppedAt)
	writeTree(t, s.userHome, map[string]string{".codex/auth.json": "renewed"})

	again := prepareInstance(t, s, "codex", "", "s")
	assert.Equal(t, first.ID, again.ID)
	assert.False(t, again.Created)
	assert.Zero(t, again.StoppedAt)
	assert.Equal(t, map[string]string{".codex/state_5.sqlite": "threads", ".codex/auth.json": "renewed"}, readTree(t, again.Dir))
}

func TestConcurrentPreparesShareOneInstance(t *testing.T) {
	s := newInstanceStore(t)
	shared := instanceOf("codex", "", "")
	shared.Shared, shared.Agent.Name = true, "My Agent/1"
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			assert.NoError(t, errOf(s.PrepareInstance(t.Context(), instanceOf("codex", "", "s"))))
			assert.NoError(t, errOf(s.PrepareInstance(t.Context(), shared)))
			assert.NoError(t, s.Sweep(t.Context()))
		})
	}
	wg.Wait()
	assert.Equal(t, 2, requireSettled(t, s))
	assert.Empty(t, must(os.ReadDir(filepath.Join(s.Home(), home.LocksDir)))(t))
}

func TestInstanceIDsCannotReachAnotherDirectory(t *testing.T) {
	s := newInstanceStore(t)
	say(t, s, "other", "hello")
	prepareInstance(t, s, "codex", "one", "s")
	for _, id := range []string{".", "..", "a/b", `a\b`, "../one", "/tmp", "one.", "one ", "-x", "é", "a\x00", "a\n", strings.Repeat("a", 129)} {
		assert.ErrorIs(t, errOf(s.PrepareInstance(t.Context(), instanceOf("codex", id, ""))), ErrInvalid, id)
		assert.ErrorIs(t, errOf(s.StopInstance(t.Context(), StopInstanceParams{ID: id, Destroy: true})), ErrInvalid, id)
	}
	for _, p := range []PrepareInstanceParams{instanceOf("codex", "ONE", ""), instanceOf("claude", "one", ""), instanceOf("codex", "one", "other")} {
		assert.ErrorIs(t, errOf(s.PrepareInstance(t.Context(), p)), ErrConflict)
	}
	assert.ErrorIs(t, errOf(s.StopInstance(t.Context(), StopInstanceParams{ID: "ONE", Destroy: true})), ErrNotFound)
	assert.ErrorIs(t, errOf(s.PrepareInstance(t.Context(), instanceOf("codex", "two", "none"))), ErrNotFound)
	assert.Equal(t, 1, requireSettled(t, s))
}

func TestWhatDestroysAnInstance(t *testing.T) {
	s := newInstanceStore(t)
	stop := func(p StopInstanceParams) string {
		instance := prepareInstance(t, s, "codex", "", "s")
		p.ID = instance.ID
		must(s.StopInstance(t.Context(), p))(t)
		return instance.Dir
	}
	for _, reason := range []string{"", "stale execution cleanup", "task deleted by mistake"} {
		assert.DirExists(t, stop(StopInstanceParams{Reason: reason}))
	}
	require.Len(t, destructiveReasons, 8)
	for _, reason := range destructiveReasons {
		assert.NoDirExists(t, stop(StopInstanceParams{Reason: " " + strings.ToUpper(reason) + "\n"}))
	}
	assert.NoDirExists(t, stop(StopInstanceParams{Destroy: true}))

	must(s.CreateSession(t.Context(), CreateSessionParams{ID: "child", OwnerID: "s"}))(t)
	prepareInstance(t, s, "codex", "unrelated", "")
	for _, end := range []func() error{
		func() error { return errOf(s.ArchiveSession(t.Context(), "s")) },
		func() error { return s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "s"}) },
	} {
		prepareInstance(t, s, "codex", "", "s")
		prepareInstance(t, s, "claude", "", "child")
		require.NoError(t, end())
		assert.Equal(t, 1, requireSettled(t, s))
	}
}

func TestPrepareAndDestroyFollowNoSymlink(t *testing.T) {
	s := newInstanceStore(t)
	before := readTree(t, s.userHome)
	dir := prepareInstance(t, s, "claude", "one", "").Dir
	require.NoError(t, os.RemoveAll(dir+"/.claude"))
	for _, name := range []string{".claude", "link"} {
		require.NoError(t, os.Symlink(s.userHome+"/.claude", filepath.Join(dir, name)))
	}
	mount := prepareInstance(t, s, "claude", "one", "").Mounts[0].Source
	assert.True(t, must(os.Lstat(mount))(t).IsDir())
	must(s.StopInstance(t.Context(), StopInstanceParams{ID: "one", Destroy: true}))(t)
	assert.Equal(t, before, readTree(t, s.userHome))
}

func TestUnknownDirectoriesAreReportedAndKept(t *testing.T) {
	s := newInstanceStore(t)
	require.NoError(t, os.RemoveAll(prepareInstance(t, s, "codex", "lost", "").Dir))
	old := writeTree(t, filepath.Join(s.Home(), "instances", "old"), map[string]string{"state": "kept"})
	require.NoError(t, s.Sweep(t.Context()))
	assert.Equal(t, strayInstances{Unknown: []string{old}, Missing: []string{"lost"}}, must(s.strayInstances(t.Context()))(t))

	unset := failAtStep("copy an instance's auth files")
	assert.Error(t, errOf(s.PrepareInstance(t.Context(), instanceOf("codex", "old", ""))))
	unset()
	prepareInstance(t, s, "codex", "lost", "")
	assert.Equal(t, "kept", readTree(t, prepareInstance(t, s, "codex", "old", "").Dir)["state"])
	assert.Equal(t, 2, requireSettled(t, s))
}

// failAtStep fails every step whose name contains text.
func failAtStep(text string) (unset func()) {
	return failpoint.Set(func(step string) error {
		if strings.Contains(step, text) {
			return errors.New("made to fail")
		}
		return nil
	})
}

func TestForkSeedsItsOwnInstances(t *testing.T) {
	s := newInstanceStore(t)
	must(s.CreateSession(t.Context(), CreateSessionParams{ID: "child", OwnerID: "s"}))(t)
	prepareInstance(t, s, "claude", "", "child")
	source := prepareInstance(t, s, "codex", "", "s")
	writeTree(t, source.Dir, map[string]string{".codex/state_5.sqlite": "threads"})
	writeTree(t, s.userHome, map[string]string{".codex/auth.json": "renewed"})

	for range 2 {
		must(s.Fork(t.Context(), ForkParams{SourceID: "s", ID: "f", Key: "retry"}))(t)
	}
	own := instancesOf(t, s, "f")
	require.Len(t, own, 1)
	assert.Equal(t, map[string]string{".codex/auth.json": "renewed"}, readTree(t, own[0].Dir))
	assert.Equal(t, 1, countRows(t, s, `v_instances i JOIN v_sessions s ON s.id = i.session_id WHERE s.owner_id = 'f' AND i.agent = 'claude'`))

	// A fork from before the child began leaves out the child and its instance.
	must(s.Fork(t.Context(), ForkParams{SourceID: "s", Turn: new(int64(0))}))(t)
	assert.Equal(t, 5, requireSettled(t, s))
}

func TestFailuresLeaveNothingAndLeakNoCredential(t *testing.T) {
	var logged bytes.Buffer
	s := openAt(t, blank.Home(t), Options{SyncNormal: true, UserHome: newUserHome(t), Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	say(t, s, "s", "hello")
	withKey := instanceOf("claude", "", "s")
	withKey.Agent.Env = map[string]string{"ANTHROPIC_API_KEY": "made-up-env"}
	must(s.PrepareInstance(t.Context(), withKey))(t)
	prepareInstance(t, s, "codex", "", "s")
	fails := func(err error) {
		t.Helper()
		require.Error(t, err)
		logged.WriteString(err.Error())
		assert.Equal(t, 2, requireSettled(t, s))
		assert.Equal(t, 1, countRows(t, s, "sessions"))
	}
	attempt := func() {
		fails(errOf(s.Fork(t.Context(), ForkParams{SourceID: "s"})))
		fails(errOf(s.PrepareInstance(t.Context(), instanceOf("codex", "new", ""))))
	}

	fails(errOf(s.Fork(t.Context(), ForkParams{SourceID: "s", ID: "s"})))
	for _, step := range []string{"INSERT INTO instances", "make an instance's directory", "copy an instance's auth files", "SET state = 'ready'"} {
		unset := failAtStep(step)
		attempt()
		unset()
	}
	auth := filepath.Join(s.userHome, ".codex/auth.json")
	require.NoError(t, errors.Join(os.Remove(auth), os.Mkdir(auth, 0o700)))
	attempt()

	unset := failAtStep("remove an instance's directory")
	must(s.ArchiveSession(t.Context(), "s"))(t)
	unset()
	assert.Equal(t, 2, countRows(t, s, `v_instances WHERE state = 'condemned'`))
	assert.Contains(t, logged.String(), "left for the next sweep")
	require.NoError(t, s.Sweep(t.Context()))
	assert.Zero(t, requireSettled(t, s))

	assert.NotContains(t, logged.String(), "made-up")
	files := readTree(t, s.Home())
	assert.Contains(t, files[home.DatabaseFile]+files[home.DatabaseFile+"-wal"], ".codex/auth.json")
	for name, content := range files {
		assert.Zero(t, strings.Count(content, "made-up"), name)
	}
}
