package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWaitingMessageStaysWithTheSessionItWasSentTo(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx := t.Context()
	first := must(s.BeginTurn(ctx, message("1")))(t)
	done := make(chan error)
	go func() { done <- errOf(s.BeginTurn(ctx, message("2"))) }()
	awaitWaiters(t, s, 1)

	reset := must(s.ResetChannel(ctx, ResetChannelParams{Channel: "room"}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: must(s.BeginTurn(ctx, message("3")))(t).Token}))(t)
	clock.advance(waiterLife / 2)
	must(s.EndTurn(ctx, EndTurnParams{Token: first.Token}))(t)
	assert.NoError(t, <-done)
	assert.Equal(t, []string{"prompt 1", "prompt 2"}, historyTexts(t, s, first.SessionID))
	assert.Equal(t, []string{"prompt 3"}, historyTexts(t, s, reset.SessionID))
}
