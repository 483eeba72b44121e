//go:build unix

package crash

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// queueSteps is more than the steps that a server takes for the turns below.
const queueSteps = 300

var messageMark = regexp.MustCompile(`message-\d`)

// TestAServerKilledAmongDetachedTurns kills a server at a step of its work on a queue, and starts another.
// Each message is then answered or marked interrupted, and none was given to the agent twice.
func TestAServerKilledAmongDetachedTurns(t *testing.T) {
	t.Parallel()
	for _, n := range sampleSteps(4) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h, runs := rig.NewHome(t), filepath.Join(t.TempDir(), "runs")
			ids := queueMessages(t, h, runs)
			killServer(t, h, n, ids)
			s := finishQueue(t, h, ids)

			log, err := os.ReadFile(runs)
			require.NoError(t, err)
			ran := messageMark.FindAllString(string(log), -1)
			assert.Len(t, slices.Compact(slices.Sorted(slices.Values(ran))), len(ran), "a message was run twice: %v", ran)
			results, err := s.ListUndelivered(t.Context(), store.ListUndeliveredParams{})
			require.NoError(t, err)
			require.Len(t, results.Turns, len(ids))
			last, interrupted := map[string]string{}, 0
			for _, turn := range results.Turns {
				assert.Greater(t, turn.MessageID, last[turn.Channel])
				last[turn.Channel] = turn.MessageID
				assert.Equal(t, 1, turn.Attempts)
				if turn.Outcome == store.TurnInterrupted {
					interrupted++
					continue
				}
				assert.Equal(t, store.TurnDone, turn.Outcome, turn.Error)
				assert.Equal(t, turn.MessageID, strings.TrimSpace(turn.Reply))
			}
			assert.LessOrEqual(t, interrupted, len(last), "only a running turn is interrupted")
			require.Empty(t, h.Examine(s).Damage())
			t.Logf("%d interrupted", interrupted)
		})
	}
}

func sampleSteps(n int) []int {
	steps := make([]int, queueSteps)
	for i := range steps {
		steps[i] = i + 1
	}
	return rig.Sample(steps, n)
}

// queueMessages queues turns in two channels, for an agent that adds each message to the file runs.
func queueMessages(t *testing.T, h *rig.Home, runs string) (ids []string) {
	s := h.Open()
	config := fmt.Sprintf("[agents.log]\ncommand = ['/bin/sh', '-c', 'grep -o \"message-[0-9]\" | tail -n 1 | tee -a \"$0\"', %q]\n", runs)
	require.NoError(t, os.WriteFile(filepath.Join(h.Dir, "config.toml"), []byte(config), 0o600))
	for i := range 6 {
		message := fmt.Sprint("message-", i)
		queued, err := s.QueueTurn(t.Context(), store.QueueTurnParams{BeginTurnParams: store.BeginTurnParams{
			Target: store.Target{Channel: fmt.Sprint(i % 2)}, Prompt: message, MessageID: message, Agent: "log",
		}})
		require.NoError(t, err)
		ids = append(ids, queued.TurnID)
	}
	require.NoError(t, s.Close())
	return ids
}

// killServer runs a server until it dies at its step, or has no more turns to run and is killed then.
func killServer(t *testing.T, h *rig.Home, step int, ids []string) {
	s := h.Open()
	cmd := h.KillAt(step).Command("serve", "--listen", "127.0.0.1:0")
	require.NoError(t, cmd.Start())
	alive, died := context.WithCancel(t.Context())
	go func() {
		_ = cmd.Wait() // its state is read below
		died()
	}()
	awaitTurns(alive, s, ids)
	_ = cmd.Process.Kill() // it may be dead already
	<-alive.Done()
	require.True(t, rig.Killed(cmd))
	require.NoError(t, s.Close())
}

// finishQueue has another server run what a killed one left, and returns the store.
func finishQueue(t *testing.T, h *rig.Home, ids []string) *store.Store {
	later, err := h.TryOpen(time.Minute) // when the leases have expired
	require.NoError(t, err)
	require.NoError(t, later.Sweep(t.Context()))
	require.NoError(t, later.Close())
	server, s := h.Serve(), h.Open()
	awaitTurns(t.Context(), s, ids)
	server.Stop()
	return s
}

// awaitTurns returns once the turns have ended, or ctx has, or after a minute. It allows each tool call meanwhile.
func awaitTurns(ctx context.Context, s *store.Store, ids []string) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ctx.Err() == nil {
		results, _ := s.ListUndelivered(ctx, store.ListUndeliveredParams{})
		if len(results.Turns) == len(ids) {
			return
		}
		pending, _ := s.ListApprovals(ctx, store.ListApprovalsParams{})
		for _, a := range pending.Approvals {
			_, _ = s.DecideApproval(ctx, store.DecideApprovalParams{ID: a.ID, Decision: store.DecisionAllow}) // its turn may have just ended
		}
		time.Sleep(10 * time.Millisecond)
	}
}
