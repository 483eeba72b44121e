package console

import (
	"net/http"

	"github.com/stemma-store/stemma/store"
)

type channelsView struct {
	Rows    []channelRow
	Session heading
	Next    string
}

type channelRow struct {
	store.Channel
	Session heading
	Turn    store.Turn // the latest
}

func (c *console) channels(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, names := r.Context(), c.namer(r.Context())
	list, err := c.Store.ListChannels(ctx, store.ListChannelsParams{SessionID: r.FormValue("session"), Limit: listSize, Page: r.FormValue("page")})
	if err != nil {
		return nil, err
	}
	v := channelsView{Session: names.of(r.FormValue("session"))}
	if list.Next != "" {
		v.Next = changed("/channels", r.Form, "page", list.Next)
	}
	for _, channel := range list.Channels {
		turns, err := c.Store.ListTurns(ctx, store.ListTurnsParams{SessionID: channel.SessionID, Limit: 1})
		if err := unlessGone(err); err != nil {
			return nil, err
		}
		row := channelRow{Channel: channel, Session: names.of(channel.SessionID)}
		for _, turn := range turns.Turns {
			row.Turn = turn
		}
		v.Rows = append(v.Rows, row)
	}
	return &page{Template: "channels", Title: "Channels", Section: "channels", View: v}, names.err
}

// giveChannelBack points a channel at a session that it has left, if it is still where the person saw it.
func (c *console) giveChannelBack(w http.ResponseWriter, r *http.Request) (*page, error) {
	form := r.PostForm
	_, err := c.Store.SetChannel(r.Context(), store.SetChannelParams{
		Scope: form.Get("scope"), Channel: form.Get("channel"), SessionID: form.Get("id"),
		ExpectSession: new(form.Get("from")), Reason: "given back in the console",
	})
	if err != nil {
		return nil, err
	}
	return goBack(w, r)
}
