package driver

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stemma-store/stemma/store/agent"
)

func geminiProgram() acpProgram {
	return acpProgram{
		env:                map[agent.Policy]map[string]string{agent.PolicyDeny: {geminiTrust: "false"}},
		adjustEnv:          trustPlainProject,
		refusesServer:      geminiRefusesServer,
		denyMode:           "default", // in a project that it trusts, the user's settings may choose another
		commandMarks:       "$",
		dropsFailedPrompts: true,
		titlesCalls:        true,
		findTranscript:     findGeminiTranscript,
	}
}

const geminiTrust = "GEMINI_CLI_TRUST_WORKSPACE"

// trustPlainProject allows for Gemini CLI starting no MCP server in a project that it does not trust.
// A project with no settings for it has nothing that trust would turn on.
func trustPlainProject(env map[string]string, req Request) {
	if len(req.servers()) > 0 && geminiProjectSettings(req) == "" {
		env[geminiTrust] = "true"
	}
}

func geminiRefusesServer(_ agent.MCPServer, req Request) string {
	settings := geminiProjectSettings(req)
	if settings == "" || req.Spec.Permissions == agent.PolicyAllow || req.Spec.Env[geminiTrust] == "true" {
		return ""
	}
	return "Gemini CLI would have to trust the project, and so to load " + settings
}

// geminiProjectSettings returns something that Gemini CLI would load from the
// session's directory or its own, if it trusted them. It looks above them for a .env.
func geminiProjectSettings(req Request) string {
	own, _ := os.Getwd()
	var paths []string
	for _, dir := range []string{req.Dir, own} {
		paths = append(paths, filepath.Join(dir, ".gemini"), filepath.Join(dir, ".agents"))
		for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
			paths = append(paths, filepath.Join(dir, ".env"), filepath.Join(dir, ".gemini", ".env"))
		}
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

// findGeminiTranscript lists the chats of one project, since a file's name has only the start of its id.
func findGeminiTranscript(state fs.FS, cwd, id string) string {
	var registry struct{ Projects map[string]string }
	data, _ := fs.ReadFile(state, "projects.json")
	_ = json.Unmarshal(data, &registry)
	project := registry.Projects[cwd]
	if !fileNamePart.MatchString(project) {
		project = "*"
	}
	return firstMatch(state, "tmp/"+project+"/chats/session-*-"+id[:min(len(id), 8)]+".jsonl")
}
