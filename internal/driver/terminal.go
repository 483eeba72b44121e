package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// Terminal is what an agent's interactive program is given. A file is passed on
// as it is, so that the program can tell whether it is a terminal.
type Terminal struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Args go at the end of its command line.
	Args []string
}

// resumeCommand has none of the permission policy's flags, as a person is there to be asked.
func resumeCommand(req Request) ([]string, error) {
	s := req.Spec
	if len(s.ResumeCommand) > 0 {
		argv, _ := fillCommand(s.ResumeCommand, req.Resume, "")
		if len(s.Command) > 0 && filepath.Base(s.Command[0]) == argv[0] {
			argv[0] = s.Command[0] // it says where the program is
		}
		return argv, nil
	}
	args := drivers()[s.Driver].resumeArgs
	if args == nil || len(s.Command) == 0 {
		return nil, fault.Invalidf("agent %q has no interactive program (give --agent claude or --agent codex, or set resume_command under [agents.%s] in config.toml)", s.Name, s.Name)
	}
	flagsOnly := agent.Spec{ModelFlag: s.ModelFlag, ExtraFlags: s.ExtraFlags}
	return slices.Concat(s.Command, args(req), specFlags(flagsOnly, req.Model)), nil
}

// CheckTerminal reports why the agent's interactive program cannot be started, without starting it.
func CheckTerminal(s agent.Spec) error {
	argv, err := resumeCommand(Request{Spec: s})
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return fault.NotFoundf("agent %q: cannot run %q (install it, or set resume_command under [agents.%s] in config.toml)", s.Name, argv[0], s.Name)
	}
	return nil
}

// RunTerminal opens the native session req.Resume in the agent's interactive program, and waits for that to
// exit. The program stays in this process's group, so that the keyboard's signals reach it.
func RunTerminal(ctx context.Context, req Request, t Terminal) error {
	if strings.HasPrefix(req.Resume, "-") { // a program would read it as a flag
		return fault.Invalidf("%q is not a session id", req.Resume)
	}
	argv, err := resumeCommand(req)
	if err != nil {
		return err
	}
	program, err := exec.LookPath(argv[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(argv[1:], t.Args)...)
	cmd.Dir, cmd.Env = req.Dir, append(req.Environ(), "PWD="+req.Dir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = t.Stdin, t.Stdout, t.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, grace
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("agent %q: %w", req.Spec.Name, err)
	}
	return nil
}

// FindSession returns the files and folders that may hold a native session: its
// transcript if the driver can name that, or else all that the agent's program keeps.
func FindSession(req Request, nativeID string) []string {
	if file := FindTranscript(req, nativeID); file != "" {
		return []string{file}
	}
	if pattern := drivers()[req.Spec.Driver].idlePattern; pattern != "" && fileNamePart.MatchString(nativeID) {
		if name := firstMatch(os.DirFS(req.stateDir()), strings.ReplaceAll(pattern, "{session}", nativeID)); name != "" {
			return []string{filepath.Join(req.stateDir(), filepath.FromSlash(name))}
		}
	}
	if len(req.Spec.ResumeCommand) == 0 || CanRebuild(req.Spec) {
		return nil
	}
	var paths []string
	for _, f := range format.All() {
		runsIt := slices.ContainsFunc(req.Spec.ResumeCommand, func(arg string) bool { return filepath.Base(arg) == string(f.Name) })
		if f.Paths != nil && (runsIt || req.Spec.Name == string(f.Name)) {
			paths = append(paths, f.Paths(format.Env{Home: req.getenv("HOME"), Getenv: req.getenv})...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// CanRebuild reports whether Stemma can write a transcript that the agent resumes.
func CanRebuild(s agent.Spec) bool { return drivers()[s.Driver].transcriptName != nil }

// AddTranscript puts a history among the user's own sessions of an agent, as a
// new file for the native session req.Resume. It changes nothing that is there.
func AddTranscript(req Request, history format.History) (path string, _ store.LeftOut, _ error) {
	d := drivers()[req.Spec.Driver]
	h := format.Header{ID: req.Resume, Cwd: req.Dir, Model: req.Model, Created: time.Now()}
	var content boundedBuffer
	leftOut, err := format.Rebuild(&content, d.format, h, history)
	if err != nil {
		return "", leftOut, err
	}
	path = filepath.Join(req.stateDir(), filepath.FromSlash(d.transcriptName(h)))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", leftOut, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", leftOut, err
	}
	_, err = content.data.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", leftOut, errors.Join(err, os.Remove(path))
	}
	return path, leftOut, nil
}
