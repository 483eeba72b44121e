// Package acp makes Stemma an agent of the Agent Client Protocol, version 1. It
// only translates: a session is the store's, and a prompt is a turn of the runner.
//
// A line from the client passes [connection.read], which refuses what is no
// message, then the SDK's JSON-RPC connection, then [connection.handle]. The
// SDK's agent connection is not used, as it lets a second prompt cancel the first.
package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// Options is what a connection serves.
type Options struct {
	Store  *store.Store
	Runner *runner.Runner
	// Agent takes every turn. If it is empty, each session keeps its own.
	Agent string
	// TakesMCP says that the agent can be given MCP servers.
	TakesMCP bool
	Version  string
	// Logger gets the notices for which the client has no place.
	Logger *slog.Logger
}

// connection is the agent's side of one client's.
type connection struct {
	Options
	rpc *sdk.Connection
	out *output
	// life ends when the client has gone, and with it every prompt.
	life context.Context
	// admitted tells read that handle has put a message in order, so that the next may follow.
	admitted   chan struct{}
	unanswered sync.WaitGroup
	queues     queues

	mu       sync.Mutex
	client   client
	sessions map[sdk.SessionId]*session
}

// client is what the other side said of itself.
type client struct {
	// name goes on record as who cancelled a turn or answered an approval.
	name         string
	takesNotices bool
}

var errDisconnected = fault.Errorf(context.Canceled, "the connection to its ACP client ended")

// Serve answers the messages of in until that ends. It then interrupts the
// turns that are running, and returns once every request has had its answer.
func Serve(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	disconnect := func() { end(errDisconnected) }
	c := &connection{
		Options: opts, out: &output{w: out, onError: disconnect}, life: life, admitted: make(chan struct{}, 1),
		client: client{name: "acp"}, sessions: map[sdk.SessionId]*session{},
	}
	messages, toSDK := io.Pipe()
	defer toSDK.Close()
	c.rpc = sdk.NewConnection(c.handle, c.out, messages)
	c.rpc.SetLogger(slog.New(slog.DiscardHandler)) // it would log whole lines, which may hold credentials

	err := c.read(in, toSDK)
	disconnect()
	c.unanswered.Wait()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// handle answers a request, or takes a session/cancel.
func (c *connection) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	var about struct{ SessionID sdk.SessionId }
	_ = json.Unmarshal(params, &about) // call reports what is wrong
	if method == sdk.AgentMethodSessionCancel || method == sdk.AgentMethodSessionClose {
		c.queues.cancelPrompts(about.SessionID)
	}
	if method == sdk.AgentMethodSessionCancel {
		c.admitted <- struct{}{}
		return struct{}{}, nil
	}

	c.unanswered.Add(1)
	place, err := c.queues.join(ctx, method, about.SessionID)
	c.admitted <- struct{}{}
	defer c.leaveOnceAnswered(ctx, place)
	if err != nil {
		return nil, protocolError(err)
	}
	place.wait()
	result, err := c.call(place.ctx, method, params)
	if err != nil {
		return nil, protocolError(err)
	}
	return result, nil
}

// leaveOnceAnswered relies on the SDK, which ends a request's context when it has written the answer.
func (c *connection) leaveOnceAnswered(ctx context.Context, p *place) {
	context.AfterFunc(ctx, func() {
		c.queues.leave(p)
		c.unanswered.Done()
	})
}

func (c *connection) call(ctx context.Context, method string, params json.RawMessage) (any, error) {
	switch method {
	case sdk.AgentMethodInitialize:
		return withParams(ctx, params, c.initialize)
	case sdk.AgentMethodSessionNew:
		return withParams(ctx, params, c.newSession)
	case sdk.AgentMethodSessionLoad:
		return withParams(ctx, params, c.loadSession)
	case sdk.AgentMethodSessionResume:
		return withParams(ctx, params, c.resumeSession)
	case sdk.AgentMethodSessionFork:
		return withParams(ctx, params, c.forkSession)
	case sdk.AgentMethodSessionList:
		return withParams(ctx, params, c.listSessions)
	case sdk.AgentMethodSessionClose:
		return withParams(ctx, params, c.closeSession)
	case sdk.AgentMethodSessionPrompt:
		return withParams(ctx, params, c.prompt)
	}
	return nil, sdk.NewRequestError(codeMethodNotFound, fmt.Sprintf("method %.64q is not supported", method), nil)
}

func (c *connection) initialize(_ context.Context, p sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if info := p.ClientInfo; info != nil && info.Name != "" {
		c.client.name = fmt.Sprintf("%.100s", strings.Join(strings.FieldsFunc(info.Name, unicode.IsControl), " "))
	}
	c.client.takesNotices = p.ClientCapabilities.Session != nil && p.ClientCapabilities.Session.Notices != nil
	return sdk.InitializeResponse{
		ProtocolVersion: 1,
		AgentInfo:       &sdk.Implementation{Name: "stemma", Title: new("Stemma"), Version: c.Version},
		AuthMethods:     []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: c.TakesMCP},
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				Resume: &sdk.SessionResumeCapabilities{}, List: &sdk.SessionListCapabilities{},
				Fork: &sdk.SessionForkCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

func (c *connection) peer() client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.client
}
