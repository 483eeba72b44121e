package runner

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

const summaryPrompt = `Summarise our conversation so far. From now on your summary will stand in its place, so write it for someone who has seen none of it: ` +
	`who is taking part and what they want, what was decided, names, numbers and paths that matter, and what is still open. ` +
	`Use no tools, and reply with the summary alone.`

var errNoSummary = errors.New("the agent gave no whole summary, so nothing was compacted")

// CompactParams names a session to compact. Only the Target is required.
type CompactParams struct {
	store.Target
	// Focus says what the summary must be sure to keep.
	Focus string
	// Agent, Model, NoWait, Timeout and OnEvent are as in [Params], but the session keeps its own agent.
	Agent   string
	Model   string
	NoWait  bool
	Timeout time.Duration
	OnEvent func(Event)
}

// Compact takes a turn in which the agent summarises the conversation, and ends
// it with that summary as a compaction. Later turns start from the summary, and
// the history keeps everything. The Result's Text is the summary.
//
// A turn that fails is rewound, so that the next is not asked for a summary too.
func (r *Runner) Compact(ctx context.Context, p CompactParams) (Result, error) {
	session, err := r.findSession(ctx, p.Target)
	if err != nil {
		return Result{}, err
	}
	if session.Messages == 0 {
		return Result{}, fault.Invalidf("session %q has no messages to summarise", session.ID)
	}
	prompt := summaryPrompt
	if p.Focus != "" {
		prompt += "\n\nAbove all, keep: " + p.Focus
	}
	return r.Run(ctx, Params{
		Target: store.Target{SessionID: session.ID}, Prompt: prompt, compacts: true, sessionAgent: session.Agent,
		Agent: p.Agent, Model: p.Model, NoWait: p.NoWait, Timeout: p.Timeout, OnEvent: p.OnEvent,
	})
}

// findSession returns the session of a target that exists.
func (r *Runner) findSession(ctx context.Context, target store.Target) (store.Session, error) {
	if (target.SessionID == "") == (target.Channel == "") {
		return store.Session{}, fault.Invalidf("name either a session or a channel")
	}
	if target.Channel == "" {
		return r.store.Session(ctx, target.SessionID)
	}
	channel, err := r.store.Channel(ctx, target.Scope, target.Channel)
	if err != nil {
		return store.Session{}, err
	}
	return r.store.Session(ctx, channel.SessionID)
}

// restoreSessionAgent gives the session back its agent, whose place the one that summarises took when the turn began.
func (t *turn) restoreSessionAgent() {
	own := t.params.sessionAgent
	if own == "" || own == t.spec.Name {
		return
	}
	if _, err := t.runner.store.UpdateSession(t.saving, store.UpdateSessionParams{SessionID: t.begun.SessionID, Agent: &own}); err != nil {
		t.noticef("the session's agent is now %q, in place of %q: %v", t.spec.Name, own, err)
	}
}

// addSummary has the turn's last commit make its reply a compaction, if it is a whole one.
func (t *turn) addSummary() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopHoldTimer()
	summary := t.reply.String()
	if strings.TrimSpace(summary) == "" || t.reported.StopReason != "" {
		return errNoSummary
	}
	t.pending = append(t.pending, t.cleanEntry(store.Compaction(summary, "")))
	t.native.Outdated = "the conversation was compacted"
	return nil
}

// withdrawSummaryPrompt takes a compaction that failed out of the history.
func (t *turn) withdrawSummaryPrompt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopHoldTimer()
	t.pending = nil
	_, err := t.runner.store.Rewind(t.saving, store.RewindParams{SessionID: t.begun.SessionID, Turns: 1, Token: t.begun.Token, Reason: "a compaction failed"})
	if err != nil {
		t.noticef("the request for a summary stays in the history: %v", err)
	}
	if t.native.HasTurn {
		t.native = store.NativeReport{Outdated: "it was asked for a summary that was not kept"}
	}
}
