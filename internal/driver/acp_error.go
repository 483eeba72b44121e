package driver

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/store"
)

// ACP's error codes.
const (
	codeAuthRequired = -32000
	codeNotFound     = -32002
)

// errDied marks a call that failed because the agent's process ended.
var errDied = errors.New("its process ended")

// refusal is an agent's error response.
type refusal struct{ *acp.RequestError }

func (r refusal) Error() string { return strings.TrimSpace(r.Message + " " + string(r.Data)) }

var openCodeClasses = map[string]store.Failure{
	"ProviderAuthError":    store.FailureAuthExpired,
	"ContextOverflowError": store.FailureContextFull,
}

// report reads the places in which agents put a code.
func (r refusal) report() report {
	var data struct {
		Claude   string `json:"errorKind"`
		OpenCode string `json:"errorName"`
	}
	_ = json.Unmarshal(r.Data, &data)
	out := report{text: r.Error(), class: cmp.Or(claudeClasses[data.Claude], openCodeClasses[data.OpenCode])}
	switch {
	case r.Code == codeAuthRequired && loginText.MatchString(out.text): // JSON-RPC leaves this code to any use
		out.class = store.FailureAuthExpired
	case r.Code >= 400 && r.Code < 600: // Gemini CLI passes on the provider's status
		out.status = r.Code
	}
	return out
}

func isUnknownSession(err error) bool {
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		return false
	}
	text := strings.ToLower(refused.Error())
	return refused.Code == codeNotFound || staleText.MatchString(text) || strings.Contains(text, "session") && strings.Contains(text, "not found")
}
