package mcp

import (
	"context"
	"encoding/json"
	"io"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// args are a tool's arguments, which tests also give in the wrong shape.
type args map[string]any

// newStore has the sessions "mine" and "theirs", each with a channel of a scope of its name.
func newStore(t *testing.T) *store.Store {
	s, err := store.Open(t.Context(), blank.Home(t), store.Options{SyncNormal: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	for _, id := range []string{"mine", "theirs"} {
		_, err := s.OpenChannel(t.Context(), store.OpenChannelParams{Scope: id, Channel: "general", Session: store.CreateSessionParams{ID: id}})
		require.NoError(t, err)
	}
	return s
}

func say(t *testing.T, s *store.Store, session string, texts ...string) []store.Entry {
	p := store.AppendParams{SessionID: session}
	for _, text := range texts {
		p.Entries = append(p.Entries, store.UserMessage(text))
	}
	saved, err := s.Append(t.Context(), p)
	require.NoError(t, err)
	return saved.Entries
}

func stdioOptions(t *testing.T, s *store.Store, p store.GrantParams) StdioOptions {
	grant, err := s.NewGrant(t.Context(), p)
	require.NoError(t, err)
	return StdioOptions{Store: s, Grant: func(context.Context) (store.Grant, error) { return grant, nil }}
}

var mine = store.GrantParams{SessionID: "mine"}

// client is the SDK's own.
type client struct {
	*sdk.ClientSession
	t *testing.T
}

func dial(t *testing.T, transport sdk.Transport) client {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return client{session, t}
}

// connect serves a client on stdio.
func connect(t *testing.T, s *store.Store, p store.GrantParams) client {
	opts := stdioOptions(t, s, p)
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	opts.In, opts.Out = in, out
	served := make(chan error)
	go func() { served <- ServeStdio(context.WithoutCancel(t.Context()), opts) }()
	t.Cleanup(func() { require.NoError(t, <-served) })
	return dial(t, &sdk.IOTransport{Reader: fromServer, Writer: toServer})
}

// try returns a result's text, which must be within the limit.
func (c client) try(tool string, arguments args) (text string, failed bool) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	require.NoError(c.t, err)
	require.Len(c.t, result.Content, 1)
	text = result.Content[0].(*sdk.TextContent).Text
	require.LessOrEqual(c.t, len(text), maxResultBytes)
	return text, result.IsError
}

func call[Result any](c client, tool string, arguments args) (result Result) {
	c.t.Helper()
	text, failed := c.try(tool, arguments)
	require.False(c.t, failed, text)
	require.NoError(c.t, json.Unmarshal([]byte(text), &result))
	return result
}

func (c client) failure(tool string, arguments args) string {
	c.t.Helper()
	text, failed := c.try(tool, arguments)
	require.True(c.t, failed, "%s: %s", tool, text)
	return text
}
