//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// commandLines returns those of a process and all its descendants.
func commandLines(pid string) string {
	line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	lines := string(line)
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			lines += "\n" + commandLines(child)
		}
	}
	return lines
}

// The editor's server is stemma mcp, which works only if the token in its environment arrives.
func TestAServersCredentialsArriveOnNoCommandLine(t *testing.T) {
	eachAgent(t, []string{"claude", "codex", "claude-acp", "copilot"}, func(t *testing.T, h *host, agent string) {
		h.allow(agent)
		h.agents[agent].StemmaTools = true
		h.stemma("append", "old", "--create", "The beans are in row nine.")
		token := decode[store.CreatedToken](t, h.stemma("token", "create", "--session", "old")).Secret
		notes := acp.McpServer{Stdio: &acp.McpServerStdio{
			Name: "notes", Command: filepath.Join(scratch, "stemma"), Args: []string{"mcp", "--home", filepath.Join(h.user, ".stemma")},
			Env: []acp.EnvVariable{{Name: "STEMMA_TOKEN", Value: token}},
		}}
		h.model.Script("1", mcpCall(agent, "notes", "search", `{"query":"beans"}`))

		cmd := h.stemmaCommand("acp", "--agent", agent)
		cmd.Stderr = t.Output()
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		defer func() {
			stdin.Close()
			assert.NoError(t, cmd.Wait())
		}()
		conn := acp.NewConnection(func(context.Context, string, json.RawMessage) (any, *acp.RequestError) { return nil, nil }, stdin, stdout)
		require.NoError(t, conn.SendRequestNoResult(t.Context(), acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: 1}))
		session, err := acp.SendRequest[acp.NewSessionResponse](conn, t.Context(), acp.AgentMethodSessionNew,
			acp.NewSessionRequest{Cwd: h.work, McpServers: []acp.McpServer{notes}})
		require.NoError(t, err)
		prompt := func(text string) error {
			return conn.SendRequestNoResult(t.Context(), acp.AgentMethodSessionPrompt,
				acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock(text)}})
		}
		require.NoError(t, prompt("MARK_1"))
		assert.Contains(t, h.lastResult("1"), "row nine")

		arrived, _ := h.model.Hold("2")
		go func() { _ = prompt("MARK_2") }() // it ends with the connection
		h.await(arrived, "the agent to ask the model")
		running := commandLines(strconv.Itoa(cmd.Process.Pid))
		assert.Contains(t, running, "STEMMA_MCP_0")
		assert.NotContains(t, running, token)
		assert.NotContains(t, running, "Bearer")
	})
}

// The lines are those of docs/mcp.md.
func TestOneLineGivesAPersonsOwnAgentAMemory(t *testing.T) {
	eachAgent(t, rebuilders, func(t *testing.T, h *host, agent string) {
		h.stemma("append", "old", "--create", "The beans are in row nine.")
		add := map[string][]string{"claude": {"mcp", "add", "--scope", "user"}, "codex": {"mcp", "add"}}[agent]
		h.output(h.command(slices.Concat(h.agents[agent].Command, add, []string{"stemma-memory", "--", filepath.Join(scratch, "stemma"), "mcp", "--all", "--read-only"})...))

		h.allow(agent)
		h.agents[agent].Home, h.agents[agent].StemmaTools = "host", true
		own := "stemma"
		if agent == "codex" { // which would merge Stemma's own server with one of that name
			h.output(h.command(slices.Concat(h.agents[agent].Command, add, []string{own, "--", "/bin/true"})...))
			own = "stemma_2"
		}
		h.model.Script("1", mcpCall(agent, own, "search", `{"query":"beans"}`), mcpCall(agent, "stemma-memory", "search", `{"query":"beans"}`))
		h.run(agent, "MARK_1")
		afterOwn := allText(h.model.Requests("1")[1])
		assert.Regexp(t, `"hits\\?":\[`, afterOwn) // a script prints it quoted
		assert.NotContains(t, afterOwn, "row nine", "the turn's own tools see only its session")
		assert.Contains(t, h.lastResult("1"), "row nine")
	})
}
