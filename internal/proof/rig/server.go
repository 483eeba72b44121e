//go:build unix

package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/api"
	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// Client sends operations over HTTP.
type Client struct {
	URL, Token string
	HTTP       *http.Client
}

// Run sends an operation, and returns the body of its answer.
func (c *Client) Run(op Op) ([]byte, error) {
	method, path, _ := strings.Cut(op.Route, " ")
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(op.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, ErrNoAnswer
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, ErrNoAnswer
	}
	if response.StatusCode < 300 {
		return body, nil
	}
	refusal := &Refusal{Status: response.StatusCode}
	if err := json.Unmarshal(body, refusal); err != nil {
		refusal.Detail = string(body)
	}
	return nil, refusal
}

// Server is a running stemma serve.
type Server struct {
	Client
	Cmd *exec.Cmd

	h   *Home
	log bytes.Buffer
}

// Serve starts a server on a free loopback port, and waits until it listens.
func (h *Home) Serve() *Server {
	s := &Server{h: h, Cmd: h.Command("serve", "--listen", "127.0.0.1:0", "--log-level", "warn")}
	s.Cmd.Stderr = &s.log
	s.Cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The group holds the server and whatever it runs under.
	s.Cmd.Cancel = func() error { return syscall.Kill(-s.Cmd.Process.Pid, syscall.SIGKILL) }
	stdout, err := s.Cmd.StdoutPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, s.Cmd.Start())
	h.t.Cleanup(func() { _ = s.Cmd.Wait() })

	var listening struct{ URL string }
	if err := json.NewDecoder(stdout).Decode(&listening); err != nil {
		h.t.Fatalf("serve did not start: %v\n%s", s.Cmd.Wait(), &s.log)
	}
	token, err := os.ReadFile(filepath.Join(h.Dir, "token"))
	require.NoError(h.t, err)
	s.Client = Client{URL: listening.URL, Token: strings.TrimSpace(string(token)), HTTP: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
	return s
}

// Kill ends the server with SIGKILL. It must not have died already.
func (s *Server) Kill() {
	s.end(syscall.SIGKILL)
	require.True(s.h.t, Killed(s.Cmd), "serve ended by itself: %s", &s.log)
}

// Stop ends the server with SIGTERM, and requires a clean exit.
func (s *Server) Stop() {
	s.HTTP.CloseIdleConnections()
	s.end(syscall.SIGTERM)
	require.True(s.h.t, s.Cmd.ProcessState.Success(), "serve: %v: %s", s.Cmd.ProcessState, &s.log)
}

func (s *Server) end(signal syscall.Signal) {
	require.NoError(s.h.t, syscall.Kill(-s.Cmd.Process.Pid, signal))
	_ = s.Cmd.Wait() // the caller reads the state
}

// InProcess answers requests from a store in this process, where a test can set failpoints.
func (h *Home) InProcess(s *store.Store) Runner {
	cfg, err := config.Load(h.Dir)
	require.NoError(h.t, err)
	const token = "a-made-up-token-for-tests"
	turns := runner.New(s, runner.Options{LookupAgent: cfg.Agent})
	h.t.Cleanup(turns.Close)
	handler := api.New(api.Options{Store: s, Config: cfg, Runner: turns, Token: token, Log: slog.New(slog.DiscardHandler)})
	return (&Client{URL: "http://127.0.0.1", Token: token, HTTP: &http.Client{Transport: direct{handler}}}).Run
}

// direct hands a request to a handler, with no socket between.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}
