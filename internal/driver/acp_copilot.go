package driver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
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
		ownError:       copilotError,
		findTranscript: func(state fs.FS, _, id string) string { return firstMatch(state, "session-state/"+id+"/events.jsonl") },
	}
}

var hooksDisabled = regexp.MustCompile(`(?m)^[^/\n]*"disableAllHooks"\s*:\s*true`) // the file may have comments

// checkCopilotHooks allows for Copilot running a project's hooks over ACP, trusted
// or not. Only its settings can turn them off, and the project's settings come last.
func checkCopilotHooks(req Request) error {
	hooks, overridden := projectHooks(req.Dir)
	settings, _ := safefs.ReadTrusted(filepath.Join(req.stateDir(), "settings.json"))
	switch {
	case hooks == "":
		return nil
	case overridden != "":
		return unavailable(fmt.Errorf(`it would run the hooks in %s in spite of permissions = "deny" (remove disableAllHooks from %s, or use another agent)`, hooks, overridden))
	case hooksDisabled.Match(settings):
		return nil
	}
	return unavailable(fmt.Errorf(`it would run the hooks in %s in spite of permissions = "deny" (under [agents.%s] in config.toml, `+
		`set settings = { ".copilot/settings.json" = '{"disableAllHooks": true}' }, or in your own home set that key yourself)`, hooks, req.Spec.Name))
}

// projectHooks looks in dir and above it, up to the top of its repository. It returns
// a place that has hooks, and a file of settings that may turn them back on.
func projectHooks(dir string) (hooks, overridden string) {
	for {
		if firstMatch(os.DirFS(dir), ".github/hooks/*") != "" {
			hooks = filepath.Join(dir, ".github", "hooks")
		}
		for _, name := range []string{".github/copilot/settings.json", ".github/copilot/settings.local.json", ".claude/settings.json", ".claude/settings.local.json"} {
			file := filepath.Join(dir, name)
			settings, _ := safefs.ReadTrusted(file)
			if bytes.Contains(settings, []byte(`"hooks"`)) && strings.HasPrefix(name, ".github") { // it runs none of Claude Code's
				hooks = file
			}
			if bytes.Contains(settings, []byte("disableAllHooks")) {
				overridden = file
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return hooks, overridden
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
