package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/stemma-store/stemma/store"
)

const (
	pageEntries    = 100
	leadingEntries = 20  // shown before the one that a link points at
	liveEntries    = 500 // the most that a page grows to while it is watched
)

type transcriptView struct {
	sessionTab
	store.Window
	sidebar
	Blocks []block
	// Earlier and Later are the addresses of the pages beside this one, if there are any.
	Earlier, Later string
	// Start and Finish lead to the ends of the path: the history, or the branch that is being read.
	Start, Finish string
	// Branch is the tip of that branch, for links that stay on it.
	Branch string
	// OpensAtEnd is set unless a link asked for some part.
	OpensAtEnd bool
	// Outdated says that the link was to a page which the history has since left, with this entry on it.
	Outdated    string
	WasOutdated bool
	// Hidden counts the bookkeeping that has no text. Toggle shows it, or hides it again if All is set.
	Hidden int64
	All    bool
	Toggle string

	Open openWork
	Turn store.Turn // the latest
}

// transcript shows the end of a history or a branch, or the part that the query asks for.
func (c *console) transcript(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, query := r.Context(), r.Form
	mark, err := c.awaitChange(ctx, query.Get("id"), query.Get("wait"))
	if err != nil {
		return nil, err
	}
	v := &transcriptView{All: query.Has("all")}
	v.sessionTab, err = c.sessionTab(ctx, query.Get("id"), "transcript")
	if err != nil {
		return nil, err
	}
	if err := c.findWindow(ctx, v, query); err != nil {
		return nil, err
	}
	if err := c.readBlocks(ctx, v, query); err != nil {
		return nil, err
	}
	v.Toggle = changed("/session", query, "wait", "", "all", onIf(!v.All))
	p := &page{Template: "transcript", Title: v.Name(), Section: "sessions", View: v}
	if !v.Rewound && (v.Last == v.End || query.Has("since")) {
		p.Live = changed("/session", query, "since", strconv.FormatInt(max(v.First, 1), 10), "wait", mark)
	}
	if !v.Rewound && v.Last == v.End {
		v.Open, err = c.openWork(ctx, v.ID, link("/session", "id", v.ID), nil)
	}
	return p, cmp.Or(err, c.fillSidebar(ctx, v))
}

func onIf(on bool) string {
	if on {
		return "1"
	}
	return ""
}

// windowFor translates a page's query. It reports whether that names a part of the history.
func windowFor(h heading, query url.Values) (p store.WindowParams, named bool) {
	p = store.WindowParams{SessionID: h.ID, Through: query.Get("branch"), Before: leadingEntries, After: pageEntries - leadingEntries}
	switch {
	case numberIn(query, "since") > 0:
		p.Offset, p.Before, p.After, p.AtLeast = numberIn(query, "since"), 0, liveEntries, pageEntries
	case query.Get("at") != "":
		p.EntryID, p.AtLeast = query.Get("at"), pageEntries
	case numberIn(query, "entry") > 0:
		p.Offset, p.AtLeast = numberIn(query, "entry"), pageEntries
	case query.Has("forked") && h.Origin.EntryID != "":
		p.EntryID = h.Origin.EntryID
	case query.Has("start"), query.Has("forked"):
		p.Offset, p.Before, p.After = 1, 0, pageEntries
	case query.Get("after") != "":
		p.EntryID, p.Offset, p.Before, p.After = query.Get("after"), 1, 0, pageEntries
	case query.Get("before") != "":
		p.EntryID, p.Before, p.After = query.Get("before"), pageEntries, 0
	default:
		p.Before, p.After = pageEntries, 0
		return p, false
	}
	return p, true
}

// findWindow falls back on the history as it is now, if a link to the next or previous page has been overtaken.
func (c *console) findWindow(ctx context.Context, v *transcriptView, query url.Values) (err error) {
	p, named := windowFor(v.heading, query)
	v.Window, err = c.Store.Window(ctx, p)
	isPaging := p.EntryID != "" && query.Get("at") == ""
	switch {
	case isPaging && errors.Is(err, store.ErrNotFound):
		v.WasOutdated = true
	case isPaging && err == nil && v.Rewound && p.Through == "" && !query.Has("forked"):
		v.WasOutdated, v.Outdated = true, p.EntryID
	}
	if v.WasOutdated {
		p, _ = windowFor(v.heading, url.Values{"entry": {orNone(v.Shared)}})
		v.Window, err = c.Store.Window(ctx, p)
	}
	v.OpensAtEnd = !named
	if v.Rewound {
		v.Branch = v.TipID
	}
	return err
}

// readBlocks lays out the window, with a mark wherever the history branches or was forked.
func (c *console) readBlocks(ctx context.Context, v *transcriptView, query url.Values) error {
	b, found := blockBuilder{sessionID: v.ID, unanswered: map[string]int{}}, map[int]*clues{}
	around := func(name, value string) string {
		return link("/session", "id", v.ID, "branch", v.Branch, "all", onIf(v.All), name, value)
	}
	v.Start, v.Finish = around("start", "1"), around("start", "")
	if v.First == 1 {
		v.addMarks(&b, store.Entry{})
	}
	for e, err := range c.Store.WindowEntries(ctx, v.Window) {
		if err != nil {
			return err
		}
		if err := c.addEntry(ctx, v, &b, found, e, query); err != nil {
			return err
		}
		if e.Seq == v.First && e.Seq > 1 {
			v.Earlier = around("before", e.ID)
		}
		if e.Seq == v.Last && e.Seq < v.End {
			v.Later = around("after", e.ID)
		}
		if e.Seq >= v.First && e.Seq <= v.Last {
			v.addMarks(&b, e)
		}
	}
	v.Blocks = b.blocks
	return c.linkSubAgents(ctx, v.ID, v.Blocks, found)
}

func (c *console) addEntry(ctx context.Context, v *transcriptView, b *blockBuilder, found map[int]*clues, e store.Entry, query url.Values) error {
	isTarget, words := e.ID == query.Get("at") || e.Seq == numberIn(query, "entry"), ""
	if isTarget {
		words = query.Get("q")
	}
	if e.Type == store.EntryOther && e.Content == "" && len(e.Attachments) == 0 && !v.All {
		v.Hidden++
		if !isTarget {
			return nil
		}
	}
	media, mediaErr := c.mediaOf(ctx, v.Session, e)
	spilled, spillErr := c.spilledOutput(ctx, v.Session, e)
	shown := shorten(v.ID, e, words)
	shown.Target, shown.Media, shown.Spilled = isTarget, media, spilled
	at := b.add(shown)
	if e.Type == store.EntryToolCall && startsAgent.MatchString(e.ToolName) {
		found[at] = &clues{}
	}
	if clues := found[at]; clues != nil {
		clues.note(e)
	}
	return cmp.Or(mediaErr, spillErr)
}

// addMarks adds what follows an entry, or comes before them all if it is the zero entry.
func (v *transcriptView) addMarks(b *blockBuilder, e store.Entry) {
	// A fork that was rewound into what it inherited now leaves its source earlier.
	leavesEarlier := e.Inherited && !v.Rewound && e.Seq == v.InheritedEntries
	if v.SourceID != "" && e.ID == v.Origin.EntryID || leavesEarlier {
		b.addMark(blockBoundary, e.Seq, nil)
	}
	branches := slices.DeleteFunc(slices.Clone(v.Branches), func(branch store.Branch) bool {
		return branch.After != e.Seq || branch.Bookkeeping && !branch.Present && !v.All
	})
	if len(branches) > 0 {
		b.addMark(blockBranches, e.Seq, branches)
	}
}
