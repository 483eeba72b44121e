package runner

import "context"

const defaultMaxAgents = 8

// slots bounds how many agents work at once. Those who wait get one in order.
type slots chan struct{}

// slot is one turn's claim on slots, which it may take and free many times.
type slot struct {
	of   slots
	held bool
}

// take waits for the slot, and reports false if ctx ends first.
func (s *slot) take(ctx context.Context) bool {
	if !s.held {
		select {
		case s.of <- struct{}{}:
			s.held = true
		case <-ctx.Done():
		}
	}
	return s.held
}

// tryTake takes a slot that is not held, if one is free.
func (s *slot) tryTake() {
	select {
	case s.of <- struct{}{}:
		s.held = true
	default:
	}
}

func (s *slot) free() {
	if s.held {
		<-s.of
		s.held = false
	}
}
