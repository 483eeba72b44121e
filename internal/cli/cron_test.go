//go:build unix

package cli

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// cronHome is a home with a session "a", whose tasks were added an hour ago.
type cronHome struct {
	t   testing.TB
	dir string
}

func newCronHome(t testing.TB, tasks ...store.AddCronTaskParams) cronHome {
	s, err := store.Open(t.Context(), t.TempDir(), store.Options{Now: func() time.Time { return time.Now().Add(-time.Hour) }})
	require.NoError(t, err)
	defer s.Close()
	_, err = s.CreateSession(t.Context(), store.CreateSessionParams{ID: "a"})
	require.NoError(t, err)
	for _, task := range tasks {
		task.SessionID = "a"
		_, err = s.AddCronTask(t.Context(), task)
		require.NoError(t, err)
	}
	return cronHome{t, s.Home()}
}

// start runs stemma with --json. Its first result fills a value from the next line printed.
func (h cronHome) start(args ...string) (next func(into any), cmd *exec.Cmd) {
	cmd = exec.CommandContext(h.t.Context(), "stemma", append(args, "--home", h.dir, "--json")...)
	cmd.Env = []string{"HOME=" + h.t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	stdout, err := cmd.StdoutPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, cmd.Start())
	h.t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	return func(into any) {
		require.True(h.t, lines.Scan(), "%v printed no more", args)
		require.NoError(h.t, json.Unmarshal(lines.Bytes(), into))
	}, cmd
}

func (h cronHome) interrupt(cmd *exec.Cmd) {
	require.NoError(h.t, cmd.Process.Signal(os.Interrupt))
	require.NoError(h.t, cmd.Wait())
}

func TestServeFiresAnAgentsTaskAndAHostClaimsItsOwn(t *testing.T) {
	t.Parallel()
	h := newCronHome(t,
		store.AddCronTaskParams{Expr: "* * * * *", Once: true, Prompt: "by serve", Agent: "echo"},
		store.AddCronTaskParams{Expr: "* * * * *", Once: true, Prompt: "by the host"})
	history, following := h.start("history", "a", "--follow")
	feed, _ := h.start("feed", "--follow", "--after", "oldest", "--kind", "fire_ended")
	_, serving := h.start("serve", "--listen", "127.0.0.1:0")

	var (
		prompt, reply store.Entry
		item          store.FeedItem
		claimed       store.ClaimedFire
	)
	history(&prompt)
	history(&reply)
	feed(&item)
	assert.Equal(t, "by serve", prompt.Content)
	assert.Equal(t, reply.Content, item.Fire.Reply)

	claim, _ := h.start("cron", "claim")
	claim(&claimed)
	assert.Equal(t, "by the host", claimed.Prompt)
	h.start("cron", "ack", claimed.Token)
	feed(&item)
	assert.Equal(t, claimed.Key, item.Fire.Key)
	log, _ := h.start("cron", "log", claimed.TaskID)
	log(&claimed)
	assert.Equal(t, store.FireDone, claimed.State)

	h.interrupt(following)
	h.interrupt(serving)
}

// BenchmarkIdleServe reports the share of a core that a server with nothing due
// uses: its CPU time in 21 seconds, less that in one.
func BenchmarkIdleServe(b *testing.B) {
	const idle = 20 * time.Second
	h := newCronHome(b, store.AddCronTaskParams{Expr: "0 0 29 2 *", Prompt: "report", Agent: "echo"})
	cpuIn := func(d time.Duration) time.Duration {
		listening, cmd := h.start("serve", "--listen", "127.0.0.1:0")
		listening(&struct{}{})
		time.Sleep(d)
		h.interrupt(cmd)
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	var used time.Duration
	for b.Loop() {
		used += cpuIn(time.Second+idle) - cpuIn(time.Second)
	}
	b.ReportMetric(100*used.Seconds()/idle.Seconds()/float64(b.N), "%core")
}
