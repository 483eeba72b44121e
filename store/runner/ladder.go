package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/transcript"
)

// attempt is one way to give the agent the conversation.
type attempt struct {
	mode store.ResumeMode
	// resume is the native session to continue; empty starts one.
	resume  string
	prompt  string
	omitted int64
	// transcript is the native session, if it was written for this attempt.
	transcript *driver.Transcript
}

// A rung prepares an attempt, or returns nil if it has none to offer.
type rung func(*turn, context.Context) (*attempt, error)

// ladder is in order of preference. Its last rung always has an attempt, which resumes nothing.
var ladder = []rung{(*turn).native, (*turn).rebuilt, (*turn).injected}

// climb runs the agent from the first rung that works. Only a stale native
// session or a refused transcript leads on to the next.
func (t *turn) climb(ctx context.Context) (said driver.Result, err error) {
	if t.canResume() {
		t.result.ResumeMode = store.ResumeNative // so that a failure to start does not outdate the binding
	}
	if err := t.prepare(ctx); err != nil {
		return said, err
	}
	t.result.ResumeReason = t.whyNotNative()
	for _, next := range ladder {
		var a *attempt
		if a, err = next(t, ctx); err != nil {
			return said, err
		} else if a == nil {
			continue
		}
		switch said, err = t.try(ctx, a); {
		case err != nil && a.transcript != nil && !t.heard:
			if !t.discard(ctx, a.transcript, err) {
				return said, err
			}
		case errors.Is(err, driver.ErrStale):
			t.result.ResumeReason = fmt.Sprintf("the agent has lost native session %q: %v", a.resume, err)
			t.unbind(t.result.ResumeReason)
		default:
			return said, err
		}
		t.result.ResumeMode = ""
	}
	return said, err
}

func (t *turn) try(ctx context.Context, a *attempt) (driver.Result, error) {
	if a.mode == store.ResumeNew && t.begun.Binding == nil {
		t.result.ResumeReason = ""
	}
	t.result.ResumeMode, t.result.Omitted = a.mode, a.omitted
	t.bound, t.accepted, t.heard = false, false, false
	req := t.request
	req.Resume, req.Rebuilt, req.Prompt = a.resume, a.transcript != nil, a.prompt
	said, err := t.runner.pool.Run(ctx, req, t)
	// Claude Code's first turn may have made the session all the same, and it says so plainly if not.
	mayExist := a.mode == store.ResumeNew && t.spec.Driver == agent.DriverClaude
	if t.bound && !t.accepted && a.resume == "" && !mayExist {
		t.unbind("the agent stopped before it was given the conversation")
	} else if t.bound && t.refused && err != nil && !t.heard {
		t.unbind("injecting failed too, so the next turn tries the whole history again")
	}
	return said, err
}

func (t *turn) canResume() bool { return t.binding.NativeID != "" && t.binding.Outdated == "" }

func (t *turn) whyNotNative() string {
	switch {
	case t.binding.NativeID != "":
		return t.binding.Outdated
	case t.session.SourceID != "" && t.prompt.Seq == t.session.InheritedEntries+1:
		return "the session is a new fork"
	}
	return fmt.Sprintf("agent %q has no native session for this conversation", t.spec.Name)
}

// native has the agent resume its own session.
func (t *turn) native(context.Context) (*attempt, error) {
	if !t.canResume() {
		return nil, nil
	}
	return &attempt{mode: store.ResumeNative, resume: t.binding.NativeID, prompt: t.prompt.Content}, nil
}

// injected starts a native session, with recent history before the prompt.
func (t *turn) injected(ctx context.Context) (*attempt, error) {
	p, err := transcript.ResumePrompt(ctx, t.runner.store,
		transcript.ResumePromptParams{SessionID: t.begun.SessionID, Prompt: t.prompt.Content, Before: t.historyEnd()})
	if p.Text == t.prompt.Content {
		return &attempt{mode: store.ResumeNew, prompt: p.Text}, err
	}
	return &attempt{mode: store.ResumeInjected, prompt: p.Text, omitted: p.Omitted}, err
}

// historyEnd returns the entry before which the earlier conversation ends, or
// "" for all of it: other turns may have followed a prompt that is taken again.
func (t *turn) historyEnd() string {
	if t.prompt.Turn != t.session.Turns {
		return ""
	}
	return t.prompt.ID
}

func (t *turn) unbind(reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// If this fails, the next binding still replaces the old one.
	if t.wrote(t.runner.store.DeleteBinding(t.saving, store.DeleteBindingParams{
		Target: store.Target{SessionID: t.begun.SessionID}, Agent: t.spec.Name,
		ExpectNative: &t.binding.NativeID, Token: t.begun.Token, Reason: reason,
	})) {
		t.binding = store.Binding{}
	}
}
