//go:build unix

package cli

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// basicPrograms are all that a block can call under go test. So a block needs
// nothing installed, and cannot start one of this machine's own agents.
var basicPrograms = strings.Fields(`stemma sh awk cat chmod cp cut date diff echo env false grep head ls mkdir mktemp
	mv printf rm sed seq sleep sort tail tar tee test touch tr true wc xargs`)

// TestDocsExamples runs each page's console and sh blocks, in order and in a new
// home. What an sh block needs for that, or why it is not run, is in shellBlocks.
func TestDocsExamples(t *testing.T) {
	path := linkPrograms(t, basicPrograms)
	for _, page := range readDocs(t) {
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			term := newTerminal(t, path)
			for _, block := range page.blocks {
				how := howToRun(page, block)
				switch {
				case block.language == "console":
					term.runConsole(block.code)
				case block.language != "sh":
				case how.notRun != "":
					t.Logf("not run, because %s:\n%s", how.notRun, block.code)
				case how.needs != "":
					t.Logf("left to .ci/suites/docs, because it needs %s:\n%s", how.needs, block.code)
				default:
					term.runScript(block.code, how)
				}
			}
		})
	}
}

// linkPrograms returns a directory that holds the given programs and no other.
func linkPrograms(t *testing.T, names []string) string {
	dir := t.TempDir()
	for _, name := range names {
		program, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(program, filepath.Join(dir, name)))
	}
	return dir
}

// terminal is where a reader of one page types.
type terminal struct {
	t         *testing.T
	home, dir string
	shell     []string
	env       []string
	server    *served
}

func newTerminal(t *testing.T, path string) *terminal {
	home := t.TempDir()
	env := []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + path, "TZ=UTC", "GORACE=atexit_sleep_ms=0"}
	return &terminal{t: t, home: home, dir: home, shell: []string{"sh", "-e"}, env: env}
}

const (
	defaultServerURL  = "http://127.0.0.1:7433"
	serveInBackground = "stemma serve &"
)

// command prepares a script. If it starts a server in the background or names the
// default address, it gets a real server on a free port, for the rest of the page.
func (term *terminal) command(ctx context.Context, script string) *exec.Cmd {
	if term.server == nil && (strings.Contains(script, defaultServerURL) || strings.Contains(script, serveInBackground)) {
		term.server = startServe(term.t, filepath.Join(term.home, ".stemma"), "127.0.0.1:0")
	}
	if term.server != nil {
		script = strings.NewReplacer(defaultServerURL, term.server.url, serveInBackground, ":").Replace(script)
	}
	cmd := exec.CommandContext(ctx, term.shell[0], slices.Concat(term.shell[1:], []string{"-c", script})...)
	cmd.Dir, cmd.Env = term.dir, term.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// blockTimeout ends a block that hangs, so that the failure names it.
const blockTimeout = 5 * time.Minute

func (term *terminal) run(script string) (string, error) {
	ctx, cancel := context.WithTimeout(term.t.Context(), blockTimeout)
	defer cancel()
	output, err := term.command(ctx, script).CombinedOutput()
	return string(output), err
}

// runConsole runs each line that starts with "$ ", and compares what it prints
// with the lines below it. A line of "…" stands for any lines.
func (term *terminal) runConsole(code string) {
	for _, example := range strings.Split("\n"+code, "\n$ ")[1:] {
		command, want, _ := strings.Cut(strings.ReplaceAll(example, "\\\n", ""), "\n")
		got, err := term.run(command)
		if !strings.HasPrefix(want, "stemma: ") {
			require.NoError(term.t, err, "%s\n%s", command, got)
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(normalize(want)), "\n…\n", "\n(?s:.*)")
		assert.Regexp(term.t, `\A`+pattern+`\z`, normalize(got), "%s\n%s", command, got)
	}
}

// varying matches what differs from run to run: ULIDs, times and padding.
var varying = regexp.MustCompile(`\b[0-9A-HJKMNP-TV-Z]{26}\b|(?:[A-Z][a-z]{2} )?\d{4}-\d\d-\d\d[ T][\d:.]+Z?(?: [A-Z]{3,4})?| +`)

func normalize(output string) string {
	return varying.ReplaceAllString("\n"+strings.TrimSpace(output)+"\n", " ")
}

// runScript runs an sh block as it is. Each of its commands must succeed.
func (term *terminal) runScript(code string, how shellBlock) {
	script := how.given + "\n" + code
	if how.endless {
		term.runUntilItPrints(script, how)
		return
	}
	got, err := term.run(script)
	require.NoError(term.t, err, "%s\n%s\nIf go test cannot run this block as it is, add it to shellBlocks.", code, got)
	assert.Regexp(term.t, how.prints, got, code)
}

// runUntilItPrints runs a script that a reader would end with Ctrl-C.
func (term *terminal) runUntilItPrints(script string, how shellBlock) {
	ctx, stop := context.WithTimeout(term.t.Context(), blockTimeout)
	defer stop()
	if how.meanwhile != "" {
		script = "(while sleep 1; do " + how.meanwhile + "; done) >/dev/null 2>&1 &\n" + script
	}
	cmd := term.command(ctx, script)
	output, err := cmd.StdoutPipe()
	require.NoError(term.t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(term.t, cmd.Start())

	want, got := regexp.MustCompile(how.prints), ""
	for lines := bufio.NewScanner(output); lines.Scan(); {
		got += lines.Text() + "\n"
		if want.MatchString(got) {
			stop()
		}
	}
	assert.ErrorContains(term.t, cmd.Wait(), "killed", "it ended by itself:\n%s\n%s", script, got)
	assert.Regexp(term.t, want, got, script)
}
