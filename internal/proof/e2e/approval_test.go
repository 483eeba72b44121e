//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// watch takes a turn in channel "a", and gives react each event as it is printed.
func (h *host) watch(agent, prompt string, react func(runner.Event)) (result runner.Result) {
	h.t.Helper()
	cmd := h.stemmaCommand("run", "--agent", agent, "--channel", "a", "--output-format", "stream-json", prompt)
	cmd.Stderr = h.t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, cmd.Start())
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			require.ErrorIs(h.t, err, io.EOF)
			break
		}
		e := decode[runner.Event](h.t, line)
		if e.Type == runner.EventResult {
			result = decode[runner.Result](h.t, line)
		}
		react(e)
	}
	assert.Equal(h.t, result.Outcome == store.TurnDone, cmd.Wait() == nil, result.Error)
	return result
}

// answering takes a turn that makes a file, and calls answer for the one approval that this needs.
func (h *host) answering(agent, name string, answer func(store.Approval)) runner.Result {
	h.t.Helper()
	// Codex's model must ask to leave the sandbox.
	escalated := `{"cmd":"touch ` + name + `","sandbox_permissions":"require_escalated","justification":"A test"}`
	switch agent {
	case "codex":
		h.model.Script(name, mockmodel.Nested("exec_command", escalated))
	case "codex-direct":
		h.model.Script(name, mockmodel.Reply{Tool: "exec_command", Arguments: escalated})
	}
	asked := 0
	result := h.watch(agent, "MARK_"+name+" TOUCH", func(e runner.Event) {
		if a := e.Approval; a != nil && a.State == store.ApprovalPending {
			asked++
			assert.Contains(h.t, a.Arguments, "touch "+name)
			assert.NoFileExists(h.t, filepath.Join(h.work, name))
			answer(*a)
		}
	})
	require.Equal(h.t, 1, asked, result.Error)
	return result
}

func TestAToolCallWaitsForAPerson(t *testing.T) {
	eachAgent(t, append([]string{"codex-direct"}, everyAgent...), func(t *testing.T, h *host, agent string) {
		h.agents[agent].Permissions, h.agents[agent].AllowKinds = "ask", nil
		allowed := h.answering(agent, "1", func(a store.Approval) { h.stemma("approval", "allow", a.ID) })
		h.expect(allowed, store.ResumeNew, "1")
		assert.FileExists(t, filepath.Join(h.work, "1"))

		denied := h.answering(agent, "2", func(a store.Approval) {
			h.stemma("approval", "deny", a.ID, "--by", "ann", "--reason", "Not on a Friday.")
		})
		assert.Equal(t, store.TurnDone, denied.Outcome, denied.Error)
		assert.Equal(t, store.ResumeNative, denied.ResumeMode, denied.ResumeReason)
		assert.Contains(t, allText(h.request("2")), "Not on a Friday.")
		assert.NoFileExists(t, filepath.Join(h.work, "2"))
		if strings.HasPrefix(agent, "codex") { // whose own record of the result has no reason
			assert.True(t, slices.ContainsFunc(h.history(denied.SessionID), func(e store.Entry) bool {
				return e.ToolStatus == store.ToolError && strings.Contains(e.Content, "Not on a Friday.")
			}))
		}

		h.agents[agent].ApprovalTimeout = "100ms"
		ignored := h.answering(agent, "3", func(store.Approval) {})
		assert.Equal(t, store.TurnDone, ignored.Outcome, ignored.Error)
		assert.Equal(t, store.ResumeNative, ignored.ResumeMode, ignored.ResumeReason)
		assert.Equal(t, []string{"1", "2", "3"}, h.seen("3"))
		assert.NoFileExists(t, filepath.Join(h.work, "3"))
	})
}

func TestCodexAsksBeforeAnEditAndAnMCPTool(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.write("server.js", mcpServer)
	codex, marked := h.agents["codex"], filepath.Join(h.work, "marked")
	codex.Permissions = "ask"
	codex.ExtraFlags = append(codex.ExtraFlags,
		"-c", fmt.Sprintf(`mcp_servers.s={command=%q,args=[%q,%q],required=true,startup_timeout_sec=60}`, script("")[0], filepath.Join(h.user, "server.js"), marked))
	h.model.Script("1",
		mockmodel.Reply{Shell: "apply_patch <<'END'\n*** Begin Patch\n*** Add File: plan\n+Pick on Friday.\n*** End Patch\nEND"},
		mockmodel.Nested("mcp__s__mark", "{}"))

	var shown []string
	h.watch("codex", "MARK_1", func(e runner.Event) {
		if a := e.Approval; a != nil && a.State == store.ApprovalPending {
			shown = append(shown, a.Arguments)
			assert.NoFileExists(t, marked)
			h.stemma("approval", "allow", a.ID)
		}
	})
	require.Len(t, shown, 2, allText(h.request("1")))
	assert.Contains(t, shown[0], "Pick on Friday.")
	assert.Contains(t, shown[1], "mark")
	assert.FileExists(t, filepath.Join(h.work, "plan"))
	assert.FileExists(t, marked)
}

func TestCodexsAppServerKeepsToTheSameRules(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.allow("codex")
	h.run("codex", "MARK_1")

	h.agents["codex"].Permissions = "ask"
	h.writeInProject(projectThatRuns(h.work))
	h.writeInProject(map[string]string{".git/HEAD": "ref: refs/heads/main\n"})
	asked := h.run("codex", "MARK_2 TOUCH", "--continue", "--attach", h.photo(), "--model", "other-model")
	h.expect(asked, store.ResumeNative, "1 2")
	assert.NoFileExists(t, filepath.Join(h.work, "2"), "the thread has left its earlier sandbox")
	assert.True(t, h.sawImage("2"))
	assert.Equal(t, "other-model", h.request("2").Model)

	h.deleteNativeSessions()
	h.expect(h.run("codex", "MARK_3", "--continue"), store.ResumeRebuilt, "1 2 3")
	assert.Contains(t, h.fail("codex", "MARK_4 FAIL").Error, "the mock was asked to fail")
	assert.NoFileExists(t, filepath.Join(h.work, "ran-codex-server"))
}

func TestClaudesSubAgentAsksToo(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.agents["claude"].Permissions = "ask"
	h.model.Script("1", mockmodel.Reply{
		Tool: "Agent", Arguments: `{"description":"d","prompt":"MARK_sub TOUCH","subagent_type":"general-purpose","run_in_background":false}`,
	})
	var tools []string
	h.watch("claude", "MARK_1", func(e runner.Event) {
		if a := e.Approval; a != nil && a.State == store.ApprovalPending {
			tools = append(tools, a.Tool)
			h.stemma("approval", "allow", a.ID)
		}
	})
	assert.Equal(t, []string{"Bash"}, tools)
	assert.FileExists(t, filepath.Join(h.work, "sub"))
}
