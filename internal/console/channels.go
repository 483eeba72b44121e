package console

import (
	"cmp"
	"context"
	"net/http"

	"github.com/stemma-store/stemma/store"
)

type channelsView struct {
	Rows []channelRow
	Next string
}

type channelRow struct {
	store.Channel
	Session store.Session
	Turn    store.Turn // the latest
}

func (c *console) channels(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx := r.Context()
	list, err := c.Store.ListChannels(ctx, store.ListChannelsParams{Limit: listSize, Page: r.FormValue("page")})
	if err != nil {
		return nil, err
	}
	v := channelsView{Next: list.Next}
	for _, channel := range list.Channels {
		session, err := c.Store.Session(ctx, channel.SessionID)
		turns, turnsErr := c.Store.ListTurns(ctx, store.ListTurnsParams{SessionID: channel.SessionID, Limit: 1})
		if err := cmp.Or(unlessGone(err), unlessGone(turnsErr)); err != nil {
			return nil, err
		}
		row := channelRow{Channel: channel, Session: session}
		for _, turn := range turns.Turns {
			row.Turn = turn
		}
		v.Rows = append(v.Rows, row)
	}
	return &page{Template: "channels", Title: "Channels", Section: "channels", View: v}, nil
}

// channelStory finds a channel as why does: by id or label, and in every scope unless given one.
func (c *console) channelStory(_ http.ResponseWriter, r *http.Request) (*page, error) {
	stories, err := c.why(r.Context(), store.WhyParams{Scope: r.FormValue("scope"), Channel: r.FormValue("name")})
	if err != nil {
		return nil, err
	}
	return &page{Template: "channel", Title: line(200, cmp.Or(stories[0].Label, stories[0].Channel)), Section: "channels", View: stories}, nil
}

type storyView struct {
	heading
	Story store.Story
}

func (c *console) sessionStory(_ http.ResponseWriter, r *http.Request) (*page, error) {
	h, err := c.heading(r.Context(), r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	stories, err := c.why(r.Context(), store.WhyParams{SessionID: h.ID})
	if err != nil {
		return nil, err
	}
	return &page{Template: "story", Title: "Story of " + h.Name(), Section: "sessions", View: storyView{h, stories[0]}}, nil
}

func (c *console) why(ctx context.Context, p store.WhyParams) ([]store.Story, error) {
	p.LookupAgent, p.DefaultAgent = c.LookupAgent, c.DefaultAgent
	return c.Store.Why(ctx, p)
}
