package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_BRIDGE") != "" {
		main()
		return
	}
	m.Run()
}

// chat is the bridge, as a process of its own.
type chat struct {
	*exec.Cmd
	t     *testing.T
	in    io.WriteCloser
	posts *bufio.Scanner
}

func start(t *testing.T, s *store.Store) chat {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = []string{"BE_THE_BRIDGE=1", "HOME=" + t.TempDir(), "STEMMA_HOME=" + s.Home(), "GORACE=atexit_sleep_ms=0"}
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return chat{cmd, t, in, bufio.NewScanner(out)}
}

func (c chat) say(lines ...string) {
	_, err := fmt.Fprintln(c.in, strings.Join(lines, "\n"))
	require.NoError(c.t, err)
}

func (c chat) next() string {
	require.True(c.t, c.posts.Scan(), "the bridge has exited")
	return c.posts.Text()
}

func open(t *testing.T) *store.Store {
	s, err := store.Open(t.Context(), t.TempDir(), store.Options{SyncNormal: true, UserHome: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// serve runs the queue, as stemma serve does.
func serve(t *testing.T, s *store.Store) {
	ctx, stop := context.WithCancel(t.Context())
	r := runner.New(s, runner.Options{})
	var running sync.WaitGroup
	running.Go(func() { r.RunQueue(ctx, runner.QueueOptions{}) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		r.Close()
	})
}

func TestABridgeThatWasDownPostsWhatItMissed(t *testing.T) {
	s := open(t)
	feed := []string{"1 general ana @bot hello", "2 general ana @bot again", "3 ops mei /undo"}
	first := start(t, s)
	first.say(feed...)
	assert.Contains(t, first.next(), `#ops "Sorry: `) // so it has taken all three
	require.NoError(t, first.Process.Kill())

	serve(t, s)
	second := start(t, s)
	second.say(feed[0], feed[1], "4 general ana @bot last")
	for _, want := range []string{"hello", "again", "last"} {
		assert.Regexp(t, `^#general ".*`+want+`"$`, second.next())
	}
}

func TestCommands(t *testing.T) {
	s := open(t)
	serve(t, s)
	c := start(t, s)

	c.say("1 general mei I can drive.", "2 general ana @bot Who drives?")
	assert.Regexp(t, `mei.*I can drive.*ana.*Who drives`, c.next())

	require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "leaf.png"), []byte("\x89PNG\r\n\x1a\n"), 0o600))
	c.say("3 general ana /photo leaf.png What is this?")
	assert.Regexp(t, `What is this.*/leaf.png`, c.next())

	c.say("4 general ana /undo", "5 general ana /fork side", "6 side ana @bot And here?")
	forked := c.next()
	assert.Regexp(t, `^#side .*Who drives.*And here`, forked)
	assert.NotContains(t, forked, "leaf.png")

	c.say("7 general ana /new", "8 general ana @bot Afresh.")
	assert.NotContains(t, c.next(), "drives")

	// The test stands in for an agent that asks, and keeps the session busy meanwhile.
	turn, err := s.BeginTurn(t.Context(), store.BeginTurnParams{Target: store.Target{Scope: scope, Channel: "general"}, Prompt: "Clean up."})
	require.NoError(t, err)
	asked, err := s.RequestApproval(t.Context(), store.RequestApprovalParams{Token: turn.Token, Tool: "shell", Arguments: "rm old.log"})
	require.NoError(t, err)
	assert.Equal(t, `#general "May I run shell rm old.log? Say /allow `+asked.ID+`"`, c.next())
	c.say("9 general mei /deny "+asked.ID+" keep it", "10 general ana /allow "+asked.ID)
	assert.Regexp(t, `Sorry: .*denied.*mei`, c.next())

	c.say("11 general ana @bot Next?", "12 general mei /stop")
	assert.Regexp(t, `No answer: .*mei`, c.next())
}
