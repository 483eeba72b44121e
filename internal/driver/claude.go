package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

// maxArgBytes is well under the 128 KiB that Linux allows one argument.
const maxArgBytes = 16 << 10

// claudeDriver runs Claude Code once for each turn, and speaks its stream-json.
var claudeDriver = driver{
	run:            runClaude,
	format:         format.Claude,
	transcriptName: claudeTranscriptName,
	findTranscript: findClaudeTranscript,
}

func runClaude(ctx context.Context, _ *Pool, req Request, sink Sink) (Result, error) {
	c := claudeTurn{sink: sink, id: req.Resume, tools: map[string]string{}}
	args := []string{"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json", "--include-partial-messages"}
	if req.Resume != "" {
		args = append(args, "--resume", c.id)
	} else {
		// Even a first turn that fails creates the session, so its id is saved first.
		c.id = NewNativeID()
		sink.Bound(c.id)
		args = append(args, "--session-id", c.id)
	}
	if len(req.SystemPrompt) > maxArgBytes {
		file, err := tempFile(req.SystemPrompt)
		if err != nil {
			return Result{}, err
		}
		defer os.Remove(file)
		args = append(args, "--append-system-prompt-file", file)
	} else if req.SystemPrompt != "" {
		args = append(args, "--append-system-prompt", req.SystemPrompt)
	}

	// Without client_composed, "/clear" is run and "@path" is replaced by the file.
	prompt, _ := json.Marshal(req.Prompt)
	input := `{"type":"user","client_composed":true,"message":{"role":"user","content":` + string(prompt) + "}}\n"
	err := runOnce(ctx, req, slices.Concat(req.Spec.Command, args, specFlags(req.Spec, req.Model)), input, eachLine(c.handle))
	if c.partial.Len() > 0 {
		c.say(c.partial.String())
	}

	if err = cmp.Or(c.failure, err); err == nil && !c.finished {
		err = errors.New("it exited without a result")
	}
	if err != nil && req.Resume != "" && !c.reachedModel && (c.lost || staleText.MatchString(err.Error())) {
		return Result{}, stale("%v", err)
	}
	return c.result, err
}

func tempFile(content string) (string, error) {
	f, err := os.CreateTemp("", "stemma-")
	if err != nil {
		return "", err
	}
	_, err = f.WriteString(content)
	if err = cmp.Or(err, f.Close()); err != nil {
		os.Remove(f.Name())
	}
	return f.Name(), err
}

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
			Text string `json:"text"`
		} `json:"delta"`
	} `json:"event"`
	Message struct {
		ID      string            `json:"id"`
		Model   string            `json:"model"`
		Content []json.RawMessage `json:"content"`
	} `json:"message"`

	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	StartupFailure string   `json:"startup_failure_reason"`
	TotalCostUSD   float64  `json:"total_cost_usd"`
	Usage          struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	} `json:"usage"`
	ModelUsage map[string]struct {
		Provider string `json:"provider"`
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

type claudeTurn struct {
	sink    Sink
	id      string
	result  Result
	failure error

	partial   strings.Builder   // text that was streamed and is not yet an entry
	tools     map[string]string // names by call id
	messageID string
	step      int

	reachedModel, replied, finished, lost bool
}

func (c *claudeTurn) handle(line []byte) error {
	var e claudeEvent
	// A line that is not an event leaves Type empty; a field of another shape stays zero.
	if _ = json.Unmarshal(line, &e); e.ParentToolUseID != "" {
		return nil
	}
	switch e.Type {
	case "system":
		if e.Subtype == "init" {
			c.result.Model = cmp.Or(e.Model, c.result.Model)
		}
	case "stream_event":
		c.reachedModel = true
		c.accept(e)
		if e.Event.Type == "message_start" {
			c.partial.Reset() // what a retried request had sent
		}
		if text := e.Event.Delta.Text; text != "" {
			c.partial.WriteString(text)
			c.sink.Text(text)
		}
	case "assistant", "user":
		c.reachedModel = true
		c.accept(e)
		c.message(e)
	case "result":
		c.finish(e)
	}
	return nil
}

func (c *claudeTurn) accept(e claudeEvent) {
	if e.SessionID != "" && e.SessionID != c.id {
		c.id = e.SessionID
		c.sink.Bound(c.id)
	}
	c.sink.Accepted()
}

func (c *claudeTurn) message(e claudeEvent) {
	assistant := e.Type == "assistant"
	if assistant {
		if e.Message.Model == "<synthetic>" {
			return // an error dressed as a reply; the result repeats it
		}
		c.result.Model = cmp.Or(e.Message.Model, c.result.Model)
		if e.Message.ID != c.messageID || e.Message.ID == "" {
			c.messageID = e.Message.ID
			c.step++
		}
	}
	for _, raw := range e.Message.Content {
		var b claudeBlock
		switch _ = json.Unmarshal(raw, &b); {
		case b.Type == "text" && assistant:
			c.say(b.Text)
		case b.Type == "thinking" || b.Type == "redacted_thinking":
			c.sink.Entry(store.Entry{Type: store.EntryThinking, Content: b.Thinking, Payload: raw}) // with its signature
		case b.Type == "tool_use":
			c.tools[b.ID] = b.Name
			c.sink.Entry(store.ToolCall(b.ID, b.Name, string(b.Input)))
			c.sink.Tool(Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input), Step: c.step})
		case b.Type == "tool_result":
			c.sink.Entry(toolResult(b.ToolUseID, c.tools[b.ToolUseID], textOf(b.Content), b.IsError))
		}
	}
}

// say completes an agent message, showing whatever of it was not streamed.
func (c *claudeTurn) say(text string) {
	if rest, ok := strings.CutPrefix(text, c.partial.String()); ok && rest != "" {
		c.sink.Text(rest)
	}
	c.partial.Reset()
	if text != "" {
		c.replied = true
		c.sink.Entry(store.AgentMessage(text))
	}
}

func (c *claudeTurn) finish(e claudeEvent) {
	c.finished = true
	u := &c.result.Usage
	u.InputTokens += e.Usage.Input
	u.OutputTokens += e.Usage.Output
	u.CacheReadTokens += e.Usage.CacheRead
	u.CacheWriteTokens += e.Usage.CacheWrite
	c.result.Total.CostUSD = e.TotalCostUSD
	if provider := e.ModelUsage[c.result.Model].Provider; provider != "firstParty" {
		c.result.Provider = provider
	}
	if !e.IsError && !strings.HasPrefix(e.Subtype, "error") { // an API error has the subtype "success"
		c.accept(e)
		if !c.replied {
			c.say(e.Result)
		}
		c.sink.Finished()
		return
	}
	c.lost = e.StartupFailure == "resume_target_not_found"
	c.reachedModel = c.reachedModel || strings.HasPrefix(e.Result, "API Error")
	if text := cmp.Or(strings.Join(e.Errors, "; "), e.Result); text != "" {
		c.failure = errors.New(text)
	} else {
		c.finished = false // stderr may say more
	}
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
		if parts[i] = b.Text; b.Type != "text" {
			parts[i] = "[" + b.Type + "]"
		}
	}
	return strings.Join(parts, "\n")
}
