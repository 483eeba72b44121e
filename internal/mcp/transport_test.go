package mcp

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

const (
	handshake = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`
	goodCall = `{"jsonrpc":"2.0","id":"good","method":"tools/call","params":{"name":"history","arguments":null}}`
)

// answer is the part of a response that tests compare.
type answer struct {
	ID    json.RawMessage
	Error struct{ Code int64 }
}

var badMessages = []struct {
	name, text, id string
	code           int64
}{
	{"not JSON", `{"jsonrpc":`, "null", jsonrpc.CodeParseError},
	{"two on a line", `{} {}`, "null", jsonrpc.CodeParseError},
	{"too deep", strings.Repeat("[", 100_000), "null", jsonrpc.CodeParseError},
	{"too long", `"` + strings.Repeat("x", maxMessageSize) + `"`, "null", jsonrpc.CodeInvalidRequest},
	{"a batch", `[` + goodCall + `]`, "null", jsonrpc.CodeInvalidRequest},
	{"no version", `{"id":1,"method":"ping"}`, "1", jsonrpc.CodeInvalidRequest},
	{"no method", `{"jsonrpc":"2.0","id":1}`, "1", jsonrpc.CodeInvalidRequest},
	{"a bad id", `{"jsonrpc":"2.0","id":{},"method":"ping"}`, "null", jsonrpc.CodeInvalidRequest},
	{"an unknown method", `{"jsonrpc":"2.0","id":1,"method":"dance"}`, "1", jsonrpc.CodeMethodNotFound},
	{"no params", `{"jsonrpc":"2.0","id":1,"method":"tools/call"}`, "1", jsonrpc.CodeInvalidRequest},
	{"bad params", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":7}}`, "1", jsonrpc.CodeInvalidParams},
	{"an unknown tool", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"dance"}}`, "1", jsonrpc.CodeInvalidParams},
}

// The input ends at once, as a shell's pipe does, so this also shows that calls are still answered then.
func TestStdioLivesOnAfterABadMessage(t *testing.T) {
	opts := stdioOptions(t, newStore(t), mine)
	for _, bad := range badMessages {
		var out strings.Builder
		opts.In, opts.Out = strings.NewReader(handshake+bad.text+"\n"+goodCall), &out
		require.NoError(t, ServeStdio(t.Context(), opts), bad.name)
		codes := map[string]int64{}
		for line := range strings.Lines(out.String()) {
			var a answer
			require.NoError(t, json.Unmarshal([]byte(line), &a))
			codes[string(a.ID)] = a.Error.Code
		}
		assert.Equal(t, map[string]int64{`"hello"`: 0, bad.id: bad.code, `"good"`: 0}, codes, bad.name)
		assert.NotContains(t, out.String(), "isError", bad.name)
	}
}

func serveHTTP(t *testing.T, s *store.Store) *httptest.Server {
	grant, err := s.NewGrant(t.Context(), mine)
	require.NoError(t, err)
	handler := Handler(s, slog.New(slog.DiscardHandler))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := grant.Admit(r.Context(), store.AccessRead)
		assert.NoError(t, err)
		handler.ServeHTTP(w, r.WithContext(ctx))
	}))
	t.Cleanup(server.Close)
	return server
}

func TestHTTPAnswersABadMessageInTheProtocol(t *testing.T) {
	server := serveHTTP(t, newStore(t))
	for _, bad := range badMessages {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(bad.text))
		require.NoError(t, err)
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		resp, err := server.Client().Do(req)
		require.NoError(t, err)
		var a answer
		require.NoError(t, json.NewDecoder(resp.Body).Decode(&a), bad.name)
		resp.Body.Close()
		assert.Equal(t, bad.id, string(a.ID), bad.name)
		assert.Equal(t, bad.code, a.Error.Code, bad.name)
	}
}

func TestHTTPHoldsTheToolsToTheRequestsGrant(t *testing.T) {
	s := newStore(t)
	say(t, s, "mine", "my beans")
	say(t, s, "theirs", "their beans")
	server := serveHTTP(t, s)
	c := dial(t, &sdk.StreamableClientTransport{Endpoint: server.URL, HTTPClient: server.Client()})
	assert.Len(t, call[searchResult](c, "search", args{"query": "beans"}).Hits, 1)

	unguarded := httptest.NewServer(Handler(s, slog.New(slog.DiscardHandler)))
	t.Cleanup(unguarded.Close)
	dial(t, &sdk.StreamableClientTransport{Endpoint: unguarded.URL, HTTPClient: unguarded.Client()}).failure("search", args{"query": "beans"})
}
