//go:build unix && e2e

package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestDocsBlocksThatNeedPrograms runs the sh blocks that TestDocsExamples leaves
// to .ci/suites/docs. Each gets a new home.
func TestDocsBlocksThatNeedPrograms(t *testing.T) {
	for _, page := range readDocs(t) {
		for _, block := range page.blocks {
			how := howToRun(page, block)
			if how.needs == "" {
				continue
			}
			t.Run(page.name, func(t *testing.T) {
				t.Parallel()
				programs := strings.Fields(how.needs)
				term := newTerminal(t, linkPrograms(t, slices.Concat(basicPrograms, programs)))
				term.shell = []string{"bash", "-e", "-o", "pipefail"}
				if slices.Contains(programs, "go") {
					term.enterRepository()
				}
				term.runScript(block.code, how)
			})
		}
	}
}

// enterRepository lets the terminal build with this machine's Go caches, and download nothing.
func (term *terminal) enterRepository() {
	term.dir = repoRoot
	term.env = append(term.env, "GOPROXY=off", "GOFLAGS=-buildvcs=false")
	for _, name := range []string{"GOROOT", "GOCACHE", "GOMODCACHE"} {
		value, err := exec.CommandContext(term.t.Context(), "go", "env", name).Output()
		require.NoError(term.t, err)
		term.env = append(term.env, name+"="+strings.TrimSpace(string(value)))
	}
	output, err := term.run("go telemetry off") // or it writes in the home while that is being removed
	require.NoError(term.t, err, output)
}
