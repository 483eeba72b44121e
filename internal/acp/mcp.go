package acp

import (
	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// mcpServers converts the client's servers. It checks them now, and not at the first prompt.
func mcpServers(given []sdk.McpServer) ([]agent.MCPServer, error) {
	var servers []agent.MCPServer
	for i, g := range given {
		var s agent.MCPServer
		switch {
		case g.Stdio != nil:
			s = agent.MCPServer{Name: g.Stdio.Name, Command: g.Stdio.Command, Args: g.Stdio.Args, Env: map[string]string{}}
			for _, variable := range g.Stdio.Env {
				s.Env[variable.Name] = variable.Value
			}
		case g.Http != nil:
			s = agent.MCPServer{Name: g.Http.Name, URL: g.Http.Url, Headers: map[string]string{}}
			for _, header := range g.Http.Headers {
				s.Headers[header.Name] = header.Value
			}
		default:
			return nil, fault.Invalidf("mcpServers[%d]: only the stdio and http transports are supported", i)
		}
		servers = append(servers, s)
	}
	return servers, runner.CheckMCPServers(servers)
}
