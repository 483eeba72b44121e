//go:build linux

package concurrency

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

func descriptors(t *testing.T) (open []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil { // the listing's own has gone
			open = append(open, target)
		}
	}
	return open
}

func TestNothingOutlivesAStore(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would hide a leak
	h := rig.NewHome(t)
	before, running := descriptors(t), goleak.IgnoreCurrent()
	for round := range rig.Size(1, 20) {
		s := h.Open()
		giveUpOnCalls(t, s, round)
		giveUpOnAgents(t, s)
		closeUnderCalls(t, s)

		goleak.VerifyNone(t, running)
		assert.Subset(t, before, descriptors(t))
		_, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		require.ErrorIs(t, err, unix.ECHILD, "a child process is left")
	}
}

// calls each hold something while they work: a connection, a file, a lock or a place in a queue.
func calls(s *store.Store) []func(context.Context) error {
	const endless = `WITH RECURSIVE n (i) AS (SELECT count(*) FROM v_sessions UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n`
	return []func(context.Context) error{
		func(ctx context.Context) error {
			return errOf(s.Query(ctx, store.QueryParams{SQL: endless, Timeout: 20 * time.Millisecond}))
		},
		func(ctx context.Context) error { return errOf(s.Search(ctx, store.SearchParams{Query: "hello"})) },
		func(ctx context.Context) error { return errOf(s.Backup(ctx, store.BackupParams{})) },
		func(ctx context.Context) error { return errOf(s.Doctor(ctx, store.DoctorParams{})) },
		func(ctx context.Context) error { return errOf(s.Prune(ctx, store.PruneParams{Keep: 2})) },
		func(ctx context.Context) error { return errOf(s.Fork(ctx, store.ForkParams{SourceID: "held"})) },
		func(ctx context.Context) error {
			return errOf(s.PutFile(ctx, store.PutFileParams{SessionID: "held", Path: "f", Content: strings.NewReader("content")}))
		},
		func(ctx context.Context) error {
			return errOf(s.BeginTurn(ctx, store.BeginTurnParams{Target: store.Target{SessionID: "held"}, Prompt: "waits"}))
		},
		func(ctx context.Context) error {
			return errOf(s.ClaimFires(ctx, store.ClaimFiresParams{Wait: time.Hour}))
		},
		func(ctx context.Context) error {
			for _, err := range s.FollowHistory(ctx, store.HistoryParams{SessionID: "held"}) {
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func errOf[T any](_ T, err error) error { return err }

// giveUpOnCalls cancels each call at random moments. How far it had got does not matter.
func giveUpOnCalls(t *testing.T, s *store.Store, round int) {
	if round == 0 {
		require.NoError(t, errOf(s.BeginTurn(t.Context(), store.BeginTurnParams{Session: store.CreateSessionParams{ID: "held"}, Prompt: "hello", Lease: time.Hour})))
		require.NoError(t, errOf(s.PrepareInstance(t.Context(), store.PrepareInstanceParams{SessionID: "held", Agent: fakeagent.New(t, "codex").Spec})))
	}
	random := rig.Rand(round)
	for range 8 {
		var group sync.WaitGroup
		for _, call := range calls(s) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(1<<random.IntN(17)))*time.Microsecond)
			group.Go(func() { defer cancel(); _ = call(ctx) })
		}
		group.Wait()
	}
}

// giveUpOnAgents lets a one-shot agent and an ACP agent answer, crash, and hang until it is cancelled.
func giveUpOnAgents(t *testing.T, s *store.Store) {
	for _, kind := range []string{"claude", "copilot"} {
		fake := fakeagent.New(t, kind)
		r := runner.New(s, runner.Options{DefaultAgent: kind, LookupAgent: func(string) (agent.Spec, error) { return fake.Spec, nil }})
		for prompt, fails := range map[string]bool{"hello": false, "CRASH": true, "HANG": true} {
			ctx, cancel := context.WithCancel(t.Context())
			_, err := r.Run(ctx, runner.Params{Prompt: prompt, OnEvent: func(e runner.Event) {
				if prompt == "HANG" && e.Type == runner.EventText {
					cancel()
				}
			}})
			cancel()
			assert.Equal(t, fails, err != nil, "%s %s: %v", kind, prompt, err)
		}
		r.Close()
	}
}

// closeUnderCalls closes the store while calls are at work, or would wait for ever.
func closeUnderCalls(t *testing.T, s *store.Store) {
	var group sync.WaitGroup
	for _, call := range calls(s) {
		group.Go(func() { _ = call(t.Context()) })
	}
	require.NoError(t, s.Sweep(t.Context()))
	require.NoError(t, s.Close())
	group.Wait()
}
