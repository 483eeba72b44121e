package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// codexDriver runs "codex exec --json" once for each turn.
var codexDriver = driver{
	run:            runCodex,
	format:         format.Codex,
	transcriptName: rolloutName,
	findTranscript: findRollout,
}

func runCodex(ctx context.Context, _ *Pool, req Request, sink Sink) (Result, error) {
	// The flags go before "resume", which accepts fewer of them than "exec" does.
	argv := slices.Concat(req.Spec.Command, []string{"exec", "--json", "--skip-git-repo-check"}, specFlags(req.Spec, req.Model))
	if req.Resume != "" {
		argv = append(argv, "resume", req.Resume)
	}
	c := codexTurn{sink: sink, resume: req.Resume, run: rand.Text()[:10], open: map[string]bool{}}
	err := runOnce(ctx, req, append(argv, "-"), req.message(), eachLine(c.handle))
	switch {
	case errors.Is(err, ErrStale):
	case err != nil && req.Resume != "" && !c.started && lostRollout.MatchString(err.Error()):
		err = stale("%v", err)
	case !c.completed:
		err = cmp.Or(c.failure, err, errors.New("it exited before the turn completed"))
	}
	return c.result, err
}

// codexEvent is a line of the output of codex exec --json.
type codexEvent struct {
	Type     string    `json:"type"`
	ThreadID string    `json:"thread_id"`
	Message  string    `json:"message"`
	Item     codexItem `json:"item"`
	Error    struct {
		Message string `json:"message"`
	} `json:"error"`
	Usage struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cached_input_tokens"`
		CacheWrite int64 `json:"cache_write_input_tokens"`
	} `json:"usage"`
}

type codexItem struct {
	codexArguments
	ID     string `json:"id"`
	Type   string `json:"type"`
	Text   string `json:"text"`
	Tool   string `json:"tool"`
	Status string `json:"status"`
	Output string `json:"aggregated_output"`
	Result struct {
		Content json.RawMessage `json:"content"`
	} `json:"result"`
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

// codexArguments are the fields in which the kinds of tool item say what they do.
type codexArguments struct {
	Command   string          `json:"command,omitempty"`
	Changes   json.RawMessage `json:"changes,omitempty"`
	Query     string          `json:"query,omitempty"`
	Prompt    string          `json:"prompt,omitempty"`
	Server    string          `json:"server,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

type codexTurn struct {
	sink   Sink
	resume string
	run    string // makes call ids unique, since item ids restart with each run
	open   map[string]bool
	steps  steps

	result             Result
	failure            error
	started, completed bool
}

func (c *codexTurn) handle(line []byte) error {
	var e codexEvent
	_ = json.Unmarshal(line, &e) // a line that is not an event leaves Type empty
	switch e.Type {
	case "thread.started":
		c.started = true
		if c.resume == "" {
			c.sink.Bound(e.ThreadID)
		} else if e.ThreadID != c.resume {
			return stale("codex did not know thread %q and started another", c.resume)
		}
	case "item.started", "item.completed":
		if e.Item.Type != "error" { // a warning, which may come before the prompt is read
			c.sink.Accepted()
		}
		c.item(e.Item, e.Type == "item.completed")
	case "turn.completed":
		c.sink.Accepted()
		c.sink.Finished()
		c.completed = true
		u := e.Usage
		c.result.Total = store.Usage{
			InputTokens: max(u.Input-u.CacheRead-u.CacheWrite, 0), OutputTokens: u.Output,
			CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite,
		}
	case "error", "turn.failed":
		c.sink.Accepted()
		c.failure = errors.New(cmp.Or(e.Error.Message, e.Message, e.Type))
	}
	return nil
}

func (c *codexTurn) item(item codexItem, done bool) {
	switch item.Type {
	case "agent_message":
		if done && item.Text != "" {
			c.sink.Text(item.Text)
			c.sink.Entry(store.AgentMessage(item.Text))
		}
	case "reasoning":
		if done {
			c.sink.Entry(store.Entry{Type: store.EntryThinking, Content: item.Text})
		}
	case "command_execution", "file_change", "web_search", "mcp_tool_call", "collab_tool_call":
		c.tool(item, done)
	}
}

func (c *codexTurn) tool(item codexItem, done bool) {
	call := Call{ID: "call_" + c.run + "_" + item.ID, Name: cmp.Or(item.Tool, item.Type)}
	if !c.open[item.ID] {
		c.open[item.ID] = true
		call.Arguments, call.Step = compactJSON(item.codexArguments), c.steps.begin()
		c.sink.Entry(store.ToolCall(call.ID, call.Name, call.Arguments))
		// A file change names its files and not its edits, so two that look alike may differ.
		if item.Type != "command_execution" && item.Type != "mcp_tool_call" {
			call.Arguments = ""
		}
		c.sink.Tool(call)
	}
	if done {
		delete(c.open, item.ID)
		c.steps.end()
		output := cmp.Or(item.Output, textOf(item.Result.Content), item.Error.Message)
		c.sink.Entry(toolResult(call.ID, call.Name, output, item.Status == "failed" || item.Status == "declined"))
	}
}

func compactJSON(args codexArguments) string {
	var text strings.Builder
	_ = jsonio.Encode(&text, args) // it was decoded from JSON
	return strings.TrimSpace(text.String())
}
