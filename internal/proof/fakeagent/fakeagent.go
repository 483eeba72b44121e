// Package fakeagent lets a test binary stand in for agent programs, speaking
// their protocols and failing in their ways.
//
// A fake keeps each session's prompts in a file, and replies with every marker
// (a word such as #a1) that it holds: "saw=[a1 a2]". The last word of the
// prompt can ask for more:
//
//	TOOL   call a tool first
//	TWICE  make the same call twice in one step
//	LOOP   make the same call in step after step
//	FAIL   fail as a model's API does
//	HANG   start a child process, say "pids=AGENT,CHILD", and never finish
//	CRASH  exit in mid-reply
//	SPILL  call a tool, then fail as a model's API does
//
// A [Provider] makes its model fail, whatever the prompt.
package fakeagent

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stemma-store/stemma/store/agent"
)

const (
	marker = "fake-agent"
	// Arguments is what every fake's tool is called with.
	Arguments = `{"command":"echo hi"}`
)

// Main runs a fake and exits, if that is why the binary was started. Call it first in TestMain.
func Main() {
	if len(os.Args) < 3 || os.Args[1] != marker {
		return
	}
	kind, args := os.Args[2], os.Args[3:]
	if kind == "child" {
		time.Sleep(time.Hour)
	}
	logf("start %s", strings.Join(args, " "))
	if reason := os.Getenv("FAKE_BROKEN"); reason != "" {
		exit(reason)
	}
	switch kind {
	case "claude":
		claude(args)
	case "codex":
		codex(args)
	case "command":
		command(args)
	default:
		serveACP(kind)
	}
	os.Exit(0)
}

// Fake is one fake agent, with a state directory of its own.
type Fake struct {
	agent.Spec
	dir string
}

// New returns a fake of a kind: "claude", "codex", "command", or an ACP agent.
// Of those, "opencode" resumes, "copilot" only loads, and "forgetful" does neither.
func New(t testing.TB, kind string) *Fake {
	f := &Fake{dir: t.TempDir()}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	f.Spec = agent.Spec{
		Name: kind, Driver: agent.Driver(kind), Command: []string{program, marker, kind},
		// A binary built with -race would otherwise linger for a second.
		Env: map[string]string{"FAKE_DIR": f.dir, "HOME": f.dir, "IS_SANDBOX": "1", "GORACE": "atexit_sleep_ms=0"},
	}
	if f.Driver.UnmarshalText([]byte(kind)) != nil {
		f.Driver = agent.DriverACP
	}
	return f
}

// KeepTranscripts has a claude or codex fake keep its sessions in its instance, and resume those that Stemma writes there.
func (f *Fake) KeepTranscripts() {
	f.Layout = agent.Layout{SessionDir: "{home}/.fake", HomeEnv: map[string]string{"FAKE_HOME": "{home}/.fake"}}
}

// TakeSessionIDs gives the command fake a continue_command.
func (f *Fake) TakeSessionIDs() {
	f.ContinueCommand = slices.Concat(f.Command, []string{"--continue", "{session}"})
	f.Command = append(f.Command, "--new", "{session}")
}

// Log returns, in order, each start with its arguments and each ACP message received.
func (f *Fake) Log() []string { return f.lines("log") }

// Opening is a session that an ACP fake was asked to open.
type Opening struct {
	PID     int
	Servers []struct {
		Name, Command, URL string
		Args               []string
		Env, Headers       []struct{ Name, Value string }
	}
}

// Openings returns them in order.
func (f *Fake) Openings() (openings []Opening) {
	for _, line := range f.lines("servers") {
		var o Opening
		if json.Unmarshal([]byte(line), &o) == nil {
			openings = append(openings, o)
		}
	}
	return openings
}

func (f *Fake) lines(name string) []string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

// self is the fake that this process is.
func self() *Fake { return &Fake{dir: os.Getenv("FAKE_DIR")} }

func appendTo(name, text string) {
	f, err := os.OpenFile(filepath.Join(os.Getenv("FAKE_DIR"), name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		exit(err.Error())
	}
	defer f.Close()
	fmt.Fprintln(f, text)
}

func logf(format string, args ...any) { appendTo("log", fmt.Sprintf(format, args...)) }

var markers = regexp.MustCompile(`#(\w+)`)

func saw(prompts string) string {
	var names []string
	for _, m := range markers.FindAllStringSubmatch(prompts, -1) {
		names = append(names, m[1])
	}
	return "saw=[" + strings.Join(names, " ") + "]"
}

// toolSteps returns how many calls each step makes.
func toolSteps(word string) []int {
	switch word {
	case "TOOL", "SPILL":
		return []int{1}
	case "TWICE":
		return []int{2}
	case "LOOP":
		return slices.Repeat([]int{1}, 20)
	}
	return nil
}

// startChild returns what a fake says before it hangs.
func startChild() string {
	child := exec.Command(os.Args[0], marker, "child")
	child.Stdout = os.Stdout
	if err := child.Start(); err != nil {
		exit(err.Error())
	}
	return fmt.Sprintf("pids=%d,%d", os.Getpid(), child.Process.Pid)
}

// emit prints a line of JSON. Every string among args is quoted.
func emit(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i], _ = json.Marshal(text)
		}
	}
	fmt.Printf(format+"\n", args...)
}

func exit(message string) {
	fmt.Fprintln(os.Stderr, message)
	os.Exit(1)
}

func after(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 {
		return args[i+1]
	}
	return ""
}
