package driver

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store/agent"
)

// acpProgram is what one ACP agent needs beyond the protocol. The zero value is an agent that needs nothing.
type acpProgram struct {
	// env makes it obey a policy. It is set before the program has given its name,
	// so every ACP agent gets these variables, whatever the user calls it.
	env map[agent.Policy]map[string]string
	// denyMeta is the _meta with which a session is opened under deny, and denyMode its mode unless one is set.
	denyMeta json.RawMessage
	denyMode string
	// commandMarks are the characters, besides "/", that make a prompt a command.
	commandMarks string

	// dropsFailedPrompts is set if it takes a turn that fails out of its history.
	dropsFailedPrompts bool
	// reportsInText is set if its warnings and errors come as pieces of the reply.
	reportsInText bool
	// countsFromOpen is set if its usage is that since the session was opened.
	countsFromOpen bool
	// rewordsCalls is set if it asks permission with other arguments than the model gave.
	rewordsCalls bool
	// titlesCalls is set if a call has only a title, and its tool's name is in its id.
	titlesCalls bool

	// findTranscript is as for a [driver].
	findTranscript func(state fs.FS, cwd, id string) string
	// completeSummary, if not nil, adds what a compaction keeps beside its summary.
	completeSummary func(summary string, req Request, nativeID string, since time.Time, midTurn bool) (string, bool)
	// explain, if not nil, finds out what an error response left out.
	explain func(ctx context.Context, req Request, nativeID string, r *report)
}

// acpPrograms holds them by the name that each gives in the handshake.
func acpPrograms() map[string]acpProgram {
	return map[string]acpProgram{
		"@agentclientprotocol/claude-agent-acp": {
			// Without it, "@path" in a message brings in the file.
			env: map[agent.Policy]map[string]string{
				agent.PolicyDeny:  {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
				agent.PolicyAllow: {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
			},
			denyMeta:        json.RawMessage(`{"claudeCode":{"options":{"settingSources":["user"]}}}`),
			denyMode:        "default", // in "auto" it decides for itself
			findTranscript:  findClaudeTranscript,
			completeSummary: withKeptMessages,
		},
		"Copilot": {
			env:            map[agent.Policy]map[string]string{agent.PolicyDeny: {"COPILOT_ALLOW_ALL": "false"}},
			reportsInText:  true,
			countsFromOpen: true,
			rewordsCalls:   true,
			findTranscript: func(state fs.FS, _, id string) string { return firstMatch(state, "session-state/"+id+"/events.jsonl") },
		},
		"gemini-cli": {
			env:                map[agent.Policy]map[string]string{agent.PolicyDeny: {"GEMINI_CLI_TRUST_WORKSPACE": "false"}},
			commandMarks:       "$",
			dropsFailedPrompts: true,
			titlesCalls:        true,
			findTranscript:     findGeminiTranscript,
		},
		// OpenCode passes on no question of a sub-agent's, which then waits for ever.
		// So under deny there are no sub-agents, and under allow no questions.
		"OpenCode": {
			env: map[agent.Policy]map[string]string{
				agent.PolicyDeny: {
					// An MCP tool is called SERVER_TOOL.
					"OPENCODE_PERMISSION":             `{"bash":"ask","edit":"ask","webfetch":"ask","websearch":"ask","*_*":"ask","task":"deny"}`,
					"OPENCODE_DISABLE_PROJECT_CONFIG": "1",
				},
				agent.PolicyAllow: {"OPENCODE_PERMISSION": `{"external_directory":"allow","doom_loop":"allow","read":"allow"}`},
			},
			explain: explainOpenCode,
		},
	}
}

func acpPolicyEnv(policy agent.Policy) map[string]string {
	if policy != agent.PolicyAllow {
		policy = agent.PolicyDeny
	}
	env := map[string]string{}
	for _, program := range acpPrograms() {
		maps.Copy(env, program.env[policy])
	}
	return env
}

// findACPTranscript tries each program's place, as none need be running to give its name.
func findACPTranscript(state fs.FS, cwd, id string) string {
	for _, program := range acpPrograms() {
		if program.findTranscript == nil {
			continue
		}
		if name := program.findTranscript(state, cwd, id); name != "" {
			return name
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

// explainOpenCode asks OpenCode's database for the provider's status, which its error response lacks.
func explainOpenCode(ctx context.Context, req Request, nativeID string, r *report) {
	at := slices.Index(req.Spec.Command, "acp")
	if at < 0 || !fileNamePart.MatchString(nativeID) {
		return
	}
	query := `SELECT data ->> '$.error.data.statusCode' AS status, data ->> '$.error.data.responseHeaders.retry-after' AS wait
		FROM message WHERE session_id = '` + nativeID + `' ORDER BY time_created DESC, id DESC LIMIT 1`
	var rows []struct {
		Status int
		Wait   string
	}
	argv := slices.Concat(req.Spec.Command[:at], []string{"db", query, "--format", "json"})
	err := runOnce(ctx, req, argv, "", func(out io.Reader) error { return json.NewDecoder(out).Decode(&rows) })
	if err != nil || len(rows) == 0 {
		return // the wording must do
	}
	r.status = rows[0].Status
	if seconds, err := strconv.Atoi(strings.TrimSpace(rows[0].Wait)); err == nil {
		r.retryAt = time.Now().Add(time.Duration(seconds) * time.Second)
	}
}
