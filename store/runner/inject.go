package runner

import (
	"cmp"
	"context"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// injectedMessages is how many go before the prompt, apart from the prompts of failed turns.
const injectedMessages = 50

// prepareInjected starts a native session, with the latest messages before the prompt.
func (t *turn) prepareInjected(ctx context.Context, r *rung) error {
	s := t.runner.store
	// An outage's prompts must not push the conversation out.
	window := store.RecentMessagesParams{
		SessionID: t.begun.SessionID, Before: t.historyEnd(), Limit: cmp.Or(r.less.maxMessages, injectedMessages+t.plan.Unanswered),
	}
	recent, err := s.RecentMessages(ctx, window)
	if err != nil {
		return err
	}
	messages := recent.Messages
	total := recent.Omitted + int64(len(messages))
	if r.less.nothing {
		r.leftOut.Messages = max(total, 1) // a summary counts, if it is all that there is
		return nil
	}
	answered := len(messages)
	for answered > 0 && messages[answered-1].Type == store.EntryUserMessage {
		answered--
	}
	if r.less.onlyAnswered && answered < len(messages) {
		window.Before, window.Limit, messages = messages[answered].ID, max(answered, 1), messages[:answered]
	}
	for _, m := range messages {
		_, images, err := t.checkOut(ctx, m)
		if err != nil {
			return err
		}
		r.leftOut.Images += int64(len(images)) // the agent has only their paths
	}
	prompt, err := transcript.ResumePrompt(ctx, s, transcript.ResumePromptParams{
		SessionID: window.SessionID, Prompt: r.prompt, Before: window.Before, MaxMessages: window.Limit, MaxBytes: shortBytes,
		FilesDir: t.request.FilesDir,
	})
	if err != nil {
		return err
	}
	r.bytes, r.prompt = len(prompt.Text)-len(r.prompt), prompt.Text
	r.messages, r.unanswered = prompt.Messages, len(messages)-answered
	r.leftOut.Messages, r.leftOut.Shortened = total-int64(prompt.Messages), prompt.Shortened

	shown := store.HistoryParams{SessionID: window.SessionID, Effective: true, Before: window.Before}
	if recent.Omitted > 0 {
		if len(messages) == 0 {
			return nil
		}
		shown.After = messages[0].ParentID
	}
	return t.countBesideMessages(ctx, shown, &r.leftOut)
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
