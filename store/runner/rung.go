package runner

import (
	"context"
	"slices"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// rung is one way to give the agent the conversation, ready to be used.
// Preparing one starts no program and changes no binding.
type rung struct {
	mode store.ResumeMode
	less reduction
	// nativeID is the session to resume; empty starts one.
	nativeID string
	// transcript is that session, if it was written for this rung.
	transcript *driver.Transcript
	// prompt is the turn's, after any earlier messages that must go with it.
	prompt  string
	images  []driver.Image // that go with it
	leftOut store.LeftOut
	contents
}

// contents describes the history that a rung puts back.
type contents struct {
	bytes, longest int // of the text of all entries, and of one
	// hasRecords says that some entries go with the provider's own records, such as images.
	hasRecords bool
	// messages counts those that are injected, and unanswered the prompts among them that have no reply.
	messages, unanswered int
}

// reduction is how much less of the history a rung gives, once more has been refused.
type reduction struct {
	// maxEntryBytes, if not 0, shortens longer entries of a rebuilt transcript.
	maxEntryBytes int
	// textOnly rebuilds without the provider's own records.
	textOnly bool
	// maxMessages, if not 0, injects no more than that many.
	maxMessages int
	// onlyAnswered injects none of the prompts that have no reply.
	onlyAnswered bool
	// nothing injects no history at all.
	nothing bool
}

// reduce returns the next reduction that may cure a failure, if there is one.
func (r *rung) reduce(cause resume.Cause) (_ reduction, ok bool) {
	less := r.less
	switch rebuilt, tooLong := r.mode == store.ResumeRebuilt, cause == resume.TooLong; {
	case rebuilt && tooLong && r.longest > shortBytes:
		less.maxEntryBytes = max(r.longest/8, shortBytes)
	case rebuilt && r.hasRecords:
		less.textOnly = true
	case r.mode != store.ResumeInjected:
	case tooLong && r.messages > 3:
		less.maxMessages = r.messages / 2
	case !tooLong && r.unanswered > 0:
		less.onlyAnswered = true
	default:
		less.nothing = true
	}
	return less, less != r.less
}

func (t *turn) prepareRung(ctx context.Context, mode store.ResumeMode, less reduction) (*rung, error) {
	r := &rung{mode: mode, less: less, prompt: format.ModelText(t.prompt), images: t.images}
	switch mode {
	case store.ResumeNative:
		return r, t.prepareNative(ctx, r)
	case store.ResumeRebuilt:
		return r, t.prepareRebuilt(ctx, r)
	case store.ResumeInjected:
		return r, t.prepareInjected(ctx, r)
	}
	return r, nil
}

// prepareNative resumes the agent's own session, and gives it the messages that it missed.
func (t *turn) prepareNative(ctx context.Context, r *rung) error {
	r.nativeID, r.leftOut = t.binding.NativeID, t.binding.LeftOut
	if len(t.plan.Missed) == 0 {
		return nil
	}
	fit, err := t.newFitter(ctx, r)
	if err != nil {
		return err
	}
	missed := make([]store.Entry, len(t.plan.Missed))
	var overheard []driver.Image
	for i, e := range t.plan.Missed {
		e, images, err := t.checkOut(ctx, e)
		if err != nil {
			return err
		}
		e.Payload = nil // its media are counted below
		missed[i], overheard = fit.entry(e), append(overheard, images...)
	}
	// Of the earlier images, the agent is shown the latest, and has the paths of the rest.
	r.images = slices.Concat(overheard[max(0, len(overheard)+len(r.images)-store.MaxAttachments):], r.images)
	r.prompt = transcript.CatchUpPrompt(missed, r.prompt)
	shown := store.HistoryParams{SessionID: t.begun.SessionID, After: missed[0].ParentID, Before: t.historyEnd()}
	return t.countBesideMessages(ctx, shown, &r.leftOut)
}

// historyEnd returns the entry before which the earlier conversation ends, or ""
// for all of it. A prompt that is taken again may be followed by other turns,
// or by what an earlier attempt did, which the agent must not do twice.
func (t *turn) historyEnd() string {
	if t.prompt.ID != t.session.HeadID {
		return ""
	}
	return t.prompt.ID
}
