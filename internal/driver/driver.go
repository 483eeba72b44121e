// Package driver starts agent programs and turns what they print into entries.
// It owns processes and protocols, and stores nothing.
package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// Request is one prompt for one agent.
type Request struct {
	Spec      agent.Spec
	SessionID string
	// HomeEnv points the agent at its instance. It is empty for the host's home.
	HomeEnv map[string]string
	// Dir is the working directory, as an absolute path.
	Dir string
	// Moved says that the native session was last used in another directory.
	Moved        bool
	Model        string
	SystemPrompt string
	Prompt       string
	// PromptID is the prompt's entry, which a compaction made before the reply keeps.
	PromptID string
	// Images go to the model with the prompt, which names each by its path too.
	Images []Image
	// FilesDir, if not empty, holds the files that the conversation names. The agent must be able to read it.
	FilesDir string
	// NewSystemPrompt says that the native session may not have this SystemPrompt.
	NewSystemPrompt bool
	// Resume is the native session to continue; empty starts one.
	Resume string
	// Rebuilt says that Resume is a [Transcript] which the agent has yet to see.
	Rebuilt bool
	// NoCompaction asks the agent to fail if the conversation does not fit, and not to make room itself.
	NoCompaction bool
	// Turn is the prompt's turn number, by which a long-lived process can tell
	// that another has moved the conversation on.
	Turn int64
	// Servers are the caller's MCP servers, and OwnTools, if not nil, is Stemma's.
	Servers  []agent.MCPServer
	OwnTools *OwnTools

	// policyEnv tells the program what it may do. The Spec's own Env overrides it.
	policyEnv map[string]string
	serverEnv serverEnv
	silence   *silenceTimer
}

// Image is a PNG, JPEG, GIF or WebP file.
type Image struct {
	Path, MediaType string
	Data            []byte
}

// Result is what an agent reported about a turn, whether or not it succeeded.
type Result struct {
	Model    string
	Provider string
	// Usage is what the agent counted for this turn alone.
	Usage store.Usage
	// Total is what it counted only since the native session began.
	Total store.Usage
	// StopReason says why a reply ended early, such as "max_tokens" or "refusal".
	// It is empty for a whole reply.
	StopReason string
	// Dropped says that the agent has taken this turn out of its own history,
	// even if some of it reached the Sink.
	Dropped bool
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
	// Details, if not empty, is what the agent asks to do, and is shown in place of Arguments.
	Details string
	// Exempt says that every policy allows the call: it only reads in the request's FilesDir, or is of its OwnTools.
	Exempt bool
}

// Sink receives a turn as it happens, in order, on the goroutine that called Run.
type Sink interface {
	// Bound gives the id of a new native session as early as it is known.
	Bound(nativeID string)
	// Accepted says that the agent is known to have taken the prompt, because
	// its model has answered or refused it. It may be called more than once.
	Accepted()
	// Text gives the next piece of an agent message, ahead of its Entry.
	Text(delta string)
	// Thought does the same for the model's reasoning, if the agent streams that.
	Thought(delta string)
	// Entry gives a completed entry.
	Entry(store.Entry)
	// Notice gives something that a person should know.
	Notice(text string)
	// Finished says that the agent has given its usage, and has only to exit.
	Finished()
	// Tool is told of each call, and again if the agent then asks about it. Only for
	// a call that Asks does the verdict count, or may it wait, until ctx ends.
	Tool(ctx context.Context, call Call) Verdict
}

// Pool runs requests, and keeps ACP agents alive between them. The zero value is ready.
type Pool struct {
	mu     sync.Mutex
	agents map[string]*acpAgent
}

// Check reports why the agent cannot be started, without starting it.
func Check(spec agent.Spec) error {
	d, err := driverOf(spec)
	if err != nil || d.inProcess {
		return err
	}
	_, err = findProgram(spec, spec.Command[0])
	return err
}

// CheckModel reports why the agent cannot be asked for a model, if one is named.
func CheckModel(spec agent.Spec, model string) error {
	if model != "" && len(spec.ModelFlag) == 0 && !drivers()[spec.Driver].choosesModel {
		return noModelFlag(spec, model)
	}
	return nil
}

// Run gives the agent the prompt and returns when it has finished. If ctx ends
// first, the agent is stopped and the error is ctx's cause. Any other error is an [*Error].
func (p *Pool) Run(ctx context.Context, req Request, sink Sink) (Result, error) {
	watched, silence, stop := watchSilence(ctx, req)
	defer stop()
	req.silence = silence
	res, err := p.run(watched, req, sink)
	if res.StopReason != "" {
		sink.Notice(fmt.Sprintf("the reply is not whole: it stopped with %.64q", res.StopReason))
	}
	switch {
	case err == nil:
		return res, nil
	case ctx.Err() != nil:
		return res, context.Cause(ctx)
	}
	return res, req.explain(cmp.Or(context.Cause(watched), err))
}

func (p *Pool) run(ctx context.Context, req Request, sink Sink) (Result, error) {
	d, err := driverOf(req.Spec)
	if err != nil {
		return Result{}, unavailable(err)
	}
	if err := CheckModel(req.Spec, req.Model); err != nil {
		return Result{}, unavailable(err)
	}
	if strings.HasPrefix(req.Resume, "-") { // a program would read it as a flag
		return Result{}, stale("%q is not a session id", req.Resume)
	}
	return d.run(ctx, p, req, sink)
}

// Environ returns the agent's whole environment. Of two settings, the later counts.
func (r Request) Environ() []string {
	env := os.Environ()
	for _, vars := range []map[string]string{r.HomeEnv, r.policyEnv, r.Spec.Env, r.serverEnv, r.proxyEnv()} {
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			env = append(env, name+"="+vars[name])
		}
	}
	return env
}

// getenv returns a variable of the agent's environment.
func (r Request) getenv(name string) string {
	for _, vars := range []map[string]string{r.Spec.Env, r.HomeEnv} {
		if value, ok := vars[name]; ok {
			return value
		}
	}
	return os.Getenv(name)
}

// message is the text for an agent that has no place for a system prompt.
func (r Request) message() string {
	changed := r.Resume != "" && r.NewSystemPrompt
	switch {
	case changed && r.SystemPrompt == "":
		return "The earlier instructions for this conversation no longer apply.\n\n" + r.Prompt
	case changed:
		return "Instructions for this whole conversation, in place of any earlier ones:\n" + r.SystemPrompt + "\n\n" + r.Prompt
	case r.SystemPrompt != "" && (r.Resume == "" || r.Rebuilt):
		return "Instructions for this whole conversation:\n" + r.SystemPrompt + "\n\n" + r.Prompt
	}
	return r.Prompt
}

func findProgram(spec agent.Spec, program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fault.NotFoundf("agent %q: cannot run %q: %w (install it, or set command under [agents.%s] in config.toml; the agent \"echo\" needs nothing)",
			spec.Name, program, errors.Unwrap(err), spec.Name)
	}
	return path, nil
}

// NewNativeID returns a UUID, the only kind of id that Claude Code takes. Like
// those of Codex it holds the time, by which its transcript is found.
func NewNativeID() string { return uuid.Must(uuid.NewV7()).String() }
