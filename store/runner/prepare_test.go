package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

func TestAnAgentRunsInTheHomeChosenForIt(t *testing.T) {
	h := newHost(t, "command")
	h.Layout = agent.Layout{SessionDir: "{home}/.fake", HomeEnv: map[string]string{"FAKE_HOME": "{home}/.fake"}}
	h.Command = append(h.Command, "--prompt", "WHERE")
	homeIn := func(channel string) string {
		home, _, _ := strings.Cut(h.run(runner.Params{Target: store.Target{Channel: channel}, Prompt: "hi"}).Text, "\n")
		return home
	}

	own := homeIn("a")
	assert.DirExists(t, own)
	assert.Equal(t, own, homeIn("a"))
	assert.NotEqual(t, own, homeIn("b"))

	h.Spec.Home = agent.HomeShared
	assert.Equal(t, filepath.Join(h.Home(), "instances", "shared-command", ".fake"), homeIn("a"))
	assert.Equal(t, homeIn("a"), homeIn("b"))

	h.Spec.Home = agent.HomeHost
	assert.Empty(t, homeIn("a"))
}

func TestAnAgentRunsInItsSessionsDirectory(t *testing.T) {
	h := newHost(t, "command")
	h.Command = append(h.Command, "--prompt", "WHERE")
	dir := t.TempDir()
	var notice string
	p := runner.Params{Target: general, Prompt: "hi", Session: store.CreateSessionParams{CWD: dir}, OnEvent: func(e runner.Event) {
		if e.Type == runner.EventNotice {
			notice = e.Text
		}
	}}
	assert.Equal(t, "\n"+dir, h.run(p).Text)

	require.NoError(t, os.Remove(dir))
	here, err := os.Getwd()
	require.NoError(t, err)
	assert.Equal(t, "\n"+here, h.run(p).Text)
	assert.Contains(t, notice, "is not a directory here")
}
