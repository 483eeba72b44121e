//go:build linux

package concurrency

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

const writers = 8

func appendsEach() int { return rig.Size(50, 2500) }
func turnsEach() int   { return rig.Size(3, 50) }

// writeFlatOut appends to one session, and beside that queues for turns in
// another. It syncs each commit, and returns how long each append took.
func writeFlatOut(ctx context.Context, start func()) (waits []time.Duration, _ error) {
	start() // so that they also race to create the home
	s, err := store.Open(ctx, *home, store.Options{})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var group errgroup.Group
	group.Go(func() error {
		for i := range appendsEach() {
			began := time.Now()
			if _, err := s.Append(ctx, store.AppendParams{SessionID: "log", Create: true, Entries: []store.Entry{store.UserMessage(fmt.Sprint(*number, i))}}); err != nil {
				return err
			}
			waits = append(waits, time.Since(began))
		}
		return nil
	})
	group.Go(func() error {
		for i := range turnsEach() {
			text := fmt.Sprint(*number, i)
			turn, err := s.BeginTurn(ctx, store.BeginTurnParams{Target: store.Target{Channel: "room"}, Prompt: text, Lease: time.Hour})
			if err == nil {
				_, err = s.EndTurn(ctx, store.EndTurnParams{Token: turn.Token, Reply: text})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	err = group.Wait()
	return waits, err
}

// requireAllInOrder checks that a history has what each writer wrote, in its order, each text so many times in a row.
func requireAllInOrder(t *testing.T, s *store.Store, session string, each, times int) {
	t.Helper()
	var (
		written [writers]int
		last    string
	)
	for e, err := range s.History(t.Context(), store.HistoryParams{SessionID: session}) {
		require.NoError(t, err)
		if (e.Seq-1)%int64(times) > 0 {
			require.Equal(t, last, e.Content, "turns overlapped")
			continue
		}
		var writer, i int
		_, err := fmt.Sscan(e.Content, &writer, &i)
		require.NoError(t, err)
		require.Equal(t, written[writer], i)
		written[writer], last = i+1, e.Content
	}
	require.Equal(t, slices.Repeat([]int{each}, writers), written[:])
}

func TestEightProcessesSeeNoLockError(t *testing.T) {
	h, began := rig.NewHome(t), time.Now()
	waits := slices.Concat(together[[]time.Duration](t, h, "writer", 0, writers)...)
	slices.Sort(waits)
	t.Logf("%d appends in %v: median %v, p99 %v, longest %v", len(waits), time.Since(began), waits[len(waits)/2], waits[len(waits)*99/100], waits[len(waits)-1])

	s := h.Open()
	requireAllInOrder(t, s, "log", appendsEach(), 1)
	room, err := s.Channel(t.Context(), "", "room")
	require.NoError(t, err)
	requireAllInOrder(t, s, room.SessionID, turnsEach(), 2)
	assert.Empty(t, h.Examine(s).Damage())
}

func TestAFullWriteQueueRefuses(t *testing.T) {
	const queued = 4096
	s := rig.NewHome(t).Open()
	stalled, resume := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() { close(stalled); <-resume })
	defer failpoint.Set(func(step string) error {
		if step == failpoint.Committed {
			stall()
		}
		return nil
	})()
	results := make(chan error)
	write := func() {
		_, err := s.SetCursor(t.Context(), store.SetCursorParams{Value: "v"})
		results <- err
	}
	go write()
	<-stalled
	for range queued + 1 {
		go write()
	}
	assert.ErrorIs(t, <-results, store.ErrBusy)
	close(resume)
	for range queued + 1 {
		assert.NoError(t, <-results)
	}
}
