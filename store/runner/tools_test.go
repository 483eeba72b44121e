package runner_test

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// toolAccess is what an agent was given to reach Stemma's tools.
type toolAccess struct {
	pid        int
	url, token string
}

func (h *host) lastToolAccess() toolAccess {
	h.t.Helper()
	openings := h.Openings()
	last := openings[len(openings)-1]
	require.Len(h.t, last.Servers, 1)
	return toolAccess{last.PID, last.Servers[0].URL, strings.TrimPrefix(last.Servers[0].Headers[0].Value, "Bearer ")}
}

// waitInTurn begins a turn in a channel, whose agent waits until end is called.
func (h *host) waitInTurn(channel string) (_ toolAccess, end func()) {
	h.t.Helper()
	ctx, cancel := context.WithCancel(h.t.Context())
	waiting, ended := make(chan struct{}, 2), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = h.runner.Run(ctx, runner.Params{Target: store.Target{Channel: channel}, Prompt: "secret of " + channel + " WAIT", OnEvent: func(e runner.Event) {
			if e.Type == runner.EventText {
				waiting <- struct{}{}
			}
		}})
	}()
	select {
	case <-waiting:
	case <-ended:
		h.t.Fatal("the turn ended")
	}
	return h.lastToolAccess(), func() {
		cancel()
		<-ended
	}
}

func (a toolAccess) call(t *testing.T, tool, arguments string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, a.url,
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`))
	require.NoError(t, err)
	req.Close = true
	req.Header = http.Header{"Authorization": {"Bearer " + a.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(data)
}

func (h *host) assertNotInHome(secret string) {
	h.t.Helper()
	require.NoError(h.t, filepath.WalkDir(h.Home(), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			assert.Zero(h.t, strings.Count(string(data), secret), "%s has the secret", path)
		}
		return err
	}))
}

func TestEachTurnHasATokenAndAProcessOfItsOwn(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode")
	h.StemmaTools = true
	a, endA := h.waitInTurn("a")
	b, endB := h.waitInTurn("b")
	defer endB()
	assert.NotEqual(t, a.pid, b.pid)

	_, found := a.call(t, "search", `{"query":"secret"}`)
	assert.Contains(t, found, "secret of a")
	assert.NotContains(t, found, "secret of b")
	status, _ := toolAccess{url: a.url, token: b.token}.call(t, "search", `{"query":"secret"}`)
	assert.Equal(t, http.StatusUnauthorized, status)

	endA()
	_, err := h.Authenticate(t.Context(), a.token)
	require.ErrorIs(t, err, store.ErrUnauthorized)
	next := h.run(runner.Params{Target: store.Target{Channel: "a"}, Prompt: "again"})
	assert.Equal(t, store.ResumeNative, next.ResumeMode)
	assert.NotEqual(t, a.token, h.lastToolAccess().token)
}

func TestATaskRunsAsItsTurnDidAndDeliversToTheTurnsChannel(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode")
	h.StemmaTools = true
	session := h.say("hello").SessionID
	_, err := h.SetChannel(t.Context(), store.SetChannelParams{Channel: "newer", SessionID: session})
	require.NoError(t, err)
	tools, end := h.waitInTurn(general.Channel)
	defer end()

	_, added := tools.call(t, "cron_add", `{"in":"1h","prompt":"Water the beans."}`)
	page, err := h.ListCronTasks(t.Context(), store.ListCronTasksParams{SessionID: session})
	require.NoError(t, err)
	require.Len(t, page.Tasks, 1, added)
	assert.Equal(t, "opencode", page.Tasks[0].Agent)
	assert.Equal(t, general.Channel, page.Tasks[0].Channel)
}

// stemma acp --ask overrides permissions = "allow" in its own process, and serve fires the task.
func TestATaskFromATurnThatAskedAsksToo(t *testing.T) {
	t.Parallel()
	elapsed, start := new(atomic.Int64), time.Now()
	now := func() time.Time { return start.Add(time.Duration(elapsed.Load())) }
	h := cronHost{newHostWith(t, store.Options{Now: now}, "opencode"), elapsed}
	h.StemmaTools, h.Permissions = true, agent.PolicyAsk
	tools, end := h.waitInTurn(general.Channel)
	_, added := tools.call(t, "cron_add", `{"in":"1h","prompt":"#b TOOL"}`)
	end()
	require.Contains(t, added, "next_at")

	h.Permissions = agent.PolicyAllow
	h.elapsed.Add(int64(2 * time.Hour))
	defer h.fireCron(0)()
	for item, err := range h.FollowFeed(t.Context(), store.FeedParams{After: store.FeedOldest}) {
		require.NoError(t, err)
		require.NotEqual(t, store.EventFireEnded, item.Event.Kind, "nobody was asked")
		if item.Event.Kind == store.EventApprovalRequested {
			break
		}
	}
}

func TestATokenThatTheAgentPrintsIsNotStored(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode")
	h.StemmaTools = true
	assert.Contains(t, h.say("LEAK").Text, "Bearer [redacted]")
	h.assertNotInHome(h.lastToolAccess().token)
}

func TestAnAgentWithoutHTTPGetsTheToolsOnStdio(t *testing.T) {
	t.Parallel()
	h := newHost(t, "forgetful")
	h.StemmaTools, h.opts.Program = true, h.Command[0]
	h.restart()
	h.say("hello")
	server := h.Openings()[0].Servers[0]
	assert.Equal(t, []string{h.Command[0], "--home", h.Home(), "mcp"}, append([]string{server.Command}, server.Args...))
	assert.Equal(t, "STEMMA_TOKEN", server.Env[0].Name)

	h.opts.Program = filepath.Join(t.TempDir(), "missing")
	h.restart()
	h.say("again")
	assert.Contains(t, h.notices, `the agent does not get the MCP server "stemma": it takes none over HTTP`)
}

var editorServers = []agent.MCPServer{
	{Name: "my notes", Command: "/bin/notes", Args: []string{"--stdio"}, Env: map[string]string{"NOTES_KEY": "made-up-notes-key"}},
	{Name: "stemma", URL: "http://127.0.0.1:1/mcp", Headers: map[string]string{"Authorization": "Bearer made-up-token"}},
}

func TestServersCredentialsAreOnNoCommandLine(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		h.StemmaTools = true
		h.run(runner.Params{Prompt: "LEAK", MCPServers: editorServers})
		log := strings.Join(h.Log(), "\n")
		assert.NotContains(t, log, "made-up")
		assert.NotContains(t, log, "Bearer")
		if h.Driver != agent.DriverACP {
			assert.Contains(t, log, "my-notes")
			assert.Contains(t, log, "stemma-2")
		}
		h.assertNotInHome("made-up")
	}, "claude", "codex", "opencode")
}

func TestASessionKeepsItsServersAndItsProcessToItself(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode")
	pidIn := func(channel string, servers []agent.MCPServer) string {
		return h.run(runner.Params{Target: store.Target{Channel: channel}, Prompt: "PID", MCPServers: servers}).Text
	}
	first := pidIn("a", editorServers)
	given := h.Openings()[0].Servers
	assert.Equal(t, "made-up-notes-key", given[0].Env[0].Value)
	assert.Equal(t, "Bearer made-up-token", given[1].Headers[0].Value)
	assert.Equal(t, first, pidIn("a", editorServers))
	assert.NotEqual(t, first, pidIn("b", editorServers))
	assert.NotEqual(t, first, pidIn("a", nil))
}

func TestServersThatCannotBeGiven(t *testing.T) {
	t.Parallel()
	h := newHost(t, "command")
	for cause, servers := range map[string][]agent.MCPServer{
		"has no name":               {{Command: "x"}},
		"either a command or a URL": {{Name: "a"}},
		"not one of http or https":  {{Name: "a", URL: "ftp://made-up"}},
		"line break":                {{Name: "a", URL: "http://localhost", Headers: map[string]string{"A": "made-up\r\nB: c"}}},
		"two MCP servers":           {{Name: "a", Command: "x"}, {Name: "a", Command: "y"}},
		"the limit is 64":           make([]agent.MCPServer, runner.MaxMCPServers+1),
	} {
		_, err := h.runner.Run(t.Context(), runner.Params{Prompt: "hello", MCPServers: servers})
		require.ErrorIs(t, err, store.ErrInvalid)
		assert.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "made-up")
	}
	_, err := h.runner.Detach(t.Context(), runner.Params{Prompt: "hello", MCPServers: editorServers})
	require.ErrorIs(t, err, store.ErrInvalid)

	h.run(runner.Params{Prompt: "hello", MCPServers: editorServers, OnEvent: h.keepNotice})
	assert.Equal(t, []string{`agent "command" runs without the MCP servers, as the command driver takes none`}, h.notices)
	h.StemmaTools = true
	_, err = h.runner.Run(t.Context(), runner.Params{Prompt: "hello"})
	assert.ErrorContains(t, err, "no use for stemma_tools")
}

func TestThoughtsAreStreamed(t *testing.T) {
	t.Parallel()
	h := newHost(t, "opencode")
	var thoughts []string
	h.run(runner.Params{Prompt: "TOOL", OnThought: func(delta string) { thoughts = append(thoughts, delta) }})
	assert.Equal(t, []string{"Hm."}, thoughts)
}
