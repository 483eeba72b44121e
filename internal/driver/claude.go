package driver

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// claudeDriver runs Claude Code once for each turn, and speaks its stream-json.
func claudeDriver() driver {
	return driver{
		run:            runClaude,
		check:          checkClaude,
		format:         format.Claude,
		transcriptName: claudeTranscriptName,
		findTranscript: findClaudeTranscript,
		resumeArgs:     claudeResumeArgs,
	}
}

func claudeResumeArgs(req Request) []string {
	if req.SystemPrompt == "" {
		return []string{"--resume", req.Resume}
	}
	return []string{"--resume", req.Resume, "--append-system-prompt", req.SystemPrompt}
}

// maxArgBytes is well under the 128 KiB that Linux allows one argument.
const maxArgBytes = 16 << 10

// checkClaude foresees Claude Code's refusal to skip its permission checks for root.
func checkClaude(s agent.Spec) error {
	env := Request{Spec: s}.getenv
	sandboxed := env("IS_SANDBOX") == "1" || env("CLAUDE_CODE_BUBBLEWRAP") != ""
	if os.Geteuid() != 0 || sandboxed || s.Permissions != agent.PolicyAllow || !slices.Contains(s.AllowFlags, "bypassPermissions") {
		return nil
	}
	return fault.Invalidf(`agent %q: Claude Code refuses permissions = "allow" as root (run Stemma as another user; or, under [agents.%s] in config.toml, `+
		`set allow_flags = ["--permission-mode", "acceptEdits"], or env = { IS_SANDBOX = "1" } if this machine is a sandbox)`, s.Name, s.Name)
}

func runClaude(ctx context.Context, _ *Pool, req Request, sink Sink) (Result, error) {
	c := claudeTurn{req: req, sink: sink, id: req.Resume, since: time.Now(), calls: map[string]Call{}}
	args := []string{"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json", "--include-partial-messages"}
	if req.Resume != "" {
		// A snapshot would keep the system prompt of the session's first turn.
		args = append(args, "--system-prompt-snapshot", "off", "--resume", c.id)
	} else {
		c.id = NewNativeID()
		sink.Bound(c.id)
		args = append(args, "--session-id", c.id)
	}
	if len(req.SystemPrompt) > maxArgBytes {
		file, err := tempFile(req.SystemPrompt)
		if err != nil {
			return Result{}, err
		}
		defer os.Remove(file)
		args = append(args, "--append-system-prompt-file", file)
	} else if req.SystemPrompt != "" {
		args = append(args, "--append-system-prompt", req.SystemPrompt)
	}
	if req.FilesDir != "" {
		args = append(args, "--add-dir="+req.FilesDir)
	}
	if req.Spec.Permissions == agent.PolicyAsk {
		args = append(args, "--permission-prompt-tool", "stdio")
	}
	if req.NoCompaction {
		req.policyEnv = map[string]string{"DISABLE_AUTO_COMPACT": "1"}
	}
	serverFlags, env := claudeServerFlags(req)
	args, req.serverEnv = append(args, serverFlags...), env

	read := eachLine(func(line []byte) error { return c.handle(ctx, line) })
	err := dialog{begin: c.begin, read: read, interrupt: interruptClaude}.run(ctx, req, slices.Concat(req.Spec.Command, args, specFlags(req.Spec, req.Model)))
	if c.partial.Len() > 0 {
		c.say(c.partial.String())
	}
	return c.result, c.outcome(err)
}

// outcome returns the turn's error, given the process's.
func (c *claudeTurn) outcome(err error) error {
	switch {
	case c.failure.text != "":
		err = c.failure.classify()
	case err == nil && !c.finished:
		err = errors.New("it exited without a result")
	}
	if err != nil && c.req.Resume != "" && !c.accepted && (c.lost || staleText.MatchString(err.Error())) {
		return stale("%v", err)
	}
	return err
}

// claudeClasses holds what Claude Code's codes for a failure mean. It gives them over ACP too.
var claudeClasses = map[string]store.Failure{
	"authentication_failed": store.FailureAuthExpired,
	"rate_limit":            store.FailureRateLimited,
	"billing_error":         store.FailureRateLimited,
	"overloaded":            store.FailureAgentUnavailable,
	"server_error":          store.FailureAgentUnavailable,
	"prompt_too_long":       store.FailureContextFull,
	"blocking_limit":        store.FailureContextFull,
}

func tempFile(content string) (string, error) {
	f, err := os.CreateTemp("", "stemma-")
	if err != nil {
		return "", err
	}
	_, err = f.WriteString(content)
	err = cmp.Or(err, f.Close())
	if err != nil {
		os.Remove(f.Name())
	}
	return f.Name(), err
}
