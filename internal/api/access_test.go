package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestABridgeWorksWithItsScopesToken(t *testing.T) {
	ts := newRunServer(t)
	token := furnishMine(ts)["scope"]
	for _, step := range []struct {
		route, body string
		status      int
		shows       string
	}{
		{"POST /v1/run", `{"scope":"my-scope","channel":"c","prompt":"apples","message_id":"m"}`, 200, `"outcome":"done"`},
		{"POST /v1/channels/c/reset?scope=my-scope", ``, 200, `"created":true`},
		{"GET /v1/search?q=apples", ``, 200, `"snippet":"apples"`},
		{"POST /v1/run", `{"scope":"my-scope","channel":"c","prompt":"apples","message_id":"m"}`, 200, `"delivery":"done"`},
		{"POST /v1/run", `{"scope":"my-scope","channel":"c","prompt":"later","detach":true}`, 202, `"queued"`},
		{"GET /v1/turns?queued=true", ``, 200, `"channel":"c"`},
		{"POST /v1/compact", `{"session_id":"mine"}`, 200, `"outcome":"done"`},
		{"POST /v1/sessions/mine/cron", `{"expr":"@daily","prompt":"x","scope":"my-scope","channel":"my-channel"}`, 201, `"my-channel"`},
		{"PUT /v1/sessions/mine/files/plan", `a plan`, 200, `"plan"`},
		{"POST /v1/sessions/mine/fork", `{"scope":"my-scope","channel":"thread"}`, 201, `"source_id":"mine"`},
		{"GET /v1/cron/tasks", ``, 200, `"channel":"thread"`},
		{"PUT /v1/cursors/my-scope", `{"value":"m"}`, 200, `"m"`},
		{"DELETE /v1/channels/thread?scope=my-scope", ``, 204, ``},
		{"GET /v1/feed/items?after=oldest&kind=channel_closed", ``, 200, `"channel":"thread"`},
		{"DELETE /v1/sessions/mine", ``, 204, ``},
	} {
		got := ts.as(token, step.route, step.body)
		assert.Equal(t, step.status, got.status, "%s: %s", step.route, got.body)
		assert.Contains(t, got.body, step.shows, step.route)
	}
}

func TestTheEndOfATokenEndsItsRequests(t *testing.T) {
	for name, end := range map[string]string{"revoked": "DELETE /v1/tokens/TOKEN", "expired": "", "not known": "DELETE /v1/sessions/mine"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			now := make(chan time.Duration, 1) // how far the store's clock is ahead
			now <- 0
			ts := newTestServer(t, func(o *Options) {
				s, err := store.Open(t.Context(), o.Store.Home(), store.Options{SyncNormal: true, Now: func() time.Time {
					ahead := <-now
					now <- ahead
					return time.Now().Add(ahead)
				}})
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, s.Close()) })
				o.Store = s
			})
			call[store.Session](ts, 201, "POST /v1/sessions", `{"id":"mine"}`)
			token := ts.newToken(fmt.Sprintf(`{"session_id":"mine","expires_at":%q}`, time.Now().Add(time.Hour).Format(time.RFC3339)))
			stream := ts.open(token.Secret, "GET /v1/feed", nil)
			defer stream.Body.Close()
			require.Equal(t, http.StatusOK, stream.StatusCode)
			poll := make(chan reply)
			go func() { poll <- ts.as(token.Secret, "GET /v1/feed/items?kind=file_put&wait_seconds=90", "") }()

			if end == "" {
				now <- <-now + 2*time.Hour
			} else {
				require.Less(t, ts.do(names{"TOKEN": token.ID}.fill(end), "").status, 300)
			}
			rest, err := io.ReadAll(stream.Body)
			require.NoError(t, err)
			assert.Regexp(t, `event: problem\ndata: .*"unauthorized".*`+name, string(rest))
			for _, got := range []reply{<-poll, ts.as(token.Secret, "GET /v1/sessions", "")} {
				assert.Equal(t, http.StatusUnauthorized, got.status)
				assert.Equal(t, "Bearer", got.header.Get("WWW-Authenticate"))
				assert.Contains(t, got.body, name)
			}
		})
	}
}

func TestRevokingStopsATurnAndItsWatcher(t *testing.T) {
	ts := newRunServer(t)
	call[store.Session](ts, 201, "POST /v1/sessions", `{"id":"mine"}`)
	token := ts.newToken(`{"session_id":"mine","access":"run"}`).Secret
	run := ts.open(token, "POST /v1/run", strings.NewReader(`{"session_id":"mine","agent":"sh","prompt":"exec sleep 600"}`))
	defer run.Body.Close()
	require.Equal(t, http.StatusOK, run.StatusCode)
	id := call[store.TurnPage](ts, 200, "GET /v1/sessions/mine/turns", "").Turns[0].ID
	watcher := ts.open(token, "GET /v1/turns/"+id+"/events", nil)
	defer watcher.Body.Close()

	_, err := ts.store.RevokeToken(t.Context(), token)
	require.NoError(t, err)
	for _, stream := range []io.Reader{run.Body, watcher.Body} {
		_, _ = io.Copy(io.Discard, stream) // it may be cut off
	}
	assert.Contains(t, ts.do("GET /v1/turns/"+id+"/events", "").body, `"outcome":"interrupted"`)
}

func TestRevokingCutsOffAStalledUpload(t *testing.T) {
	ts := newRunServer(t)
	token := furnishMine(ts)["session"]
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", ts.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(stallTimeout/2)))
	fmt.Fprintf(conn, "PUT /v1/sessions/mine/files/f HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n", token)
	answer := bufio.NewReader(conn)
	line, err := answer.ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, line, "100 Continue")

	_, err = ts.store.RevokeToken(t.Context(), token)
	require.NoError(t, err)
	_, err = io.ReadAll(answer)
	require.NoError(t, err, "the server closes the connection")
	assert.Empty(t, call[store.FilePage](ts, 200, "GET /v1/sessions/mine/files", "").Files)
}

func TestMCPGetsTheCallersGrant(t *testing.T) {
	ts := newTestServer(t, func(o *Options) {
		o.MCP = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			g := store.GrantOf(r.Context())
			fmt.Fprint(w, g.Access, " ", g.SessionID, " ", g.TurnID)
		})
	})
	turn := call[store.BegunTurn](ts, 200, "POST /v1/turns", `{"session":{"id":"a"},"prompt":"x"}`)
	ofTurn, err := ts.store.CreateTurnToken(t.Context(), turn.Token)
	require.NoError(t, err)
	for token, want := range map[string]string{testToken: "home  ", ts.newToken(`{"session_id":"a","access":"read"}`).Secret: "read a ", ofTurn: "write a " + turn.ID} {
		assert.Equal(t, want, ts.as(token, "POST /mcp", "").body)
	}
	call[store.Turn](ts, 200, "POST /v1/turns/end", `{"token":"`+turn.Token+`"}`)
	for _, token := range []string{ofTurn, turn.Token, ""} {
		assert.Equal(t, http.StatusUnauthorized, ts.as(token, "POST /mcp", "").status)
	}
}
