package format

import (
	"bufio"
	"cmp"
	"fmt"
	"html/template"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// The formats that are for people to read.
const (
	Markdown Name = "markdown"
	HTML     Name = "html"
)

func markdownFormat() Format {
	return Format{
		Name: Markdown, Aliases: []Name{"md"}, Extensions: []string{".md", ".markdown"}, MediaType: "text/markdown; charset=utf-8",
		page: func(w *bufio.Writer) page { return markdownPage{w} },
	}
}

func htmlFormat() Format {
	return Format{
		Name: HTML, Extensions: []string{".html", ".htm"}, MediaType: "text/html; charset=utf-8",
		page: func(w *bufio.Writer) page { return htmlPage{w} },
	}
}

// section is one step of a history as a person reads it.
type section struct {
	Kind  string // an entry type, or "fork"
	Label string
	Time  string
	Text  string
	// Aside marks the agent's workings, as against what was said.
	Aside bool
}

type fact struct{ Name, Value string }

// Label is what a page calls an entry of this type.
func Label(t store.EntryType) string { return labels[t] }

var labels = map[store.EntryType]string{
	store.EntryUserMessage:  "User",
	store.EntryAgentMessage: "Agent",
	store.EntryThinking:     "Thinking",
	store.EntryToolCall:     "Tool call",
	store.EntryToolResult:   "Tool result",
	store.EntryCompaction:   "Summary of the conversation so far",
	store.EntryOther:        "Other",
}

// WritePage writes a history for people to read, as Markdown or HTML. Stored
// text never becomes markup that runs, loads or poses as another speaker.
func WritePage(w io.Writer, name Name, h Header, history iter.Seq2[store.Entry, error]) error {
	out := bufio.NewWriterSize(w, 64<<10)
	p := Lookup(name).page(out)
	if err := p.begin(textio.EscapeLine(cmp.Or(h.Title, h.ID)), h.facts()); err != nil {
		return err
	}
	for s, err := range sections(h, history) {
		if err != nil {
			return err
		}
		if err := p.section(s); err != nil {
			return err
		}
	}
	return cmp.Or(p.end(), out.Flush())
}

type page interface {
	begin(title string, facts []fact) error
	section(section) error
	end() error
}

func (h Header) facts() (facts []fact) {
	for _, f := range []fact{{"Session", h.ID}, {"Started", pageTime(h.Created)}, {"Model", h.Model}, {"Directory", h.Cwd}, {"Forked from", h.ForkedFrom}} {
		if f.Value != "" {
			facts = append(facts, fact{f.Name, textio.EscapeLine(f.Value)})
		}
	}
	return facts
}

func pageTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func sections(h Header, history iter.Seq2[store.Entry, error]) iter.Seq2[section, error] {
	return func(yield func(section, error) bool) {
		fork := section{Kind: "fork", Label: "Forked here from " + textio.EscapeLine(cmp.Or(h.ForkedFrom, "another session"))}
		inherited := false
		for e, err := range history {
			if err != nil {
				yield(section{}, err)
				return
			}
			if inherited && !e.Inherited && !yield(fork, nil) {
				return
			}
			inherited = e.Inherited
			isTool := e.Type == store.EntryToolCall || e.Type == store.EntryToolResult
			e.Content = ModelText(store.Entry{Content: e.Content, Attachments: e.Attachments})
			if e.Content == "" && !isTool {
				continue
			}
			s := section{
				Kind: string(e.Type), Label: Label(e.Type), Time: pageTime(e.Time), Text: textio.Escape(e.Content),
				Aside: isTool || e.Type == store.EntryThinking || e.Type == store.EntryOther,
			}
			if name := cmp.Or(e.ToolName, e.Author); name != "" {
				s.Label += ": " + textio.EscapeLine(name)
			}
			if e.ToolStatus == store.ToolError {
				s.Label += " (failed)"
			}
			if !yield(s, nil) {
				return
			}
		}
		if inherited {
			yield(fork, nil)
		}
	}
}

// markdownPage relies on its writer to keep the first error.
type markdownPage struct{ w *bufio.Writer }

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "#", `\#`, "~", `\~`, "<", "&lt;", ">", "&gt;", "&", "&amp;")

func (m markdownPage) begin(title string, facts []fact) error {
	_, err := fmt.Fprintf(m.w, "# %s\n\n", markdownEscaper.Replace(title))
	for _, f := range facts {
		_, err = fmt.Fprintf(m.w, "- %s: %s\n", f.Name, markdownEscaper.Replace(f.Value))
	}
	return err
}

// section quotes a message, which keeps its own Markdown inside the quote. One
// that could hold HTML, a link or an image is fenced instead.
func (m markdownPage) section(s section) (err error) {
	label := markdownEscaper.Replace(s.Label)
	if s.Time == "" {
		_, err = fmt.Fprintf(m.w, "\n---\n\n*%s*\n", label)
		return err
	}
	heading := "##"
	if s.Aside {
		heading = "###"
	}
	_, err = fmt.Fprintf(m.w, "\n%s %s · %s\n", heading, label, s.Time)
	switch text := strings.TrimRight(s.Text, "\n"); {
	case text == "":
	case s.Aside || strings.Contains(text, "<") || strings.Contains(text, "](") || strings.Contains(text, "]:"):
		fence := strings.Repeat("`", max(3, longestRun(text, '`')+1))
		_, err = fmt.Fprintf(m.w, "\n%s\n%s\n%s\n", fence, text, fence)
	default:
		_, err = fmt.Fprintf(m.w, "\n> %s\n", strings.ReplaceAll(text, "\n", "\n> "))
	}
	return err
}

func (markdownPage) end() error { return nil }

func longestRun(s string, c byte) (longest int) {
	run := 0
	for i := range len(s) {
		run++
		if s[i] != c {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

type htmlPage struct{ w io.Writer }

var pageTemplate = template.Must(template.New("").Parse(`
{{define "begin"}}<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{.Title}}</title>
<style>
:root { color-scheme: light dark; --line: #8884; --quiet: light-dark(#595959, #aaa); --user: #4a90d91f; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; }
h2 { font-size: .9rem; margin: 0 0 .25rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem; color: var(--quiet); font-size: .9rem; }
dd { margin: 0; }
time { color: var(--quiet); font-weight: normal; margin-left: .5rem; }
section { border: 1px solid var(--line); border-radius: .5rem; margin: 1rem 0; padding: .75rem 1rem; }
details { margin: .25rem 1rem; font-size: .85rem; }
summary { cursor: pointer; color: var(--quiet); }
div { white-space: pre-wrap; }
details div { font-family: ui-monospace, monospace; border-left: 2px solid var(--line); padding: .25rem .75rem; }
.user_message { background: var(--user); }
.compaction { border-style: dashed; }
.fork { border-top: 1px dashed var(--quiet); color: var(--quiet); padding-top: .5rem; text-align: center; }
</style>
</head>
<body>
<h1>{{.Title}}</h1>
<dl>{{range .Facts}}<dt>{{.Name}}</dt><dd>{{.Value}}</dd>{{end}}</dl>
<main>
{{end}}
{{define "section"}}
{{- if not .Time}}<p class="fork">{{.Label}}</p>
{{- else if .Aside}}<details class="{{.Kind}}"><summary>{{.Label}} <time>{{.Time}}</time></summary><div>{{.Text}}</div></details>
{{- else}}<section class="{{.Kind}}"><h2>{{.Label}} <time>{{.Time}}</time></h2><div>{{.Text}}</div></section>
{{- end}}
{{end}}`))

func (h htmlPage) begin(title string, facts []fact) error {
	return pageTemplate.ExecuteTemplate(h.w, "begin", struct {
		Title string
		Facts []fact
	}{title, facts})
}

func (h htmlPage) section(s section) error { return pageTemplate.ExecuteTemplate(h.w, "section", s) }

func (h htmlPage) end() error {
	_, err := io.WriteString(h.w, "</main>\n</body>\n</html>\n")
	return err
}
