//go:build linux

package concurrency

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/internal/proof/rig"
)

var (
	role   = flag.String("role", "", "be a worker of this `kind`, and run no test")
	home   = flag.String("home", "", "the worker's home")
	number = flag.Int("number", 0, "the worker's number")
)

func TestMain(m *testing.M) {
	fakeagent.Main()
	flag.Parse()
	switch *role {
	case "client":
		work(runClients)
	case "writer":
		work(writeFlatOut)
	default:
		rig.Main(m)
	}
}

// work runs a worker, which calls start once it is ready, and prints its result.
func work[T any](worker func(ctx context.Context, start func()) (T, error)) {
	result, err := worker(context.Background(), func() {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin) // it is closed once all are ready
	})
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// together starts n workers at the same moment, numbered from first, and returns their results.
func together[T any](t *testing.T, h *rig.Home, role string, first, n int) []T {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	gate, open, err := os.Pipe()
	require.NoError(t, err)
	defer gate.Close()
	defer open.Close()

	workers, outputs := make([]*exec.Cmd, n), make([]*bufio.Reader, n)
	for i := range workers {
		cmd := exec.CommandContext(t.Context(), self, "-role", role, "-home", h.Dir, "-number", fmt.Sprint(first+i),
			"-seed", flag.Lookup("seed").Value.String(), "-long="+flag.Lookup("long").Value.String())
		cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + h.User, "GORACE=atexit_sleep_ms=0"}, gate, t.Output()
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		workers[i], outputs[i] = cmd, bufio.NewReader(stdout)
	}
	for _, output := range outputs {
		_, err := output.ReadString('\n')
		require.NoError(t, err, "a worker did not start")
	}
	require.NoError(t, open.Close())
	results := make([]T, n)
	for i, cmd := range workers {
		require.NoError(t, json.NewDecoder(outputs[i]).Decode(&results[i]), "a worker failed")
		require.NoError(t, cmd.Wait())
	}
	return results
}
