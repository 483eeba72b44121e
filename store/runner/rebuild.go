package runner

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

const (
	// shortBytes is what is kept of an entry that must be shortened.
	shortBytes = 2000
	// oversizedBytes is the least that can be the reason why a turn overflowed the model's context.
	oversizedBytes = 16 << 10
	// contextBytes is about all that a small model's context holds.
	contextBytes = 128 << 10
	// recentEntries is how far back a rebuild looks for the settings of the native session that it replaces.
	recentEntries = 1000
)

// prepareRebuilt writes the effective history as a session of the agent's own, to be resumed.
func (t *turn) prepareRebuilt(ctx context.Context, r *rung) error {
	write := driver.WriteTranscript
	if t.preview {
		write = driver.PreviewTranscript
	}
	written, err := write(t.instance.Dir, t.request, t.historyToRebuild(ctx, r))
	if err != nil {
		return err
	}
	r.nativeID, r.transcript = written.NativeID, &written
	r.leftOut.ToolCalls, r.leftOut.Thinking = written.LeftOut.ToolCalls, written.LeftOut.Thinking
	r.leftOut.Images += written.LeftOut.Images
	return nil
}

func (t *turn) historyToRebuild(ctx context.Context, r *rung) format.History {
	return format.History{
		Effective: t.fittedHistory(ctx, r),
		Recent:    t.runner.store.History(ctx, store.HistoryParams{SessionID: t.begun.SessionID, Last: recentEntries}),
	}
}

// fittedHistory yields the effective history, as the rung is to give it.
func (t *turn) fittedHistory(ctx context.Context, r *rung) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		fit, err := t.newFitter(ctx, r)
		if err != nil {
			yield(store.Entry{}, err)
			return
		}
		for e, err := range t.runner.store.History(ctx, store.HistoryParams{SessionID: t.begun.SessionID, Effective: true, Before: t.historyEnd()}) {
			if err == nil {
				e, err = t.checkOutForRebuild(ctx, e)
			}
			if !yield(fit.entry(e), err) {
				return
			}
		}
	}
}

// fitter applies a rung's reduction to entries, in order, and notes in the rung
// what it has let through and left out. It always shortens the long entries of
// a turn that overflowed the context: an agent that got them whole would make
// room by dropping the conversation before them.
type fitter struct {
	rung        *rung
	oversized   []string // the prompts of those turns
	inOversized bool
}

func (t *turn) newFitter(ctx context.Context, r *rung) (*fitter, error) {
	oversized, err := t.runner.store.OversizedPrompts(ctx, t.begun.SessionID)
	return &fitter{rung: r, oversized: oversized}, err
}

func (f *fitter) entry(e store.Entry) store.Entry {
	if e.Type == store.EntryUserMessage {
		f.inOversized = slices.Contains(f.oversized, e.ID)
	}
	if e.Type == store.EntryThinking {
		return e // it is never sent
	}
	r := f.rung
	limit := r.less.maxEntryBytes
	if f.inOversized && len(e.Content) > oversizedBytes {
		limit = shortBytes
	}
	tooLong := limit > 0 && len(e.Content) > limit
	if tooLong || r.less.textOnly {
		// The record holds the whole text too.
		had := format.CountMedia(e)
		e.Payload = nil
		r.leftOut.Images += had - format.CountMedia(e) // the writer counts those that the text names
	}
	if e.Type == store.EntryOther {
		return e // its text is never sent
	}
	if tooLong {
		e.Content = shorten(e.Content, limit)
		r.leftOut.Shortened++
	}
	r.bytes, r.longest = r.bytes+len(e.Content), max(r.longest, len(e.Content))
	r.hasRecords = r.hasRecords || len(e.Payload) > 0
	return e
}

// shorten keeps the start and the end of a text that is longer than limit.
func shorten(text string, limit int) string {
	const gap = "\n[… the middle is left out, because the whole is too long for the model …]\n"
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half], "") + gap + strings.ToValidUTF8(text[len(text)-half:], "")
}
