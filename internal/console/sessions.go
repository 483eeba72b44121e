package console

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/stemma-store/stemma/store"
)

const listSize = 50

type sessionRow struct {
	heading
	LastMessage string
}

func (c *console) sessionRows(ctx context.Context, sessions []store.Session) (rows []sessionRow, _ error) {
	for _, session := range sessions {
		h, err := c.headingOf(ctx, session)
		if err != nil {
			return nil, err
		}
		recent, err := c.Store.RecentMessages(ctx, store.RecentMessagesParams{SessionID: session.ID, Limit: 1})
		if err := unlessGone(err); err != nil {
			return nil, err
		}
		row := sessionRow{heading: h}
		for _, message := range recent.Messages {
			first, _, _ := strings.Cut(strings.TrimSpace(message.Content), "\n")
			row.LastMessage = cmp.Or(line(200, first), "An attachment")
		}
		rows = append(rows, row)
	}
	return rows, nil
}

type sessionsView struct {
	Rows                  []sessionRow
	Archived, Match, Next string
	Owner                 heading
}

// sessions lists the active or the archived sessions, or those with words in their names, or one's sub-agents.
func (c *console) sessions(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, v := r.Context(), sessionsView{Archived: r.FormValue("archived"), Match: r.FormValue("match")}
	p := store.ListSessionsParams{
		Archived: store.ArchivedFilter(v.Archived), Match: v.Match, OwnerID: r.FormValue("owner"), Limit: listSize, Page: r.FormValue("page"),
	}
	if p.Match != "" || p.OwnerID != "" {
		p.Archived, p.IncludeChildren = store.ArchivedInclude, true
	}
	list, err := c.Store.ListSessions(ctx, p)
	if err != nil {
		return nil, err
	}
	if list.Next != "" {
		v.Next = changed("/", r.Form, "page", list.Next)
	}
	names := c.namer(ctx)
	v.Owner = names.of(p.OwnerID)
	v.Rows, err = c.sessionRows(ctx, list.Sessions)
	return &page{Template: "sessions", Title: "Sessions", Section: "sessions", View: v}, cmp.Or(err, names.err)
}
