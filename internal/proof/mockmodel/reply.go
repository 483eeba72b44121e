package mockmodel

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// What a reply is said to have cost.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// Reply is an answer to one request. The zero value is the usual "reply to NAME".
type Reply struct {
	// Text is the model's message, or with a Status the error's.
	Text string
	// Thinking is reasoning that goes first, with a signature.
	Thinking string
	// Tool, Namespace and Arguments make a call in place of a message.
	Tool, Namespace, Arguments string
	// Shell makes a call to the agent's shell tool, with this command.
	Shell string
	// Stop ends the reply early.
	Stop Stop
	// Broken drops the connection in the middle of a stream.
	Broken bool
	// InputTokens is what the request is said to have cost, if not the usual.
	InputTokens int

	// Status makes the reply an error, in the API's own shape, with Code as its code.
	Status int
	Code   string
	// Body, if not empty, is sent in place of that.
	Body   string
	Header http.Header

	id, model string
}

// Stop is why a reply ends early.
type Stop string

// The reasons, as Anthropic names them.
const (
	MaxTokens Stop = "max_tokens"
	Declined  Stop = "refusal"
)

// Refusal returns a 400 with this message.
func Refusal(message string) Reply { return Reply{Status: http.StatusBadRequest, Text: message} }

func (r Reply) callID() string    { return "call_" + r.id }
func (r Reply) signature() string { return "sig" + r.id + "000" } // valid base64

func usualReply(req Request) Reply {
	p := req.prompt()
	switch {
	case req.asksForSummary():
		return Reply{Text: "<summary>The user sent MARK_" + strings.Join(req.Seen(), ", MARK_") + ".</summary>"}
	case !req.isTurn():
		return Reply{}
	case p.word == "FAIL":
		return Refusal("the mock was asked to fail")
	case p.word == "THINK":
		return Reply{Thinking: "thinking of " + p.name}
	case p.word == "LOOP", p.word == "TOOL" && !p.called:
		return Reply{Shell: "echo output of " + p.name}
	case p.word == "TOUCH" && !p.called:
		return Reply{Shell: "touch " + p.name}
	}
	return Reply{}
}

// scriptTool is the one through which Codex's newer models call most others. It takes JavaScript, not JSON.
const scriptTool = "exec"

// Nested returns a call to one of the tools that such a model reaches only from a script.
func Nested(tool, arguments string) Reply {
	return Reply{Tool: scriptTool, Arguments: "text(await tools." + tool + "(" + arguments + "))"}
}

func shellCall(tools []string, command string) (tool, arguments string) {
	codex := `{"cmd":` + quote(command) + `}`
	switch {
	case slices.Contains(tools, "exec_command"):
		return "exec_command", codex
	case slices.Contains(tools, scriptTool):
		return scriptTool, Nested("exec_command", codex).Arguments
	}
	tool = "bash"
	for _, name := range tools {
		if name == "Bash" || name == "run_shell_command" {
			tool = name
		}
	}
	return tool, `{"command":` + quote(command) + `,"description":"A test"}`
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
