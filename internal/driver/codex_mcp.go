package driver

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/store/agent"
)

// codexServerFlags returns the flags and the variables that give Codex the request's servers.
func codexServerFlags(req Request, sink Sink) (flags []string, env serverEnv) {
	servers := req.servers()
	if len(servers) == 0 {
		return nil, nil
	}
	env, configured := serverEnv{}, codexConfiguredServers(req)
	for _, server := range servers {
		if len(server.Env) > 0 && !canExport(server.Env) {
			skipServer(sink, server, "Codex could be given its variables only on a command line")
			continue
		}
		settings := codexServerSettings(server, env)
		if req.isOwn(server) {
			settings = append(settings, "required=true")
		}
		if req.isOwn(server) || req.Spec.Permissions == agent.PolicyAllow {
			settings = append(settings, `default_tools_approval_mode="approve"`)
		}
		name := server.Name
		for n := 2; slices.Contains(configured, name); n++ {
			name = fmt.Sprint(server.Name, "_", n)
		}
		for _, setting := range settings {
			flags = append(flags, "-c", "mcp_servers."+name+"."+setting)
		}
	}
	for _, name := range sortedKeys(env) { // the model's commands have no use for them
		flags = append(flags, "-c", "shell_environment_policy.set."+name+`=""`)
	}
	return flags, env
}

// codexConfiguredServers returns the names of those in Codex's own config.toml.
// It would merge the settings of one that had the same name, or refuse to start.
func codexConfiguredServers(req Request) []string {
	dir := cmp.Or(req.getenv("CODEX_HOME"), filepath.Join(req.getenv("HOME"), ".codex"))
	data, _ := safefs.ReadTrusted(filepath.Join(dir, "config.toml"))
	var config struct {
		Servers map[string]struct{} `toml:"mcp_servers"`
	}
	_ = toml.Unmarshal(data, &config) // Codex reports a file that is malformed
	return slices.Collect(maps.Keys(config.Servers))
}

// codexServerSettings returns lines of TOML, whose strings and lists are written as JSON's are.
func codexServerSettings(server agent.MCPServer, env serverEnv) []string {
	if server.URL != "" {
		var headers []string
		for _, name := range sortedKeys(server.Headers) {
			headers = append(headers, compactJSON(name)+"="+compactJSON(env.add(server.Headers[name])))
		}
		return []string{"url=" + compactJSON(server.URL), "env_http_headers={" + strings.Join(headers, ",") + "}"}
	}
	// Codex passes a variable on only under its own name, which Codex or another
	// server may have a use for. So a shell renames them, and becomes the server.
	argv, script, passed := append([]string{server.Command}, server.Args...), "", []string{}
	for _, name := range sortedKeys(server.Env) {
		variable := env.add(server.Env[name])
		script, passed = script+fmt.Sprintf(`export %s="$%s"; `, name, variable), append(passed, variable)
	}
	if script != "" {
		argv = append([]string{"/bin/sh", "-c", script + `exec "$0" "$@"`}, argv...)
	}
	return []string{"command=" + compactJSON(argv[0]), "args=" + compactJSON(argv[1:]), "env_vars=" + compactJSON(passed)}
}

var shellVariable = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// canExport reports whether there is a shell that can set these variables.
func canExport(env map[string]string) bool {
	malformed := func(name string) bool { return !shellVariable.MatchString(name) }
	return runtime.GOOS != "windows" && !slices.ContainsFunc(sortedKeys(env), malformed)
}
