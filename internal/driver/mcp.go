package driver

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/store/agent"
)

// ownServer is the name under which an agent knows Stemma's tools.
const ownServer = "stemma"

// TokenVariable gives the turn's token to an [OwnTools.Command].
const TokenVariable = "STEMMA_TOKEN"

// OwnTools is Stemma's MCP server for one turn. Every policy allows its tools.
type OwnTools struct {
	// URL serves them to a request that has Token as its bearer token.
	URL, Token string
	// Command, if not empty, serves them on stdio, with Token in [TokenVariable]. It is for an agent that lacks HTTP.
	Command []string
	// Names lists them.
	Names []string
}

func (o *OwnTools) server() agent.MCPServer {
	return agent.MCPServer{Name: ownServer, URL: o.URL, Headers: map[string]string{"Authorization": "Bearer " + o.Token}}
}

func (o *OwnTools) stdioServer() agent.MCPServer {
	return agent.MCPServer{Name: ownServer, Command: o.Command[0], Args: o.Command[1:], Env: map[string]string{TokenVariable: o.Token}}
}

// Agents join a server's name to a tool's with underscores, so a name has none:
// a rule that allows the tools of one server must not match those of another.
var notInServerName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// maxServerName leaves room for a tool's name in the 64 characters that providers allow for both.
const maxServerName = 24

// servers returns the request's MCP servers and Stemma's own, under names that every agent takes.
func (r Request) servers() (servers []agent.MCPServer) {
	if r.OwnTools != nil {
		servers = append(servers, r.OwnTools.server())
	}
	for _, server := range r.Servers {
		base := notInServerName.ReplaceAllString(server.Name, "-")
		base = cmp.Or(strings.Trim(base[:min(len(base), maxServerName)], "-"), "server")
		server.Name = base
		taken := func(other agent.MCPServer) bool { return other.Name == server.Name }
		for n := 2; slices.ContainsFunc(servers, taken); n++ {
			server.Name = fmt.Sprint(base, "-", n)
		}
		servers = append(servers, server)
	}
	return servers
}

// isOwn reports whether one of [Request.servers] is Stemma's.
func (r Request) isOwn(server agent.MCPServer) bool {
	return r.OwnTools != nil && server.Name == ownServer
}

// Secrets returns the credentials of the request's MCP servers, which an agent may come to print.
func (r Request) Secrets() (secrets []string) {
	for _, server := range r.servers() {
		for _, values := range []map[string]string{server.Env, server.Headers} {
			for name, value := range values {
				if strings.EqualFold(name, "Authorization") {
					secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
				} else if secretName.MatchString(name) {
					secrets = append(secrets, value)
				}
			}
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecretBytes })
}

// proxyEnv keeps an agent from sending its calls of Stemma's tools, and their token, to the user's HTTP proxy.
func (r Request) proxyEnv() map[string]string {
	direct := cmp.Or(r.getenv("no_proxy"), r.getenv("NO_PROXY"))
	if r.OwnTools == nil || direct == "*" {
		return nil
	}
	direct = strings.TrimPrefix(direct+",127.0.0.1", ",")
	return map[string]string{"no_proxy": direct, "NO_PROXY": direct}
}

// serverEnv holds the variables that take servers' settings to an agent, whose command line only names them.
type serverEnv map[string]string

// add returns the name of a new variable with this value.
func (e serverEnv) add(value string) string {
	name := fmt.Sprintf("STEMMA_MCP_%d", len(e))
	e[name] = value
	return name
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }

// skipServer tells of a server that the agent runs without.
func skipServer(sink Sink, server agent.MCPServer, reason string) {
	sink.Notice(fmt.Sprintf("the agent does not get the MCP server %q: %s", server.Name, reason))
}
