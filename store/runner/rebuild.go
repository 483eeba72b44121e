package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
)

// rebuilt writes the effective history as a session of the agent's own, to be resumed.
func (t *turn) rebuilt(ctx context.Context) (*attempt, error) {
	if !t.spec.Rebuilds() {
		return nil, nil
	}
	s := t.runner.store
	history := store.HistoryParams{SessionID: t.begun.SessionID, Effective: true, Before: t.historyEnd()}
	recent, err := s.RecentMessages(ctx, store.RecentMessagesParams{SessionID: history.SessionID, Before: history.Before, Limit: 1})
	if err != nil || recent.Summary == "" && len(recent.Messages) == 0 {
		return nil, err
	}
	transcript, err := driver.WriteTranscript(t.instance.Dir, t.request, s.History(ctx, history))
	if err != nil {
		t.addReason("no transcript could be written: %v", err)
		return nil, ctx.Err()
	}
	t.Bound(transcript.NativeID)
	return &attempt{mode: store.ResumeRebuilt, resume: transcript.NativeID, prompt: t.prompt.Content, transcript: &transcript}, nil
}

// discard undoes a rebuild that failed before the agent said anything, since
// the transcript may be one that no turn can resume. It reports whether to go
// on and inject. After an outage it is better that the next turn rebuilds.
func (t *turn) discard(ctx context.Context, transcript *driver.Transcript, failure error) (inject bool) {
	t.unbind("the rebuilt transcript got no reply")
	if err := transcript.Remove(); err != nil {
		t.noticef("a rebuilt transcript was left behind: %v", err)
	}
	t.refused = ctx.Err() == nil && (!t.accepted || errors.Is(failure, driver.ErrStale) || driver.IsRefusal(failure))
	if t.refused {
		t.addReason("a rebuilt transcript was refused: %v", failure)
	}
	return t.refused
}

func (t *turn) addReason(format string, args ...any) {
	t.result.ResumeReason += "; " + fmt.Sprintf(format, args...)
}
