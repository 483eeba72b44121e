package console

import (
	"cmp"
	"context"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/schedule"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

const shownNames = 10

type searchView struct {
	Query string
	// Form has the filters, and Filtered says that one is set.
	Form     url.Values
	Filtered bool
	Within   heading
	// Channels and Sessions are those whose names match, and Hits the entries and files whose words do.
	Channels     []shownStory
	Sessions     []sessionRow
	MoreSessions bool
	Hits         []hit
	Found        store.SearchPage
	Next         string
	Problem      string
}

type hit struct {
	store.SearchHit
	Session        heading
	Label, Address string
	Marked         template.HTML
}

func (c *console) search(w http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, names := r.Context(), c.namer(r.Context())
	v := &searchView{Query: strings.TrimSpace(r.FormValue("q")), Form: r.Form, Within: names.of(r.FormValue("session"))}
	if v.Query == "" {
		return redirect(w, r, "/")
	}
	v.Filtered = slices.ContainsFunc([]string{"channel", "agent", "author", "cwd", "since", "until"}, func(name string) bool { return r.FormValue(name) != "" })
	p, err := searchParams(r.Form)
	if err == nil {
		v.Found, err = c.Store.Search(ctx, p)
	}
	if errors.Is(err, store.ErrInvalid) || v.Filtered && errors.Is(err, store.ErrNotFound) {
		v.Problem, err = err.Error(), nil // shown with the form, and the words may still be a name
	}
	for _, h := range v.Found.Hits {
		v.Hits = append(v.Hits, showHit(h, names.of(h.SessionID), v.Query))
	}
	if v.Found.Next != "" {
		v.Next = changed("/search", r.Form, "page", v.Found.Next)
	}
	if err == nil && v.Within.ID == "" && !v.Filtered && r.FormValue("page") == "" {
		err = c.searchNames(ctx, v)
	}
	return &page{Template: "search", Title: line(80, v.Query), Section: "sessions", Query: v.Query, View: v}, cmp.Or(err, names.err)
}

func searchParams(form url.Values) (store.SearchParams, error) {
	zone, err := zoneIn(form)
	if err != nil {
		return store.SearchParams{}, err
	}
	since, sinceErr := dayIn(form, "since", zone, 0)
	until, untilErr := dayIn(form, "until", zone, 1)
	return store.SearchParams{
		Query: form.Get("q"), SessionID: form.Get("session"), Channel: form.Get("channel"), Agent: form.Get("agent"), Author: form.Get("author"),
		CWD: form.Get("cwd"), Since: since, Until: until, Files: true, Rewound: true, Limit: listSize, Page: form.Get("page"),
	}, cmp.Or(sinceErr, untilErr)
}

// zoneIn returns the zone that a form's days are in. The script fills in the reader's.
func zoneIn(form url.Values) (*time.Location, error) {
	return schedule.Zone(cmp.Or(form.Get("zone"), "UTC"))
}

// dayIn returns the start of a form's date, some days on. It is zero if the form has none.
func dayIn(form url.Values, name string, zone *time.Location, daysOn int) (time.Time, error) {
	if form.Get(name) == "" {
		return time.Time{}, nil
	}
	day, err := time.ParseInLocation(time.DateOnly, form.Get(name), zone)
	if err != nil {
		return day, fault.Invalidf("%s %.64q is not a date such as 2026-01-31", name, form.Get(name))
	}
	return day.AddDate(0, 0, daysOn), nil
}

func showHit(h store.SearchHit, session heading, query string) hit {
	shown := hit{SearchHit: h, Session: session, Marked: template.HTML(markSpans(h.Snippet, h.Highlights, textio.EscapeLine))}
	if h.Path != "" {
		shown.Address = link("/file", "session", h.SessionID, "path", h.Path, "at", orNone(int64(h.Offset)), "q", query)
	} else {
		shown.Label, shown.Address = cmp.Or(h.Author, format.Label(h.Type)), link("/session", "id", h.SessionID, "at", h.EntryID, "q", query)+"#found"
	}
	return shown
}

func (c *console) searchNames(ctx context.Context, v *searchView) error {
	stories, err := c.Store.Why(ctx, store.WhyParams{Channel: v.Query}) // for their summaries, which need no runner
	if unlessGone(err) != nil && !errors.Is(err, store.ErrInvalid) {
		return err
	}
	v.Channels, err = c.showStories(ctx, stories)
	if err != nil {
		return err
	}
	page, err := c.Store.ListSessions(ctx, store.ListSessionsParams{Match: v.Query, Archived: store.ArchivedInclude, IncludeChildren: true, Limit: shownNames})
	if err != nil {
		return err
	}
	named := page.Sessions
	if exact, err := c.Store.Session(ctx, v.Query); err == nil { // first, however old it is
		named = slices.Insert(slices.DeleteFunc(named, func(s store.Session) bool { return s.ID == exact.ID }), 0, exact)
	}
	v.MoreSessions = page.Next != ""
	v.Sessions, err = c.sessionRows(ctx, named)
	return err
}
