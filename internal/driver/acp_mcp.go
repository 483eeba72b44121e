package driver

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store/agent"
)

// serversKey keeps a session with MCP servers to a process of its own. OpenCode
// shares them by name, so that one session would call with another's credentials.
// With Stemma's own tools, whose token is new in each turn, the process is the turn's.
func serversKey(req Request) string {
	servers := req.servers()
	if len(servers) == 0 {
		return ""
	}
	return fmt.Sprintf("%q %x", req.SessionID, sha256.Sum256([]byte(compactJSON(servers))))
}

// offeredServers returns the request's servers, with Stemma's own on stdio if the agent lacks HTTP.
func (a *acpAgent) offeredServers(req Request) []agent.MCPServer {
	servers := req.servers()
	if own := req.OwnTools; own != nil && len(own.Command) > 0 && !a.info.AgentCapabilities.McpCapabilities.Http {
		servers[0] = own.stdioServer()
	}
	return servers
}

// whyNot says why the agent cannot use a server, if it cannot.
func (a *acpAgent) whyNot(server agent.MCPServer, req Request) string {
	switch {
	case server.URL != "" && !a.info.AgentCapabilities.McpCapabilities.Http:
		return "it takes none over HTTP"
	case a.program.refusesServer != nil:
		return a.program.refusesServer(server, req)
	}
	return ""
}

func (a *acpAgent) reportSkippedServers(req Request, sink Sink) {
	for _, server := range a.offeredServers(req) {
		if reason := a.whyNot(server, req); reason != "" {
			skipServer(sink, server, reason)
		}
	}
}

// mcpServers returns those of the request's servers that the agent can use.
func (a *acpAgent) mcpServers(req Request) []acp.McpServer {
	servers := []acp.McpServer{}
	for _, server := range a.offeredServers(req) {
		if a.whyNot(server, req) == "" {
			servers = append(servers, acpServer(server))
		}
	}
	return servers
}

func acpServer(server agent.MCPServer) acp.McpServer {
	if server.URL != "" {
		http := &acp.McpServerHttpInline{Type: "http", Name: server.Name, Url: server.URL}
		for _, name := range sortedKeys(server.Headers) {
			http.Headers = append(http.Headers, acp.HttpHeader{Name: name, Value: server.Headers[name]})
		}
		return acp.McpServer{Http: http}
	}
	stdio := &acp.McpServerStdio{Name: server.Name, Command: server.Command, Args: server.Args}
	for _, name := range sortedKeys(server.Env) {
		stdio.Env = append(stdio.Env, acp.EnvVariable{Name: name, Value: server.Env[name]})
	}
	return acp.McpServer{Stdio: stdio}
}

// ownToolNames are the ways in which agents name a tool of Stemma's server.
var ownToolNames = []string{"mcp__stemma__%s", "mcp_stemma_%s", "stemma_%s", "stemma-%s"}

// callsOwnTool goes by a call's name. That may be its title, which the model can choose,
// as Copilot's does for a command: the name is then among the arguments.
func (t *acpTurn) callsOwnTool(c *acpCall) bool {
	if t.req.OwnTools == nil || c.Kind == "execute" || strings.Contains(c.Arguments, c.Name) {
		return false
	}
	return slices.ContainsFunc(t.req.OwnTools.Names, func(tool string) bool {
		return slices.ContainsFunc(ownToolNames, func(form string) bool { return c.Name == fmt.Sprintf(form, tool) })
	})
}
