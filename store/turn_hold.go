package store

import (
	"context"
	"time"
)

// HoldSessionParams names a session to hold. Only SessionID is required.
type HoldSessionParams struct {
	SessionID string
	// Agent, Lease and NoWait are as in [BeginTurnParams].
	Agent  string
	Lease  time.Duration
	NoWait bool
}

// HoldSession begins a turn that has no prompt, for work whose messages are not
// known beforehand, such as a person's at an agent's own terminal. Keep it and end it like any other.
func (s *Store) HoldSession(ctx context.Context, p HoldSessionParams) (BegunTurn, error) {
	if err := checkID("session id", p.SessionID); err != nil {
		return BegunTurn{}, err
	}
	return s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: p.SessionID}, Agent: p.Agent, Lease: p.Lease, NoWait: p.NoWait, noPrompt: true})
}
