package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/store"
)

func (b *bench) buildCommand() string {
	if b.stemma != "" {
		return b.stemma
	}
	dir := b.newDir()
	output(exec.CommandContext(b.ctx, "go", "build", "-o", dir, "github.com/stemma-store/stemma/cmd/stemma"))
	return filepath.Join(dir, "stemma")
}

// isolated returns a command that sees none of the user's settings.
func (b *bench) isolated(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, name, args...)
	cmd.Env = []string{"HOME=" + b.dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func output(cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s", cmd.Path, err, &stderr))
	}
	return string(stdout)
}

// server is a stemma serve process.
type server struct {
	pid        int
	url, token string
	client     *http.Client
	nextBody   func() []byte
}

func (b *bench) serve() *server { return b.serveIn(b.newDir()) }

func (b *bench) serveIn(home string) *server {
	cmd := b.isolated(b.shared.command(), "--home", home, "--json", "serve", "--listen", "127.0.0.1:0")
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	b.onRelease(func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // which says that it was killed
		return err
	})
	var listening struct{ URL string }
	check(json.NewDecoder(stdout).Decode(&listening))

	// Bodies are encoded beforehand, since the clients share the server's cores.
	var bodies [][]byte
	for _, e := range workload() {
		bodies = append(bodies, must(json.Marshal(store.AppendParams{Create: true, Entries: []store.Entry{e}})))
	}
	return &server{
		pid: cmd.Process.Pid, url: listening.URL, token: strings.TrimSpace(string(must(os.ReadFile(filepath.Join(home, "token"))))),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}, nextBody: feed(bodies),
	}
}

func (s *server) call(method, path string, body []byte, status int) []byte {
	request := must(http.NewRequest(method, s.url+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	check(err)
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	expect("as the status", response.StatusCode, status)
	return answer
}

func (s *server) append(client int) {
	s.call(http.MethodPost, "/v1/sessions/"+writerID(client)+"/entries", s.nextBody(), http.StatusCreated)
}

// peakMemory is the most that the server has had resident, in bytes. It needs Linux.
func (s *server) peakMemory() (kib int64) {
	_, after, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid)))), "VmHWM:")
	must(fmt.Sscan(after, &kib))
	return kib << 10
}
