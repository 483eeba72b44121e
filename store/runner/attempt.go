package runner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/store"
)

// progress is how far the agent is known to have got with the prompt.
type progress int

const (
	started  progress = iota // it may not have read the prompt
	accepted                 // it has put the prompt to its model
	replied                  // it has said or done something, so the turn is not tried again
)

// attempt is one run of the agent, on one rung.
//
// Its native session is bound only once the agent has replied from it. Until
// then the old binding stands, so an attempt that fails or is killed costs nothing.
type attempt struct {
	rung     *rung
	progress progress
	nativeID string
	// usageBefore is the native session's running total before the attempt.
	usageBefore store.Usage
	reported    driver.Result
	// compacted says that the agent has replaced part of what it was given by a summary.
	compacted bool
}

func (t *turn) beginAttempt(r *rung) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempt = attempt{rung: r, nativeID: r.nativeID}
	if r.mode == store.ResumeNative {
		t.usageBefore = t.binding.Usage
	} else if r.nativeID != "" {
		t.recordNativeID()
	}
}

// Bound implements [driver.Sink].
func (t *turn) Bound(nativeID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nativeID = nativeID
	t.recordNativeID()
	if t.progress == replied {
		t.bind()
	}
}

// Accepted implements [driver.Sink].
func (t *turn) Accepted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress = max(t.progress, accepted)
}

func (t *turn) recordNativeID() {
	t.stopIfLeaseLost(t.runner.store.RecordNativeID(t.saving, t.begun.Token, t.nativeID))
}

// confirm makes this attempt the turn's: the agent has taken the conversation from its rung.
func (t *turn) confirm() {
	r := t.rung
	t.result.ResumeMode, t.result.ResumeReason, t.result.LeftOut = r.mode, t.reason, r.leftOut
	if r.mode == store.ResumeInjected {
		t.result.Omitted = r.leftOut.Messages
	}
	if r.leftOut.Forgets() && (r.mode != store.ResumeNative || r.leftOut != t.binding.LeftOut) {
		t.noticef("the agent was not given %v (the history keeps everything)", r.leftOut)
	}
	t.bind()
}

// bind stores the attempt's native session, unless the binding says as much already.
func (t *turn) bind() {
	old := t.binding
	current := old.NativeID == t.nativeID && old.Outdated == "" && old.CWD == t.request.Dir && old.InstanceID == t.instance.ID
	if t.nativeID == "" || current {
		return
	}
	p := store.SetBindingParams{
		Target: store.Target{SessionID: t.begun.SessionID}, Agent: t.spec.Name, NativeID: t.nativeID, CWD: t.request.Dir,
		InstanceID: t.instance.ID, ExpectNative: &old.NativeID, Token: t.begun.Token, LeftOut: t.rung.leftOut,
	}
	if old.NativeID != t.nativeID {
		p.Reason = cmp.Or(t.reason, "the agent began a native session")
	}
	if start, intact := t.transcriptStart(); intact {
		p.Evidence = markEnd(start)
	} else {
		p.Evidence = store.Evidence(start)
	}
	b, err := t.runner.store.SetBinding(t.saving, p)
	if err != nil {
		t.stopIfLeaseLost(err)
		t.noticef("the next turn cannot resume this native session: %v", err)
		return
	}
	t.binding, t.native = b, store.NativeReport{}
}

func (t *turn) unbind(reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.runner.store.DeleteBinding(t.saving, store.DeleteBindingParams{
		Target: store.Target{SessionID: t.begun.SessionID}, Agent: t.spec.Name,
		ExpectNative: &t.binding.NativeID, Token: t.begun.Token, Reason: reason,
	})
	t.stopIfLeaseLost(err)
	if err == nil { // otherwise the next binding replaces it
		t.binding = store.Binding{}
	}
}

// endAttempt keeps or drops the attempt's native session, and notes what the turn's end will say of it.
func (t *turn) endAttempt(reported driver.Result, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reported = reported
	start, intact := t.transcriptStart()
	hasPrompt := !reported.Dropped && (failure == nil || t.keptPrompt(start))

	if t.progress < replied {
		if failure != nil {
			t.pending, t.speaking = nil, false // a summary that the agent made on its way to failing is not to be trusted
		}
		// A history that was put back and got no reply is put back again by the next turn.
		if failure == nil || hasPrompt && (t.rung.mode == store.ResumeNative || t.rung.mode == store.ResumeNew && t.binding.NativeID == "") {
			t.confirm()
		} else if t.rung.transcript != nil {
			t.removeTranscript()
		}
	}
	if t.nativeID == "" || t.nativeID != t.binding.NativeID {
		if failure == nil || t.progress == replied {
			t.native.Outdated = "the conversation has gone on without it"
		}
		return
	}

	t.native = store.NativeReport{HasTurn: hasPrompt, Evidence: markEnd(start)}
	if !t.compacted { // a system prompt that was sent as a message may be gone from the summary
		t.native.Instructions = digest(t.request.SystemPrompt)
	}
	if !hasPrompt && (t.progress == replied || failure == nil) {
		t.native.Dropped, t.native.SeenID = true, t.plan.Binding.SeenID
	}
	t.native.Outdated = t.whyUnfit(failure, intact)
}

// transcriptStart returns where this turn begins in the agent's own transcript,
// which has no Path if it cannot be read, and whether all before that is still there.
func (t *turn) transcriptStart() (_ resume.Mark, intact bool) {
	start := resume.Mark(t.plan.Evidence)
	if before := t.plan.Binding; start.Path == "" || before.NativeID != t.nativeID || before.InstanceID != t.instance.ID {
		return resume.Mark{Path: driver.FindTranscript(t.request, t.nativeID)}, true
	}
	return start, start.Check() == nil
}

// markEnd returns the evidence of a transcript as it is now, or the earlier mark if it cannot be read.
func markEnd(earlier resume.Mark) store.Evidence {
	if earlier.Path != "" {
		if end, err := resume.MarkEnd(earlier.Path); err == nil {
			return store.Evidence(end)
		}
	}
	return store.Evidence(earlier)
}

// keptPrompt reports whether the native session is known to hold the prompt of an attempt that failed.
func (t *turn) keptPrompt(start resume.Mark) bool {
	return t.progress >= accepted && (start.Path == "" || start.FollowedBy(t.prompt.Content))
}

// whyUnfit says why the next turn must not resume the attempt's native session, if it must not.
func (t *turn) whyUnfit(failure error, intact bool) string {
	if !intact {
		return fmt.Sprintf("the agent's transcript of native session %q was changed during the last turn", t.nativeID)
	}
	if t.native.Dropped && t.rung.mode != store.ResumeNative {
		return fmt.Sprintf("the agent did not keep the last turn in native session %q", t.nativeID)
	}
	if failure == nil {
		return ""
	}
	switch cause := causeOf(failure); {
	case cause == resume.TooLong && t.progress >= accepted:
		// Left to itself, the agent would fail again, or make room by forgetting.
		return fmt.Sprintf("native session %q is too long for the model", t.nativeID)
	case (cause == resume.Refused || cause == resume.Crashed) && t.progress == replied && t.plan.FailedBefore:
		return fmt.Sprintf("native session %q failed in two turns in a row", t.nativeID)
	}
	return ""
}

func (t *turn) removeTranscript() {
	if err := t.rung.transcript.Remove(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.noticef("a rebuilt transcript was left behind: %v", err)
	}
}

// digest identifies a system prompt. It is empty for none.
func digest(systemPrompt string) string {
	if systemPrompt == "" {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(systemPrompt)))
}
