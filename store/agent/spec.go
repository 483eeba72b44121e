// Package agent describes agent programs: how each is started, and where it
// keeps its state and its login. It is data only.
package agent

import (
	"fmt"
	"slices"
	"time"
)

// Home says which home directory an agent runs in.
type Home string

// The homes.
const (
	HomeSession Home = "session" // an instance for each session
	HomeShared  Home = "shared"  // one instance for all the agent's sessions
	HomeHost    Home = "host"    // the user's own
)

// Policy answers an agent that asks permission to use a tool.
type Policy string

// The policies.
const (
	PolicyDeny  Policy = "deny"
	PolicyAllow Policy = "allow"
	PolicyAsk   Policy = "ask" // a person decides what PolicyDeny would refuse
)

// Spec describes one agent. Its TOML form is an [agents.NAME] table of config.toml.
//
// A command line is always the base command, ModelFlag, the flags of the
// permission policy, then ExtraFlags. It never goes through a shell.
type Spec struct {
	Name   string `toml:"-"`
	Driver Driver `toml:"driver"`
	// Command is the program and its first arguments. The claude and codex
	// drivers add those of their protocol. The command driver puts the prompt in
	// place of "{prompt}", or else on stdin.
	Command []string `toml:"command"`
	// ContinueCommand is the command driver's base command for a conversation
	// that the program has seen. "{session}" in either command stands for its id.
	ContinueCommand []string `toml:"continue_command"`
	// ResumeCommand opens the conversation "{session}" in the agent's own
	// interactive program. The claude and codex drivers work it out from Command.
	ResumeCommand []string `toml:"resume_command"`

	// Model is used unless a turn names another. Empty leaves it to the agent.
	Model string `toml:"model"`
	// Provider is recorded on a session whose agent does not report its own.
	Provider string `toml:"provider"`
	// ModelFlag selects a model, which takes the place of "{model}" or else follows it.
	ModelFlag []string `toml:"model_flag"`
	// FilesFlag lets an ACP or command agent read a session's attachments, whose
	// directory takes the place of "{dir}". It follows the base command.
	FilesFlag []string `toml:"files_flag"`

	// Permissions defaults to PolicyDeny.
	Permissions Policy `toml:"permissions"`
	// AllowKinds are the ACP tool kinds, such as "read", that PolicyDeny and PolicyAsk let through.
	AllowKinds []string `toml:"allow_kinds"`
	// AllowFlags and DenyFlags tell the program of the policy.
	AllowFlags []string `toml:"allow_flags"`
	DenyFlags  []string `toml:"deny_flags"`
	// AskFlags do so for PolicyAsk. If nil, DenyFlags are used.
	AskFlags []string `toml:"ask_flags"`
	// ApprovalTimeout is how long a call waits for a person under PolicyAsk: 10 minutes by default.
	ApprovalTimeout Duration `toml:"approval_timeout"`
	// Mode is the ACP session mode to select. One that the agent does not offer is an error.
	Mode string `toml:"mode"`
	// AllowRepeats turns off tool-call dedupe.
	AllowRepeats bool `toml:"allow_repeats"`
	// StemmaTools gives the agent Stemma's MCP tools, for its own session alone, whatever the Permissions.
	StemmaTools bool `toml:"stemma_tools"`

	ExtraFlags []string `toml:"extra_flags"`
	// Env is added to the program's environment.
	Env map[string]string `toml:"env"`

	// Home defaults to the host's for an agent with no state directory, a shared
	// one for an ACP agent (whose one process serves every session), and
	// otherwise the session's.
	Home Home `toml:"home"`
	// Timeout bounds the agent's work on one turn. Zero means no limit.
	Timeout Duration `toml:"timeout"`
	// SilenceTimeout stops an agent that prints nothing for so long: 30 minutes by default.
	SilenceTimeout Duration `toml:"silence_timeout"`
	// IdleTTL is how long an idle ACP session stays loaded: 48 hours by default.
	IdleTTL Duration `toml:"idle_ttl"`

	Layout
}

// UnmarshalText accepts a home's name.
func (h *Home) UnmarshalText(text []byte) error {
	return oneOf(h, text, HomeSession, HomeShared, HomeHost)
}

// UnmarshalText accepts a policy's name.
func (p *Policy) UnmarshalText(text []byte) error {
	return oneOf(p, text, PolicyDeny, PolicyAllow, PolicyAsk)
}

func oneOf[T ~string](to *T, text []byte, choices ...T) error {
	if !slices.Contains(choices, T(text)) {
		return fmt.Errorf("%.64q is not one of %q", text, choices)
	}
	*to = T(text)
	return nil
}

// Duration is a length of time, written like "90s" or "48h".
type Duration struct{ time.Duration }

// UnmarshalText accepts a duration that is not negative.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%.64q is not a duration such as "90s", "10m" or "48h"`, text)
	}
	d.Duration = parsed
	return nil
}
