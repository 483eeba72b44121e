package driver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// defaultSilence is well above the ten minutes for which agents let a command run.
const defaultSilence = 30 * time.Minute

// silenceTimer stops an agent that has printed nothing for too long. A nil one does nothing.
type silenceTimer struct {
	limit time.Duration
	timer *time.Timer
	// suspended outweighs a restart, which anything that the agent logs brings about.
	suspended atomic.Bool
}

// watchSilence returns a context that ends, with an [*Error], when the timer runs out.
func watchSilence(ctx context.Context, req Request) (_ context.Context, _ *silenceTimer, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &silenceTimer{limit: cmp.Or(req.Spec.SilenceTimeout.Duration, defaultSilence)}
	s.timer = time.AfterFunc(s.limit, func() {
		if s.suspended.Load() {
			return
		}
		cancel(unavailable(fmt.Errorf("it was stopped after %v of silence (see silence_timeout under [agents.%s] in config.toml)", s.limit, req.Spec.Name)))
	})
	return ctx, s, func() {
		s.pause()
		cancel(nil)
	}
}

// restart counts from now.
func (s *silenceTimer) restart() {
	if s != nil {
		s.timer.Reset(s.limit)
	}
}

// pause is for while the agent waits for Stemma, or for a slow reader of the turn.
func (s *silenceTimer) pause() {
	if s != nil {
		s.timer.Stop()
	}
}

// suspend is for while the agent waits for a person.
func (s *silenceTimer) suspend() (resume func()) {
	s.suspended.Store(true)
	return func() {
		s.pause()
		s.suspended.Store(false)
	}
}

// timedReader counts as silence the time that a Read waits.
type timedReader struct {
	from    io.Reader
	silence *silenceTimer
}

func (r timedReader) Read(b []byte) (int, error) {
	r.silence.restart()
	defer r.silence.pause()
	return r.from.Read(b)
}
