package driver

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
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
	Locations []acpLocation   `json:"locations"`
	RawInput  json.RawMessage `json:"rawInput"`
	RawOutput json.RawMessage `json:"rawOutput"`

	Summary json.RawMessage `json:"summary"`
	Options []configOption  `json:"configOptions"`
	Cost    struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost"`
	Meta struct {
		Model string `json:"_claude/model"`
		Retry bool   `json:"retry"`
	} `json:"_meta"`
}

// acpTurn turns the updates of one prompt into entries.
type acpTurn struct {
	agent     *acpAgent
	session   *acpSession
	req       Request
	sink      Sink
	since     time.Time // the start of the turn, or its last compaction
	result    Result
	gotOutput bool

	// The message or thought that is arriving.
	chunkType store.EntryType
	chunkID   string
	chunks    strings.Builder
	// held is a chunk that may be the agent's own error, unless more of the reply follows.
	held *acpUpdate

	calls map[string]*acpCall
	// announced holds every call, in order.
	announced []*acpCall
	steps     steps
	// denials holds the reasons that the model has yet to be told.
	denials []string
	// unanswered is the prompt of a cancelled turn, if the agent was too slow to end it.
	unanswered <-chan reply[acp.PromptResponse]
}

func (t *acpTurn) prompt(ctx context.Context, s *acpSession) error {
	t.session = s
	text := t.req.message()
	if strings.IndexAny(strings.TrimSpace(text), "/"+t.agent.program.commandMarks) == 0 {
		text = "The user's message: " + text // or the agent would run it as a command
	}
	if err := t.exchange(ctx, append([]acp.ContentBlock{acp.TextBlock(text)}, t.images()...)); err != nil {
		return err
	}
	return t.explainDenials(ctx)
}

func (t *acpTurn) images() (blocks []acp.ContentBlock) {
	if len(t.req.Images) > 0 && !t.agent.info.AgentCapabilities.PromptCapabilities.Image {
		t.sink.Notice(noImagesNotice)
		return nil
	}
	for _, image := range t.req.Images {
		blocks = append(blocks, acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType))
	}
	return blocks
}

// exchange sends one prompt, and takes updates until it is answered.
func (t *acpTurn) exchange(ctx context.Context, prompt []acp.ContentBlock) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s := t.session
	in, stop := t.agent.listen(s.id)
	defer stop()
	replied := send[acp.PromptResponse](t.agent, acp.AgentMethodSessionPrompt, acp.PromptRequest{SessionId: acp.SessionId(s.id), Prompt: prompt})

	cancelled := ctx.Done()
	var graceOver <-chan time.Time
	for {
		t.req.silence.restart()
		select {
		case <-in.waiting:
			t.handle(ctx, in.take())
		case r := <-replied:
			t.handle(ctx, in.take())
			return t.finish(ctx, r.value, r.err)
		case <-cancelled:
			cancelled, graceOver = nil, time.After(interruptGrace+terminateGrace)
			go func() {
				_ = t.agent.conn.SendNotification(context.WithoutCancel(ctx), acp.AgentMethodSessionCancel,
					acp.CancelNotification{SessionId: acp.SessionId(s.id)})
			}()
		case <-graceOver:
			t.unanswered = replied
			return t.finish(ctx, acp.PromptResponse{}, ctx.Err())
		}
	}
}

// finish takes the answer to the prompt.
func (t *acpTurn) finish(ctx context.Context, r acp.PromptResponse, err error) error {
	if !t.gotOutput && isUnknownSession(err) && t.req.Resume != "" {
		t.session.loaded = false
		return stale("%v", err)
	}
	died := errors.Is(err, errDied)
	t.count(r.Usage)
	if err == nil {
		err = t.failureInReply(ctx, r.StopReason)
	} else {
		err = t.explainResponse(ctx, err)
	}
	if err == nil && r.StopReason != acp.StopReasonEndTurn {
		t.result.StopReason = string(r.StopReason)
	}
	// Gemini CLI also drops a prompt to which its model gives an empty reply, and calls that a whole turn.
	t.result.Dropped = t.agent.program.dropsFailedPrompts && (err != nil || !t.gotOutput)
	if t.result.Dropped {
		t.chunks.Reset() // the turn can then be tried again, in the same native session
	} else if !died {
		t.sink.Accepted() // a prompt that failed or was cancelled stays in the agent's history
	}
	t.release()
	if err != nil {
		t.saveAnnounced()
	}
	t.flush()
	return err
}

func (t *acpTurn) count(u *acp.Usage) {
	if t.result.Model == "" && t.session.model != "default" {
		t.result.Model = t.session.model
	}
	if provider, _, ok := strings.Cut(t.result.Model, "/"); ok {
		t.result.Provider = provider
	}
	if u == nil {
		return
	}
	used := addTokens(store.Usage{}, u.InputTokens, u.OutputTokens, *cmp.Or(u.CachedReadTokens, new(int64)), *cmp.Or(u.CachedWriteTokens, new(int64)))
	if t.agent.program.countsFromOpen {
		used, t.session.tokens = Since(used, t.session.tokens), used
	}
	t.result.Usage = addTokens(t.result.Usage, used.InputTokens, used.OutputTokens, used.CacheReadTokens, used.CacheWriteTokens)
}

// failureInReply returns the error of a turn that the agent ended as if it had none.
func (t *acpTurn) failureInReply(ctx context.Context, reason acp.StopReason) error {
	switch {
	case reason == acp.StopReasonCancelled:
		return errors.New("it cancelled the turn")
	case ctx.Err() != nil:
		return ctx.Err()
	case reason == acp.StopReasonMaxTokens && !t.gotOutput: // it did not even ask the model
		return report{class: store.FailureContextFull, text: "the conversation does not fit in its model's context"}.classify()
	}
	last := t.chunks.String()
	if t.held != nil {
		last = t.held.text()
	}
	text, likeAnError := strings.CutPrefix(last, errorPrefix)
	if !likeAnError || t.agent.program.ownError == nil {
		return nil
	}
	r, isError := t.agent.program.ownError(t.req, t.session.id, text, t.result.Usage)
	if !isError {
		return nil
	}
	if t.held == nil {
		t.chunks.Reset()
	}
	t.held = nil
	return r.classify()
}

// explainResponse classifies an error response, and drops the message in which some agents repeat it.
func (t *acpTurn) explainResponse(ctx context.Context, err error) error {
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		return err
	}
	r, last := refused.report(), t.chunks.String()
	switch {
	case strings.HasSuffix(refused.Message, ": "+last):
		t.chunks.Reset()
	case r.class == store.FailureAuthExpired && (loginText.MatchString(last) || statusText.MatchString(last)):
		r.text += ": " + last
		t.chunks.Reset()
	}
	if explain := t.agent.program.explain; explain != nil && r.class == "" {
		explain(ctx, t.req, t.session.id, &r)
	}
	return r.classify()
}

func (t *acpTurn) handle(ctx context.Context, items []inboxItem) {
	t.req.silence.pause()
	for _, item := range items {
		if item.ask != nil {
			item.ask.outcome <- t.permit(ctx, item.ask)
			continue
		}
		var u acpUpdate
		_ = json.Unmarshal(item.update, &u) // a field of another shape stays zero
		switch u.Type {
		case "agent_message_chunk":
			t.message(u)
		case "agent_thought_chunk":
			t.chunk(store.EntryThinking, u)
		case "tool_call", "tool_call_update":
			t.release()
			t.tool(ctx, u)
		case "compaction_update":
			t.compaction(u)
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

func (t *acpTurn) noteOutput() {
	t.gotOutput = true
	if !t.agent.program.dropsFailedPrompts {
		t.sink.Accepted()
	}
}

const errorPrefix = "Error: "

// ownNotice matches a whole sentence in one chunk. A model's words come a few at a time.
var ownNotice = regexp.MustCompile(`^(?:Info|Warning): ((?:\S+ ){3,}\S+)$`)

func (t *acpTurn) message(u acpUpdate) {
	t.release()
	text, ownWords := u.text(), t.agent.program.ownError != nil
	switch {
	case ownWords && ownNotice.MatchString(text):
		if strings.Contains(text, "interrupted") {
			t.retract()
		}
		t.sink.Notice(fmt.Sprintf("the agent says: %s", t.req.withoutSecrets(ownNotice.FindStringSubmatch(text)[1])))
	case ownWords && strings.HasPrefix(text, errorPrefix):
		t.held = &u
	default:
		t.chunk(store.EntryAgentMessage, u)
	}
}

// release passes on a held chunk, which was part of the reply after all.
func (t *acpTurn) release() {
	if held := t.held; held != nil {
		t.held = nil
		t.chunk(store.EntryAgentMessage, *held)
	}
}

func (u acpUpdate) text() string {
	var block struct{ Text string }
	_ = json.Unmarshal(u.Content, &block)
	return block.Text
}

func (t *acpTurn) chunk(kind store.EntryType, u acpUpdate) {
	t.noteOutput()
	text := u.text()
	if u.Meta.Retry && kind == store.EntryThinking { // not a thought, but word that the reply starts again
		t.retract()
		return
	}
	if text == "" {
		return
	}
	if kind != t.chunkType || u.MessageID != t.chunkID || t.chunks.Len()+len(text) > store.MaxEntryBytes {
		t.flush()
	}
	t.chunkType, t.chunkID = kind, u.MessageID
	t.chunks.WriteString(text)
	if kind == store.EntryAgentMessage {
		t.sink.Text(text)
	} else {
		t.sink.Thought(text)
	}
}

// retract gives up the message or thought that was arriving.
func (t *acpTurn) retract() {
	if t.chunks.Len() > 0 && t.chunkType == store.EntryAgentMessage {
		restartText(t.sink)
	}
	t.chunks.Reset()
}

func (t *acpTurn) flush() {
	if t.chunks.Len() > 0 {
		t.sink.Entry(store.Entry{Type: t.chunkType, Content: t.chunks.String()})
		t.chunks.Reset()
	}
}

func (t *acpTurn) compaction(u acpUpdate) {
	if u.Status != "completed" || u.Summary == nil {
		return
	}
	t.flush()
	summary, whole := textOf(u.Summary), true
	if complete := t.agent.program.completeSummary; complete != nil {
		summary, whole = complete(summary, t.req, t.session.id, t.since, t.gotOutput)
	}
	t.since = time.Now()
	recordCompaction(t.sink, t.req, summary, whole, t.gotOutput)
}
