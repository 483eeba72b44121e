package driver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// commandDriver runs any program that takes a prompt and prints a reply.
func commandDriver() driver {
	return driver{run: runCommand, check: checkCommand, hidesTools: true, keys: []string{"continue_command", "files_flag"}}
}

// checkCommand refuses a promise that nothing would keep: such a program never asks before it acts.
func checkCommand(s agent.Spec) error {
	if s.Permissions == agent.PolicyDeny && s.DenyFlags == nil {
		return fault.Invalidf(`agent %q: permissions = "deny" needs deny_flags, with which to tell the program `+
			"(set them under [agents.%s] in config.toml, or to [] if it runs no tools)", s.Name, s.Name)
	}
	return nil
}

func runCommand(ctx context.Context, _ *Pool, req Request, sink Sink) (Result, error) {
	base, id := req.Spec.Command, cmp.Or(req.Resume, NewNativeID())
	switch resumable := len(req.Spec.ContinueCommand) > 0; {
	case req.Resume != "" && !resumable:
		return Result{}, stale("the agent has no continue_command")
	case req.Resume != "":
		base = req.Spec.ContinueCommand
	case resumable:
		sink.Bound(id)
	}
	argv, input := fillCommand(slices.Concat(base, filesFlags(req), specFlags(req.Spec, req.Model)), id, req.message())

	if len(req.Images) > 0 {
		sink.Notice(noImagesNotice)
	}

	reply := trimmedText{sink: sink}
	err := runOnce(ctx, req, argv, input, func(r io.Reader) error {
		// The transformer also keeps each piece to whole characters.
		_, err := io.Copy(&reply, transform.NewReader(r, runes.ReplaceIllFormed()))
		return err
	})
	if err != nil && req.Resume != "" && reply.text.Len() == 0 && staleText.MatchString(err.Error()) {
		return Result{}, stale("%v", err)
	}
	if err == nil || reply.text.Len() > 0 {
		sink.Accepted()
	}
	if reply.text.Len() > 0 {
		sink.Entry(store.AgentMessage(reply.text.String()))
	}
	return Result{}, err
}

// fillCommand puts the session id and the prompt in their places, and returns
// the prompt as input if it has none.
func fillCommand(argv []string, id, prompt string) (filled []string, input string) {
	input = prompt
	for i, arg := range argv {
		text := prompt
		if strings.Contains(arg, "{prompt}") {
			input = ""
		}
		if strings.HasPrefix(arg, "{prompt}") && strings.HasPrefix(prompt, "-") && !slices.Contains(argv[:i], "--") {
			text = " " + prompt // or the program would read it as a flag
		}
		filled = append(filled, strings.NewReplacer("{prompt}", text, "{session}", id).Replace(arg))
	}
	return filled, input
}

// trimmedText passes a reply on as it arrives, without the white space that ends it.
type trimmedText struct {
	sink  Sink
	text  strings.Builder
	space []byte
}

func (t *trimmedText) Write(b []byte) (int, error) {
	if t.text.Len()+len(t.space)+len(b) > store.MaxEntryBytes {
		return 0, fmt.Errorf("its reply is longer than the limit of %d bytes", store.MaxEntryBytes)
	}
	words := strings.TrimRightFunc(string(b), unicode.IsSpace)
	if words != "" {
		delta := string(t.space) + words
		t.text.WriteString(delta)
		t.sink.Text(delta)
		t.space = nil
	}
	t.space = append(t.space, b[len(words):]...)
	return len(b), nil
}
