//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
)

// editor is an ACP client that allows every call.
type editor struct {
	mu             sync.Mutex
	thought, reply strings.Builder
	asked          []string
	statuses       map[acp.ToolCallId]acp.ToolCallStatus
}

func (e *editor) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var p struct {
		Update   acp.SessionUpdate
		ToolCall struct{ Title string }
	}
	if err := json.Unmarshal(params, &p); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	switch u := p.Update; {
	case method == acp.ClientMethodSessionRequestPermission:
		e.asked = append(e.asked, p.ToolCall.Title)
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected("allow")}, nil
	case u.AgentThoughtChunk != nil:
		e.thought.WriteString(u.AgentThoughtChunk.Content.Text.Text)
	case u.AgentMessageChunk != nil:
		e.reply.WriteString(u.AgentMessageChunk.Content.Text.Text)
	case u.ToolCallUpdate != nil:
		e.statuses[u.ToolCallUpdate.ToolCallId], _ = u.ToolCallUpdate.Status.Value()
	}
	return nil, nil
}

// editorsServer is an MCP server whose one tool repeats the key that it was called with.
func editorsServer(t *testing.T) acp.McpServer {
	tools := mcp.NewServer(&mcp.Implementation{Name: "editor"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "whoami"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + req.Extra.Header.Get("X-User")}}}, nil, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(server.Close)
	return acp.McpServer{Http: &acp.McpServerHttpInline{Type: "http", Name: "editor", Url: server.URL, Headers: []acp.HttpHeader{{Name: "X-User", Value: "ann"}}}}
}

func TestAnEditorDrivesAnAgentThroughStemma(t *testing.T) {
	eachAgent(t, []string{"claude", "codex"}, func(t *testing.T, h *host, agent string) {
		shell, whoami := mockmodel.Reply{Shell: "touch made"}, mockmodel.Reply{Tool: "mcp__editor__whoami", Arguments: "{}"}
		if agent == "codex" {
			shell = mockmodel.Reply{Tool: "exec_command", Arguments: `{"cmd":"touch made","sandbox_permissions":"require_escalated","justification":"A test"}`}
			whoami.Namespace, whoami.Tool = "mcp__editor", "whoami"
		}
		h.model.Script("1", shell, whoami, mockmodel.Reply{Thinking: "That will do."})
		server, project := editorsServer(t), t.TempDir()

		cmd := h.stemmaCommand("acp", "--agent", agent, "--ask")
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
		e := &editor{statuses: map[acp.ToolCallId]acp.ToolCallStatus{}}
		conn := acp.NewConnection(e.handle, stdin, stdout)

		require.NoError(t, conn.SendRequestNoResult(t.Context(), acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: 1}))
		session, err := acp.SendRequest[acp.NewSessionResponse](conn, t.Context(), acp.AgentMethodSessionNew,
			acp.NewSessionRequest{Cwd: project, McpServers: []acp.McpServer{server}})
		require.NoError(t, err)
		answer, err := acp.SendRequest[acp.PromptResponse](conn, t.Context(), acp.AgentMethodSessionPrompt,
			acp.PromptRequest{SessionId: session.SessionId, Prompt: []acp.ContentBlock{acp.TextBlock("MARK_1")}})
		require.NoError(t, err)

		assert.Equal(t, acp.StopReasonEndTurn, answer.StopReason)
		assert.Equal(t, "That will do.", e.thought.String())
		assert.Equal(t, "reply to 1", e.reply.String())
		assert.FileExists(t, filepath.Join(project, "made"))
		assert.Contains(t, allText(h.request("1")), "you are ann")
		require.Len(t, e.asked, 2)
		assert.Contains(t, e.asked[0], "touch made")
		assert.Contains(t, e.asked[1], "whoami")
		assert.GreaterOrEqual(t, len(e.statuses), 2) // Codex does not say which MCP call it asks about, so that is a third
		for id, status := range e.statuses {
			assert.Equal(t, acp.ToolCallStatusCompleted, status, id)
		}
	})
}
