package agent

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
)

// MCPServer is a server of the Model Context Protocol whose tools an agent gets
// for a turn. It has either a Command or a URL. All but its Name may hold
// credentials, so none of it is stored or put on the agent's command line.
type MCPServer struct {
	Name string

	// Command, Args and Env describe a program that speaks MCP on stdio, which the agent starts.
	Command string
	Args    []string
	Env     map[string]string

	// URL and Headers describe a server that speaks streamable HTTP.
	URL     string
	Headers map[string]string
}

// Check reports what is wrong with the description. Its error quotes no value.
func (m MCPServer) Check() error {
	values := slices.Concat([]string{m.Command}, m.Args, slices.Collect(maps.Values(m.Env)))
	switch {
	case m.Name == "":
		return fault.Invalidf("an MCP server has no name")
	case (m.Command == "") == (m.URL == ""):
		return fault.Invalidf("MCP server %.64q needs either a command or a URL", m.Name)
	case m.URL != "" && !isHTTP(m.URL):
		return fault.Invalidf("the URL of MCP server %.64q is not one of http or https", m.Name)
	case strings.ContainsRune(strings.Join(values, ""), 0):
		return fault.Invalidf("the command or environment of MCP server %.64q contains a NUL", m.Name)
	}
	for name := range m.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fault.Invalidf("MCP server %.64q has a variable with no name, or with = or a NUL in its name", m.Name)
		}
	}
	for name, value := range m.Headers {
		if name == "" || strings.ContainsAny(name, ": \t") || strings.ContainsAny(name+value, "\r\n\x00") {
			return fault.Invalidf("MCP server %.64q has a header with a malformed name, or with a line break or a NUL in its value", m.Name)
		}
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// TakesMCP reports whether the agent can be given MCP servers.
func (s Spec) TakesMCP() bool { return drivers[s.Driver].takesMCP }
