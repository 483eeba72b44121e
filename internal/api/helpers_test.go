package api

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/internal/proof/blank"
	"github.com/stemma-store/stemma/store"
)

const testToken = "a-made-up-token-for-tests"

// testServer is the API on a real socket, over a new store.
type testServer struct {
	*httptest.Server
	t     *testing.T
	store *store.Store
}

func newTestServer(t *testing.T, adjust ...func(*Options)) *testServer {
	t.Helper()
	s, err := store.Open(t.Context(), blank.Home(t), store.Options{SyncNormal: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	cfg, err := config.Load(s.Home())
	require.NoError(t, err)
	opts := Options{Store: s, Config: cfg, Token: testToken, Draining: t.Context().Done()}
	for _, f := range adjust {
		f(&opts)
	}
	server := httptest.NewServer(New(opts))
	t.Cleanup(server.Close)
	return &testServer{server, t, s}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// request returns a request, such as "GET /v1/sessions", that carries the token.
func (ts *testServer) request(route string, body io.Reader) *http.Request {
	ts.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(ts.t.Context(), method, ts.URL+path, body)
	require.NoError(ts.t, err)
	r.Header.Set("Authorization", "Bearer "+testToken)
	return r
}

func (ts *testServer) send(r *http.Request) reply {
	ts.t.Helper()
	response, err := ts.Client().Do(r)
	require.NoError(ts.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(ts.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func (ts *testServer) do(route, body string) reply {
	ts.t.Helper()
	return ts.send(ts.request(route, strings.NewReader(body)))
}

// call makes a request that must get this status, and decodes the answer.
func call[T any](ts *testServer, status int, route, body string) (result T) {
	ts.t.Helper()
	got := ts.do(route, body)
	require.Equal(ts.t, status, got.status, got.body)
	require.NoError(ts.t, json.Unmarshal([]byte(got.body), &result), got.body)
	return result
}
