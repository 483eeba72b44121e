package rig

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// CapMemory makes the server die if it maps more than this much private memory.
// The race detector's own memory would not fit, so with that it does nothing.
func (s *Server) CapMemory(bytes uint64) {
	if !Racing() || *binary != "" {
		require.NoError(s.h.t, unix.Prlimit(s.Cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
	}
}

// Terminate sends SIGTERM, waits for the server to exit, and returns its log.
func (s *Server) Terminate() (log string, err error) {
	err = s.Cmd.Process.Signal(syscall.SIGTERM)
	if err == nil {
		err = s.Cmd.Wait()
	}
	return s.log.String(), err
}

// Memory returns a size in bytes from the server's /proc status, such as RssAnon or VmHWM.
func (s *Server) Memory(field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(status)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == field+":" {
			kib, err := strconv.ParseInt(words[1], 10, 64)
			return kib << 10, err
		}
	}
	return 0, fmt.Errorf("the server's status has no %s", field)
}

// Descriptors counts the files and sockets that the server has open.
func (s *Server) Descriptors() (int64, error) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Cmd.Process.Pid))
	return int64(len(open)), err
}

// Request returns a request, such as "GET /v1/sessions", that carries the token.
func (s *Server) Request(ctx context.Context, route string, body io.Reader) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(ctx, method, s.URL+path, body)
	if err != nil {
		panic(err) // routes are the tests' own
	}
	r.Header.Set("Authorization", "Bearer "+s.Token)
	return r
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send makes a request and reads all of its answer.
func (s *Server) Send(r *http.Request) (Reply, error) {
	return wholeReply(s.HTTP.Do(r))
}

func wholeReply(response *http.Response, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, body}, err
}

// Do is Send for a route and a body.
func (s *Server) Do(ctx context.Context, route, body string) (Reply, error) {
	return s.Send(s.Request(ctx, route, strings.NewReader(body)))
}

// Held is a request on a connection of its own, whose body has not been sent.
type Held struct {
	io.WriteCloser
	answers *bufio.Reader
}

// Hold sends a request's head, with framing such as "Content-Length: 2", and
// asks for leave to send the body. Its first answer is 100 if the server took it on.
func (s *Server) Hold(route, framing string) Held {
	t := s.h.t
	address := strings.TrimPrefix(s.URL, "http://")
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\n%s\r\n\r\n", route, address, s.Token, framing)
	require.NoError(t, err)
	return Held{conn, bufio.NewReader(conn)}
}

// Answer waits for the next answer to a held request.
func (h Held) Answer() (Reply, error) {
	return wholeReply(http.ReadResponse(h.answers, nil))
}
