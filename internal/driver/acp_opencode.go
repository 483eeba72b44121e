package driver

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store/agent"
)

// openCodeProgram allows for OpenCode passing on no question of a sub-agent's, which
// then waits for ever: under deny there are no sub-agents, and under allow no questions.
func openCodeProgram() acpProgram {
	return acpProgram{
		env: map[agent.Policy]map[string]string{
			agent.PolicyDeny: {
				// An MCP tool is called SERVER_TOOL.
				"OPENCODE_PERMISSION":             `{"bash":"ask","edit":"ask","webfetch":"ask","websearch":"ask","*_*":"ask","task":"deny"}`,
				"OPENCODE_DISABLE_PROJECT_CONFIG": "1",
			},
			agent.PolicyAllow: {"OPENCODE_PERMISSION": `{"external_directory":"allow","doom_loop":"allow","read":"allow"}`},
		},
		keepsDirectory: true,
		explain:        explainOpenCode,
	}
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
