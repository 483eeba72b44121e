package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// codexDriver runs Codex once for each turn: as "codex exec --json", or as its app server if it is to ask.
func codexDriver() driver {
	return driver{
		run:            runCodex,
		check:          checkCodex,
		format:         format.Codex,
		transcriptName: rolloutName,
		findTranscript: findRollout,
		idlePattern:    "sessions/*/*/*/rollout-*-{session}.jsonl.zst",
		resumeArgs:     codexResumeArgs,
	}
}

func codexResumeArgs(req Request) []string { return []string{"resume", req.Resume, "--cd", "."} }

// codexBoundedRetries lets an outage end the turn. Codex would wait for the network without end, and never fall silent.
var codexBoundedRetries = []string{"-c", "features.unbounded_connection_retries=false"}

func runCodex(ctx context.Context, _ *Pool, req Request, sink Sink) (Result, error) {
	c := codexTurn{sink: sink, resume: req.Resume, open: map[string]Call{}, rollout: followRollout(req, sink)}
	c.serverFlags, req.serverEnv = codexServerFlags(req, sink)
	run := c.runExec
	if req.Spec.Permissions == agent.PolicyAsk {
		run = c.runServer
	}
	err := run(ctx, req)
	c.end()
	switch {
	case errors.Is(err, ErrStale):
	case err != nil && req.Resume != "" && !c.started && lostRollout.MatchString(err.Error()):
		err = stale("%v", err)
	case c.completed:
	case c.failure != "":
		c.rollout.failure.text = c.failure
		err = c.rollout.failure.classify()
	default:
		err = cmp.Or(err, errors.New("it exited before the turn completed"))
	}
	return c.result, err
}

func (c *codexTurn) runExec(ctx context.Context, req Request) error {
	c.run = rand.Text()[:10]
	// The flags go before "resume", which accepts fewer of them than "exec" does.
	argv := slices.Concat(req.Spec.Command, []string{"exec"}, codexDirFlags(req.Spec), []string{"--json", "--skip-git-repo-check"},
		codexBoundedRetries, c.serverFlags, specFlags(req.Spec, req.Model))
	if req.Resume != "" {
		argv = append(argv, "resume", req.Resume)
	}
	for _, image := range req.Images {
		if strings.Contains(image.Path, ",") { // Codex would read it as a list
			file, err := tempFile(string(image.Data))
			if err != nil {
				return err
			}
			defer os.Remove(file)
			image.Path = file
		}
		argv = append(argv, "--image="+image.Path)
	}
	return dialog{
		begin:     sendAll(req.message()),
		read:      eachLine(func(line []byte) error { return c.handle(ctx, line) }),
		interrupt: func(p *process) { p.group.interrupt() },
	}.run(ctx, req, append(argv, "-"))
}

// codexDirFlags keeps a thread from staying in its first directory. "." holds in a
// container too. Codex takes the flag only once, so the user's own takes its place.
func codexDirFlags(s agent.Spec) []string {
	isDirFlag := func(arg string) bool { return strings.HasPrefix(arg, "--cd") || strings.HasPrefix(arg, "-C") }
	if slices.ContainsFunc(s.ExtraFlags, isDirFlag) {
		return nil
	}
	return []string{"--cd", "."}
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
	Usage codexUsage `json:"usage"`
}

type codexUsage struct {
	Input      int64 `json:"input_tokens"` // the cached ones too
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
}

func (u codexUsage) addTo(sum store.Usage) store.Usage {
	return addTokens(sum, max(u.Input-u.CacheRead-u.CacheWrite, 0), u.Output, u.CacheRead, u.CacheWrite)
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

// codexTurn follows one run. What Codex prints leaves out much of what its model
// is sent, so the entries come from its rollout wherever that can be read.
type codexTurn struct {
	sink    Sink
	resume  string
	rollout *rollout
	run     string          // empty for the app server, whose items have the model's own ids
	open    map[string]Call // by item id
	steps   steps
	// checkedScript is the script, if any, that made the last call.
	checkedScript string
	// serverFlags give Codex the turn's MCP servers.
	serverFlags []string
	// messages holds those that were printed, in case the rollout ends without them.
	messages []string

	result             Result
	failure            string
	started, completed bool
}

func (c *codexTurn) handle(ctx context.Context, line []byte) error {
	var e codexEvent
	_ = json.Unmarshal(line, &e) // a line that is not an event leaves Type empty
	switch e.Type {
	case "thread.started":
		return c.threadStarted(e.ThreadID)
	case "item.started", "item.completed":
		if e.Item.Type != "error" { // a warning, which may come before the prompt is read
			c.modelAnswered()
			c.item(ctx, e.Item, e.Type == "item.completed")
		}
	case "turn.completed":
		c.modelAnswered()
		c.sink.Finished()
		c.completed, c.result.Total = true, e.Usage.addTo(store.Usage{})
	case "error", "turn.failed":
		c.modelAnswered()
		c.failure = cmp.Or(e.Error.Message, e.Message, e.Type)
	}
	return nil
}

func (c *codexTurn) threadStarted(id string) error {
	c.started, c.rollout.thread = true, id
	if c.resume == "" {
		c.sink.Bound(id)
	} else if id != c.resume {
		return stale("codex did not know thread %q and started another", c.resume)
	}
	return nil
}

// modelAnswered may be about a compaction that comes before the prompt. Only the rollout can tell.
func (c *codexTurn) modelAnswered() {
	c.rollout.read()
	if !c.rollout.active {
		c.sink.Accepted()
	}
}

func (c *codexTurn) item(ctx context.Context, item codexItem, done bool) {
	switch item.Type {
	case "agent_message":
		if done && item.Text != "" {
			c.message(item.Text)
		}
	case "reasoning":
		if done {
			c.entry(store.Entry{Type: store.EntryThinking, Content: item.Text})
		}
	case "command_execution", "file_change", "web_search", "mcp_tool_call", "collab_tool_call":
		c.tool(ctx, item, done)
	}
}

func (c *codexTurn) message(text string) {
	if !c.rollout.active {
		sendMessage(c.sink, store.AgentMessage(text))
		return
	}
	c.messages = append(c.messages, text)
	awaitWrite(func() bool {
		c.rollout.read()
		return c.rollout.messages >= len(c.messages)
	})
}

func sendMessage(sink Sink, e store.Entry) {
	sink.Text(e.Content)
	sink.Entry(e)
}

// entry takes one that was made from what Codex printed.
func (c *codexTurn) entry(e store.Entry) {
	if !c.rollout.active {
		c.sink.Entry(e)
	}
}

func (c *codexTurn) tool(ctx context.Context, item codexItem, done bool) {
	call, open := c.open[item.ID]
	if !open {
		call = Call{ID: c.callID(item.ID), Name: cmp.Or(item.Tool, item.Type)}
		call.Arguments, call.Step = compactJSON(item.codexArguments), c.steps.begin()
		c.entry(store.ToolCall(call.ID, call.Name, call.Arguments))
		// A file change names its files and not its edits, so two that look alike may differ.
		if item.Type != "command_execution" && item.Type != "mcp_tool_call" {
			call.Arguments = ""
		}
		// A script may run one command many times, as when it polls. Only its first is the model's repetition.
		if script := c.rollout.script; script != "" && script == c.checkedScript {
			call.Arguments = ""
		}
		c.checkedScript = c.rollout.script
		c.open[item.ID] = call
		c.sink.Tool(ctx, call)
	}
	if done {
		delete(c.open, item.ID)
		c.steps.end()
		output := cmp.Or(item.Output, textOf(item.Result.Content), item.Error.Message)
		c.entry(toolResult(call.ID, call.Name, output, item.Status == "failed" || item.Status == "declined"))
	}
}

// callID is unique in the session, though the ids of exec's items restart with each run.
func (c *codexTurn) callID(itemID string) string {
	if c.run == "" {
		return itemID
	}
	return "call_" + c.run + "_" + itemID
}

// end reads what Codex wrote last, once it has exited.
func (c *codexTurn) end() {
	r := c.rollout
	r.read()
	for _, text := range c.messages[min(r.messages, len(c.messages)):] {
		sendMessage(c.sink, store.AgentMessage(text))
	}
	c.result.Model = r.model
	if usage := r.usageWithSubAgents(); usage != (store.Usage{}) {
		// The total that Codex prints lacks sub-agents, and is reset when the context is full.
		c.result.Usage, c.result.Total = usage, store.Usage{}
	}
}

func compactJSON(args any) string {
	var text strings.Builder
	_ = jsonio.Encode(&text, args) // it was decoded from JSON
	return strings.TrimSpace(text.String())
}
