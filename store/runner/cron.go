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
	"github.com/stemma-store/stemma/store/agent"
)

// CronOptions adjusts [Runner.FireCron].
type CronOptions struct {
	// Concurrency is the most fires whose agents run at once. By default, they
	// share [Options.MaxAgents] with detached turns.
	Concurrency int
	// Grace is how long the turns that have begun may go on once the context has ended.
	Grace time.Duration
	// Logger is told how each attempt ended, and of a store that fails.
	Logger *slog.Logger
}

// FireCron fires the tasks that name an agent until ctx ends, or the Runner or
// its store is closed. Each fire is a turn of the task's session, behind any
// that is running, and its reply is announced on the feed as [store.EventFireEnded].
//
// The turn is keyed by the fire, so one that is offered again records no second
// prompt and, if it was answered, runs no agent. A fire that is cut short by a
// shutdown is given back. One whose agent has called a tool is never run again,
// nor is one that was cancelled. A fire that waits for its session holds no slot.
// Any number of processes may do this at once.
func (r *Runner) FireCron(ctx context.Context, opts CronOptions) {
	ctx, work, leave, err := r.enterWithGrace(ctx, opts.Grace)
	if err != nil {
		return
	}
	defer leave()
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	limit := r.slots
	if opts.Concurrency > 0 {
		limit = make(slots, opts.Concurrency)
	}

	var firing sync.WaitGroup
	defer firing.Wait()
	for {
		// While every slot is taken, fires are left for other processes. Waiting for a fire takes none.
		place := &slot{of: limit}
		if !place.take(ctx) {
			return
		}
		place.free()
		fire, ok := r.nextFire(ctx, log)
		if !ok {
			return
		}
		place.tryTake()
		firing.Go(func() {
			defer place.free()
			r.fire(ctx, work, fire, place, log.With("fire", fire.Key, "agent", fire.Agent, "attempt", fire.Attempts))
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
			pause(ctx)
		}
	}
}

// fire makes one attempt and acknowledges it. The end of ctx stops it while it waits, and that of work at any time.
func (r *Runner) fire(ctx, work context.Context, fire store.ClaimedFire, place *slot, log *slog.Logger) {
	holding, stop := context.WithCancelCause(work)
	var renewing sync.WaitGroup
	renewing.Go(func() { stop(r.keepClaim(holding, fire.Token)) })
	failure := r.checkNoToolRan(holding, fire.TurnID)
	if failure == nil {
		failure = r.runFire(holding, ctx, fire.Fire, place)
	}
	stop(nil)
	renewing.Wait()

	ack := store.AckFireParams{Token: fire.Token}
	if failure != nil && !errors.Is(failure, store.ErrTurnCancelled) {
		// The error may quote the agent, so the log gets only its class.
		log = log.With("code", fault.Of(failure).Code)
		ack.Release = work.Err() != nil || ctx.Err() != nil && errors.Is(failure, context.Canceled)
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

// runFire is Run, but gives up its slot while it waits for its session, and stops waiting when accepting ends.
func (r *Runner) runFire(ctx, accepting context.Context, fire store.Fire, place *slot) error {
	p := Params{Target: store.Target{SessionID: fire.SessionID}, Prompt: fire.Prompt, FireKey: fire.Key, Agent: fire.Agent, slot: place}
	spec, err := r.resolve(ctx, &p)
	if err != nil {
		return err
	}
	// Otherwise an agent could schedule what it would have had to ask for.
	if fire.Tags[store.PermissionsTag] == string(agent.PolicyAsk) && spec.Permissions == agent.PolicyAllow && spec.CanAsk() {
		spec.Permissions = agent.PolicyAsk
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(accepting, stop)()
	message := p.message(spec.Name, r.opts.Lease)
	message.NoWait = true
	begun, err := r.store.BeginTurn(waiting, message)
	if errors.Is(err, store.ErrBusy) {
		p.slot.free()
		message.NoWait = false
		begun, err = r.store.BeginTurn(waiting, message)
	}
	if err == nil {
		_, err = r.answer(ctx, p, spec, begun)
	}
	return err
}

// checkNoToolRan refuses to take a fire's turn again if an attempt that did not finish has called a tool.
func (r *Runner) checkNoToolRan(ctx context.Context, turnID string) error {
	if turnID == "" {
		return nil
	}
	turn, err := r.store.Turn(ctx, turnID)
	if err != nil || turn.Outcome == store.TurnDone || !turn.CancelledAt.IsZero() || turn.PromptID == "" {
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
