package driver

import "github.com/stemma-store/stemma/store/agent"

// claudeOwnTools is the permission rule that matches every tool of Stemma's server.
const claudeOwnTools = "mcp__" + ownServer

type claudeServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// AlwaysLoad shows the model the tools, which it would otherwise have to search for.
	AlwaysLoad bool `json:"alwaysLoad,omitempty"`
}

// claudeServers returns Claude Code's configuration of the request's servers, which goes on a
// command line. Each value in it refers to a variable of env, which Claude Code expands.
func claudeServers(req Request) (_ map[string]claudeServer, env serverEnv) {
	servers, env := map[string]claudeServer{}, serverEnv{}
	for _, server := range req.servers() {
		config := newClaudeServer(server, env)
		config.AlwaysLoad = req.isOwn(server)
		servers[server.Name] = config
	}
	return servers, env
}

func newClaudeServer(server agent.MCPServer, env serverEnv) claudeServer {
	refer := func(value string) string { return "${" + env.add(value) + "}" }
	referAll := func(values map[string]string) map[string]string {
		references := map[string]string{}
		for _, name := range sortedKeys(values) {
			references[name] = refer(values[name])
		}
		return references
	}
	if server.URL != "" {
		return claudeServer{Type: "http", URL: refer(server.URL), Headers: referAll(server.Headers)}
	}
	config := claudeServer{Type: "stdio", Command: server.Command, Env: referAll(server.Env)}
	for _, arg := range server.Args {
		config.Args = append(config.Args, refer(arg))
	}
	return config
}

// claudeServerFlags returns the flags and the variables that give Claude Code the request's servers.
func claudeServerFlags(req Request) ([]string, serverEnv) {
	servers, env := claudeServers(req)
	if len(servers) == 0 {
		return nil, nil
	}
	// Both flags take a list, which would swallow a following argument but for the "=".
	flags := []string{`--mcp-config={"mcpServers":` + compactJSON(servers) + `}`}
	if req.OwnTools != nil {
		flags = append(flags, "--allowedTools="+claudeOwnTools)
	}
	return flags, env
}

// claudeSessionMeta is the _meta with which claude-agent-acp opens a session.
type claudeSessionMeta struct {
	ClaudeCode struct {
		Options claudeOptions `json:"options"`
	} `json:"claudeCode"`
}

type claudeOptions struct {
	SettingSources []string                `json:"settingSources,omitempty"`
	AllowedTools   []string                `json:"allowedTools,omitempty"`
	Servers        map[string]claudeServer `json:"mcpServers,omitempty"`
	Env            serverEnv               `json:"env,omitempty"`
}

// configureClaudeSession moves the servers to the options, since claude-agent-acp
// puts those of the protocol on its child's command line, credentials and all.
func configureClaudeSession(open *openRequest, req Request) {
	var meta claudeSessionMeta
	options := &meta.ClaudeCode.Options
	options.Servers, options.Env = claudeServers(req)
	if req.Spec.Permissions != agent.PolicyAllow {
		options.SettingSources = []string{"user"}
	}
	if req.OwnTools != nil {
		options.AllowedTools = []string{claudeOwnTools}
	}
	open.Servers, open.Meta = open.Servers[:0], []byte(compactJSON(meta))
}
