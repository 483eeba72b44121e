package console

import (
	"bytes"
	"cmp"
	"html/template"
	"io/fs"
	"net/http"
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

	// Live is where to ask for the page once it has changed, if it is one that does.
	Live string
	// Address is where the page is found again, if it answers a form. Reloading it then posts nothing.
	Address string
	// Waiting counts the pending approvals.
	Waiting int64
}

const writeTimeout = time.Minute

// templates holds each page with the layout, parsed when first needed so that other commands start no slower.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("").Funcs(template.FuncMap{
		"link": link, "line": line, "count": count, "number": humanize.Comma, "size": size, "money": money, "timeTag": timeTag,
		"cost": costOfSession, "text": textio.Escape, "long": longText,
	}).ParseFS(files, "templates/layout.html", "templates/parts/*.html"))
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
			p = c.errorPage(r, err)
		}
		if p == nil {
			return
		}
		if r.Method == http.MethodPost && p.Template != "login" {
			p.Address = addressOf(r)
		}
		if c.logins.valid(cookieOf(r)) {
			p.Waiting, _ = c.Store.CountPendingApprovals(r.Context()) // the page is good without it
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

type errorView struct{ Heading, Problem, Back string }

func (c *console) errorPage(r *http.Request, err error) *page {
	status := c.statusOf(r, err)
	v := errorView{Heading: "That did not work", Problem: err.Error()}
	if r.Method == http.MethodPost {
		v.Back = addressOf(r)
	} else if status == http.StatusNotFound {
		v.Heading = "Not found"
	}
	return &page{Template: "error", Title: v.Heading, Status: status, View: v}
}

// statusOf also logs an error that is the server's fault.
func (c *console) statusOf(r *http.Request, err error) int {
	status := fault.Of(err).Status
	if status >= http.StatusInternalServerError {
		c.Log.ErrorContext(r.Context(), "console page failed", "route", r.Pattern, "error", err)
	}
	return status
}
