package acp_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stemma-store/stemma/internal/acp"
	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

func TestMain(m *testing.M) {
	fakeagent.Main()
	goleak.VerifyTestMain(m)
}

// host is a store, and one agent: "echo", or a kind of fake.
type host struct {
	*store.Store
	t     *testing.T
	agent *fakeagent.Fake
	cwd   string
}

func newHost(t *testing.T, kind string) *host {
	t.Parallel()
	s, err := store.Open(t.Context(), blank.Home(t), store.Options{SyncNormal: true, UserHome: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return &host{Store: s, t: t, agent: fakeagent.New(t, kind), cwd: t.TempDir()}
}

func (h *host) history(id string) (entries []store.Entry) {
	h.t.Helper()
	for e, err := range h.History(h.t.Context(), store.HistoryParams{SessionID: id}) {
		require.NoError(h.t, err)
		entries = append(entries, e)
	}
	return entries
}

// seed makes a session as another face would.
func (h *host) seed(p store.CreateSessionParams, entries ...store.Entry) {
	h.t.Helper()
	_, err := h.CreateSession(h.t.Context(), p)
	require.NoError(h.t, err)
	if len(entries) > 0 {
		_, err = h.Append(h.t.Context(), store.AppendParams{SessionID: p.ID, Entries: entries})
		require.NoError(h.t, err)
	}
}

// turn returns the one that a prompt's answer names.
func (h *host) turn(answer message) store.Turn {
	h.t.Helper()
	turn, err := h.Turn(h.t.Context(), answer.Result.Meta.Stemma.TurnID+answer.Error.Data.TurnID)
	require.NoError(h.t, err)
	return turn
}

// message is any that the agent sends. It is read without the SDK, so that the tests see the wire.
type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		SessionID string
		Update    update
		ToolCall  update
		RequestID json.RawMessage
	}
	Result struct {
		SessionID, StopReason, NextCursor string
		Sessions                          []struct{ SessionID, CWD, Title string }
		Usage                             struct{ InputTokens, OutputTokens, TotalTokens int }
		Meta                              struct{ Stemma summary } `json:"_meta"`
	}
	Error struct {
		Code    int
		Message string
		Data    summary
	}
	line string
}

type summary struct {
	TurnID        string `json:"turn_id"`
	ResumeMode    string `json:"resume_mode"`
	Code, Failure string
}

type update struct {
	Type                                       string `json:"sessionUpdate"`
	ToolCallID, Title, Kind, Status, MessageID string
	Content, RawInput                          json.RawMessage
}

type block struct{ Type, Text, Data, MimeType, URI string }

func (u update) block() (b block) {
	var list []struct{ Content block }
	if json.Unmarshal(u.Content, &list) == nil && len(list) > 0 {
		return list[0].Content
	}
	_ = json.Unmarshal(u.Content, &b)
	return b
}

// client is one connection, with a runner of its own as a process would have.
type client struct {
	*host
	stdin    *os.File
	stdout   *os.File
	messages chan message
	served   chan struct{}
	lastID   int
	updates  []update
	log      bytes.Buffer
}

func (h *host) connect() *client {
	in, stdin, err := os.Pipe()
	require.NoError(h.t, err)
	stdout, out, err := os.Pipe()
	require.NoError(h.t, err)
	c := &client{host: h, stdin: stdin, stdout: stdout, messages: make(chan message, 20_000), served: make(chan struct{})}
	r := runner.New(h.Store, runner.Options{LookupAgent: func(string) (agent.Spec, error) { return h.agent.Spec, nil }})
	go func() {
		defer close(c.served)
		defer in.Close()
		defer out.Close()
		defer r.Close()
		opts := acp.Options{Store: h.Store, Runner: r, Agent: h.agent.Name, TakesMCP: h.agent.TakesMCP(), Logger: slog.New(slog.NewTextHandler(&c.log, nil))}
		if err := acp.Serve(h.t.Context(), in, out, opts); err != nil {
			h.t.Error(err)
		}
	}()
	go c.receive()
	h.t.Cleanup(c.hangUp)
	c.ok("initialize", `{"protocolVersion":1,"clientInfo":{"name":"editor","version":"1"}}`)
	return c
}

func (c *client) receive() {
	defer close(c.messages)
	defer c.stdout.Close()
	for lines := bufio.NewReader(c.stdout); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		m := message{line: string(line)}
		if err := json.Unmarshal(line, &m); err != nil {
			c.t.Errorf("%v: %.200s", err, line)
		}
		c.messages <- m
	}
}

func (c *client) hangUp() {
	c.stdin.Close()
	<-c.served
}

func (c *client) write(line string) {
	c.t.Helper()
	_, err := io.WriteString(c.stdin, line+"\n")
	require.NoError(c.t, err)
}

// send sends a request, and returns its id.
func (c *client) send(method, params string, args ...any) string {
	c.t.Helper()
	c.lastID++
	c.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, fmt.Sprintf(params, args...)))
	return fmt.Sprint(c.lastID)
}

// await returns the first message that matches, and keeps the updates up to it.
func (c *client) await(matches func(message) bool) message {
	c.t.Helper()
	for {
		select {
		case m, ok := <-c.messages:
			require.True(c.t, ok, "the connection ended")
			require.LessOrEqual(c.t, len(m.line), 10<<20)
			if m.Method == "session/update" {
				c.updates = append(c.updates, m.Params.Update)
			}
			if matches(m) {
				return m
			}
		case <-time.After(2 * time.Minute):
			c.t.Fatal("no such message came")
		}
	}
}

func (c *client) next(method string) message {
	c.t.Helper()
	return c.await(func(m message) bool { return m.Method == method })
}

// answer returns the next answer, which must be to this request.
func (c *client) answer(id string) message {
	c.t.Helper()
	m := c.next("")
	require.Equal(c.t, id, string(m.ID), m.line)
	return m
}

func (c *client) call(method, params string, args ...any) message {
	c.t.Helper()
	return c.answer(c.send(method, params, args...))
}

func (c *client) ok(method, params string, args ...any) message {
	c.t.Helper()
	m := c.call(method, params, args...)
	require.Zero(c.t, m.Error)
	return m
}

func (c *client) newSession() string {
	c.t.Helper()
	return c.open("new", "").Result.SessionID
}

// open sends session/new, load, resume or fork.
func (c *client) open(verb, id string) message {
	c.t.Helper()
	return c.ok("session/"+verb, `{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, id, c.cwd)
}

func (c *client) start(id, text string) string {
	c.t.Helper()
	return c.send("session/prompt", `{"sessionId":%q,"prompt":[{"type":"text","text":%q}]}`, id, text)
}

func (c *client) prompt(id, text string) message {
	c.t.Helper()
	return c.answer(c.start(id, text))
}

func (c *client) cancel(id string) {
	c.t.Helper()
	c.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":%q}}`, id))
}

// shown takes the updates so far, as a client would show them: a line to a message, thought or step of a call.
func (c *client) shown() (lines []string) {
	var last update
	for _, u := range c.updates {
		kind, isChunk := strings.CutSuffix(u.Type, "_chunk")
		switch b := u.block(); {
		case isChunk && u.Type == last.Type && u.MessageID == last.MessageID:
			lines[len(lines)-1] += b.Text + b.URI + b.MimeType
		case isChunk:
			lines = append(lines, kind+" "+b.Text+b.URI+b.MimeType)
		default:
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(u.Type, u.ToolCallID, u.Status, u.Kind, u.Title, b.Text)), " "))
		}
		last = u
	}
	c.updates = nil
	return lines
}
