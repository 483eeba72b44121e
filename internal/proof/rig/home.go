//go:build unix

package rig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// Login is the made-up auth file that every instance must hold.
const Login = `{"OPENAI_API_KEY": "made-up-key"}`

// Home is a store's home, and the scratch user and temporary directories of the processes that use it.
type Home struct {
	Dir, User, Temp string
	// Under is a command to run each process under, such as strace.
	Under []string

	t   *testing.T
	env []string
}

// NewHome returns a home that does not exist yet.
func NewHome(t *testing.T) *Home {
	root := t.TempDir()
	h := &Home{t: t, Dir: filepath.Join(root, "store"), User: filepath.Join(root, "user"), Temp: filepath.Join(root, "tmp")}
	require.NoError(t, os.Mkdir(h.Temp, 0o700))
	require.NoError(t, os.MkdirAll(filepath.Join(h.User, ".codex"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(h.User, ".codex", "auth.json"), []byte(Login), 0o600))
	return h
}

// Clone copies a home that nothing has open.
func (h *Home) Clone(t *testing.T) *Home {
	clone := NewHome(t)
	require.NoError(t, copyPrivate(h.Dir, clone.Dir))
	return clone
}

// MoveTo goes on in another directory, with a copy of what the home holds.
func (h *Home) MoveTo(dir string) {
	if _, err := os.Stat(h.Dir); err == nil {
		require.NoError(h.t, copyPrivate(h.Dir, dir))
	}
	h.Dir = dir
}

func copyPrivate(from, to string) error {
	return filepath.WalkDir(from, func(path string, e fs.DirEntry, err error) error {
		copied := to + strings.TrimPrefix(path, from)
		if err != nil || e.IsDir() {
			return cmp.Or(err, os.Mkdir(copied, 0o700))
		}
		content, err := os.ReadFile(path)
		return cmp.Or(err, os.WriteFile(copied, content, 0o600))
	})
}

// Database is the path of the database file.
func (h *Home) Database() string { return filepath.Join(h.Dir, "stemma.db") }

// TryOpen opens the home in this process. The store's clock runs ahead by later.
func (h *Home) TryOpen(later time.Duration) (*store.Store, error) {
	s, err := store.Open(h.t.Context(), h.Dir, store.Options{
		SyncNormal: true, UserHome: h.User, Now: func() time.Time { return time.Now().Add(later) },
	})
	if err == nil {
		h.t.Cleanup(func() { _ = s.Close() }) // a test that cares closes it itself
	}
	return s, err
}

// Open opens the home in this process, until it is closed or the test ends.
func (h *Home) Open() *store.Store {
	s, err := h.TryOpen(0)
	require.NoError(h.t, err)
	return s
}

// KillAt makes each process kill itself at its nth step.
func (h *Home) KillAt(n int) *Home { return h.with(envKill, strconv.Itoa(n)) }

// AsUser makes each process give up root for a user id.
func (h *Home) AsUser(uid int) *Home { return h.with(envUser, strconv.Itoa(uid)) }

func (h *Home) with(name, value string) *Home {
	changed := *h
	changed.env = []string{name + "=" + value}
	return &changed
}

// Steps runs an operation as a command, and returns the steps that it took.
func (h *Home) Steps(op Op) []string {
	list := filepath.Join(h.User, "steps")
	_, err := h.with(envSteps, list).Run(op)
	require.NoError(h.t, err)
	steps, err := os.ReadFile(list)
	require.NoError(h.t, err)
	return strings.Split(string(steps), "\n")
}

// Command returns a stemma command on the home, with none of this process's environment.
func (h *Home) Command(args ...string) *exec.Cmd {
	program, err := os.Executable()
	require.NoError(h.t, err)
	if *binary != "" && h.env == nil {
		program = *binary
	}
	argv := append(append(append([]string{}, h.Under...), program, "--json"), args...)
	cmd := exec.CommandContext(h.t.Context(), argv[0], argv[1:]...)
	cmd.Env = append([]string{envChild + "=1", "STEMMA_HOME=" + h.Dir, "HOME=" + h.User, "TMPDIR=" + h.Temp, "GORACE=atexit_sleep_ms=0"}, h.env...)
	return cmd
}

// Run runs an operation as a command, and returns what it printed.
func (h *Home) Run(op Op) ([]byte, error) { return h.RunUntil(nil, op) }

// RunUntil is Run, but kills the command once kill is closed.
func (h *Home) RunUntil(kill <-chan struct{}, op Op) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := h.Command(op.Args...)
	if op.Tree != nil {
		cmd.Args = append(cmd.Args, h.writeTree(op.Tree))
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(op.Stdin), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-kill:
			_ = cmd.Process.Kill() // it may just have ended
		case <-ended:
		}
	}()
	switch err := cmd.Wait(); {
	case err == nil:
		return stdout.Bytes(), nil
	case Killed(cmd):
		return nil, ErrNoAnswer
	}
	return nil, &Refusal{Status: cmd.ProcessState.ExitCode(), Detail: stderr.String()}
}

func (h *Home) writeTree(files map[string]string) string {
	dir := filepath.Join(h.User, "tree")
	for name, content := range files {
		require.NoError(h.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(h.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// Killed reports whether SIGKILL ended a command.
func Killed(cmd *exec.Cmd) bool {
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == syscall.SIGKILL
}

// ErrNoAnswer means that the process died before it had answered.
var ErrNoAnswer = errors.New("no answer")

// Refusal is an answer that is an error.
type Refusal struct {
	Status int    // the HTTP status, or the exit code
	Code   string // over HTTP only
	Detail string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d %s: %s", r.Status, r.Code, r.Detail) }

// Recover opens the home as the next process would, on the day after: every
// lease has run out. It sweeps, and requires that doctor then finds nothing and
// that no stray file is left.
func (h *Home) Recover() *store.Store {
	s, err := h.TryOpen(24 * time.Hour)
	require.NoError(h.t, err)
	require.Empty(h.t, h.Examine(s).Damage(), "before the sweep")
	require.NoError(h.t, s.Sweep(h.t.Context()))
	for _, f := range h.Examine(s).Findings {
		require.Equal(h.t, "filesystem", f.Check, "after the sweep: %s", f.Problem) // low space is the machine's affair
	}
	for _, pattern := range []string{filepath.Join(h.Temp, "*"), filepath.Join(h.Dir, ".*"), filepath.Join(h.Dir, "backups", ".*"), filepath.Join(h.Dir, "locks", "*")} {
		left, err := filepath.Glob(pattern)
		require.NoError(h.t, err)
		require.Empty(h.t, left, "files left after the sweep")
	}
	return s
}

// Examine runs doctor.
func (h *Home) Examine(s *store.Store) store.Checkup {
	checkup, err := s.Doctor(h.t.Context(), store.DoctorParams{})
	require.NoError(h.t, err)
	return checkup
}
