package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// Detach queues a message and returns once that is committed. The turn belongs
// to the store: [Runner.RunQueue] answers it, in this process or another. Follow
// it with [Watch], as p.OnEvent is not called. See [store.Store.QueueTurn].
func (r *Runner) Detach(ctx context.Context, p Params) (store.QueuedTurn, error) {
	if len(p.MCPServers) > 0 {
		return store.QueuedTurn{}, fault.Invalidf("a detached turn cannot have MCP servers, as their credentials would have to be stored")
	}
	spec, err := r.resolve(ctx, &p)
	if err != nil {
		return store.QueuedTurn{}, err
	}
	return r.store.QueueTurn(ctx, store.QueueTurnParams{
		BeginTurnParams: p.message(p.Agent, 0), DefaultAgent: spec.Name, Model: p.Model, Timeout: p.Timeout, MaxQueued: r.opts.MaxQueued,
	})
}

// QueueOptions adjusts [Runner.RunQueue].
type QueueOptions struct {
	// Grace is how long the running turns may go on once the context has ended.
	Grace time.Duration
	// Logger is told how each turn ended, and of a store that fails.
	Logger *slog.Logger
}

// RunQueue runs detached turns until ctx ends, or the Runner or its store is
// closed: in order of arrival for each session, and [Options.MaxAgents] at once.
// Any number of processes may do this together.
//
// A turn that is cut short, by a shutdown or a crash, ends as interrupted and is
// not run again, since its tools may have had effects.
func (r *Runner) RunQueue(ctx context.Context, opts QueueOptions) {
	ctx, work, leave, err := r.enterWithGrace(ctx, opts.Grace)
	if err != nil {
		return
	}
	defer leave()
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() {
		if err := r.store.ServeQueue(ctx); err != nil {
			log.WarnContext(ctx, "other processes cannot tell that the queue is running", "error", err)
		}
	})
	for ctx.Err() == nil {
		place := &slot{of: r.slots}
		started, ok, err := r.startNext(ctx, place)
		if ok {
			running.Go(func() {
				defer place.free()
				r.runQueued(work, started, log)
			})
			continue
		}
		place.free()
		switch {
		case errors.Is(err, store.ErrClosed):
			return
		case err != nil && ctx.Err() == nil:
			log.ErrorContext(ctx, "starting a queued turn failed", "error", err)
			pause(ctx)
		}
	}
}

// startNext takes a slot only once there is a turn that can start, which another process may then take first.
func (r *Runner) startNext(ctx context.Context, place *slot) (store.StartedTurn, bool, error) {
	if err := r.store.AwaitQueuedTurn(ctx); err != nil || !place.take(ctx) {
		return store.StartedTurn{}, false, err
	}
	return r.store.StartQueuedTurn(ctx, r.opts.Lease)
}

func (r *Runner) runQueued(ctx context.Context, started store.StartedTurn, log *slog.Logger) {
	result, err := r.answerQueued(ctx, started)
	log = log.With("turn", started.ID, "agent", started.Agent, "outcome", result.Outcome)
	if err != nil {
		log = log.With("code", fault.Of(err).Code) // the error itself may quote the agent
	}
	log.InfoContext(ctx, "detached turn")
}

func (r *Runner) answerQueued(ctx context.Context, started store.StartedTurn) (Result, error) {
	saving := context.WithoutCancel(ctx)
	spec, err := r.findAgent(saving, started.Agent, store.Target{SessionID: started.SessionID}, "")
	if err == nil {
		return r.answer(ctx, Params{Model: started.Model, Timeout: started.Timeout}, spec, started.BegunTurn)
	}
	// The process that queued the turn knew an agent that this one does not.
	_, endErr := r.store.EndTurn(saving, store.EndTurnParams{
		Token: started.Token, Failure: store.FailureAgentUnavailable, Error: cleanText(err.Error(), store.MaxFieldBytes), Code: fault.Of(err).Code,
	})
	return Result{Outcome: store.TurnFailed}, errors.Join(err, endErr)
}

var errShutDown = fault.Errorf(store.ErrClosed, "the server shut down before it finished")

// enterWithGrace is enter for a background job. The job takes on turns until
// accepting ends, as it does with ctx. They go on under work, which ends grace later.
func (r *Runner) enterWithGrace(ctx context.Context, grace time.Duration) (accepting, work context.Context, leave func(), _ error) {
	work, leaveWork, err := r.enter(context.WithoutCancel(ctx))
	if err != nil {
		return nil, nil, nil, err
	}
	work, stopWork := context.WithCancelCause(work)
	accepting, stopAccepting := context.WithCancel(ctx)
	go func() {
		select {
		case <-work.Done():
		case <-accepting.Done():
		}
		stopAccepting()
		select {
		case <-work.Done():
		case <-time.After(grace):
		}
		stopWork(errShutDown)
	}()
	return accepting, work, leaveWork, nil
}

// pause waits before a job tries a store that has failed again.
func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
	}
}
