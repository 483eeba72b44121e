package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// codexServer takes one turn through "codex app-server", since "codex exec" cannot
// ask for permission. The two resume the same threads and write the same rollouts.
type codexServer struct {
	*codexTurn
	req  Request
	proc *process
	// running is set once the turn has started. An interrupt reads it on another goroutine.
	running atomic.Pointer[codexTurnRef]
	// items holds the tool calls that have started, a sub-agent's too, by id.
	items map[string]codexServerItem
}

// checkCodex refuses the flags that only "codex exec" takes, if the agent is to ask.
func checkCodex(s agent.Spec) error {
	if s.Permissions != agent.PolicyAsk {
		return nil
	}
	for _, flag := range specFlags(s, "") {
		name, _, _ := strings.Cut(flag, "=")
		if strings.HasPrefix(name, "-") && !slices.Contains([]string{"-c", "--config", "--enable", "--disable"}, name) {
			return fault.Invalidf(`agent %q: with permissions = "ask", Codex does not take %.64q (give it as a setting, "-c", "KEY=VALUE", or remove it from [agents.%s] in config.toml)`,
				s.Name, name, s.Name)
		}
	}
	return nil
}

func (c *codexTurn) runServer(ctx context.Context, req Request) error {
	s := &codexServer{codexTurn: c, req: req, items: map[string]codexServerItem{}}
	read := eachLine(func(line []byte) error { return s.handle(ctx, line) })
	argv := slices.Concat(req.Spec.Command, []string{"app-server"}, codexBoundedRetries, c.serverFlags, specFlags(req.Spec, ""))
	return dialog{begin: s.begin, read: read, interrupt: s.interrupt}.run(ctx, req, argv)
}

// codexRPC is a JSON-RPC message to Codex. The id of a request is its method, as a string.
type codexRPC struct {
	ID     any    `json:"id,omitempty"`
	Method string `json:"method,omitempty"`
	Params any    `json:"params,omitempty"`
	Result any    `json:"result,omitempty"`
	Error  any    `json:"error,omitempty"`
}

type codexTurnRef struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
}

type codexInput struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	Path string `json:"path,omitempty"`
}

// codexMessage is a JSON-RPC message from Codex.
type codexMessage struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result struct {
		Thread, Turn struct{ ID string }
		Config       codexConfig
	}
	Error *struct{ Message string }
}

type codexConfig struct {
	Model    string `json:"model"`
	Provider string `json:"model_provider"`
}

type codexNotification struct {
	codexTurnRef
	Item codexServerItem
	Turn struct {
		ID, Status string
		Error      struct{ Message string }
	}
	TokenUsage struct {
		Total struct{ InputTokens, OutputTokens, CachedInputTokens, CacheWriteInputTokens int64 }
	}
}

// codexServerItem is a codexItem in the server's spelling.
type codexServerItem struct {
	codexItem
	AggregatedOutput string
}

var codexItemTypes = map[string]string{
	"agentMessage": "agent_message", "commandExecution": "command_execution", "fileChange": "file_change",
	"webSearch": "web_search", "mcpToolCall": "mcp_tool_call", "collabAgentToolCall": "collab_tool_call",
}

func (s *codexServer) request(method string, params any) {
	s.proc.input.send(codexRPC{ID: method, Method: method, Params: params})
}

func (s *codexServer) begin(p *process) {
	s.proc = p
	s.request("initialize", json.RawMessage(`{"clientInfo":{"name":"stemma","version":"1"}}`))
}

func (s *codexServer) interrupt(p *process) {
	if turn := s.running.Load(); turn != nil {
		s.request("turn/interrupt", turn)
	} else {
		p.input.close()
	}
}

func (s *codexServer) handle(ctx context.Context, line []byte) error {
	var m codexMessage
	_ = json.Unmarshal(line, &m) // a line that is no message has no id and no method
	switch {
	case m.ID != nil && m.Method != "":
		s.answer(ctx, m)
	case m.ID != nil:
		return s.response(m)
	default:
		s.notification(ctx, m)
	}
	return nil
}

// response takes the next step of the start: the handshake, the settings, the thread, then the turn.
func (s *codexServer) response(m codexMessage) error {
	method := strings.Trim(string(m.ID), `"`)
	switch {
	case method == "turn/interrupt", method == "turn/steer": // they fail only if the turn is over
	case m.Error != nil:
		return errors.New(m.Error.Message)
	case method == "initialize":
		s.proc.input.send(codexRPC{Method: "initialized"})
		s.request("config/read", struct{}{})
	case method == "config/read":
		s.openThread(m.Result.Config)
	case method == "thread/start", method == "thread/resume":
		if err := s.threadStarted(m.Result.Thread.ID); err != nil {
			return err
		}
		s.startTurn()
	case method == "turn/start":
		s.running.Store(&codexTurnRef{s.rollout.thread, m.Result.Turn.ID})
	}
	return nil
}

// openThread names every setting, since a thread would keep those of its last turn, and a rebuilt one has none.
//
// The policy "untrusted" would ask more often, but it tries an allowed command in
// the sandbox first, and runs it outside only if it is quick to fail there.
func (s *codexServer) openThread(config codexConfig) {
	method := "thread/start"
	if s.resume != "" {
		method = "thread/resume"
	}
	s.request(method, struct {
		ThreadID     string `json:"threadId,omitempty"`
		ExcludeTurns bool   `json:"excludeTurns,omitempty"`
		Cwd          string `json:"cwd"`
		Model        string `json:"model,omitempty"`
		Provider     string `json:"modelProvider"`
		Policy       string `json:"approvalPolicy"`
		Reviewer     string `json:"approvalsReviewer"`
		Sandbox      string `json:"sandbox"`
	}{s.resume, s.resume != "", ".", cmp.Or(s.req.Model, config.Model), cmp.Or(config.Provider, "openai"), "on-request", "user", "read-only"})
}

func (s *codexServer) startTurn() {
	var inputs []codexInput
	for _, image := range s.req.Images {
		inputs = append(inputs, codexInput{Type: "localImage", Path: image.Path})
	}
	s.request("turn/start", struct {
		ThreadID string       `json:"threadId"`
		Input    []codexInput `json:"input"`
	}{s.rollout.thread, append(inputs, codexInput{Type: "text", Text: s.req.message()})})
}

func (s *codexServer) notification(ctx context.Context, m codexMessage) {
	var n codexNotification
	_ = json.Unmarshal(m.Params, &n) // a field of another shape stays zero
	item := n.Item.codexItem
	item.Type, item.Output = codexItemTypes[item.Type], n.Item.AggregatedOutput
	switch m.Method {
	case "item/started":
		s.items[item.ID] = n.Item
	case "item/completed":
		delete(s.items, item.ID)
	}
	if n.ThreadID != s.rollout.thread { // a sub-agent's
		return
	}
	switch m.Method {
	case "item/started", "item/completed":
		if item.Type != "" {
			s.modelAnswered()
			s.item(ctx, item, m.Method == "item/completed")
		}
	case "thread/tokenUsage/updated":
		u := n.TokenUsage.Total
		s.result.Total = codexUsage{u.InputTokens, u.OutputTokens, u.CachedInputTokens, u.CacheWriteInputTokens}.addTo(store.Usage{})
	case "turn/completed":
		s.modelAnswered()
		s.sink.Finished()
		s.completed = n.Turn.Status == "completed"
		if !s.completed {
			s.failure = cmp.Or(n.Turn.Error.Message, "the turn was "+n.Turn.Status)
		}
		s.proc.input.close()
	}
}
