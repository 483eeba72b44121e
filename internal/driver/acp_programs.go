package driver

import (
	"context"
	"io/fs"
	"maps"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// acpProgram is what one ACP agent needs beyond the protocol. The zero value is an agent that needs nothing.
type acpProgram struct {
	// env makes it obey a policy. It is set before the program has given its name,
	// so every ACP agent gets these variables, whatever the user calls it.
	env map[agent.Policy]map[string]string
	// adjustEnv, if not nil, changes that for one request.
	adjustEnv func(env map[string]string, req Request)
	// configureSession, if not nil, changes the request that opens a session.
	configureSession func(*openRequest, Request)
	// denyMode is a session's mode under deny, unless one is set.
	denyMode string
	// commandMarks are the characters, besides "/", that make a prompt a command.
	commandMarks string

	// dropsFailedPrompts is set if it takes a turn that fails out of its history.
	dropsFailedPrompts bool
	// keepsDirectory is set if a session works where it began, wherever it is opened.
	keepsDirectory bool
	// countsFromOpen is set if its usage is that since the session was opened.
	countsFromOpen bool
	// rewordsCalls is set if it asks permission with other arguments than the model gave.
	rewordsCalls bool
	// titlesCalls is set if a call has only a title, and its tool's name is in its id.
	titlesCalls bool

	// checkDeny, if not nil, refuses a session in which it would run something in spite of deny.
	checkDeny func(Request) error
	// refusesServer, if not nil, says why it would ignore an MCP server, if it would.
	refusesServer func(agent.MCPServer, Request) string
	// ownError is set if its warnings and errors come as pieces of the reply. It
	// says whether a last piece that looks like an error is one.
	ownError func(req Request, nativeID, text string, usage store.Usage) (report, bool)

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
			configureSession: configureClaudeSession,
			denyMode:         "default", // in "auto" it decides for itself
			findTranscript:   findClaudeTranscript,
			completeSummary:  withKeptMessages,
		},
		"Copilot":    copilotProgram(),
		"gemini-cli": geminiProgram(),
		"OpenCode":   openCodeProgram(),
	}
}

func acpPolicyEnv(req Request) map[string]string {
	policy := req.Spec.Permissions
	if policy != agent.PolicyAllow {
		policy = agent.PolicyDeny
	}
	env := map[string]string{}
	for _, program := range acpPrograms() {
		maps.Copy(env, program.env[policy])
		if program.adjustEnv != nil {
			program.adjustEnv(env, req)
		}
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
