//go:build unix

package store

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
)

// killedCalls are made on a session "s" that has a file and an instance "one".
var killedCalls = map[string]func(context.Context, *Store) error{
	"prepare": func(ctx context.Context, s *Store) error {
		return errOf(s.PrepareInstance(ctx, instanceOf("claude", "two", "s")))
	},
	"fork": func(ctx context.Context, s *Store) error {
		return errOf(s.Fork(ctx, ForkParams{SourceID: "s", ID: "f"}))
	},
	"archive": func(ctx context.Context, s *Store) error { return errOf(s.ArchiveSession(ctx, "s")) },
	"put": func(ctx context.Context, s *Store) error {
		return errOf(s.PutFile(ctx, PutFileParams{SessionID: "s", Path: "big", Content: io.LimitReader(zeros{}, sliceBytes+1)}))
	},
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

// dieAtStep makes a call in a process that kills itself at the nth step.
func dieAtStep(t *testing.T, call string) {
	s := openAt(t, os.Getenv("KILLED_HOME"), Options{SyncNormal: true, UserHome: os.Getenv("HOME")})
	left := must(strconv.Atoi(os.Getenv("KILLED_STEP")))(t)
	defer failpoint.Set(func(step string) error {
		if call == "put" && step != "COMMIT" && step != failpoint.Committed {
			return nil // it has many statements, and nothing outside the database
		}
		left--
		if left == 0 {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return nil
	})()
	require.NoError(t, killedCalls[call](t.Context(), s))
}

func TestRowsAndDirectoriesAgreeAfterAKillAtEachStep(t *testing.T) {
	if call := os.Getenv("KILLED_CALL"); call != "" {
		dieAtStep(t, call)
		return
	}
	t.Parallel() // only the child sets a failpoint
	test := t.Name()
	for call := range killedCalls {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			clock := &clock{now: time.Now().Add(2 * uploadLife)}
			s := openAt(t, t.TempDir(), Options{SyncNormal: true, UserHome: newUserHome(t), Now: clock.Now})
			outcomes := map[bool]int{}
			for step, killed := 1, true; killed; step++ {
				say(t, s, "s", "hello")
				putText(t, s, "s", "plan", "text")
				prepareInstance(t, s, "codex", "one", "s")

				child := exec.CommandContext(t.Context(), must(os.Executable())(t), "-test.run=^"+test+"$")
				child.Env = []string{"HOME=" + s.userHome, "KILLED_HOME=" + s.Home(), "KILLED_CALL=" + call, "KILLED_STEP=" + strconv.Itoa(step), "GORACE=atexit_sleep_ms=0"}
				output, err := child.CombinedOutput()
				killed = child.ProcessState.ExitCode() == -1
				if !killed {
					require.NoError(t, err, "%s", output)
				}

				// An open and a sweep must each be enough.
				if step%2 == 0 {
					require.NoError(t, must(Open(t.Context(), s.Home(), Options{}))(t).Close())
				} else {
					require.NoError(t, s.Sweep(t.Context()))
				}
				outcomes[requireAllOrNothing(t, s, call)]++

				for _, id := range []string{"s", "f"} {
					require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: id, MissingOK: true}))
				}
				require.NoError(t, s.Sweep(t.Context()))
				require.Zero(t, requireSettled(t, s))
				requireNoContent(t, s)
			}
			require.Greater(t, outcomes[false], 1, "kills before the commit")
			require.Greater(t, outcomes[true], 1, "kills after it")
		})
	}
}

// requireAllOrNothing reports whether a call took effect, having checked that it did so wholly or not at all.
func requireAllOrNothing(t *testing.T, s *Store, call string) (done bool) {
	instances := requireSettled(t, s)
	for _, instance := range instancesOf(t, s, "") {
		require.NotEmpty(t, instance.SessionID)
		require.Len(t, readTree(t, instance.Dir), map[string]int{"codex": 1, "claude": 2}[instance.Agent])
	}
	switch call {
	case "prepare":
		done = instances == 2
	case "fork":
		done = countRows(t, s, "sessions") == 2
		require.Equal(t, countRows(t, s, "sessions"), instances)
		require.Equal(t, instances, countRows(t, s, "files"))
	case "archive":
		done = must(s.Session(t.Context(), "s"))(t).Archived
		require.Equal(t, done, instances == 0)
	case "put":
		var big string
		big, done = filesOf(t, s, "s")["big"]
		require.Equal(t, done, len(big) == sliceBytes+1)
	}
	return done
}
