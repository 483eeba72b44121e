package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// injectedMessages is how many go before the prompt, apart from the prompts of failed turns.
const injectedMessages = 50

// prepareInjected starts a native session, with the latest messages before the prompt.
func (t *turn) prepareInjected(ctx context.Context, r *rung) error {
	// An outage's prompts must not push the conversation out.
	recent, err := t.runner.store.RecentMessages(ctx, store.RecentMessagesParams{
		SessionID: t.begun.SessionID, Before: t.historyEnd(), Limit: cmp.Or(r.less.maxMessages, injectedMessages+t.plan.Unanswered),
	})
	if err != nil {
		return err
	}
	total := recent.Omitted + int64(len(recent.Messages))
	if r.less.nothing {
		r.leftOut.Messages = max(total, 1) // a summary counts, if it is all that there is
		return nil
	}
	last, err := t.lastInjection(ctx)
	if err != nil {
		return err
	}
	window := last.trim(recent)

	recent.Messages = nil
	for i, m := range window {
		unanswered := m.Type == store.EntryUserMessage && (i == len(window)-1 || window[i+1].Type == store.EntryUserMessage)
		if unanswered && (r.less.onlyAnswered || slices.Contains(last.refused, m.ID)) {
			r.leftOut.Refused++
			continue
		}
		if unanswered {
			r.unanswered++
		}
		m, images, err := t.checkOut(ctx, m)
		if err != nil {
			return err
		}
		recent.Messages = append(recent.Messages, m)
		r.leftOut.Images += int64(len(images)) // the agent has only their paths
	}
	prompt := transcript.InjectedPrompt(recent, r.prompt)
	r.bytes, r.prompt, r.messages = len(prompt.Text)-len(r.prompt), prompt.Text, prompt.Messages
	r.leftOut.Messages, r.leftOut.Shortened = total-int64(prompt.Messages), prompt.Shortened

	shown := store.HistoryParams{SessionID: t.begun.SessionID, Effective: true, Before: t.historyEnd()}
	if int64(len(window)) < total {
		// In the effective history, what a compaction kept comes after it, though it lies before the window.
		shown.After, shown.Effective = window[0].ParentID, false
	}
	if t.onlyMessagesFrom(window, shown.After == "") {
		for _, m := range window {
			r.leftOut.Images += format.CountMedia(m)
		}
		return nil
	}
	return t.countBesideMessages(ctx, shown, &r.leftOut)
}

// injection is what an earlier turn had to leave out. An agent that keeps no
// session gets one on every turn, and would fail again if it were given more.
type injection struct {
	promptID string
	// omitted counts the messages before the first that it showed.
	omitted int64
	// refused are the prompts of failed turns, if it passed over those.
	refused []string
}

// lastInjection returns that of the last turn that was done, if it was this agent's and left no native session.
func (t *turn) lastInjection(ctx context.Context) (last injection, _ error) {
	if t.plan.Binding.NativeID != "" && t.spec.Resumes() {
		return last, nil
	}
	page, err := t.runner.store.ListTurns(ctx, store.ListTurnsParams{SessionID: t.begun.SessionID, Limit: injectedMessages})
	at := slices.IndexFunc(page.Turns, func(turn store.Turn) bool { return turn.Outcome == store.TurnDone })
	if err != nil || at < 0 {
		return last, err
	}
	done := page.Turns[at]
	if done.Agent != t.spec.Name || done.ResumeMode != store.ResumeInjected {
		return last, nil
	}
	last = injection{promptID: done.PromptID, omitted: done.LeftOut.Messages - done.LeftOut.Refused}
	for _, turn := range page.Turns[at:] {
		if done.LeftOut.Refused > 0 && turn.Failure == store.FailureAgentFailed {
			last.refused = append(last.refused, turn.PromptID)
		}
	}
	return last, nil
}

// trim returns the recent messages from where the injection began, unless a rewind or a summary has made that unknown.
func (in injection) trim(recent store.RecentMessages) []store.Entry {
	prompt := slices.IndexFunc(recent.Messages, func(e store.Entry) bool { return e.ID == in.promptID })
	if first := in.omitted - recent.Omitted; first > 0 && first <= int64(prompt) {
		return recent.Messages[first:]
	}
	return recent.Messages
}

// onlyMessagesFrom reports whether no other entry lies among the window's messages, between them and
// the prompt, or, if fromRoot, before them. That is usual in a chat, and spares reading the history again.
func (t *turn) onlyMessagesFrom(window []store.Entry, fromRoot bool) bool {
	if len(window) == 0 || t.historyEnd() == "" || fromRoot && window[0].Seq != 1 {
		return false
	}
	return window[0].Seq+int64(len(window)) == t.session.Entries
}

// countBesideMessages counts what a stretch of history has besides the text of its messages, which is all that a prompt can carry.
func (t *turn) countBesideMessages(ctx context.Context, shown store.HistoryParams, leftOut *store.LeftOut) error {
	for e, err := range t.runner.store.History(ctx, shown) {
		if err != nil {
			return err
		}
		switch e.Type {
		case store.EntryToolCall:
			leftOut.ToolCalls++
		case store.EntryThinking:
			leftOut.Thinking++
		default:
			leftOut.Images += format.CountMedia(e)
		}
	}
	return nil
}
