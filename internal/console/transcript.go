package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/stemma-store/stemma/store"
)

const (
	pageEntries    = 100
	leadingEntries = 20  // shown before the one that a link points at
	liveEntries    = 500 // the most that a page grows to while it is watched
	liveWait       = 25 * time.Second
)

type transcriptView struct {
	heading
	Blocks []block
	// Earlier and Later are the entries at the page's edges, if there is more beyond them.
	Earlier, Later string
	First, Last    int64
	// Rewound says that the page ends at an entry which the history has left.
	Rewound bool
	// Live is where to ask for this page once it has changed, if it ends at the head.
	Live string

	Turn     store.Turn // the latest
	Running  bool
	Bindings []store.Binding
	Tasks    []store.CronTask
	Children []store.Session
}

// transcript shows the end of a history, or the part that before, after, at, since or start asks for.
func (c *console) transcript(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, id := r.Context(), r.FormValue("id")
	// The position is taken before anything is read, so no change can fall between the two.
	position, err := c.awaitChange(ctx, id, r.FormValue("wait"))
	if err != nil {
		return nil, err
	}
	v := &transcriptView{}
	v.heading, err = c.heading(ctx, id)
	if err != nil {
		return nil, err
	}
	entries, err := c.window(ctx, v, r.Form)
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 {
		first, last := entries[0], entries[len(entries)-1]
		v.First, v.Last = first.Seq, last.Seq
		if first.Seq > 1 {
			v.Earlier = first.ID
		}
		if last.Seq < v.Entries && !v.Rewound {
			v.Later = last.ID
		}
	}
	if v.Last >= v.Entries && !v.Rewound {
		v.Live = link("/session", "id", id, "since", strconv.FormatInt(max(v.First, 1), 10), "wait", position)
	}
	v.Blocks = blocksOf(v.Session, entries, r.FormValue("at"))
	return &page{Template: "transcript", Title: v.Name(), Section: "sessions", View: v}, c.describe(ctx, v)
}

// awaitChange waits a while for something to happen to a session after a
// position in the feed, if it is given one, and returns the position now.
func (c *console) awaitChange(ctx context.Context, id, after string) (string, error) {
	if after != "" {
		waiting, stop := c.Draining.Context(ctx)
		defer stop()
		// However the wait ends, the page as it is now is the right answer.
		_, _ = c.Store.ReadFeed(waiting, store.FeedParams{After: after, SessionID: id}, liveWait)
	}
	now, err := c.Store.ReadFeed(ctx, store.FeedParams{}, 0)
	return now.Next, err
}

func (c *console) window(ctx context.Context, v *transcriptView, query url.Values) ([]shownEntry, error) {
	p := store.HistoryParams{SessionID: v.ID, After: query.Get("after"), Before: query.Get("before")}
	switch since, _ := strconv.ParseInt(query.Get("since"), 10, 64); {
	case query.Get("at") != "":
		return c.windowAround(ctx, v, query.Get("at"))
	case p.After != "" || query.Has("start"):
		return c.read(ctx, p, pageEntries)
	case since > 0 && since <= v.Entries:
		// It reads more than it needs, as the history may have grown since it was counted.
		p.Last = int(min(v.Entries-since+leadingEntries, liveEntries))
		entries, err := c.read(ctx, p, p.Last)
		return slices.DeleteFunc(entries, func(e shownEntry) bool { return e.Seq < since }), err
	}
	p.Last = pageEntries
	return c.read(ctx, p, p.Last)
}

func (c *console) windowAround(ctx context.Context, v *transcriptView, id string) ([]shownEntry, error) {
	entry, err := c.Store.Entry(ctx, v.ID, id)
	if err != nil {
		return nil, err
	}
	before, err := c.read(ctx, store.HistoryParams{SessionID: v.ID, Before: id, Last: leadingEntries}, leadingEntries)
	if err != nil {
		return nil, err
	}
	after, err := c.read(ctx, store.HistoryParams{SessionID: v.ID, After: id}, pageEntries-len(before)-1)
	v.Rewound = errors.Is(err, store.ErrConflict)
	if v.Rewound {
		err = nil
	}
	return append(append(before, shorten(entry)), after...), err
}

func (c *console) read(ctx context.Context, p store.HistoryParams, limit int) (entries []shownEntry, _ error) {
	for e, err := range c.Store.History(ctx, p) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, shorten(e))
		if len(entries) == limit {
			break
		}
	}
	return entries, nil
}

// describe adds what stands beside the transcript.
func (c *console) describe(ctx context.Context, v *transcriptView) error {
	bindings, bindingsErr := c.Store.Bindings(ctx, store.Target{SessionID: v.ID})
	tasks, tasksErr := c.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: v.ID, Limit: 10})
	children, childrenErr := c.Store.ListSessions(ctx, store.ListSessionsParams{OwnerID: v.ID, Archived: store.ArchivedInclude, Limit: 20})
	turns, turnsErr := c.Store.ListTurns(ctx, store.ListTurnsParams{SessionID: v.ID, Limit: 1})
	v.Bindings, v.Tasks, v.Children = bindings, tasks.Tasks, children.Sessions
	for _, turn := range turns.Turns {
		v.Turn, v.Running = turn, turn.Outcome == store.TurnRunning && turn.LeaseExpiresAt.After(time.Now())
	}
	return cmp.Or(bindingsErr, tasksErr, childrenErr, turnsErr)
}

// entryText sends all of an entry's content, as plain text.
func (c *console) entryText(w http.ResponseWriter, r *http.Request) (*page, error) {
	entry, err := c.Store.Entry(r.Context(), r.FormValue("session"), r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, entry.Content) // if the browser has gone there is nobody to tell
	return nil, nil
}
