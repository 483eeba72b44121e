package drain

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/fault"
)

func TestAShutdownEndsAWait(t *testing.T) {
	shutdown := make(chan struct{})
	signal := Signal(shutdown)
	ctx, cancel := signal.Context(t.Context())
	defer cancel()
	assert.False(t, signal.Started())

	close(shutdown)
	<-ctx.Done()
	assert.True(t, signal.Started())
	assert.ErrorIs(t, context.Cause(ctx), fault.ErrClosed)
}

func TestWithNoSignalOnlyTheCallerEndsAWait(t *testing.T) {
	var signal Signal
	ctx, cancel := signal.Context(t.Context())
	assert.False(t, signal.Started())
	cancel()
	assert.Equal(t, context.Canceled, context.Cause(ctx))
}
