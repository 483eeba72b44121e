package cli

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const repoRoot = "../.."

// docPage is a page of the manual.
type docPage struct {
	name   string // its path in the repository
	text   string
	blocks []docBlock
}

// docBlock is a fenced block of code.
type docBlock struct{ language, code string }

var fencedBlock = regexp.MustCompile("(?ms)^( *)```(\\S*)\n(.*?)^ *```$")

func readDocs(t *testing.T) []docPage {
	var pages []docPage
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/examples/*.md", "testdata/upgrade/*.md"} {
		for _, name := range globRepo(t, pattern) {
			page := docPage{name: name, text: readRepo(t, name)}
			for _, match := range fencedBlock.FindAllStringSubmatch(page.text, -1) {
				code := strings.ReplaceAll("\n"+match[3], "\n"+match[1], "\n")[1:] // a block in a list is indented
				page.blocks = append(page.blocks, docBlock{match[2], code})
			}
			pages = append(pages, page)
		}
	}
	return pages
}

func globRepo(t *testing.T, pattern string) []string {
	names, err := fs.Glob(os.DirFS(repoRoot), pattern)
	require.NoError(t, err)
	require.NotEmpty(t, names, pattern)
	return names
}

func readRepo(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(repoRoot, name))
	require.NoError(t, err)
	return string(text)
}

// A block under another name, such as "bash", would escape the tests.
func TestDocsBlocksNameTheirLanguage(t *testing.T) {
	known := []string{"console", "sh", "go", "ts", "python", "sql", "json", "toml", "yaml", "text"}
	for _, page := range readDocs(t) {
		for _, block := range page.blocks {
			assert.Contains(t, known, block.language, "%s:\n%s", page.name, block.code)
		}
	}
}

// A go block is whole lines of a program that go test runs. Only the indentation may differ.
func TestDocsGoBlocksComeFromExamples(t *testing.T) {
	indentation := regexp.MustCompile(`(?m)^\t+`)
	var programs []string
	for _, pattern := range []string{"store/example*_test.go", "store/*/example*_test.go", "docs/examples/*/main.go"} {
		for _, name := range globRepo(t, pattern) {
			programs = append(programs, indentation.ReplaceAllString("\n"+readRepo(t, name), ""))
		}
	}
	for _, page := range readDocs(t) {
		for _, block := range page.blocks {
			if block.language != "go" {
				continue
			}
			excerpt := indentation.ReplaceAllString("\n"+block.code, "")
			found := slices.ContainsFunc(programs, func(program string) bool { return strings.Contains(program, excerpt) })
			assert.True(t, found, "%s: no Example or example host has these lines:\n%s", page.name, block.code)
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func TestDocsLinks(t *testing.T) {
	for _, page := range readDocs(t) {
		for _, match := range link.FindAllStringSubmatch(page.text, -1) {
			name, anchor, _ := strings.Cut(match[1], "#")
			target := filepath.Join(filepath.Dir(page.name), cmp.Or(name, filepath.Base(page.name)))
			_, err := os.Stat(filepath.Join(repoRoot, target))
			if assert.NoError(t, err, page.name) && anchor != "" {
				assert.Contains(t, anchors(readRepo(t, target)), anchor, "%s links to %s", page.name, match[1])
			}
		}
	}
}

func anchors(text string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func TestDocsReadmeLinksEveryPage(t *testing.T) {
	readme := readRepo(t, "README.md")
	for _, name := range globRepo(t, "docs/*.md") {
		linked := strings.Contains(readme, "]("+name+")")
		assert.True(t, linked, "add %s to the table in README.md", name)
	}
}

func TestDocsListEveryCommand(t *testing.T) {
	page := readRepo(t, "docs/cli.md")
	for _, cmd := range new(app).root().Commands() {
		row := regexp.MustCompile("(?m)^\\|.*`" + cmd.Name() + "`.*$").FindString(page)
		assert.NotEmpty(t, row, "add %s to the table in docs/cli.md", cmd.Name())
		for _, sub := range cmd.Commands() {
			assert.Contains(t, row, "`"+sub.Name()+"`", "add %s to the table in docs/cli.md", sub.CommandPath())
		}
	}
}

// The page that says where things go must name every package, and nothing that has gone.
func TestDocsArchitectureMatchesTheTree(t *testing.T) {
	page := readRepo(t, "docs/architecture.md")
	for _, pattern := range []string{"internal/*/*.go", "store/*/*.go"} {
		var dirs []string
		for _, name := range globRepo(t, pattern) {
			dirs = append(dirs, filepath.Base(filepath.Dir(name)))
		}
		for _, dir := range slices.Compact(dirs) {
			assert.True(t, regexp.MustCompile("[`/]"+dir+"`").MatchString(page), "add package %s to docs/architecture.md", dir)
		}
	}
	paths := regexp.MustCompile("`((?:cmd|docs|internal|migrations|store|testdata)/[\\w./*-]*)`")
	placeholders := strings.NewReplacer("NOUN", "*", "NAME", "*", "NNNNN", "*")
	for _, match := range paths.FindAllStringSubmatch(page, -1) {
		globRepo(t, placeholders.Replace(match[1]))
	}
}
