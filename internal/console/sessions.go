package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/stemma-store/stemma/store"
)

const listSize = 50

// heading is a session with the channels that talk to it.
type heading struct {
	store.Session
	Channels []store.Channel
}

// Name is what a person would call the session.
func (h heading) Name() string {
	if h.Title == "" && len(h.Channels) > 0 {
		return channelName(h.Channels[0])
	}
	return line(200, cmp.Or(h.Session.Name(), h.ID))
}

func channelName(c store.Channel) string { return line(200, cmp.Or(c.Label, c.Channel)) }

func (c *console) headingOf(ctx context.Context, session store.Session) (heading, error) {
	list, err := c.Store.ListChannels(ctx, store.ListChannelsParams{SessionID: session.ID, Limit: 10})
	return heading{session, list.Channels}, err
}

func (c *console) heading(ctx context.Context, id string) (heading, error) {
	session, err := c.Store.Session(ctx, id)
	if err != nil {
		return heading{}, err
	}
	return c.headingOf(ctx, session)
}

// unlessGone ignores an ErrNotFound, as an item may be deleted just after it was listed.
func unlessGone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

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
			row.LastMessage = line(200, first)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

type sessionsView struct {
	Rows           []sessionRow
	Archived, Next string
}

func (c *console) sessions(_ http.ResponseWriter, r *http.Request) (*page, error) {
	v := sessionsView{Archived: r.FormValue("archived")}
	list, err := c.Store.ListSessions(r.Context(), store.ListSessionsParams{
		Archived: store.ArchivedFilter(v.Archived), Limit: listSize, Page: r.FormValue("page"),
	})
	if err != nil {
		return nil, err
	}
	v.Next = list.Next
	v.Rows, err = c.sessionRows(r.Context(), list.Sessions)
	return &page{Template: "sessions", Title: "Sessions", Section: "sessions", View: v}, err
}
