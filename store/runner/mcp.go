package runner

import (
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store/agent"
)

// MaxMCPServers is how many servers a turn may be given.
const MaxMCPServers = 64

// CheckMCPServers returns the error, if any, that [Runner.Run] would give for a turn's servers.
func CheckMCPServers(servers []agent.MCPServer) error {
	if len(servers) > MaxMCPServers {
		return fault.TooLargef("there are %d MCP servers; the limit is %d", len(servers), MaxMCPServers)
	}
	named := map[string]bool{}
	for _, server := range servers {
		if err := server.Check(); err != nil {
			return err
		}
		if named[server.Name] {
			return fault.Invalidf("two MCP servers are named %.64q", server.Name)
		}
		named[server.Name] = true
	}
	return nil
}

// attachServers adds the turn's MCP servers to its request.
func (t *turn) attachServers() {
	if len(t.params.MCPServers) > 0 && !t.spec.TakesMCP() {
		t.noticef("agent %q runs without the MCP servers, as the %s driver takes none", t.spec.Name, t.spec.Driver)
		return
	}
	t.request.Servers = t.params.MCPServers
	t.secrets = t.request.Secrets()
	t.relay.hide(t.secrets)
}
