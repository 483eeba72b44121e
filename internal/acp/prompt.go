package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// turn is one session/prompt, while the runner has it.
type turn struct {
	*updates
	// request ends when the client cancels the prompt.
	request context.Context
	id      atomic.Pointer[string] // nil until the turn has begun

	// lastKind is the type of entry that the latest update was about.
	lastKind store.EntryType
	hasText  bool
	// thinking says that the next thought has been streamed, ahead of its entry.
	thinking bool
	// questions withdraws each open permission request, by its approval's id.
	questions map[string]context.CancelFunc
	asking    sync.WaitGroup
}

// turnSummary is what a client can know of a turn beyond the protocol's own fields.
type turnSummary struct {
	TurnID     string           `json:"turn_id,omitempty"`
	ResumeMode store.ResumeMode `json:"resume_mode,omitempty"`
	Failure    store.Failure    `json:"failure,omitempty"`
	RetryAt    time.Time        `json:"retry_at,omitzero"`
}

func (c *connection) prompt(ctx context.Context, p sdk.PromptRequest) (sdk.PromptResponse, error) {
	result, err := c.runTurn(ctx, p)
	if ctx.Err() != nil || !result.CancelledAt.IsZero() { // which the protocol says is no error
		return response(result, sdk.StopReasonCancelled)
	}
	switch reason := sdk.StopReason(result.StopReason); {
	case reason == sdk.StopReasonRefusal && result.Saved: // for some agents it is also a failure
		return response(result, reason)
	case err != nil:
		return sdk.PromptResponse{}, turnError(result, err)
	case reason == sdk.StopReasonMaxTokens, reason == sdk.StopReasonMaxTurnRequests:
		return response(result, reason)
	}
	return response(result, sdk.StopReasonEndTurn)
}

func (c *connection) runTurn(ctx context.Context, p sdk.PromptRequest) (none runner.Result, _ error) {
	stored, err := c.Store.Session(ctx, string(p.SessionId))
	if err != nil {
		return none, err
	}
	s, err := c.findOpen(p.SessionId)
	if err != nil {
		return none, err
	}
	m, err := readMessage(p.Prompt)
	defer m.close()
	if err != nil {
		return none, err
	}
	if err := c.moveTo(ctx, stored, s.cwd); err != nil {
		return none, err
	}

	t := &turn{updates: c.updatesOf(s), request: ctx, questions: map[string]context.CancelFunc{}}
	for _, notice := range m.notices {
		t.notice(notice)
	}
	running, stop := context.WithCancelCause(c.life)
	defer stop(nil)
	defer context.AfterFunc(ctx, func() {
		t.recordCancellation(running)
		stop(store.ErrTurnCancelled)
	})()
	result, err := c.Runner.Run(running, runner.Params{
		Target: store.Target{SessionID: stored.ID}, Agent: c.Agent, MCPServers: s.servers,
		Prompt: m.text(), Attach: m.attach, OnEvent: t.onEvent, OnThought: t.onThought,
	})
	t.asking.Wait()
	return result, err
}

// recordCancellation says who cancelled the turn. If that fails, the turn still ends, as interrupted.
func (t *turn) recordCancellation(ctx context.Context) {
	if id := t.id.Load(); id != nil {
		_, _ = t.conn.Store.CancelTurn(ctx, store.CancelTurnParams{TurnID: *id, By: t.conn.peer().name})
	}
}

func (t *turn) onEvent(e runner.Event) {
	switch e.Type {
	case runner.EventSession:
		t.id.Store(&e.TurnID)
	case runner.EventText:
		t.onText(e.Text)
	case runner.EventEntry:
		t.onEntry(*e.Entry)
	case runner.EventNotice:
		t.notice(e.Text)
	case runner.EventApproval:
		t.onApproval(*e.Approval)
	case runner.EventResult:
		t.endCalls(e.Result.Outcome == store.TurnDone)
		if mode := e.Result.ResumeMode; mode == store.ResumeRebuilt || mode == store.ResumeInjected {
			t.notice(fmt.Sprintf("the earlier conversation was %s: %s", mode, e.Result.ResumeReason))
		}
	}
}

func (t *turn) onText(delta string) {
	if t.hasText && t.lastKind != store.EntryAgentMessage {
		delta = strings.TrimPrefix(delta, "\n\n") // a thought or a tool call parts the two messages already
	}
	t.hasText, t.lastKind = true, store.EntryAgentMessage
	t.text(store.EntryAgentMessage, "", delta)
}

func (t *turn) onThought(delta string) {
	if !t.thinking && t.lastKind == store.EntryThinking {
		delta = "\n\n" + delta
	}
	t.thinking, t.lastKind = true, store.EntryThinking
	t.text(store.EntryThinking, "", delta)
}

// onEntry leaves out a message, which has been sent as text.
func (t *turn) onEntry(e store.Entry) {
	switch e.Type {
	case store.EntryThinking:
		if !t.thinking && e.Content != "" {
			t.onThought(e.Content)
		}
		t.thinking = false
	case store.EntryToolCall:
		t.lastKind = e.Type
		t.toolCall(e)
	case store.EntryToolResult:
		t.lastKind = e.Type
		t.toolResult(e)
	}
}

func summarize(r runner.Result) turnSummary {
	return turnSummary{TurnID: r.TurnID, ResumeMode: r.ResumeMode, Failure: r.Failure, RetryAt: r.RetryAt}
}

func response(r runner.Result, reason sdk.StopReason) (sdk.PromptResponse, error) {
	answer := sdk.PromptResponse{StopReason: reason}
	u := r.Usage
	if total := u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens; total > 0 {
		answer.Usage = &sdk.Usage{
			InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, TotalTokens: total,
			CachedReadTokens: &u.CacheReadTokens, CachedWriteTokens: &u.CacheWriteTokens,
		}
	}
	if r.TurnID == "" {
		return answer, nil
	}
	err := answer.Meta.Set("stemma", summarize(r))
	return answer, err
}

// turnError is the error of a prompt. Once its turn has begun, the params are not at fault.
func turnError(r runner.Result, err error) error {
	if r.TurnID == "" {
		return err
	}
	code := codeInternal
	switch {
	case r.Failure == store.FailureAuthExpired:
		code = codeAuthRequired
	case errors.Is(err, errDisconnected):
		code = codeCancelled
	}
	return sdk.NewRequestError(code, err.Error(), errorData{Code: fault.Of(err).Code, turnSummary: summarize(r)})
}
