package server

import (
	"context"
	"time"

	"github.com/stemma-store/stemma/store/runner"
)

// A job runs in the background, and returns once ctx has ended.
type job func(ctx context.Context)

// jobs lists the background jobs. To add one, add a line.
func (s *server) jobs() []job {
	return []job{
		s.runQueue,
		s.fireCron,
		s.watch,
		s.every(time.Minute, "sweep", s.Store.Sweep),
		s.every(5*time.Second, "indexing", s.Store.UpdateSearchIndex),
		s.every(5*time.Second, "counting turns and fires", s.updateMetrics),
		s.every(time.Hour, "pruning", s.prune),
	}
}

// every makes a job that calls fn at once, and again after each interval. A failure is logged, and the job goes on.
func (s *server) every(interval time.Duration, name string, fn func(context.Context) error) job {
	return func(ctx context.Context) {
		for ctx.Err() == nil {
			if err := fn(ctx); err != nil && ctx.Err() == nil {
				s.Log.ErrorContext(ctx, name+" failed", "error", err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(interval):
			}
		}
	}
}

func (s *server) runQueue(ctx context.Context) {
	s.Runner.RunQueue(ctx, runner.QueueOptions{Grace: s.Config.Queue.Grace.Duration, Logger: s.Log})
}

func (s *server) fireCron(ctx context.Context) {
	s.Runner.FireCron(ctx, runner.CronOptions{Grace: s.Config.Queue.Grace.Duration, Logger: s.Log})
}

func (s *server) updateMetrics(ctx context.Context) error { return s.Metrics.CatchUp(ctx, s.Store) }

// prune applies the limits in config.toml, if it sets any.
func (s *server) prune(ctx context.Context) error {
	if !s.Config.Prune.HasLimit() {
		return nil
	}
	pruned, err := s.Store.Prune(ctx, s.Config.Prune.Params())
	if len(pruned.Sessions) > 0 {
		s.Log.InfoContext(ctx, "pruned", "sessions", len(pruned.Sessions), "bytes", pruned.BytesAfter)
	}
	if out := pruned.OutOfReach; out != nil {
		s.Log.WarnContext(ctx, "max_size is out of reach (stemma prune --dry-run says what holds the space)", "least_bytes", out.LeastBytes)
	}
	return err
}
