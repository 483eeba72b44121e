package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// shellBlock says how an sh block is tested. One that is not in shellBlocks is
// run as it is, after the page's earlier blocks.
type shellBlock struct {
	// page and has find the block: has is some of its text.
	page, has string
	// notRun is why it is only checked, by TestDocsCommandsExist.
	notRun string
	// needs lists the programs that it calls beyond basicPrograms. It is then run by .ci/suites/docs.
	needs string
	// given runs first, in the same shell, and makes what the page takes for granted.
	given string
	// prints is a regular expression that its output must match.
	prints string
	// endless is set if it runs until it is interrupted. Until then, meanwhile runs each second.
	endless   bool
	meanwhile string
}

const (
	givenHarvest     = `stemma new --id harvest >/dev/null; stemma run --agent echo --resume harvest "When do we pick?" >/dev/null 2>&1`
	givenTranscripts = `stemma append ID --create "When do we pick?"
		mkdir -p ~/.claude/projects/p ~/.codex/sessions
		stemma export ID --format claude >~/.claude/projects/p/a.jsonl`

	isALongRun   = "it takes minutes; go test runs the quick form"
	isInRelease  = "it needs a clone and a compiler; .ci/suites/release takes the same steps"
	writesSource = "it rewrites files in the repository"
)

var shellBlocks = []shellBlock{
	{page: "docs/bundle.md", has: "stemma export", given: givenHarvest, prints: `Go on\.`},
	{page: "docs/migrating.md", has: "stemma import", given: givenTranscripts},
	{page: "docs/watching.md", has: "--watch", given: givenTranscripts, endless: true, prints: `(?s)found Claude Code.*found Claude Code`},
	{
		page: "docs/instances.md", has: "docker run", prints: `docker run .*task-7.* my-image`,
		given: givenHarvest + `; docker() { echo docker "$@"; }`, // no container is started
	},

	{page: "docs/access.md", has: "curl", needs: "curl", prints: `(?s)"id":"harvest".*sandbox.*revoked`},
	{page: "docs/http.md", has: "curl", needs: "curl", prints: `"inherited":true`},
	{
		page: "docs/cron.md", has: "feed --follow", needs: "jq", endless: true, prints: `"channel":"C042","reply":"Sum up"`,
		given:     givenHarvest + "; stemma serve &",
		meanwhile: `stemma cron add harvest --in 1ms "Sum up" --agent echo --channel C042`,
	},
	{
		page: "docs/cron.md", has: "cron claim", needs: "jq", endless: true, prints: `\Adelivered\n(.*done.*\n)?delivered\n`,
		given:     givenHarvest + "; deliver() { echo delivered; }",
		meanwhile: `stemma cron add harvest --in 1ms "Post the forecast"`,
	},
	{page: "docs/examples/README.md", has: "go run", needs: "go", prints: `Why\?\nsession \w+ \(native\)`},

	{page: "README.md", has: "go install", notRun: isInRelease},
	{page: "docs/install.md", has: "go install", notRun: isInRelease},
	{page: "docs/install.md", has: "proof/release", notRun: isInRelease},
	{page: "docs/install.md", has: "sha256sum", notRun: isInRelease},
	{page: "docs/examples/README.md", has: "npm ci", notRun: "it needs npm; .ci/suites/typescript takes the same steps"},
	{page: "docs/http.md", has: "--listen unix:", notRun: "it listens at fixed addresses, which may be in use"},
	{page: "docs/operations.md", has: "litestream", notRun: "it needs Litestream, and writes outside the home"},
	{page: "docs/contributing.md", has: ".ci/run", notRun: "it would run this test"},
	{page: "docs/contributing.md", has: "STEMMA_EXTEND_CONTRACT", notRun: writesSource},
	{page: "testdata/upgrade/README.md", has: "-update", notRun: writesSource},
	{page: "docs/guarantees.md", has: "-long", notRun: isALongRun},
	{page: "docs/performance.md", has: "proof/bench", notRun: isALongRun},
	{page: "docs/watching.md", has: "-bench", notRun: "it is a benchmark"},
}

func (s shellBlock) matches(page docPage, block docBlock) bool {
	return block.language == "sh" && s.page == page.name && strings.Contains(block.code, s.has)
}

func howToRun(page docPage, block docBlock) shellBlock {
	for _, s := range shellBlocks {
		if s.matches(page, block) {
			return s
		}
	}
	return shellBlock{}
}

func TestDocsShellBlocksAreStillThere(t *testing.T) {
	pages := readDocs(t)
	for _, s := range shellBlocks {
		found := slices.ContainsFunc(pages, func(page docPage) bool {
			return slices.ContainsFunc(page.blocks, func(block docBlock) bool { return s.matches(page, block) })
		})
		assert.True(t, found, "%s has no sh block with %q: remove it from shellBlocks", s.page, s.has)
	}
}

var (
	// stemmaCall matches the arguments of a stemma command, up to a pipe, a comment or the like.
	stemmaCall = regexp.MustCompile(`(?m)(?:^|[|;&(] *)stemma((?: +(?:"[^"\n]*"|'[^'\n]*'|[^\s|;&()#<>"'])+)*)`)
	shellWord  = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	// sourcePath matches a path or a package in the repository.
	sourcePath = regexp.MustCompile(`(?m)(?:^|\s)((?:\./)?(?:\.ci|cmd|docs|internal|store)(?:/[\w.-]+)+|\./store)`)
	// quotedCall matches a stemma command in a sentence, or on an indented line.
	quotedCall = regexp.MustCompile("(?m)`(stemma [^`\n]+)`|^    (stemma .*)$")
)

// TestDocsCommandsExist checks what can be checked without running it: every sh
// block, and each stemma command that is quoted outside one.
func TestDocsCommandsExist(t *testing.T) {
	shell := "bash"
	if _, err := exec.LookPath(shell); err != nil {
		shell = "sh"
	}
	for _, page := range readDocs(t) {
		for _, block := range page.blocks {
			if block.language == "sh" {
				output, err := exec.CommandContext(t.Context(), shell, "-n", "-c", block.code).CombinedOutput()
				assert.NoError(t, err, "%s: %s", page.name, output)
				assert.NoError(t, checkScript(block.code), page.name)
			}
		}
		for _, match := range quotedCall.FindAllStringSubmatch(page.text, -1) {
			assert.NoError(t, checkScript(match[1]+match[2]), page.name)
		}
	}
}

func TestCheckScriptFindsWhatIsMissing(t *testing.T) {
	for script, want := range map[string]string{
		"stemma frok a":                           `"frok"`,
		"stemma cron ad a":                        `"ad"`,
		"stemma --home /srv fork a \\\n --name b": "--name",
		`echo "$(stemma ls --jsno)"`:              "--jsno",
		"go test ./internal/gone -long":           "internal/gone",
	} {
		assert.ErrorContains(t, checkScript(script), want)
	}
	assert.NoError(t, checkScript(`stemma append a "not --a-flag" -- --text | head --lines 1 # nor --this`))
}

// checkScript returns an error if a script names a stemma command, a flag or a path in the repository that does not exist.
func checkScript(script string) error {
	script = strings.ReplaceAll(script, "\\\n", "")
	for _, match := range stemmaCall.FindAllStringSubmatch(script, -1) {
		if err := checkArguments(shellWord.FindAllString(match[1], -1)); err != nil {
			return fmt.Errorf("stemma%s: %w", match[1], err)
		}
	}
	for _, match := range sourcePath.FindAllStringSubmatch(script, -1) {
		if _, err := os.Stat(filepath.Join(repoRoot, strings.TrimSuffix(match[1], "/..."))); err != nil {
			return err
		}
	}
	return nil
}

func checkArguments(args []string) error {
	root := new(app).root()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "COMMAND" }))
	if err != nil {
		return err
	}
	if cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return fmt.Errorf("%s has no command %q", cmd.CommandPath(), rest[0])
	}
	cmd.InitDefaultHelpFlag()
	for _, arg := range rest {
		if arg == "--" {
			break // what follows is text, or another program's
		}
		flag, _, _ := strings.Cut(arg, "=")
		name, isFlag := strings.CutPrefix(flag, "--")
		if isFlag && cmd.Flag(name) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), flag)
		}
	}
	return nil
}
