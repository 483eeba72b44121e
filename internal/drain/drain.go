// Package drain ends a server's long waits when it shuts down, while its other
// requests are left to finish.
package drain

import (
	"context"

	"github.com/stemma-store/stemma/internal/fault"
)

// Signal is closed when the server begins to shut down. A nil Signal never is.
type Signal <-chan struct{}

// Started reports whether the server is shutting down.
func (s Signal) Started() bool {
	select {
	case <-s:
		return true
	default:
		return false
	}
}

// Context returns a context for a stream or a long poll. It ends with ctx, or
// at shutdown with the cause [fault.ErrClosed].
func (s Signal) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-s:
			cancel(fault.ErrClosed)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
