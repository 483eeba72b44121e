package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

const (
	defaultConcurrency = 4
	claimRetry         = 5 * time.Second // after the store has failed
)

// CronOptions adjusts [Runner.FireCron].
type CronOptions struct {
	// Concurrency is the most fires in hand at once. It defaults to 4.
	Concurrency int
	// Logger is told how each attempt ended, and of a store that fails.
	Logger *slog.Logger
}

// FireCron fires the tasks that name an agent until ctx ends, or the Runner or
// its store is closed. Each fire is a turn of the task's session, behind any
// that is running, and its reply is announced on the feed as [store.EventFireEnded].
//
// The turn is keyed by the fire, so one that is offered again records no second
// prompt and, if it was answered, runs no agent. A fire that is cut short by a
// shutdown is given back. One whose agent has called a tool is never run again.
// Any number of processes may do this at once.
func (r *Runner) FireCron(ctx context.Context, opts CronOptions) {
	if r.join() != nil {
		return
	}
	defer r.running.Done()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.life, stop)()
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))

	var firing sync.WaitGroup
	defer firing.Wait()
	slots := make(chan struct{}, cmp.Or(max(opts.Concurrency, 0), defaultConcurrency))
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		fire, ok := r.nextFire(ctx, log)
		if !ok {
			return
		}
		firing.Go(func() {
			defer func() { <-slots }()
			r.fire(ctx, fire, log.With("fire", fire.Key, "agent", fire.Agent, "attempt", fire.Attempts))
		})
	}
}

// nextFire waits for a fire, and reports false if there will be no more.
func (r *Runner) nextFire(ctx context.Context, log *slog.Logger) (store.ClaimedFire, bool) {
	for {
		fires, err := r.store.ClaimFires(ctx, store.ClaimFiresParams{WithAgent: true, Lease: r.opts.Lease, Wait: time.Hour})
		switch {
		case len(fires) > 0:
			return fires[0], true
		case ctx.Err() != nil || errors.Is(err, store.ErrClosed):
			return store.ClaimedFire{}, false
		case err != nil:
			log.ErrorContext(ctx, "claiming cron fires failed", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(claimRetry):
			}
		}
	}
}

// fire makes one attempt and acknowledges it.
func (r *Runner) fire(ctx context.Context, fire store.ClaimedFire, log *slog.Logger) {
	holding, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { stop(r.keepClaim(holding, fire.Token)) })
	failure := r.checkNoToolRan(holding, fire.TurnID)
	if failure == nil {
		_, failure = r.Run(holding, Params{
			Target: store.Target{SessionID: fire.SessionID}, Prompt: fire.Prompt, FireKey: fire.Key, Agent: fire.Agent,
		})
	}
	stop(nil)
	renewing.Wait()

	ack := store.AckFireParams{Token: fire.Token}
	if failure != nil {
		// The error may quote the agent, so the log gets only its class.
		log = log.With("code", fault.Of(failure).Code)
		ack.Release = ctx.Err() != nil || r.life.Err() != nil
		if !ack.Release {
			ack.Error = cleanText(failure.Error(), store.MaxFieldBytes)
		}
	}
	acked, err := r.store.AckFire(context.WithoutCancel(ctx), ack)
	if err != nil {
		log.WarnContext(ctx, "cron fire was not acknowledged", "error", err)
		return
	}
	log.InfoContext(ctx, "cron fire", "state", acked.State)
}

// checkNoToolRan refuses to take a fire's turn again if an attempt that did not finish has called a tool.
func (r *Runner) checkNoToolRan(ctx context.Context, turnID string) error {
	if turnID == "" {
		return nil
	}
	turn, err := r.store.Turn(ctx, turnID)
	if err != nil || turn.Outcome == store.TurnDone || turn.PromptID == "" {
		return err
	}
	for e, err := range r.store.History(ctx, store.HistoryParams{SessionID: turn.SessionID, After: turn.PromptID}) {
		switch {
		case errors.Is(err, store.ErrConflict), e.Type == store.EntryUserMessage: // it was rewound, or the turn ends here
			return nil
		case err != nil:
			return err
		case e.Type == store.EntryToolCall:
			return fmt.Errorf("turn %s is not taken again, because it has called a tool and did not finish: %s", turn.ID, cmp.Or(turn.Error, "it was cut short"))
		}
	}
	return nil
}

// keepClaim renews a claim until ctx ends or it is lost, as when its task is removed.
func (r *Runner) keepClaim(ctx context.Context, token string) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(r.opts.Lease / 4):
		}
		if _, err := r.store.RenewFire(ctx, store.RenewFireParams{Token: token, Lease: r.opts.Lease}); errors.Is(err, store.ErrLeaseLost) {
			return err
		}
	}
}
