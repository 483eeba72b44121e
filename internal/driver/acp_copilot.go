package driver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

func copilotProgram() acpProgram {
	return acpProgram{
		env:            map[agent.Policy]map[string]string{agent.PolicyDeny: {"COPILOT_ALLOW_ALL": "false"}},
		countsFromOpen: true,
		rewordsCalls:   true,
		checkDeny:      checkCopilotHooks,
		refusesServer:  copilotRefusesServer,
		ownError:       copilotError,
		findTranscript: func(state fs.FS, _, id string) string { return firstMatch(state, "session-state/"+id+"/events.jsonl") },
	}
}

// copilotServerFlags allows for Copilot ignoring the stdio servers of a session. It takes
// them as it starts, in Claude Code's form, so it must be known by its command.
func copilotServerFlags(req Request) ([]string, serverEnv) {
	servers, env := map[string]claudeServer{}, serverEnv{}
	for _, server := range req.servers() {
		if server.Command != "" && isCopilotCommand(req.Spec) {
			servers[server.Name] = newClaudeServer(server, env)
		}
	}
	if len(servers) == 0 {
		return nil, nil
	}
	return []string{`--additional-mcp-config={"mcpServers":` + compactJSON(servers) + `}`}, env
}

func isCopilotCommand(s agent.Spec) bool {
	program := filepath.Base(s.Command[0])
	return strings.TrimSuffix(program, filepath.Ext(program)) == "copilot"
}

func copilotRefusesServer(server agent.MCPServer, req Request) string {
	if server.URL != "" || isCopilotCommand(req.Spec) {
		return ""
	}
	return `Copilot gets one on stdio only if its command is the program "copilot" itself`
}

// checkCopilotHooks allows for Copilot running a project's hooks over ACP even if
// it does not trust the project, and even with disableAllHooks in its settings.
func checkCopilotHooks(req Request) error {
	hooks := projectHooks(req.Dir)
	if hooks == "" {
		return nil
	}
	return unavailable(fmt.Errorf(`it would run the hooks in %s in spite of permissions = %q `+
		`(remove them, use another agent, or set permissions = "allow" under [agents.%s] in config.toml)`, hooks, cmp.Or(req.Spec.Permissions, agent.PolicyDeny), req.Spec.Name))
}

// projectHooks returns a place that has hooks, in dir or above it up to the top of its repository.
func projectHooks(dir string) string {
	for {
		if firstMatch(os.DirFS(dir), ".github/hooks/*") != "" {
			return filepath.Join(dir, ".github", "hooks")
		}
		for _, name := range []string{"settings.json", "settings.local.json"} {
			file := filepath.Join(dir, ".github", "copilot", name)
			if settings, _ := safefs.ReadTrusted(file); bytes.Contains(settings, []byte(`"hooks"`)) {
				return file
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

var copilotClasses = map[string]store.Failure{
	"authentication": store.FailureAuthExpired,
	"rate_limit":     store.FailureRateLimited,
	"quota":          store.FailureRateLimited,
	"context_limit":  store.FailureContextFull,
}

// copilotError looks for the error at the end of Copilot's transcript, which has
// its codes. Without one, an error is a reply that cost nothing.
func copilotError(req Request, nativeID, text string, usage store.Usage) (report, bool) {
	const tailBytes = 256 << 10
	r, found := report{text: text}, false
	path := FindTranscript(req, nativeID)
	if info, err := os.Lstat(path); err == nil {
		awaitWrite(func() bool {
			_, _ = readLines(path, max(info.Size()-tailBytes, 0), func(line []byte) {
				var event struct {
					Type string
					Data struct {
						ErrorType, Message string
						StatusCode         int
					}
				}
				_ = json.Unmarshal(line, &event) // the first line may be a part of one
				if event.Type == "session.error" && event.Data.Message == text {
					r.class, r.status, found = copilotClasses[event.Data.ErrorType], event.Data.StatusCode, true
				}
			})
			return found
		})
	}
	return r, found || usage.OutputTokens == 0
}
