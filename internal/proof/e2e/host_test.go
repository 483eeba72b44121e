//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// waitLimit bounds a command, so that one which hangs fails with its output.
const waitLimit = 3 * time.Minute

var (
	installed = os.Getenv("STEMMA_E2E_AGENTS")
	// scratch holds the binary, and the caches of Node and Copilot.
	scratch string
)

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if installed == "" {
		return fmt.Errorf("STEMMA_E2E_AGENTS is not set (run .ci/suites/agents)")
	}
	scratch, err = os.MkdirTemp("", "stemma-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if out, err := exec.Command("go", "build", "-o", scratch, "../../../cmd/stemma").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// host is a machine with nothing on it but Stemma, the agents and a model.
type host struct {
	t        *testing.T
	model    *mockmodel.Server
	modelURL string
	// user is HOME, which holds Stemma's home; work is the working directory.
	user, work string
	agents     map[string]*settings
}

func newHost(t *testing.T) *host {
	h := &host{t: t, model: new(mockmodel.Server), user: t.TempDir(), work: t.TempDir()}
	server := httptest.NewServer(h.model)
	t.Cleanup(server.Close)
	h.modelURL = server.URL
	h.agents = agentSettings(server.URL)
	h.write(".gemini/settings.json", geminiSettings)
	return h
}

func eachAgent(t *testing.T, agents []string, test func(t *testing.T, h *host, agent string)) {
	t.Parallel()
	for _, agent := range agents {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			test(t, newHost(t), agent)
		})
	}
}

func (h *host) write(name, content string) {
	h.t.Helper()
	name = filepath.Join(h.user, name)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(h.t, os.WriteFile(name, []byte(content), 0o600))
}

// command inherits nothing of this process's environment.
func (h *host) command(argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	h.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = h.work, time.Second
	cmd.Env = []string{
		"HOME=" + h.user, "PATH=/usr/bin:/bin", "SHELL=/bin/bash", "XDG_CACHE_HOME=" + filepath.Join(scratch, "cache"), "DO_NOT_TRACK=1",
		"NODE_COMPILE_CACHE=" + filepath.Join(scratch, "node"),
	}
	return cmd
}

func (h *host) stemmaCommand(args ...string) *exec.Cmd {
	h.write(".stemma/config.toml", h.config())
	return h.command(append([]string{filepath.Join(scratch, "stemma"), "--json"}, args...)...)
}

func (h *host) output(cmd *exec.Cmd) []byte {
	h.t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(h.t, err, "%s\n%s%s", cmd, out, &stderr)
	return out
}

func (h *host) stemma(args ...string) []byte {
	h.t.Helper()
	return h.output(h.stemmaCommand(args...))
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value), "%s", data)
	return value
}

// run takes a turn in a process of its own, so each is also a restart of the host.
func (h *host) run(agent, prompt string, flags ...string) runner.Result {
	h.t.Helper()
	return decode[runner.Result](h.t, h.stemma(append([]string{"run", "--agent", agent, prompt}, flags...)...))
}

// fail is run for a turn that must not succeed.
func (h *host) fail(agent, prompt string, flags ...string) runner.Result {
	h.t.Helper()
	out, err := h.stemmaCommand(append([]string{"run", "--agent", agent, prompt}, flags...)...).Output()
	require.Error(h.t, err, "%s", out)
	return decode[runner.Result](h.t, out)
}

func (h *host) history(session string) (entries []store.Entry) {
	h.t.Helper()
	for line := range bytes.Lines(h.stemma("history", session)) {
		entries = append(entries, decode[store.Entry](h.t, line))
	}
	return entries
}

// request returns the last that the model got for a marker.
func (h *host) request(name string) mockmodel.Request {
	h.t.Helper()
	requests := h.model.Requests(name)
	require.NotEmpty(h.t, requests, "the model was never asked about %s", name)
	return requests[len(requests)-1]
}

// seen returns the markers of the user's messages in that request.
func (h *host) seen(name string) []string {
	h.t.Helper()
	return h.request(name).Seen()
}

func (h *host) await(event <-chan struct{}, what string) {
	h.t.Helper()
	select {
	case <-event:
	case <-time.After(waitLimit):
		h.t.Fatalf("waited %v for %s", waitLimit, what)
	}
}

// deleteNativeSessions removes the folders in which the agents keep them.
func (h *host) deleteNativeSessions() {
	h.t.Helper()
	instances := filepath.Join(h.user, ".stemma", "instances")
	var dirs []string
	for _, pattern := range []string{"*/.claude/projects", "*/.codex/sessions", "*/.copilot/session-state", "*/.local/share/opencode", "*/.gemini/tmp/*/chats"} {
		found, err := fs.Glob(os.DirFS(instances), pattern)
		require.NoError(h.t, err)
		dirs = append(dirs, found...)
	}
	require.NotEmpty(h.t, dirs)
	for _, dir := range dirs {
		require.NoError(h.t, os.RemoveAll(filepath.Join(instances, dir)))
	}
}

// server is a running stemma serve.
type server struct {
	t          *testing.T
	cmd        *exec.Cmd
	url, token string
}

func (h *host) serve() *server {
	h.t.Helper()
	s := &server{t: h.t, cmd: h.stemmaCommand("serve", "--listen", "127.0.0.1:0", "--log-level", "warn")}
	s.cmd.Stderr = h.t.Output()
	stdout, err := s.cmd.StdoutPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, s.cmd.Start())
	h.t.Cleanup(s.stop)
	var listening struct{ URL string }
	require.NoError(h.t, json.NewDecoder(stdout).Decode(&listening))
	token, err := os.ReadFile(filepath.Join(h.user, ".stemma", "token"))
	require.NoError(h.t, err)
	s.url, s.token = listening.URL, strings.TrimSpace(string(token))
	return s
}

func (s *server) stop() {
	if s.cmd.ProcessState == nil {
		require.NoError(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(s.t, s.cmd.Wait())
	}
}

// run takes a turn that must succeed, and whose text must have been streamed.
func (s *server) run(agent, channel, prompt string) runner.Result {
	s.t.Helper()
	result, streamed := s.try(agent, channel, prompt)
	require.Equal(s.t, store.TurnDone, result.Outcome, result.Error)
	require.Equal(s.t, result.Text, streamed)
	return result
}

// try takes a turn, and also returns the text that was streamed.
func (s *server) try(agent, channel, prompt string) (runner.Result, string) {
	s.t.Helper()
	body := fmt.Sprintf(`{"agent":%q,"channel":%q,"prompt":%q}`, agent, channel, prompt)
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/v1/run", strings.NewReader(body))
	require.NoError(s.t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer resp.Body.Close()
	require.Equal(s.t, http.StatusOK, resp.StatusCode)

	var result runner.Result
	var streamed strings.Builder
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
			switch e := decode[runner.Event](s.t, data); e.Type {
			case runner.EventText:
				streamed.WriteString(e.Text)
			case runner.EventResult:
				result = decode[runner.Result](s.t, data)
			}
		}
	}
	return result, streamed.String()
}
