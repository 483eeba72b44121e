package console

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
)

// page is a template and what it shows.
type page struct {
	Template string
	Title    string
	Section  string // of the navigation
	Status   int    // 200 by default
	Query    string // for the search box
	View     any    // the template's own type
}

const writeTimeout = time.Minute

// templates holds each page with the layout, parsed when first needed so that other commands start no slower.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("").Funcs(template.FuncMap{
		"link": link, "line": line, "count": count, "number": humanize.Comma, "money": money, "timeTag": timeTag,
	}).ParseFS(files, "templates/layout.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is valid
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

// serve renders a handler's page whole before it sends any, so that a failure never looks like a short page.
func (c *console) serve(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var p *page
		err := readForm(w, r)
		if err == nil {
			p, err = h(w, r)
		}
		if err != nil {
			status := c.statusOf(r, err)
			p = &page{Template: "error", Title: http.StatusText(status), Status: status, View: err.Error()}
		}
		if p == nil {
			return
		}
		var body bytes.Buffer
		if err := templates()[p.Template].ExecuteTemplate(&body, "layout", p); err != nil {
			http.Error(w, "The page could not be rendered: see the server's log.", c.statusOf(r, err))
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has one
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
		_, _ = body.WriteTo(w) // if the browser has gone there is nobody to tell
	})
}

// statusOf also logs an error that is the server's fault.
func (c *console) statusOf(r *http.Request, err error) int {
	status := fault.Of(err).Status
	if status >= http.StatusInternalServerError {
		c.Log.ErrorContext(r.Context(), "console page failed", "route", r.Pattern, "error", err)
	}
	return status
}

// link returns a path with a query of names and values, without those whose value is empty.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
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
	case usd < 0.01:
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", usd)
}

// timeTag gives a time in UTC. The script puts it in the reader's zone, in a style of "relative" or "absolute".
func timeTag(style string, t time.Time) template.HTML {
	t = t.UTC()
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s</time>`, style, t.Format(time.RFC3339), t.Format("2006-01-02 15:04 UTC")))
}
