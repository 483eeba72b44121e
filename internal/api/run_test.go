package api

import (
	"bufio"
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// newRunServer has the built-in agents, and "sh", which runs its prompt.
func newRunServer(t *testing.T) *testServer {
	return newTestServer(t, func(o *Options) {
		o.Runner = runner.New(o.Store, runner.Options{DefaultAgent: "echo", LookupAgent: func(name string) (agent.Spec, error) {
			if name == "sh" {
				return agent.Spec{Command: []string{"sh"}}, nil
			}
			return o.Config.Agent(name)
		}})
		t.Cleanup(o.Runner.Close)
	})
}

// runTurn returns the names of a turn's events, and the last of them.
func runTurn(ts *testServer, body string) (names []string, result runner.Result) {
	ts.t.Helper()
	got := ts.do("POST /v1/run", body)
	require.Equal(ts.t, http.StatusOK, got.status, got.body)
	require.Equal(ts.t, "text/event-stream", got.header.Get("Content-Type"))
	for event := range strings.SplitSeq(strings.TrimSuffix(got.body, "\n\n"), "\n\n") {
		name, data, _ := strings.Cut(strings.TrimPrefix(event, "event: "), "\ndata: ")
		require.NoError(ts.t, json.Unmarshal([]byte(data), &result))
		names = append(names, name)
	}
	return names, result
}

func TestRunStreamsATurn(t *testing.T) {
	ts := newRunServer(t)
	const body = `{"channel":"general","message_id":"m1","prompt":"one\n\nevent: two"}`
	names, result := runTurn(ts, body)
	assert.Equal(t, []string{"session", "text", "entry", "result"}, names)
	assert.Equal(t, "one\n\nevent: two", result.Text)
	assert.Empty(t, call[store.Session](ts, http.StatusOK, "GET /v1/sessions/"+result.SessionID, "").CWD)

	_, again := runTurn(ts, body)
	assert.Equal(t, store.DeliveryDone, again.Delivery)
	assert.Equal(t, result.Text, again.Text)
}

func TestRunNamesOnlyConfiguredAgents(t *testing.T) {
	ts := newRunServer(t)
	for body, status := range map[string]int{
		`{"prompt":"hi","agent":"/bin/true"}`:     http.StatusNotFound,
		`{"prompt":"hi","command":["/bin/true"]}`: http.StatusBadRequest,
		`{"prompt":"hi","session":{"cwd":"/"}}`:   http.StatusBadRequest,
		`{"prompt":"hi","model":"--flag"}`:        http.StatusBadRequest,
		`{"prompt":""}`:                           http.StatusBadRequest,
	} {
		assert.NotEmpty(t, call[problem](ts, status, "POST /v1/run", body).Detail)
	}
}

func TestRunThatFailsOrIsAbandoned(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the agent is a shell")
	}
	ts := newRunServer(t)
	_, failed := runTurn(ts, `{"agent":"sh","prompt":"echo oh no >&2; exit 1"}`)
	assert.Equal(t, store.TurnFailed, failed.Outcome)
	assert.Contains(t, failed.Error, "oh no")

	response, err := ts.Client().Do(ts.request("POST /v1/run", strings.NewReader(`{"agent":"sh","channel":"c","prompt":"echo early; sleep 600"}`)))
	require.NoError(t, err)
	for lines := bufio.NewScanner(response.Body); !strings.Contains(lines.Text(), "early"); {
		require.True(t, lines.Scan(), "text arrives while the agent works")
	}
	require.NoError(t, response.Body.Close())

	_, next := runTurn(ts, `{"agent":"echo","channel":"c","prompt":"next"}`)
	turns := call[store.TurnPage](ts, http.StatusOK, "GET /v1/sessions/"+next.SessionID+"/turns", "").Turns
	assert.Equal(t, store.TurnInterrupted, turns[1].Outcome)
}
