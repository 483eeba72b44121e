package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
)

// claudeEvent is a line of Claude Code's stream-json output.
type claudeEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	Model     string `json:"model"`
	// ParentToolUseID marks the events of a sub-agent.
	ParentToolUseID string `json:"parent_tool_use_id"`

	Event struct {
		Type  string `json:"type"`
		Delta struct {
			Text     string `json:"text"`
			Thinking string `json:"thinking"`
		} `json:"delta"`
	} `json:"event"`
	Message struct {
		ID      string          `json:"id"`
		Model   string          `json:"model"`
		Content json.RawMessage `json:"content"`
	} `json:"message"`
	Compaction struct {
		Kept claudeKept `json:"preserved_messages"`
	} `json:"compact_metadata"`

	RequestID string        `json:"request_id"`
	Request   claudeRequest `json:"request"`

	ErrorCode    string  `json:"error"`
	RetryDelayMS float64 `json:"retry_delay_ms"`
	RateLimit    struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	claudeResult
}

// claudeResult has the fields of the last event.
type claudeResult struct {
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	Status         int      `json:"api_error_status"`
	StartupFailure string   `json:"startup_failure_reason"`
	TerminalReason string   `json:"terminal_reason"`
	StopReason     string   `json:"stop_reason"`
	TotalCostUSD   float64  `json:"total_cost_usd"`
	// Usage is this run's, without sub-agents and compaction.
	Usage struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	} `json:"usage"`
	// ModelUsage is everything since the session began.
	ModelUsage map[string]struct {
		Provider   string `json:"provider"`
		Input      int64  `json:"inputTokens"`
		Output     int64  `json:"outputTokens"`
		CacheRead  int64  `json:"cacheReadInputTokens"`
		CacheWrite int64  `json:"cacheCreationInputTokens"`
	} `json:"modelUsage"`
}

type claudeBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

// claudeTurn turns the events of one run into entries.
type claudeTurn struct {
	req     Request
	sink    Sink
	proc    *process
	id      string
	since   time.Time // the start of the turn, or its last compaction
	result  Result
	failure report

	partial   strings.Builder // text that was streamed and is not yet an entry
	calls     map[string]Call // by id
	messageID string
	step      int         // how many replies the model has given
	boundary  *claudeKept // of a compaction whose summary comes next

	accepted, replied, finished, lost bool
}

func (c *claudeTurn) handle(ctx context.Context, line []byte) error {
	var e claudeEvent
	_ = json.Unmarshal(line, &e) // a line that is not an event leaves Type empty; a field of another shape stays zero
	if e.ParentToolUseID != "" {
		return nil
	}
	switch e.Type {
	case "system":
		c.system(e)
	case "rate_limit_event":
		if e.RateLimit.Status == "rejected" && e.RateLimit.ResetsAt > 0 {
			c.failure.retryAt = time.Unix(e.RateLimit.ResetsAt, 0)
		}
	case "stream_event":
		c.accept(e)
		if e.Event.Type == "message_start" {
			c.retract()
		}
		if text := e.Event.Delta.Text; text != "" {
			c.partial.WriteString(text)
			c.sink.Text(text)
		}
		if thought := e.Event.Delta.Thinking; thought != "" {
			c.sink.Thought(thought)
		}
	case "assistant":
		c.accept(e)
		c.assistant(ctx, e)
	case "user":
		c.user(e)
	case "control_request":
		c.answer(ctx, e.RequestID, e.Request)
	case "result":
		c.proc.input.close()
		c.count(e.claudeResult)
		c.finish(e)
	}
	return nil
}

func (c *claudeTurn) system(e claudeEvent) {
	switch e.Subtype {
	case "init":
		c.result.Model = cmp.Or(e.Model, c.result.Model)
	case "compact_boundary":
		c.boundary = &e.Compaction.Kept
	case "api_retry":
		delay := time.Duration(e.RetryDelayMS) * time.Millisecond
		c.sink.Notice(fmt.Sprintf("the agent's request to its model failed (%s), and it tries again in %v", e.ErrorCode, delay.Round(time.Second)))
	case "model_fallback":
		c.sink.Notice("the agent has fallen back to another model")
	}
}

func (c *claudeTurn) accept(e claudeEvent) {
	if e.SessionID != "" && e.SessionID != c.id {
		c.id = e.SessionID
		c.sink.Bound(c.id)
	}
	c.accepted = true
	c.sink.Accepted()
}

func (c *claudeTurn) assistant(ctx context.Context, e claudeEvent) {
	if e.Message.Model == "<synthetic>" { // an error in the shape of a reply; the result repeats its text
		c.failure.class = claudeClasses[e.ErrorCode]
		return
	}
	c.result.Model = cmp.Or(e.Message.Model, c.result.Model)
	if e.Message.ID != c.messageID || e.Message.ID == "" {
		c.messageID = e.Message.ID
		c.step++
	}
	for raw, b := range claudeBlocks(e.Message.Content) {
		switch b.Type {
		case "text":
			c.say(b.Text)
		case "thinking", "redacted_thinking":
			c.sink.Entry(store.Entry{Type: store.EntryThinking, Content: b.Thinking, Payload: raw}) // with its signature
		case "tool_use":
			c.retract()
			c.calls[b.ID] = Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input), Step: c.step}
			c.sink.Entry(store.ToolCall(b.ID, b.Name, string(b.Input)))
			c.sink.Tool(ctx, c.calls[b.ID])
		}
	}
}

func (c *claudeTurn) user(e claudeEvent) {
	if c.boundary != nil {
		c.compacted(textOf(e.Message.Content))
		return
	}
	for raw, b := range claudeBlocks(e.Message.Content) {
		if b.Type != "tool_result" {
			continue
		}
		result := toolResult(b.ToolUseID, c.calls[b.ToolUseID].Name, textOf(b.Content), b.IsError)
		if hasMedia(b.Content) {
			result.Payload = raw
		}
		c.sink.Entry(result)
	}
}

func (c *claudeTurn) compacted(summary string) {
	whole := true
	if len(c.boundary.UUIDs) > 0 {
		summary, whole = withKeptMessages(summary, c.req, c.id, c.since, c.step > 0)
	}
	c.boundary, c.since = nil, time.Now()
	recordCompaction(c.sink, c.req, summary, whole, c.step > 0)
}

// say completes an agent message, showing whatever of it was not streamed.
func (c *claudeTurn) say(text string) {
	if !strings.HasPrefix(text, c.partial.String()) {
		c.retract() // the stream broke, and the request was made again without one
	}
	if rest := text[c.partial.Len():]; rest != "" {
		c.sink.Text(rest)
	}
	c.partial.Reset()
	if text != "" {
		c.replied = true
		c.sink.Entry(store.AgentMessage(text))
	}
}

// retract gives up text that was streamed and never became a message.
func (c *claudeTurn) retract() {
	if c.partial.Len() > 0 {
		c.partial.Reset()
		restartText(c.sink)
	}
}

func (c *claudeTurn) count(r claudeResult) {
	c.result.Usage = addTokens(c.result.Usage, r.Usage.Input, r.Usage.Output, r.Usage.CacheRead, r.Usage.CacheWrite)
	c.result.Total = store.Usage{CostUSD: r.TotalCostUSD}
	for _, u := range r.ModelUsage {
		c.result.Total = addTokens(c.result.Total, u.Input, u.Output, u.CacheRead, u.CacheWrite)
	}
	if provider := r.ModelUsage[c.result.Model].Provider; provider != "firstParty" {
		c.result.Provider = provider
	}
}

func (c *claudeTurn) finish(e claudeEvent) {
	if strings.HasPrefix(e.TerminalReason, "aborted_") { // an interrupt leaves the prompt in its session
		c.accept(e)
	}
	if e.IsError || strings.HasPrefix(e.Subtype, "error") { // an API error has the subtype "success"
		c.lost = e.StartupFailure == "resume_target_not_found"
		c.failure.class = cmp.Or(claudeClasses[e.TerminalReason], c.failure.class)
		c.failure.status = e.Status
		c.failure.text = cmp.Or(strings.Join(e.Errors, "; "), e.Result) // with none, stderr may say more
		if e.StopReason == "refusal" {
			c.result.StopReason = e.StopReason
		}
		return
	}
	c.finished = true
	c.accept(e)
	if !c.replied {
		c.say(e.Result)
	}
	if !slices.Contains([]string{"end_turn", "stop_sequence", "tool_use"}, e.StopReason) {
		c.result.StopReason = e.StopReason
	}
	c.sink.Finished()
}

// claudeBlocks yields each block of a message's content, as it was printed and as it is understood.
func claudeBlocks(content json.RawMessage) iter.Seq2[json.RawMessage, claudeBlock] {
	return func(yield func(json.RawMessage, claudeBlock) bool) {
		var blocks []json.RawMessage
		_ = json.Unmarshal(content, &blocks) // a string has none
		for _, raw := range blocks {
			var b claudeBlock
			_ = json.Unmarshal(raw, &b)
			if !yield(raw, b) {
				return
			}
		}
	}
}

// hasMedia reports whether content holds more than text.
func hasMedia(content json.RawMessage) bool {
	for _, b := range claudeBlocks(content) {
		if b.Type != "text" {
			return true
		}
	}
	return false
}

// textOf returns the text of a string or of a list of content blocks.
func textOf(content json.RawMessage) string {
	var text string
	var blocks []claudeBlock
	if json.Unmarshal(content, &text) == nil {
		return text
	}
	if json.Unmarshal(content, &blocks) != nil {
		return string(content)
	}
	parts := make([]string, len(blocks))
	for i, b := range blocks {
		parts[i] = b.Text
		if b.Type != "text" {
			parts[i] = "[" + b.Type + "]"
		}
	}
	return strings.Join(parts, "\n")
}
