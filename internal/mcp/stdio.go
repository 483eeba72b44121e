package mcp

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// drainTimeout is how long calls may go on once the input has ended.
const drainTimeout = 10 * time.Second

// StdioOptions says what to serve, and to whom.
type StdioOptions struct {
	Store *store.Store
	// Grant is asked at each call.
	Grant func(context.Context) (store.Grant, error)
	In    io.Reader
	Out   io.Writer
}

// ServeStdio answers a message to a line, until the input or ctx ends.
func ServeStdio(ctx context.Context, opts StdioOptions) error {
	s := &server{store: opts.Store, grant: opts.Grant}
	lines := &lineConn{in: opts.In, out: opts.Out, messages: make(chan jsonrpc.Message), closed: make(chan struct{}), open: map[jsonrpc.ID]chan struct{}{}}
	return s.build().Run(ctx, lines)
}

// lineConn is the SDK's stdio transport but for two things: it lives on after a
// bad line, and the calls that came before the end of the input are answered.
type lineConn struct {
	in       io.Reader
	messages chan jsonrpc.Message
	readErr  error // set before messages is closed
	closed   chan struct{}
	closing  sync.Once

	mu   sync.Mutex
	out  io.Writer
	open map[jsonrpc.ID]chan struct{} // for each call, closed once it is answered
}

// Connect implements [sdk.Transport].
func (c *lineConn) Connect(context.Context) (sdk.Connection, error) {
	go func() {
		defer close(c.messages)
		c.readErr = c.readLines()
		c.drain()
	}()
	return c, nil
}

func (c *lineConn) readLines() error {
	for line, err := range textio.Lines(c.in, maxMessageSize) {
		switch {
		case errors.Is(err, fault.ErrTooLarge):
			err = c.send(refuseTooLarge())
		case err == nil:
			err = c.receive(line.Text)
		}
		if err != nil {
			return err
		}
	}
	return io.EOF
}

func (c *lineConn) receive(line []byte) error {
	message, refused := decode(line)
	if refused != nil {
		return c.send(refused)
	}
	if id := callID(message); id.IsValid() {
		isNew := c.begin(id)
		if !isNew {
			return c.send(refuse(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, "the id is that of a call which has yet to be answered"))
		}
	}
	select {
	case c.messages <- message:
		return nil
	case <-c.closed:
		return io.EOF
	}
}

// begin notes a call, unless one with its id is open.
func (c *lineConn) begin(id jsonrpc.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[id] != nil {
		return false
	}
	c.open[id] = make(chan struct{})
	return true
}

func (c *lineConn) drain() {
	c.mu.Lock()
	calls := slices.Collect(maps.Values(c.open))
	c.mu.Unlock()
	timeout := time.After(drainTimeout)
	for _, answered := range calls {
		select {
		case <-answered:
		case <-timeout:
			return
		case <-c.closed:
			return
		}
	}
}

func (c *lineConn) send(refused *refusal) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := io.WriteString(c.out, encode(refused)+"\n")
	return err
}

func (c *lineConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-c.messages:
		if !ok {
			return nil, c.readErr
		}
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *lineConn) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = c.out.Write(append(line, '\n'))
	if response, ok := message.(*jsonrpc.Response); ok && c.open[response.ID] != nil {
		close(c.open[response.ID])
		delete(c.open, response.ID)
	}
	return err
}

func (c *lineConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *lineConn) SessionID() string { return "" }
