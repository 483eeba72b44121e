package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
)

// Why is [store.Store.Why] with this Runner's agents, so that it predicts what Run will do. It
// prepares the next turn's rung as Run would, to count what that leaves out, and writes nothing.
// So if the turn will rebuild a transcript, Why reads the effective history.
func (r *Runner) Why(ctx context.Context, p store.WhyParams) ([]store.Story, error) {
	p.LookupAgent, p.DefaultAgent = r.opts.LookupAgent, r.opts.DefaultAgent
	stories, err := r.store.Why(ctx, p)
	if err != nil {
		return nil, err
	}
	for i := range stories {
		err := r.preview(ctx, p.Agent, &stories[i])
		if err != nil && !errors.Is(err, store.ErrNotFound) { // the session may just have been deleted
			return nil, err
		}
	}
	return stories, nil
}

// preview adds to a story's Next what only the runner can tell.
func (r *Runner) preview(ctx context.Context, agentName string, story *store.Story) (err error) {
	if story.NextRefused {
		return nil
	}
	t := &turn{runner: r, preview: true}
	t.spec, err = r.findAgent(ctx, agentName, store.Target{SessionID: story.SessionID}, "")
	if err != nil {
		return err
	}
	if story.SessionID != "" {
		if err := t.previewRung(ctx, story); err != nil {
			return err
		}
	}
	refusal := cmp.Or(driver.Check(t.spec), driver.CheckModel(t.spec, cmp.Or(t.session.ChosenModel, t.spec.Model)))
	switch {
	case refusal == nil:
	case story.SessionID == "":
		story.Next = fmt.Sprintf("As things stand here, the agent cannot start: %v. %s", refusal, story.Next)
	default:
		story.Next += fmt.Sprintf(" But as things stand here, the agent cannot start: %v.", refusal)
	}
	story.NextRefused = refusal != nil
	return nil
}

func (t *turn) previewRung(ctx context.Context, story *store.Story) (err error) {
	t.begun.SessionID = story.SessionID
	t.session, err = t.runner.store.Session(ctx, story.SessionID)
	if err != nil {
		return err
	}
	t.plan, err = t.runner.store.PlanResume(ctx, store.PlanResumeParams{SessionID: story.SessionID, Agent: t.spec})
	if err != nil || t.plan.Modes[0] != story.NextMode { // a turn has come between
		return err
	}
	t.binding, t.request = t.plan.Binding, driver.Request{Spec: t.spec, Dir: t.session.CWD}
	r, err := t.prepareRung(ctx, story.NextMode, reduction{})
	if err != nil && story.NextMode == store.ResumeRebuilt && ctx.Err() == nil {
		story.Next += fmt.Sprintf(" But no transcript can be written for %s (%v), so the latest messages will be injected.", t.spec.Name, err)
		r, err = t.prepareRung(ctx, t.plan.Modes[1], reduction{})
	}
	if err != nil {
		return err
	}
	switch {
	case r.leftOut == story.NextLeftOut: // the store has said so
	case r.leftOut.Forgets():
		story.Next += fmt.Sprintf(" Agent %s will not be given %v.", t.spec.Name, r.leftOut)
	}
	story.NextLeftOut = r.leftOut
	return nil
}
