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
	private := strings.TrimSpace(h.run(p).Text)
	assert.Contains(t, notice, "set --cwd")
	assert.Contains(t, notice, private)
	info, err := os.Stat(private)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	files, err := os.ReadDir(private)
	require.NoError(t, err)
	assert.Empty(t, files)

	result := h.run(p)
	assert.Equal(t, "\n"+private, result.Text, "it is the same folder in each turn")
	other := t.TempDir()
	_, err = h.UpdateSession(t.Context(), store.UpdateSessionParams{SessionID: result.SessionID, CWD: &other})
	require.NoError(t, err)
	assert.Equal(t, "\n"+other, h.run(p).Text)

	_, err = h.UpdateSession(t.Context(), store.UpdateSessionParams{SessionID: result.SessionID, CWD: new(".")})
	require.NoError(t, err)
	h.run(p)
	assert.Contains(t, notice, `cwd "." is relative`)
	require.NoError(t, h.DeleteSession(t.Context(), store.DeleteSessionParams{SessionID: result.SessionID}))
	assert.NoDirExists(t, private)
}

func TestOnlyAModelThatWasChosenIsAskedFor(t *testing.T) {
	h := newHost(t, "claude", "codex")
	ask := func(p runner.Params) string {
		p.Prompt = "hi"
		return h.run(p).Model
	}
	fork := func(id string) store.Target {
		_, err := h.Fork(t.Context(), store.ForkParams{SourceID: h.why().SessionID, ID: id})
		require.NoError(t, err)
		return store.Target{SessionID: id}
	}
	reset := func() {
		_, err := h.ResetChannel(t.Context(), store.ResetChannelParams{Channel: general.Channel})
		require.NoError(t, err)
	}

	require.Equal(t, "fake-opus", ask(runner.Params{Target: general}))
	assert.Empty(t, ask(runner.Params{Target: fork("reported"), Agent: "codex"}))
	reset()
	assert.Empty(t, ask(runner.Params{Target: general, Agent: "codex"}))

	h.Model = "configured"
	_, err := h.UpdateSession(t.Context(), store.UpdateSessionParams{SessionID: h.why().SessionID, Model: new("chosen")})
	require.NoError(t, err)
	assert.Equal(t, "chosen", ask(runner.Params{Target: general, Agent: "claude"}))
	assert.Equal(t, "once", ask(runner.Params{Target: general, Model: "once"}))
	assert.Equal(t, "chosen", ask(runner.Params{Target: fork("chosen")}))
	reset()
	assert.Equal(t, "chosen", ask(runner.Params{Target: general}))
}

func TestASystemPromptIsGivenOnceForEachChange(t *testing.T) {
	eachKind(t, func(t *testing.T, h *host) {
		id := h.say("#a").SessionID
		native := h.binding(general).NativeID
		for _, text := range []string{"Be brief.", "Use French."} {
			_, err := h.UpdateSession(t.Context(), store.UpdateSessionParams{SessionID: id, SystemPrompt: &text})
			require.NoError(t, err)
			h.say("#b")
			h.say("#c")
			assert.Equal(t, 1, strings.Count(h.Prompts(native), text))
		}

		adopter := store.Target{SessionID: "adopter"}
		_, err := h.CreateSession(t.Context(), store.CreateSessionParams{ID: "adopter", SystemPrompt: "Rhyme."})
		require.NoError(t, err)
		_, err = h.SetBinding(t.Context(), store.SetBindingParams{Target: adopter, Agent: h.Name, NativeID: native})
		require.NoError(t, err)
		assert.Equal(t, store.ResumeNative, h.run(runner.Params{Target: adopter, Prompt: "#d"}).ResumeMode)
		assert.Contains(t, h.Prompts(native), "Rhyme.")
	}, "codex", "opencode")
}
