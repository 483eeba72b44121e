// Package driver starts agent programs and turns what they print into entries.
// It owns processes and protocols, and stores nothing.
package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// ErrStale is returned when the agent no longer has the native session that it
// was asked to resume. It has then done no work on the prompt.
var ErrStale = errors.New("the native session is gone")

// Request is one prompt for one agent.
type Request struct {
	Spec agent.Spec
	// HomeEnv points the agent at its instance. It is empty for the host's home.
	HomeEnv map[string]string
	// Dir is the working directory, as an absolute path.
	Dir          string
	Model        string
	SystemPrompt string
	Prompt       string
	// Resume is the native session to continue; empty starts one.
	Resume string
	// Rebuilt says that Resume is a [Transcript] which the agent has yet to see.
	Rebuilt bool
	// Turn is the prompt's turn number, by which a long-lived process can tell
	// that another has moved the conversation on.
	Turn int64
}

// Result is what an agent said of a turn, whether or not it succeeded.
type Result struct {
	Model    string
	Provider string
	// Usage is what the agent counted for this turn alone.
	Usage store.Usage
	// Total is what it counted only since the native session began.
	Total store.Usage
}

// Since returns how much a running total has grown. A count that fell has started again.
func Since(total, before store.Usage) store.Usage {
	return store.Usage{
		InputTokens:      growth(total.InputTokens, before.InputTokens),
		OutputTokens:     growth(total.OutputTokens, before.OutputTokens),
		CacheReadTokens:  growth(total.CacheReadTokens, before.CacheReadTokens),
		CacheWriteTokens: growth(total.CacheWriteTokens, before.CacheWriteTokens),
		CostUSD:          growth(total.CostUSD, before.CostUSD),
	}
}

func growth[N int64 | float64](total, before N) N {
	if total < before {
		return total
	}
	return total - before
}

// Call is a tool call that an agent has made, or asks to make.
type Call struct {
	ID, Name string
	// Arguments is empty if the agent does not tell enough to compare two calls.
	Arguments string
	// Kind is the ACP tool kind, such as "read".
	Kind string
	// Step numbers the model's replies in a turn: calls made together share one.
	Step int
	// Asks is set when the agent waits for permission.
	Asks bool
}

// Sink receives a turn as it happens, in order, on the goroutine that called Run.
type Sink interface {
	// Bound gives the id of a new native session as early as it is known.
	Bound(nativeID string)
	// Accepted says that the native session now holds the prompt.
	Accepted()
	// Text gives the next piece of an agent message, ahead of its Entry.
	Text(delta string)
	// Entry gives a completed entry.
	Entry(store.Entry)
	// Finished says that the agent has given its usage, and has only to exit.
	Finished()
	// Tool is told of each call once. Its answer counts only if the call Asks.
	Tool(Call) (allowed bool)
}

// Pool runs requests, and keeps ACP agents alive between them. The zero value is ready.
type Pool struct {
	mu     sync.Mutex
	agents map[string]*acpAgent
}

// Check reports why the agent cannot be started, without starting it.
func Check(spec agent.Spec) error {
	if err := checkRunnable(spec); err != nil || spec.Driver == agent.DriverEcho {
		return err
	}
	_, err := findProgram(spec, spec.Command[0])
	return err
}

// Run gives the agent the prompt and returns when it has finished. If ctx ends
// first, the agent is stopped and the error is ctx's cause.
func (p *Pool) Run(ctx context.Context, req Request, sink Sink) (res Result, err error) {
	if strings.HasPrefix(req.Resume, "-") { // a program would read it as a flag
		return res, stale("%q is not a session id", req.Resume)
	}
	switch req.Spec.Driver {
	case agent.DriverClaude:
		res, err = runClaude(ctx, req, sink)
	case agent.DriverCodex:
		res, err = runCodex(ctx, req, sink)
	case agent.DriverACP:
		res, err = p.runACP(ctx, req, sink)
	case agent.DriverEcho:
		runEcho(req, sink)
	default:
		err = runCommand(ctx, req, sink)
	}
	switch {
	case err == nil:
		return res, nil
	case ctx.Err() != nil:
		return res, context.Cause(ctx)
	}
	return res, req.explain(err)
}

// Environ returns the agent's whole environment. Of two settings, the later counts.
func (r Request) Environ() []string {
	env := os.Environ()
	for _, vars := range []map[string]string{r.HomeEnv, r.Spec.Env} {
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			env = append(env, name+"="+vars[name])
		}
	}
	return env
}

// message is the text for an agent that has no place for a system prompt.
func (r Request) message() string {
	if r.Resume != "" && !r.Rebuilt || r.SystemPrompt == "" {
		return r.Prompt
	}
	return "Instructions for this whole conversation:\n" + r.SystemPrompt + "\n\n" + r.Prompt
}

var (
	staleText  = regexp.MustCompile(`(?i)no conversation found|session not found|cannot resume|no rollout found|no session found|requires a valid session id|missing source rollout`)
	loginText  = regexp.MustCompile(`(?i)not logged in|/login|authentication|unauthorized|invalid api key|\b401\b|token (has )?expired`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|password|credential`)
	secretText = regexp.MustCompile(`\b(sk-|gh[opsu]_|github_pat_|eyJ)[\w.-]{16,}|(?i:\bbearer )[\w.~+/=-]{16,}`)
)

func stale(format string, args ...any) error { return fault.Errorf(ErrStale, format, args...) }

// explain names the agent and the way out. The text is stored with the turn, so
// it loses any credential that the agent printed.
func (r Request) explain(err error) error {
	text := err.Error()
	for _, setting := range r.Environ() {
		if name, value, _ := strings.Cut(setting, "="); len(value) >= 8 && secretName.MatchString(name) {
			text = strings.ReplaceAll(text, value, "[redacted]")
		}
	}
	text = secretText.ReplaceAllString(text, "[redacted]")
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes] + "…"
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	switch {
	case errors.Is(err, ErrStale):
		return stale("%s", text)
	case loginText.MatchString(text):
		return fmt.Errorf("agent %q is not logged in: %s (log in with the program itself or set its API key; "+
			`if its login is not kept in a file, set home = "host" under [agents.%s] in config.toml)`, r.Spec.Name, text, r.Spec.Name)
	}
	return fmt.Errorf("agent %q: %s", r.Spec.Name, text)
}

func findProgram(spec agent.Spec, program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fault.NotFoundf("agent %q: cannot run %q: %w (install it, or set command under [agents.%s] in config.toml; the agent \"echo\" needs nothing)",
			spec.Name, program, errors.Unwrap(err), spec.Name)
	}
	return path, nil
}

// NewNativeID returns a random UUID, the only kind of id that Claude Code takes.
func NewNativeID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func toolResult(callID, tool, output string, failed bool) store.Entry {
	e := store.ToolResult(callID, tool, output)
	if failed {
		e.ToolStatus = store.ToolError
	}
	return e
}

// steps numbers the steps of an agent that does not mark them: a call made
// while no other is open starts one.
type steps struct{ step, open int }

func (s *steps) begin() int {
	if s.open++; s.open == 1 {
		s.step++
	}
	return s.step
}

func (s *steps) end() { s.open-- }
