package console

import (
	"bytes"
	"html/template"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	gtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// markdown has no parser for HTML, which therefore shows as the text that it is,
// and none for link definitions, with which a short text can make a huge page.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(cjkEmphasis{parser.NewEmphasisParser()}, 500)))),
	goldmark.WithExtensions(
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // the policy forbids inline style
		extension.Strikethrough, extension.TaskList, extension.Linkify),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(outwardLinks{}, 0))),
)

var (
	// outward matches a link that leaves the console, and runs nothing.
	outward = regexp.MustCompile(`(?i)^(https?://|mailto:)`)
	// deepNesting matches a line inside more quotes and lists than anyone writes.
	deepNesting = regexp.MustCompile(`(?m)^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){32}`)
)

const (
	maxMarks = 2000   // of emphasis and links, whose matching takes quadratic time
	maxLinks = 300    // each of which, if unclosed, is read to the end of its line
	maxCells = 50_000 // that a table's short rows could be padded to
)

// renderMarkdown returns HTML that neither runs nor loads anything. A text that
// would be slow to parse is shown as it is.
func renderMarkdown(text string) template.HTML {
	var out bytes.Buffer
	if tooComplex(text) || markdown.Convert([]byte(keepPipesInCode(text)), &out) != nil {
		return template.HTML("<pre>" + template.HTMLEscapeString(text) + "</pre>")
	}
	return template.HTML(scrollingTables.Replace(out.String()))
}

// scrollingTables lets a wide table scroll sideways. Stored text cannot match, as its < is escaped by now.
var scrollingTables = strings.NewReplacer("<table>", `<div class="scroll" tabindex="0"><table>`, "</table>", "</table></div>")

var (
	tableRule = regexp.MustCompile(`^[\s:-]*\|[\s|:-]*-[\s|:-]*$`)
	codeSpan  = regexp.MustCompile("`[^`]+`")
	pipes     = strings.NewReplacer(`\|`, `\|`, `|`, `\|`)
)

// keepPipesInCode escapes the pipes in a table's code spans, where each would end a cell and push the last one out.
func keepPipesInCode(text string) string {
	var out strings.Builder
	inFence, inTable := false, false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(trimmed, "```"), strings.HasPrefix(trimmed, "~~~"):
			inFence, inTable = !inFence, false
		case inTable && strings.HasPrefix(trimmed, "|"):
			line = codeSpan.ReplaceAllStringFunc(line, pipes.Replace)
		default:
			inTable = !inFence && tableRule.MatchString(trimmed)
		}
		out.WriteString(line)
	}
	return out.String()
}

// cjkEmphasis lets asterisks open and close next to Chinese, Japanese or Korean. CommonMark
// wants a space on the far side of a mark that touches punctuation, and those scripts use none.
type cjkEmphasis struct{ parser.InlineParser }

func (p cjkEmphasis) Parse(parent ast.Node, block gtext.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	node := p.InlineParser.Parse(parent, block, pc)
	mark, ok := node.(*parser.Delimiter)
	if !ok || mark.Char != '*' {
		return node
	}
	after := '\n'
	if rest := block.Source()[mark.Segment.Stop:]; len(rest) > 0 {
		after, _ = utf8.DecodeRune(rest)
	}
	if util.IsEastAsianWideRune(before) || util.IsEastAsianWideRune(after) || isWidePunctuation(before) || isWidePunctuation(after) {
		mark.CanOpen, mark.CanClose = !unicode.IsSpace(after), !unicode.IsSpace(before)
	}
	return node
}

func isWidePunctuation(r rune) bool { return r >= 0x3000 && r <= 0x303f || r >= 0xff00 && r <= 0xffef }

func tooComplex(text string) bool {
	marks, columns, lines := 0, 0, 0
	for line := range strings.Lines(text) {
		for _, mark := range []string{"*", "_", "~", "["} {
			marks += strings.Count(line, mark)
		}
		columns, lines = max(columns, strings.Count(line, "|")), lines+1
	}
	return marks > maxMarks || strings.Count(text, "](") > maxLinks || columns*lines > maxCells || deepNesting.MatchString(text)
}

// outwardLinks renders an image as a link to it, and a link that is not outward as text.
type outwardLinks struct{}

func (outwardLinks) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindLink, func(w util.BufWriter, _ []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		return ast.WalkContinue, writeLink(w, n.(*ast.Link).Destination, "link", entering)
	})
	r.Register(ast.KindImage, func(w util.BufWriter, _ []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		return ast.WalkContinue, writeLink(w, n.(*ast.Image).Destination, "image", entering)
	})
	r.Register(ast.KindAutoLink, func(w util.BufWriter, source []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		auto := n.(*ast.AutoLink)
		if !entering {
			template.HTMLEscape(w, auto.Label(source))
		}
		return ast.WalkContinue, writeLink(w, auto.URL(source), "link", entering)
	})
}

func writeLink(w util.BufWriter, to []byte, class string, entering bool) error {
	escaped := template.HTMLEscapeString(string(util.URLEscape(to, true)))
	start, end := `<span class="`+class+`" title="`+escaped+`">`, "</span>"
	if outward.Match(to) {
		start, end = `<a class="`+class+`" rel="noreferrer" href="`+escaped+`">`, "</a>"
	}
	if !entering {
		start = end
	}
	_, err := w.WriteString(start)
	return err
}
