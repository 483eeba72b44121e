package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// turn is one call to Run, once its turn has begun.
type turn struct {
	runner *Runner
	params Params
	spec   agent.Spec
	begun  store.BegunTurn
	// stop interrupts the agent. Writes use saving, which outlasts that.
	stop   context.CancelCauseFunc
	saving context.Context
	// preview marks a turn that is only predicted. It prepares a rung, and writes nothing.
	preview bool
	// relay passes events on to watchers. It is nil for a turn that another call has taken.
	relay *relay

	session  store.Session
	prompt   store.Entry
	images   []driver.Image // the prompt's
	instance store.Instance // zero in the host's home
	// request is what every rung has in common.
	request driver.Request
	plan    store.ResumePlan
	secrets secrets
	// reason says why the turn is not native. It grows as rungs fail.
	reason string

	mu sync.Mutex // guards the rest while the agent runs
	// binding is the agent's as it stands now; with no NativeID, there is none.
	binding store.Binding
	// native is what the turn's end will say of that binding.
	native store.NativeReport
	attempt
	recording
	result Result
}

func (t *turn) emit(e Event) {
	if t.relay != nil {
		t.relay.add(e)
	}
	if t.params.OnEvent != nil {
		e.SessionID, e.TurnID = t.begun.SessionID, t.begun.ID
		t.params.OnEvent(e)
	}
}

func (t *turn) noticef(format string, args ...any) {
	t.emit(Event{Type: EventNotice, Text: fmt.Sprintf(format, args...)})
}

// repeat answers a message that another call has taken.
func (t *turn) repeat() error {
	b, r := t.begun, &t.result
	r.Text, r.Saved, r.Outcome, r.Usage = b.Reply, true, b.Outcome, b.Usage
	r.ResumeMode, r.ResumeReason, r.Omitted = b.ResumeMode, b.ResumeReason, b.Omitted
	r.LeftOut, r.StopReason = b.LeftOut, b.StopReason
	r.CancelledAt, r.CancelledBy = b.CancelledAt, b.CancelledBy
	if b.Delivery == store.DeliveryRunning {
		return fault.Busyf("turn %s is answering this message now (send it again later for the reply)", b.ID)
	}
	if b.Reply != "" {
		t.emit(Event{Type: EventText, Text: b.Reply})
	}
	return nil
}

// take runs a turn whose lease is ours, and ends it.
func (t *turn) take(ctx context.Context) error {
	ctx, release := t.runner.store.KeepTurn(ctx, t.begun)
	defer release()
	t.relay = startRelay(t.saving, t.runner.store, t.begun.Token)
	t.restoreSessionAgent()
	err := t.work(ctx)
	if err == nil && t.params.compacts {
		err = t.addSummary()
	}
	if err != nil && t.params.compacts {
		t.withdrawSummaryPrompt()
	}
	notes := t.relay.finish()
	switch {
	case err == nil:
		t.result.Outcome = store.TurnDone
	case ctx.Err() != nil:
		t.result.Outcome, err = store.TurnInterrupted, interruption(context.Cause(ctx))
	default:
		t.result.Outcome = store.TurnFailed
		t.result.Failure, t.result.RetryAt = classOf(err)
	}
	if saveErr := t.end(err, notes); saveErr != nil && !errors.Is(err, store.ErrLeaseLost) {
		return errors.Join(err, fmt.Errorf("the turn was not saved: %w", saveErr))
	}
	return err
}

// work has the agent answer, within the turn's time limit.
func (t *turn) work(ctx context.Context) error {
	if t.params.slot != nil && !t.params.slot.take(ctx) {
		return ctx.Err()
	}
	if limit := cmp.Or(t.params.Timeout, t.spec.Timeout.Duration); limit > 0 {
		defer time.AfterFunc(limit, func() {
			t.stop(fault.Errorf(context.DeadlineExceeded, "timed out after %v", limit))
		}).Stop()
	}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	stopTools, err := t.serveTools(ctx)
	if err != nil {
		return err
	}
	defer stopTools()
	t.attachServers()
	return t.runLadder(ctx)
}

// classOf returns the class of a turn's error. One that is not the agent's kept the agent from starting.
func classOf(err error) (_ store.Failure, retryAt time.Time) {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Class, failure.RetryAt.UTC()
	}
	if errors.Is(err, errNoSummary) {
		return store.FailureAgentFailed, time.Time{}
	}
	return store.FailureAgentUnavailable, time.Time{}
}

func interruption(cause error) error {
	if cause == context.Canceled { //nolint:errorlint // only the bare one says nothing
		cause = fault.Errorf(cause, "its caller cancelled it or disconnected")
	}
	return fmt.Errorf("the turn was interrupted: %w", cause)
}

// stopIfLeaseLost stops the turn if a write's error says that the session is no longer ours.
func (t *turn) stopIfLeaseLost(err error) {
	if errors.Is(err, store.ErrLeaseLost) {
		t.stop(fault.Errorf(store.ErrLeaseLost, "its lease was lost"))
	}
}

// end saves what is left of the turn and its outcome, in one commit.
func (t *turn) end(failure error, notes []store.TurnNote) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopHoldTimer()

	r := &t.result
	r.Text = t.reply.String()
	r.Model, r.Provider = cleanName(cmp.Or(t.reported.Model, t.request.Model)), cleanName(cmp.Or(t.reported.Provider, t.spec.Provider))
	r.Usage, r.StopReason = t.ownUsage(), cleanName(t.reported.StopReason)
	p := store.EndTurnParams{
		Token: t.begun.Token, Outcome: r.Outcome, Usage: r.Usage, Failure: r.Failure, RetryAt: r.RetryAt, StopReason: r.StopReason,
		ResumeMode: r.ResumeMode, ResumeReason: r.ResumeReason, Omitted: r.Omitted, LeftOut: r.LeftOut, Native: &t.native, FirstMode: r.FirstMode,
		Notes: notes,
	}
	if t.nativeID == t.binding.NativeID {
		p.NativeUsage = t.reported.Total
	}
	if failure == nil || r.Text != "" {
		p.Model, p.Provider = r.Model, r.Provider
	}
	if failure != nil {
		p.Error, p.Code = cleanText(failure.Error(), store.MaxFieldBytes), fault.Of(failure).Code
	}
	if last := len(t.pending) - 1; last >= 0 {
		t.pending[last].Usage, p.Usage = p.Usage, store.Usage{} // on an entry, it counts toward the session too
	}

	// A backlog has a commit of its own, and watchers must not get it before the notes that came first.
	if len(t.pending) > 1 && len(notes) > 0 {
		err := t.runner.store.ReportTurn(t.saving, store.ReportTurnParams{Token: p.Token, Notes: notes})
		if err == nil {
			p.Notes = nil
		}
	}
	err := t.saveAndEnd(p)
	r.Saved = err == nil
	if !r.Saved {
		// Free the session if that much is possible. The message can then be taken again.
		p.Outcome, p.Error, p.Usage, p.NativeUsage = store.TurnFailed, "not saved: "+err.Error(), store.Usage{}, store.Usage{}
		p.Code = fault.Of(err).Code
		p.Failure, p.RetryAt = store.FailureAgentUnavailable, time.Time{} // the native session is not at fault
		_, _ = t.runner.store.EndTurn(t.saving, p)
	}
	return err
}

func (t *turn) saveAndEnd(p store.EndTurnParams) error {
	if len(t.pending) > 1 { // a backlog, which may be more than EndTurn takes
		if err := t.save(); err != nil {
			return err
		}
	}
	p.Entries = t.pending
	ended, err := t.runner.store.EndTurn(t.saving, p)
	if err != nil {
		return err
	}
	r := &t.result // a cancellation may have come too late to be noticed
	r.Outcome, r.Failure, r.RetryAt, r.CancelledAt, r.CancelledBy = ended.Outcome, ended.Failure, ended.RetryAt, ended.CancelledAt, ended.CancelledBy
	if len(p.Entries) > 0 && t.params.OnEvent != nil {
		if stored, err := t.runner.store.Entry(t.saving, t.begun.SessionID, p.Entries[0].ID); err == nil {
			t.emit(Event{Type: EventEntry, Entry: &stored})
		}
	}
	return nil
}

// ownUsage returns what the attempt used, whether the agent counts by the turn or by the native session.
func (a *attempt) ownUsage() store.Usage {
	own, grown := a.reported.Usage, driver.Since(a.reported.Total, a.usageBefore)
	// With no total from before, that of a resumed session would count its earlier turns too.
	if a.rung != nil && a.rung.mode == store.ResumeNative && !hasTokens(a.usageBefore) && hasTokens(own) {
		grown = store.Usage{CostUSD: grown.CostUSD}
	}
	return store.Usage{
		InputTokens:      max(own.InputTokens, grown.InputTokens, 0),
		OutputTokens:     max(own.OutputTokens, grown.OutputTokens, 0),
		CacheReadTokens:  max(own.CacheReadTokens, grown.CacheReadTokens, 0),
		CacheWriteTokens: max(own.CacheWriteTokens, grown.CacheWriteTokens, 0),
		CostUSD:          math.Round(max(own.CostUSD, grown.CostUSD, 0)*1e9) / 1e9,
	}
}

func hasTokens(u store.Usage) bool { return u != store.Usage{CostUSD: u.CostUSD} }
