package driver

import (
	"cmp"
	"context"
	"encoding/json"
)

// codexQuestion has what a person is shown of any request for approval.
type codexQuestion struct {
	Command   string          `json:"command,omitempty"`
	Cwd       string          `json:"cwd,omitempty"`
	Network   json.RawMessage `json:"networkApprovalContext,omitempty"`
	Changes   json.RawMessage `json:"changes,omitempty"`
	GrantRoot string          `json:"grantRoot,omitempty"`
	Server    string          `json:"serverName,omitempty"`
	Message   string          `json:"message,omitempty"`
	Meta      struct {
		Kind      string          `json:"codex_approval_kind,omitempty"`
		Arguments json.RawMessage `json:"tool_params,omitempty"`
	} `json:"_meta,omitzero"`
	Reason string `json:"reason,omitempty"`
}

// codexAnswers has, for each request that a person can answer, its tool and what allows and denies it.
// A request for wider permissions is denied unasked: each call then asks for itself.
var codexAnswers = map[string]struct{ tool, allow, deny string }{
	"item/commandExecution/requestApproval": {"command_execution", `{"decision":"accept"}`, `{"decision":"decline"}`},
	"item/fileChange/requestApproval":       {"file_change", `{"decision":"accept"}`, `{"decision":"decline"}`},
	"mcpServer/elicitation/request":         {"mcp_tool_call", `{"action":"accept","content":{}}`, `{"action":"decline"}`},
	"item/permissions/requestApproval":      {deny: `{"permissions":{}}`},
	"item/tool/requestUserInput":            {deny: `{"answers":{}}`},
}

// answer takes a request of Codex's, which waits for ever for one that gets no response.
func (s *codexServer) answer(ctx context.Context, m codexMessage) {
	answers, known := codexAnswers[m.Method]
	if !known {
		s.proc.input.send(codexRPC{ID: m.ID, Error: json.RawMessage(`{"code":-32601,"message":"not supported"}`)})
		return
	}
	var q struct {
		codexQuestion
		ItemID, ThreadID string
	}
	_ = json.Unmarshal(m.Params, &q) // a field of another shape stays zero
	isForm := answers.tool == "mcp_tool_call" && q.Meta.Kind != "mcp_tool_call"

	var verdict Verdict
	if answers.allow != "" && !isForm {
		s.rollout.read() // so that the call is in the history while it waits
		q.Changes = s.items[q.ItemID].Changes
		call, known := s.open[q.ItemID]
		if !known { // a sub-agent's, or one that does not name its item
			call = Call{ID: s.callID(cmp.Or(q.ItemID, "request_"+string(m.ID))), Name: answers.tool, Step: s.steps.step}
		}
		call.Details = compactJSON(q.codexQuestion)
		verdict = s.req.ask(ctx, s.sink, s.proc, call)
	}
	if ctx.Err() != nil {
		return // the interrupt withdraws the question, where a denial would send the model on
	}
	if verdict.Explained {
		if cmp.Or(q.ThreadID, s.rollout.thread) == s.rollout.thread { // a sub-agent's calls are not in this history
			s.rollout.noteDenial(q.ItemID, verdict.Message)
		}
		s.steer(verdict.Message)
	}
	result := answers.deny
	if verdict.Allowed {
		result = answers.allow
	}
	s.proc.input.send(codexRPC{ID: m.ID, Result: json.RawMessage(result)})
}

// steer adds a message to the running turn, since a denial has no place for its reason.
func (s *codexServer) steer(text string) {
	if turn := s.running.Load(); turn != nil {
		s.request("turn/steer", struct {
			ThreadID string       `json:"threadId"`
			TurnID   string       `json:"expectedTurnId"`
			Input    []codexInput `json:"input"`
		}{turn.ThreadID, turn.TurnID, []codexInput{{Type: "text", Text: text}}})
	}
}
