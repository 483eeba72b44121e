package store

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWaitIfRunning(t *testing.T) {
	s, clock := newStoreWithClock(t)
	p := message("m1")
	p.WaitIfRunning = true
	again := func() <-chan BegunTurn {
		answer := make(chan BegunTurn, 1)
		go func() {
			begun, err := s.BeginTurn(t.Context(), p)
			assert.NoError(t, err)
			answer <- begun
		}()
		return answer
	}
	must(s.BeginTurn(t.Context(), p))(t)

	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, errOf(s.BeginTurn(impatient, p)), context.DeadlineExceeded)

	// The holder dies, and one of the two who wait takes its place.
	a, b := again(), again()
	clock.advance(DefaultLease)
	var heir BegunTurn
	select {
	case heir = <-a:
	case heir = <-b:
		b = a
	}
	require.Equal(t, DeliveryInterrupted, heir.Delivery)
	ended := must(s.EndTurn(t.Context(), EndTurnParams{Token: heir.Token, Reply: "answer"}))(t)
	assert.Equal(t, BegunTurn{Turn: ended, Delivery: DeliveryDone}, <-b)

	p.NoWait = true
	assert.ErrorIs(t, errOf(s.BeginTurn(t.Context(), p)), ErrInvalid)
}

func TestKeepTurn(t *testing.T) {
	begin := func(t *testing.T) (*Store, *clock, BegunTurn) {
		s, clock := newStoreWithClock(t)
		p := message("m1")
		p.Lease = 100 * time.Millisecond
		return s, clock, must(s.BeginTurn(t.Context(), p))(t)
	}
	t.Run("renews after its context has ended", func(t *testing.T) {
		s, clock, turn := begin(t)
		ctx, cancel := context.WithCancel(t.Context())
		work, release := s.KeepTurn(ctx, turn)
		defer release()
		cancel()
		<-work.Done()
		clock.advance(time.Millisecond)
		require.NoError(t, s.db.Await(t.Context(), func() (bool, error) {
			now, err := s.Turn(t.Context(), turn.ID)
			return now.LeaseExpiresAt.After(turn.LeaseExpiresAt), err
		}))
	})
	for name, lose := range map[string]func(*Store, *clock) error{
		"stops the work when the lease expires":    func(_ *Store, c *clock) error { c.advance(time.Hour); return nil },
		"stops the work when it cannot be renewed": func(s *Store, _ *clock) error { return s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s, clock, turn := begin(t)
			work, release := s.KeepTurn(t.Context(), turn)
			defer release()
			require.NoError(t, lose(s, clock))
			<-work.Done()
			assert.ErrorIs(t, context.Cause(work), ErrLeaseLost)
		})
	}
}
