//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_BRIDGE") != "" {
		main()
		return
	}
	m.Run()
}

type process struct {
	*exec.Cmd
	posts *bufio.Scanner
}

// start runs the bridge as a process of its own, with a shell script for its agent.
func start(t *testing.T, home, feed, agent string) process {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "sh", "-c", agent)
	cmd.Env = []string{"BE_THE_BRIDGE=1", "HOME=" + t.TempDir(), "STEMMA_HOME=" + home, "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
	cmd.Stdin, cmd.Stderr = strings.NewReader(feed), t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	return process{cmd, bufio.NewScanner(stdout)}
}

// read returns the next n posts.
func (p process) read(n int) (posts []string) {
	for len(posts) < n && p.posts.Scan() {
		posts = append(posts, p.posts.Text())
	}
	return posts
}

func TestRedeliveryAfterAKill(t *testing.T) {
	ctx, home := t.Context(), t.TempDir()
	// This store's clock is ahead, so that its sweep spares the test the wait for a lease to expire.
	s, err := store.Open(ctx, home, store.Options{Now: func() time.Time { return time.Now().Add(time.Hour) }})
	require.NoError(t, err)
	defer s.Close()
	cursor := func() string {
		c, err := s.Cursor(ctx, scope)
		require.NoError(t, err)
		return c.Value
	}

	feed := "1 general hello\n"
	first := start(t, home, feed, "echo first")
	assert.Equal(t, []string{"#general re 1 (new): first"}, first.read(1))
	require.NoError(t, first.Wait())

	// It is killed while the agent is at work on 2, with 3 and 4 answered, and 5 waiting behind 2.
	feed += "2 general SLOW\n3 ops up?\n4 ops sure?\n5 general well?\n"
	second := start(t, home, feed, "if grep -q SLOW; then sleep 600; fi; echo second")
	assert.Equal(t, []string{"#ops re 3 (new): second", "#ops re 4 (new): second"}, second.read(2))
	for item, err := range s.FollowFeed(ctx, store.FeedParams{After: store.FeedOldest, Kinds: []store.EventKind{store.EventEntriesAppended}}) {
		require.NoError(t, err)
		if item.Entry.Content == "SLOW" {
			break
		}
	}
	require.NoError(t, second.Process.Kill())
	require.Error(t, second.Wait())
	assert.Equal(t, "1", cursor())

	third := start(t, home, feed, "echo third")
	assert.Equal(t, []string{"#ops re 3 (done): second", "#ops re 4 (done): second"}, third.read(2))
	require.NoError(t, s.Sweep(ctx))
	assert.Equal(t, []string{"#general re 2 (interrupted): third", "#general re 5 (new): third"}, third.read(2))
	require.NoError(t, third.Wait())
	assert.Equal(t, "5", cursor())

	history, err := s.Query(ctx, store.QueryParams{SQL: `
		SELECT group_concat(content, ', ' ORDER BY seq) FROM v_history JOIN v_channels USING (session_id) GROUP BY channel ORDER BY channel`})
	require.NoError(t, err)
	assert.Equal(t, [][]any{{"hello, first, SLOW, third, well?, third"}, {"up?, second, sure?, second"}}, history.Rows)
}
