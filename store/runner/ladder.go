package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/resume"
	"github.com/stemma-store/stemma/store"
)

// runLadder runs the agent from the first rung of the plan, and after each
// failure does what [resume.After] says.
func (t *turn) runLadder(ctx context.Context) error {
	modes, less, repeated := t.plan.Modes, reduction{}, false
	for {
		r, err := t.prepareRung(ctx, modes[0], less)
		if err != nil && modes[0] == store.ResumeRebuilt && ctx.Err() == nil {
			t.addReason("no transcript could be written: %v", err)
			modes, less, repeated = modes[1:], reduction{}, false
			continue
		}
		if err != nil {
			return err
		}
		err = t.try(ctx, r)
		if err == nil {
			return nil
		}

		cause := causeOf(err)
		reduced, canReduce := r.reduce(cause)
		step := resume.After(resume.Failure{
			Rung: resume.Rung(r.mode), Cause: cause, Worked: t.progress == replied, HidesTools: !driver.ShowsTools(t.spec),
			FailedBefore: t.plan.FailedBefore, Repeated: repeated, CanReduce: canReduce, PromptIsLarger: len(t.prompt.Content) > r.bytes,
		})
		if step == resume.Stop {
			return err
		}
		t.explainRetry(r, cause, step, err)
		switch step {
		case resume.Repeat:
			repeated = true
		case resume.Reduce:
			less = reduced
		default:
			modes, less, repeated = modes[1:], reduction{}, false
		}
	}
}

// try gives the agent the prompt on one rung, and works out what its native session then holds.
func (t *turn) try(ctx context.Context, r *rung) error {
	t.beginAttempt(r)
	req := t.request
	req.Resume, req.Rebuilt, req.Prompt, req.Images = r.nativeID, r.transcript != nil, r.prompt, r.images
	// No summary can be made of an entry that does not fit, so the agent would drop it and all before it.
	req.NoCompaction = req.Rebuilt && r.longest > contextBytes
	req.NewSystemPrompt = r.mode == store.ResumeNative && t.plan.Instructions != digest(req.SystemPrompt)
	if r.mode == store.ResumeNative && len(t.plan.Missed) > 0 {
		req.PromptID = t.plan.Missed[0].ID // they go with the prompt, so a summary of what came before must keep them
	}
	req.Moved = r.mode == store.ResumeNative && t.binding.CWD != "" && t.binding.CWD != req.Dir
	result, err := t.runner.pool.Run(ctx, req, t)
	t.endAttempt(result, err)
	return err
}

func causeOf(err error) resume.Cause {
	failure, ok := errors.AsType[*driver.Error](err)
	switch {
	case !ok:
		return resume.Interrupted
	case failure.Lost:
		return resume.Lost
	case failure.Class == store.FailureContextFull:
		return resume.TooLong
	case failure.Class != store.FailureAgentFailed:
		return resume.Outage
	case failure.Refused:
		return resume.Refused
	}
	return resume.Crashed
}

// explainRetry adds to the turn's reason why the agent is about to get the conversation another way.
func (t *turn) explainRetry(r *rung, cause resume.Cause, step resume.Step, err error) {
	switch {
	case step == resume.Repeat:
	case r.mode == store.ResumeNative && cause == resume.Lost:
		t.addReason("the agent has lost native session %q: %v", r.nativeID, err)
		t.unbind(t.reason)
	case r.mode == store.ResumeNative && cause == resume.TooLong:
		t.addReason("native session %q is too long for the model: %v", r.nativeID, err)
	case r.mode == store.ResumeNative:
		t.addReason("native session %q failed in two turns in a row: %v", r.nativeID, err)
	case r.less != reduction{}: // the first refusal on this rung has been given
	case r.mode == store.ResumeRebuilt:
		t.addReason("a rebuilt transcript was refused: %v", err)
	default:
		t.addReason("the injected messages were refused: %v", err)
	}
}

func (t *turn) addReason(format string, args ...any) {
	if t.reason != "" {
		t.reason += "; "
	}
	t.reason = cleanText(t.reason+fmt.Sprintf(format, args...), store.MaxFieldBytes)
}
