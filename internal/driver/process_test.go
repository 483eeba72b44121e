package driver_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store/agent"
)

// requireGone waits for the processes in "pids=1,2" to end. One that nobody has reaped has ended.
func requireGone(t *testing.T, output string) {
	t.Helper()
	pids, ok := strings.CutPrefix(strings.TrimSpace(output), "pids=")
	require.True(t, ok, output)
	if runtime.GOOS != "linux" {
		t.Skip("processes are looked up in /proc")
	}
	for pid := range strings.SplitSeq(pids, ",") {
		require.Eventually(t, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		}, 30*time.Second, time.Millisecond, "process %s is still running", pid)
	}
}

func TestCancellingEndsTheProcessGroup(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		ctx, cancel := context.WithCancel(t.Context())
		c.onText = func(text string) {
			if strings.Contains(text, ",") {
				cancel()
			}
		}
		assert.ErrorIs(t, c.send(ctx, "HANG"), context.Canceled)
		assert.Contains(t, c.entries, "agent_message "+c.text)
		requireGone(t, c.text)
	}, "claude", "codex", "command", "opencode")
}

// runDoomedHost, in a process of its own, prints what a hanging agent says and waits to be killed.
func runDoomedHost() {
	if len(os.Args) < 2 || os.Args[1] != "doomed-host" {
		return
	}
	c := &chat{Fake: &fakeagent.Fake{Spec: agent.Spec{Command: os.Args[2:]}}, pool: new(driver.Pool)}
	c.onText = func(text string) { fmt.Println(text) }
	fmt.Println(c.send(context.Background(), "HANG"))
	os.Exit(1)
}

func TestNoAgentOutlivesAKilledHost(t *testing.T) {
	fake := fakeagent.New(t, "command")
	host := exec.Command(fake.Command[0], append([]string{"doomed-host"}, fake.Command...)...)
	host.Env = []string{"FAKE_DIR=" + t.TempDir()}
	out, err := host.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, host.Start())
	output, err := bufio.NewReader(out).ReadString('\n')
	assert.NoError(t, err)

	require.NoError(t, host.Process.Kill())
	assert.Error(t, host.Wait())
	requireGone(t, output)
}

func TestACPIsRestartedIfItDies(t *testing.T) {
	c := newChat(t, "opencode")
	pid, err := strconv.Atoi(strings.TrimPrefix(c.ask(t, "#a PID"), "pids="))
	require.NoError(t, err)
	process, err := os.FindProcess(pid)
	require.NoError(t, err)
	require.NoError(t, process.Kill())
	assert.Equal(t, "saw=[a b]", c.ask(t, "#b"))

	output := c.ask(t, "PID")
	c.pool.Close()
	requireGone(t, output)
}
