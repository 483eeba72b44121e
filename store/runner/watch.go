package runner

import (
	"context"
	"iter"
	"time"

	"github.com/stemma-store/stemma/store"
)

// Watch yields a turn's events as [Runner.Run] would give them, whichever process
// runs it and however long ago: from its start, or after an event's Position. The
// last is its result. It holds nothing while it yields, so a slow watcher delays nobody.
func Watch(ctx context.Context, s *store.Store, turnID, after string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for after := after; ; {
			events, over, err := ReadEvents(ctx, s, turnID, after, time.Hour)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
				after = e.Position
			}
			if over {
				return
			}
		}
	}
}

// ReadEvents returns the next of the events that [Watch] yields, waiting for up
// to wait if there are none, and whether they are the last.
func ReadEvents(ctx context.Context, s *store.Store, turnID, after string, wait time.Duration) (_ []Event, over bool, _ error) {
	progress, err := s.ReadTurn(ctx, turnID, after, wait)
	if err != nil {
		return nil, false, err
	}
	events := make([]Event, len(progress.Steps))
	for i, step := range progress.Steps {
		e := Event{SessionID: progress.Turn.SessionID, TurnID: turnID, Position: step.Position}
		switch {
		case step.First:
			e.Type = EventSession
		case step.Last:
			e.Type, e.Result = EventResult, storedResult(progress.Turn)
		case step.Entry != nil:
			e.Type, e.Entry = EventEntry, step.Entry
		case step.Note == nil:
			e.Type, e.Text = EventText, step.Text
		case step.Note.ApprovalID == "":
			e.Type, e.Text = EventNotice, step.Note.Notice
		default:
			approval, err := s.Approval(ctx, step.Note.ApprovalID)
			if err != nil {
				return nil, false, err
			}
			if step.Note.Pending { // as it was then: another event tells how it ended
				approval.State, approval.DecidedAt, approval.DecidedBy, approval.Reason = store.ApprovalPending, time.Time{}, "", ""
			}
			e.Type, e.Approval = EventApproval, &approval
		}
		events[i] = e
	}
	return events, progress.Over, nil
}

// storedResult is as much of a Result as the store keeps with a turn.
func storedResult(t store.Turn) *Result {
	r := &Result{
		SessionID: t.SessionID, TurnID: t.ID, Text: t.Reply, Saved: true, Outcome: t.Outcome, Error: t.Error, Delivery: store.DeliveryNew,
		ResumeMode: t.ResumeMode, ResumeReason: t.ResumeReason, Omitted: t.Omitted, LeftOut: t.LeftOut, Agent: t.Agent, Usage: t.Usage,
		Code: t.Code, Model: t.Model, Provider: t.Provider, FirstMode: t.FirstMode,
		Failure: t.Failure, RetryAt: t.RetryAt, StopReason: t.StopReason, CancelledAt: t.CancelledAt, CancelledBy: t.CancelledBy,
	}
	if t.Attempts > 1 {
		r.Delivery = store.DeliveryInterrupted
	}
	return r
}
