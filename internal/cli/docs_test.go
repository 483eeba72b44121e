package cli

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// varying matches what differs from run to run: ULIDs, times and padding.
	varying = regexp.MustCompile(`\b[0-9A-HJKMNP-TV-Z]{26}\b|(?:[A-Z][a-z]{2} )?\d{4}-\d\d-\d\d[ T][\d:.]+Z?(?: [A-Z]{3,4})?| +`)
)

// TestDocsExamples runs each page's console blocks, in order and in a new home,
// and compares what they print. A line of "…" stands for any lines.
func TestDocsExamples(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		blocks := consoleBlock.FindAllStringSubmatch(string(text), -1)
		if len(blocks) == 0 {
			require.NotContains(t, page, "README", "the tour is gone")
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			home := t.TempDir()
			for _, block := range blocks {
				for _, example := range strings.Split("\n"+block[1], "\n$ ")[1:] {
					command, want, _ := strings.Cut(strings.ReplaceAll(example, "\\\n", ""), "\n")
					runExample(t, home, command, want)
				}
			}
		})
	}
}

func runExample(t *testing.T, home, command, want string) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TZ=UTC", "GORACE=atexit_sleep_ms=0"}
	got, err := cmd.CombinedOutput()
	if !strings.HasPrefix(want, "stemma: ") {
		require.NoError(t, err, "%s\n%s", command, got)
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(settle(want)), "\n…\n", "\n(?s:.*)")
	assert.Regexp(t, `\A`+pattern+`\z`, settle(string(got)), "%s\n%s", command, got)
}

func settle(output string) string {
	return varying.ReplaceAllString("\n"+strings.TrimSpace(output)+"\n", " ")
}

var (
	link    = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unsaid  = regexp.MustCompile(`[^\w -]`) // what a heading's anchor leaves out
)

func TestDocsLinks(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md", "../../docs/examples/README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			name, anchor, _ := strings.Cut(match[1], "#")
			target := filepath.Join(filepath.Dir(page), cmp.Or(name, filepath.Base(page)))
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, match[1])
			}
		}
	}
}

func anchors(t *testing.T, page string) (found []string) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		found = append(found, strings.ReplaceAll(unsaid.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}
