package console

import (
	"cmp"
	"context"
	"errors"

	"github.com/stemma-store/stemma/store"
)

const shownChannels = 10

// heading is a session with what it takes to name it. Every page names a session by its heading.
type heading struct {
	store.Session
	Channels     []store.Channel
	MoreChannels bool
	Origin       store.ForkOrigin
	// Gone marks a session that has been deleted. Only its ID is set.
	Gone bool
}

// Name is what a person would call the session: its title, its channel or its
// first prompt. A fork that would be taken for its source or a sibling says which it is.
func (h heading) Name() string {
	switch {
	case h.Gone:
		return line(200, h.ID) + " (deleted)"
	case h.Title == "" && len(h.Channels) > 0:
		return channelName(h.Channels[0])
	case h.Session.Name() == "" && shortID(h.ID) == h.ID:
		return h.ID
	case h.Session.Name() == "":
		return "Untitled " + shortID(h.ID)
	case h.SourceID != "" && (h.Title == "" || h.Origin.SharesTitle):
		return line(120, h.Session.Name()) + " (fork " + shortID(h.ID) + ")"
	}
	return line(200, h.Session.Name())
}

// shortID returns an id that someone chose, or the end of a long one, where ULIDs and UUIDs differ.
func shortID(id string) string {
	if letters := []rune(id); len(letters) > 24 {
		id = "…" + string(letters[len(letters)-6:])
	}
	return line(100, id)
}

func channelName(c store.Channel) string { return line(200, cmp.Or(c.Label, c.Channel)) }

func (c *console) headingOf(ctx context.Context, session store.Session) (heading, error) {
	list, err := c.Store.ListChannels(ctx, store.ListChannelsParams{SessionID: session.ID, Limit: shownChannels})
	h := heading{Session: session, Channels: list.Channels, MoreChannels: list.Next != ""}
	if err == nil && session.SourceID != "" {
		h.Origin, err = c.Store.ForkOrigin(ctx, session.ID)
	}
	return h, unlessGone(err)
}

func (c *console) heading(ctx context.Context, id string) (heading, error) {
	session, err := c.Store.Session(ctx, id)
	if err != nil {
		return heading{}, err
	}
	return c.headingOf(ctx, session)
}

func deleted(id string) heading { return heading{Session: store.Session{ID: id}, Gone: true} }

// namer finds the sessions that one page mentions, each once. It keeps its first error.
type namer struct {
	c     *console
	ctx   context.Context
	known map[string]heading
	err   error
}

func (c *console) namer(ctx context.Context) *namer {
	return &namer{c: c, ctx: ctx, known: map[string]heading{}}
}

// of returns the zero heading for no id.
func (n *namer) of(id string) heading {
	h, known := n.known[id]
	if known || id == "" {
		return h
	}
	h, err := n.c.heading(n.ctx, id)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrInvalid) {
		h, err = deleted(id), nil
	}
	h.SystemPrompt, h.Metadata = "", nil // which may be large
	n.known[id], n.err = h, cmp.Or(n.err, err)
	return h
}

// sourceOf does not take a session that has since got the source's id for the source.
func (n *namer) sourceOf(h heading) heading {
	if h.SourceID != "" && !h.Origin.SourceExists {
		return deleted(h.SourceID)
	}
	return n.of(h.SourceID)
}

// unlessGone ignores an ErrNotFound, as an item may be deleted just after it was listed.
func unlessGone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// sessionTab is the top of each of a session's pages.
type sessionTab struct {
	heading
	Tab string
}

func (c *console) sessionTab(ctx context.Context, id, tab string) (sessionTab, error) {
	h, err := c.heading(ctx, id)
	return sessionTab{h, tab}, err
}
