package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

type searchView struct {
	Query, SessionID string
	// Channels and Sessions are those whose names match, and Hits the entries whose words do.
	Channels []store.Story
	Sessions []sessionRow
	Hits     []hit
	Next     string
	Problem  string
	Behind   bool
}

type hit struct {
	store.SearchHit
	Label string
	Parts []snippetPart
}

type snippetPart struct {
	Text  string
	Match bool
}

func (c *console) search(w http.ResponseWriter, r *http.Request) (*page, error) {
	v := &searchView{Query: strings.TrimSpace(r.FormValue("q")), SessionID: r.FormValue("session")}
	if v.Query == "" {
		return redirect(w, r, "/")
	}
	found, err := c.Store.Search(r.Context(), store.SearchParams{Query: v.Query, SessionID: v.SessionID, Limit: listSize, Page: r.FormValue("page")})
	if errors.Is(err, store.ErrInvalid) {
		v.Problem, err = err.Error(), nil // it may still be a name
	}
	for _, h := range found.Hits {
		v.Hits = append(v.Hits, hit{h, format.Label(h.Type), splitSnippet(h)})
	}
	v.Next, v.Behind = found.Next, found.Behind
	if err == nil && v.SessionID == "" && r.FormValue("page") == "" {
		err = c.searchNames(r.Context(), v)
	}
	return &page{Template: "search", Title: line(80, v.Query), Section: "sessions", Query: v.Query, View: v}, err
}

func (c *console) searchNames(ctx context.Context, v *searchView) (err error) {
	v.Channels, err = c.why(ctx, store.WhyParams{Channel: v.Query})
	if unlessGone(err) != nil && !errors.Is(err, store.ErrInvalid) {
		return err
	}
	page, err := c.Store.ListSessions(ctx, store.ListSessionsParams{Match: v.Query, Archived: store.ArchivedInclude, IncludeChildren: true, Limit: 10})
	if err != nil {
		return err
	}
	named := page.Sessions
	if exact, err := c.Store.Session(ctx, v.Query); err == nil { // first, however old it is
		named = slices.Insert(slices.DeleteFunc(named, func(s store.Session) bool { return s.ID == exact.ID }), 0, exact)
	}
	v.Sessions, err = c.sessionRows(ctx, named)
	return err
}

func splitSnippet(h store.SearchHit) (parts []snippetPart) {
	at := 0
	for _, m := range h.Highlights {
		parts = append(parts, snippetPart{textio.EscapeLine(h.Snippet[at:m.Start]), false}, snippetPart{textio.EscapeLine(h.Snippet[m.Start:m.End]), true})
		at = m.End
	}
	return append(parts, snippetPart{textio.EscapeLine(h.Snippet[at:]), false})
}
