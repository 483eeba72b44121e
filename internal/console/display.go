package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stemma-store/stemma/internal/textio"
)

// link returns a path with a query of names and values, without those whose value is empty.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		query.Del(pairs[i])
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// line returns the start of a stored text as one line, in which nothing can reorder what is around it.
func line(limit int, text string) string {
	text, cut := textio.Cut(text, limit)
	text = textio.EscapeLine(strings.Join(strings.Fields(text), " "))
	if cut {
		return text + "…"
	}
	return text
}

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

func money(usd float64) string {
	switch {
	case usd == 0:
		return ""
	case usd < 0.0001:
		return "<$0.0001"
	case usd < 0.01:
		return "$" + strings.TrimRight(fmt.Sprintf("%.4f", usd), "0")
	}
	return "$" + humanize.FormatFloat("#,###.##", usd)
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return count(bytes, "byte", "bytes")
	}
	return humanize.IBytes(uint64(bytes))
}

// longText shows an error or a prompt: as it is if it is one short line, and otherwise
// folded under its first line and its last, which is where a traceback has the cause.
func longText(text string) template.HTML {
	const lineBytes = 200
	text = strings.TrimSpace(text)
	first, rest, _ := strings.Cut(text, "\n")
	summary := line(lineBytes, first)
	if rest == "" && len(first) <= lineBytes {
		return template.HTML(template.HTMLEscapeString(summary))
	}
	if rest != "" {
		summary = line(lineBytes/2, first) + " … " + line(lineBytes, rest[strings.LastIndexByte(rest, '\n')+1:])
	}
	return template.HTML(`<details class="long"><summary>` + template.HTMLEscapeString(summary) +
		`</summary><pre>` + template.HTMLEscapeString(textio.Escape(text)) + `</pre></details>`)
}

// timeTag gives a time in UTC. The script puts it in the reader's zone, which it names, in a style of "relative" or "absolute".
func timeTag(style string, t time.Time) template.HTML {
	t = t.UTC()
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s</time>`, style, t.Format(time.RFC3339), t.Format("2006-01-02 15:04 UTC")))
}

// numberIn reads a whole number of a query, or 0 if it has none or a negative one.
func numberIn(query url.Values, name string) int64 {
	n, _ := strconv.ParseInt(query.Get(name), 10, 48)
	return max(n, 0)
}

// orNone writes a number for a link, which leaves out 0.
func orNone(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// changed returns a page's address with some of its query replaced, or removed by an empty value.
func changed(path string, query url.Values, pairs ...string) string {
	var all []string
	for name := range query {
		all = append(all, name, query.Get(name))
	}
	return link(path, append(all, pairs...)...)
}
