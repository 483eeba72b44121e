package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store"
)

// acpUpdate is the body of a session/update, or the tool call of a permission request.
type acpUpdate struct {
	Type      string `json:"sessionUpdate"`
	MessageID string `json:"messageId"`
	// Content is one block in a message chunk, and a list in a tool call.
	Content json.RawMessage `json:"content"`

	CallID    string          `json:"toolCallId"`
	Name      string          `json:"name"`
	Title     string          `json:"title"`
	Kind      string          `json:"kind"`
	Status    string          `json:"status"`
	RawInput  json.RawMessage `json:"rawInput"`
	RawOutput json.RawMessage `json:"rawOutput"`

	Options []configOption `json:"configOptions"`
	Cost    struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost"`
	Meta struct {
		Model string `json:"_claude/model"`
	} `json:"_meta"`
}

type permissionRequest struct {
	SessionID string                 `json:"sessionId"`
	Call      acpUpdate              `json:"toolCall"`
	Options   []acp.PermissionOption `json:"options"`

	outcome chan acp.RequestPermissionOutcome
}

// acpCall gathers a tool call, which agents describe a piece at a time.
type acpCall struct {
	Call
	output                   string
	saved, told, done, allow bool
}

type acpTurn struct {
	agent   *acpAgent
	session *acpSession
	req     Request
	sink    Sink
	result  Result
	heard   bool

	// The message or thought that is arriving.
	chunkType store.EntryType
	chunkID   string
	chunks    strings.Builder

	calls map[string]*acpCall
	steps steps
}

func (t *acpTurn) prompt(ctx context.Context, s *acpSession) error {
	t.session = s
	text := t.req.message()
	if strings.HasPrefix(strings.TrimSpace(text), "/") {
		text = "The user's message: " + text // or the agent would run it as a command
	}
	in, stop := t.agent.listen(s.id)
	defer stop()
	replied := send[acp.PromptResponse](t.agent, acp.AgentMethodSessionPrompt,
		acp.PromptRequest{SessionId: acp.SessionId(s.id), Prompt: []acp.ContentBlock{acp.TextBlock(text)}})

	cancelled := ctx.Done()
	var patience <-chan time.Time
	for {
		select {
		case <-in.waiting:
			t.handle(ctx, in.take())
		case r := <-replied:
			t.handle(ctx, in.take())
			return t.finish(r.value, cmp.Or(r.err, stopError(ctx, r.value.StopReason)))
		case <-cancelled:
			// Other sessions share the process, so it is ended only if it does not stop this one.
			cancelled, patience = nil, time.After(grace)
			go func() {
				_ = t.agent.conn.SendNotification(context.WithoutCancel(ctx), acp.AgentMethodSessionCancel,
					acp.CancelNotification{SessionId: acp.SessionId(s.id)})
			}()
		case <-patience:
			t.agent.proc.stop()
		}
	}
}

func stopError(ctx context.Context, reason acp.StopReason) error {
	if reason == acp.StopReasonCancelled {
		return errors.New("it cancelled the turn")
	}
	return ctx.Err()
}

func (t *acpTurn) finish(r acp.PromptResponse, err error) error {
	if !t.heard && isUnknownSession(err) && t.req.Resume != "" {
		t.session.loaded = false
		return stale("%v", err)
	}
	if !errors.Is(err, errDied) {
		t.sink.Accepted() // a prompt that failed or was cancelled stays in the agent's history
	}
	if r.StopReason != acp.StopReasonEndTurn && err == nil {
		t.result.StopReason = string(r.StopReason)
	}
	if t.result.Model == "" && t.session.model != "default" {
		t.result.Model = t.session.model
	}
	if provider, _, ok := strings.Cut(t.result.Model, "/"); ok {
		t.result.Provider = provider
	}
	if u := r.Usage; u != nil {
		t.result.Usage = store.Usage{
			InputTokens: u.InputTokens, OutputTokens: u.OutputTokens,
			CacheReadTokens: *cmp.Or(u.CachedReadTokens, new(int64)), CacheWriteTokens: *cmp.Or(u.CachedWriteTokens, new(int64)),
		}
	}
	last := t.chunks.String()
	if t.agent.isCopilot() {
		// Copilot counts from when it opened the session, and gives a model's error as a reply that cost nothing.
		if r.Usage != nil {
			t.result.Usage, t.session.tokens = Since(t.result.Usage, t.session.tokens), t.result.Usage
		}
		if text, ok := strings.CutPrefix(last, "Error: "); ok && err == nil && t.result.Usage.OutputTokens == 0 {
			return errors.New(text)
		}
	}
	if err == nil || !strings.HasSuffix(refusalMessage(err), ": "+last) { // some send the error as a reply too
		t.flush()
	}
	return err
}

func (a *acpAgent) isCopilot() bool {
	return a.info.AgentInfo != nil && a.info.AgentInfo.Name == "Copilot"
}

func refusalMessage(err error) string {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.Message
	}
	return ""
}

func (t *acpTurn) handle(ctx context.Context, items []inboxItem) {
	for _, item := range items {
		if item.ask != nil {
			item.ask.outcome <- t.permit(ctx, item.ask)
			continue
		}
		var u acpUpdate
		switch _ = json.Unmarshal(item.update, &u); u.Type {
		case "agent_message_chunk":
			t.chunk(store.EntryAgentMessage, u)
		case "agent_thought_chunk":
			t.chunk(store.EntryThinking, u)
		case "tool_call", "tool_call_update":
			t.tool(u)
		case "config_option_update":
			t.session.noteOptions(u.Options)
		case "usage_update":
			t.result.Model = cmp.Or(u.Meta.Model, t.result.Model)
			if u.Cost.Currency == "USD" {
				t.result.Total.CostUSD = u.Cost.Amount
			}
		}
	}
}

func (t *acpTurn) hear() {
	t.heard = true
	t.sink.Accepted()
}

func (t *acpTurn) chunk(kind store.EntryType, u acpUpdate) {
	t.hear()
	var block struct {
		Text string `json:"text"`
	}
	if _ = json.Unmarshal(u.Content, &block); block.Text == "" {
		return
	}
	if kind != t.chunkType || u.MessageID != t.chunkID || t.chunks.Len()+len(block.Text) > store.MaxEntryBytes {
		t.flush()
	}
	t.chunkType, t.chunkID = kind, u.MessageID
	t.chunks.WriteString(block.Text)
	if kind == store.EntryAgentMessage {
		t.sink.Text(block.Text)
	}
}

func (t *acpTurn) flush() {
	if t.chunks.Len() > 0 {
		t.sink.Entry(store.Entry{Type: t.chunkType, Content: t.chunks.String()})
		t.chunks.Reset()
	}
}

// call returns the tool call that u is about.
func (t *acpTurn) call(u acpUpdate) *acpCall {
	t.hear()
	c := t.calls[u.CallID]
	if c == nil || c.done && u.Type == "tool_call" {
		t.flush()
		c = &acpCall{Call: Call{ID: u.CallID, Name: cmp.Or(u.Name, u.Title, u.Kind, "tool"), Step: t.steps.begin()}}
		t.calls[u.CallID] = c
	}
	c.Kind = cmp.Or(u.Kind, c.Kind)
	if input := string(u.RawInput); input != "" && input != "null" && (input != "{}" || c.Arguments == "") {
		c.Arguments = input
	}
	return c
}

// save stores a call once its arguments are as complete as they will be.
func (t *acpTurn) save(c *acpCall) {
	if !c.saved {
		c.saved = true
		t.flush()
		t.sink.Entry(store.ToolCall(c.ID, c.Name, c.Arguments))
	}
}

func (t *acpTurn) tool(u acpUpdate) {
	c := t.call(u)
	if c.done {
		return
	}
	if text := toolText(u); text != "" && c.saved || u.Status == "completed" || u.Status == "failed" {
		c.output = cmp.Or(text, c.output)
	}
	switch u.Status {
	case "in_progress":
		if c.Arguments != "" && c.Arguments != "{}" {
			t.save(c)
		}
	case "completed", "failed":
		t.save(c)
		t.flush()
		t.sink.Entry(toolResult(c.ID, c.Name, c.output, u.Status == "failed"))
		if !c.told {
			t.sink.Tool(c.Call)
		}
		c.done = true
		t.steps.end()
	}
}

// toolText returns a tool's output: the plain form if there is one, or else the one meant for display.
func toolText(u acpUpdate) string {
	var plain string
	if json.Unmarshal(u.RawOutput, &plain) == nil && plain != "" {
		return plain
	}
	var items []struct {
		Content struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	_ = json.Unmarshal(u.Content, &items)
	var parts []string
	for _, item := range items {
		if item.Content.Text != "" {
			parts = append(parts, item.Content.Text)
		}
	}
	return cmp.Or(strings.Join(parts, "\n"), string(u.RawOutput))
}

// permit answers for this call only: to allow a tool always would keep later calls from the policy.
func (t *acpTurn) permit(ctx context.Context, ask *permissionRequest) acp.RequestPermissionOutcome {
	if known := t.calls[ask.Call.CallID]; known != nil && t.agent.isCopilot() {
		t.save(known) // with the model's arguments, which Copilot rewords when it asks
	}
	c := t.call(ask.Call)
	t.save(c)
	if !c.told {
		c.told, c.Asks = true, true
		c.allow = t.sink.Tool(c.Call)
	}
	want := acp.PermissionOptionKindRejectOnce
	if c.allow {
		want = acp.PermissionOptionKindAllowOnce
	}
	for _, option := range ask.Options {
		if option.Kind == want && ctx.Err() == nil {
			return acp.NewRequestPermissionOutcomeSelected(option.OptionId)
		}
	}
	return acp.NewRequestPermissionOutcomeCancelled()
}
