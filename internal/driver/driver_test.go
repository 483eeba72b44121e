package driver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/proof/fakeagent"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

func TestMain(m *testing.M) {
	fakeagent.Main()
	runDoomedHost()
	goleak.VerifyTestMain(m)
}

// chat is one conversation, and the Sink of its latest turn.
type chat struct {
	*fakeagent.Fake
	pool   *driver.Pool
	req    driver.Request
	onText func(text string)

	text     string
	entries  []string
	calls    []driver.Call
	result   driver.Result
	notices  []string
	accepted bool
	stored   []store.Entry
}

func newChat(t *testing.T, kind string) *chat {
	c := &chat{Fake: fakeagent.New(t, kind), pool: new(driver.Pool), req: driver.Request{Dir: t.TempDir()}}
	t.Cleanup(func() { c.pool.Close() })
	return c
}

func (c *chat) Bound(id string)    { c.req.Resume = id }
func (c *chat) Accepted()          { c.accepted = true }
func (c *chat) Thought(string)     {}
func (c *chat) Finished()          {}
func (c *chat) Notice(text string) { c.notices = append(c.notices, text) }

func (c *chat) Text(delta string) {
	c.text += delta
	if c.onText != nil {
		c.onText(c.text)
	}
}

func (c *chat) Entry(e store.Entry) {
	c.stored = append(c.stored, e)
	c.entries = append(c.entries, fmt.Sprintf("%s %s", e.Type, e.Content))
}

func (c *chat) Tool(_ context.Context, call driver.Call) driver.Verdict {
	c.calls = append(c.calls, call)
	return driver.Verdict{Allowed: true}
}

func (c *chat) send(ctx context.Context, prompt string) (err error) {
	c.text, c.entries, c.calls = "", nil, nil
	c.notices, c.stored, c.accepted = nil, nil, false
	c.req.Spec, c.req.Prompt = c.Spec, prompt
	c.req.Turn++
	c.result, err = c.pool.Run(ctx, c.req, c)
	return err
}

func (c *chat) ask(t *testing.T, prompt string) string {
	t.Helper()
	require.NoError(t, c.send(t.Context(), prompt))
	return c.text
}

// restart stands for a restart of the host.
func (c *chat) restart() {
	c.pool.Close()
	c.pool = new(driver.Pool)
}

func (c *chat) count(line string) (n int) {
	for _, logged := range c.Log() {
		if strings.HasPrefix(logged, line) {
			n++
		}
	}
	return n
}

func eachKind(t *testing.T, test func(*testing.T, *chat), kinds ...string) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newChat(t, kind))
		})
	}
}

func TestEveryProtocolGivesTheSameEntries(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		assert.Equal(t, "Running a tool.saw=[a]", c.ask(t, "#a TOOL"))
		assert.Equal(t, []string{
			"thinking Hm.", "agent_message Running a tool.", "tool_call " + fakeagent.Arguments, "tool_result hi", "agent_message saw=[a]",
		}, c.entries)
		require.Len(t, c.calls, 1)
		assert.JSONEq(t, fakeagent.Arguments, c.calls[0].Arguments)
	}, "claude", "codex", "opencode", "copilot")
}

func TestCallsMadeTogetherShareAStep(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		c.ask(t, "TWICE")
		assert.Equal(t, c.calls[0].Step, c.calls[1].Step)
		c.ask(t, "LOOP")
		assert.NotEqual(t, c.calls[0].Step, c.calls[1].Step)
	}, "claude", "opencode")
}

func TestOnlyALostSessionIsStale(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		c.ask(t, "#a")
		err := c.send(t.Context(), "#b FAIL")
		assert.ErrorContains(t, err, "400")
		assert.NotErrorIs(t, err, driver.ErrStale)
		assert.Empty(t, c.entries, "an error is not a reply")

		c.restart()
		assert.Equal(t, "saw=[a b c]", c.ask(t, "#c"))
		assert.Equal(t, []string{"agent_message saw=[a b c]"}, c.entries, "a replay is not stored")

		c.restart()
		require.NoError(t, c.Forget(c.req.Resume))
		assert.ErrorIs(t, c.send(t.Context(), "#d"), driver.ErrStale)
		assert.Empty(t, c.text)
	}, "claude", "codex", "opencode", "copilot")
}

func TestACrashKeepsWhatWasSaid(t *testing.T) {
	eachKind(t, func(t *testing.T, c *chat) {
		assert.ErrorContains(t, c.send(t.Context(), "#a CRASH"), "out of memory")
		assert.Equal(t, []string{"agent_message half a"}, c.entries)
		assert.Equal(t, "saw=[a b]", c.ask(t, "#b"))
	}, "claude", "opencode")
}

func TestCommandLinesHaveOneOrder(t *testing.T) {
	const flags = "--model big --deny --mine"
	for kind, want := range map[string][2]string{
		"claude":   {"--session-id ID " + flags, "--resume ID " + flags},
		"codex":    {"exec --cd . --json --skip-git-repo-check -c features.unbounded_connection_retries=false " + flags + " -", flags + " resume ID -"},
		"command":  {"--new ID " + flags, "--continue ID " + flags},
		"opencode": {flags, flags},
	} {
		c := newChat(t, kind)
		c.ModelFlag, c.DenyFlags, c.ExtraFlags, c.req.Model = []string{"--model"}, []string{"--deny"}, []string{"--mine"}, "big"
		if kind == "command" {
			c.Command, c.ContinueCommand = slices.Concat(c.Command, []string{"--new", "{session}"}), slices.Concat(c.Command, []string{"--continue", "{session}"})
		}
		c.ask(t, "#a")
		c.restart()
		assert.Equal(t, "saw=[a b]", c.ask(t, "#b"))
		starts := slices.DeleteFunc(c.Log(), func(line string) bool { return !strings.HasPrefix(line, "start") })
		require.Len(t, starts, 2)
		for i, line := range starts {
			assert.True(t, strings.HasSuffix(strings.ReplaceAll(line, c.req.Resume, "ID"), want[i]), "%s: %s", kind, line)
		}
	}
}

func TestClaudeStaleWordings(t *testing.T) {
	for text, isStale := range map[string]bool{"Session not found": true, "Error: cannot resume that": true, "Segmentation fault": false} {
		c := newChat(t, "claude")
		c.req.Resume, c.Env["FAKE_STALE"] = "gone", text
		err := c.send(t.Context(), "hi")
		assert.ErrorContains(t, err, text)
		assert.Equal(t, isStale, errors.Is(err, driver.ErrStale), text)
	}
}

func TestErrorsExplainAndHideKeys(t *testing.T) {
	c := newChat(t, "claude")
	c.Env["FAKE_API_KEY"] = "made-up-secret"
	assert.ErrorContains(t, c.send(t.Context(), "FAIL"), "upstream for [redacted]")
	assert.ErrorContains(t, c.send(t.Context(), "LOGIN"), `agent "claude" is not logged in`)

	c.Command = []string{"no-such-agent-program"}
	assert.ErrorContains(t, driver.Check(c.Spec), "install it, or set command under [agents.claude]")
}

func TestChatTextStaysText(t *testing.T) {
	claude := newChat(t, "claude")
	claude.ask(t, "#a")
	assert.Equal(t, "saw=[a]", claude.ask(t, "/clear"))

	acp := newChat(t, "copilot")
	acp.ask(t, "/allow-all")
	assert.Contains(t, acp.Prompts(acp.req.Resume), "message: /allow-all")

	command := newChat(t, "command")
	command.Command = append(command.Command, "--prompt", "{prompt}")
	command.ask(t, "--yes $(date) {session}")
	assert.Equal(t, []string{"start --prompt  --yes $(date) {session}"}, command.Log())
}

func TestCodexThreadIsChecked(t *testing.T) {
	c := newChat(t, "codex")
	c.ask(t, "#a")
	assert.NotErrorIs(t, c.send(t.Context(), "BUSY"), driver.ErrStale)
	for _, c.req.Resume = range []string{"a name", "--last"} {
		assert.ErrorIs(t, c.send(t.Context(), "#b"), driver.ErrStale)
		assert.Empty(t, c.entries)
	}
}

func TestACPKeepsOneProcessForAllSessions(t *testing.T) {
	a := newChat(t, "opencode")
	b := &chat{Fake: a.Fake, pool: a.pool, req: a.req}
	a.ask(t, "#a1")

	// A cancelled turn leaves the process to the others, which ran beside it.
	ctx, cancel := context.WithCancel(t.Context())
	a.onText = func(text string) {
		if text == "waiting" {
			assert.Equal(t, "saw=[b1]", b.ask(t, "#b1"))
			cancel()
		}
	}
	assert.ErrorIs(t, a.send(ctx, "WAIT"), context.Canceled)
	assert.Equal(t, "saw=[a1 a2]", a.ask(t, "#a2"))
	assert.Equal(t, 1, a.count("start"))
	assert.Zero(t, a.count("session/resume"))
}

func TestACPRestoresInTheBestWayOffered(t *testing.T) {
	for kind, method := range map[string]string{"opencode": "session/resume", "copilot": "session/load", "forgetful": ""} {
		c := newChat(t, kind)
		c.ask(t, "#a")
		c.restart()
		if err := c.send(t.Context(), "#b"); method == "" {
			assert.ErrorIs(t, err, driver.ErrStale)
		} else {
			assert.Equal(t, []string{"initialize", method, "session/prompt"}, c.Log()[5:])
		}
	}
}

func TestACPFaultIsNotALostSession(t *testing.T) {
	c := newChat(t, "opencode")
	c.ask(t, "#a")
	c.restart()
	c.Env["FAKE_FAULT"] = c.req.Resume
	err := c.send(t.Context(), "#b")
	assert.ErrorContains(t, err, "service failure")
	assert.NotErrorIs(t, err, driver.ErrStale)
}

func TestACPReloadsASessionThatMovedOnElsewhere(t *testing.T) {
	c := newChat(t, "opencode")
	c.ask(t, "#a")
	c.req.Turn++
	c.ask(t, "#c")
	assert.Equal(t, []string{"session/close", "session/resume", "session/prompt"}, c.Log()[4:])
}

func TestACPUnloadsAnIdleSession(t *testing.T) {
	c := newChat(t, "opencode")
	c.IdleTTL = agent.Duration{Duration: time.Millisecond}
	c.ask(t, "#a")
	require.Eventually(t, func() bool { return c.count("session/close") == 1 }, time.Minute, time.Millisecond)
	assert.Equal(t, "saw=[a b]", c.ask(t, "#b"))
	assert.Equal(t, 1, c.count("session/resume"))
}

func TestACPSelectsModeAndModel(t *testing.T) {
	c := newChat(t, "opencode")
	c.Mode = "ask"
	c.ask(t, "#a")
	assert.Equal(t, []string{"mock", "mock/m1"}, []string{c.result.Provider, c.result.Model})
	c.req.Model = "other/m2"
	c.ask(t, "#b")
	assert.Equal(t, []string{"other", "other/m2"}, []string{c.result.Provider, c.result.Model})
	assert.Equal(t, []string{"session/set_mode", "session/prompt", "session/set_config_option", "session/prompt"}, c.Log()[3:])
}

func TestACPRefusesAModeThatIsNotOffered(t *testing.T) {
	c := newChat(t, "opencode")
	c.Mode = "plan"
	assert.ErrorContains(t, c.send(t.Context(), "#a"), `no mode "plan" (set mode in config.toml to one of ["auto" "ask"])`)
	assert.Zero(t, c.count("session/prompt"))
}
