package driver

import (
	"encoding/json"
	"io/fs"

	"github.com/stemma-store/stemma/store/agent"
)

func geminiProgram() acpProgram {
	return acpProgram{
		env:                map[agent.Policy]map[string]string{agent.PolicyDeny: {"GEMINI_CLI_TRUST_WORKSPACE": "false"}},
		commandMarks:       "$",
		dropsFailedPrompts: true,
		titlesCalls:        true,
		findTranscript:     findGeminiTranscript,
	}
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
