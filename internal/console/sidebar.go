package console

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

const (
	outlinePrompts = 60
	shownChildren  = 20
	shownTasks     = 10
)

// sidebar is what stands beside a transcript.
type sidebar struct {
	Outline       store.Outline
	Source, Owner heading
	Bindings      []store.Binding
	Tasks         store.CronTaskPage
	Children      []heading
	MoreChildren  bool
	Former        []formerChannel
}

// formerChannel is one that has left a session, and where it is now.
type formerChannel struct {
	store.Channel
	Now heading
}

func (c *console) formerChannels(ctx context.Context, sessionID string) (former []formerChannel, _ error) {
	channels, err := c.Store.FormerChannels(ctx, sessionID)
	names := c.namer(ctx)
	for _, channel := range channels {
		former = append(former, formerChannel{channel, names.of(channel.SessionID)})
	}
	return former, cmp.Or(err, names.err)
}

func (c *console) fillSidebar(ctx context.Context, v *transcriptView) error {
	outline, outlineErr := c.Store.Outline(ctx, store.OutlineParams{SessionID: v.ID, Through: v.Branch, Limit: outlinePrompts, Spread: true})
	bindings, bindingsErr := c.Store.Bindings(ctx, store.Target{SessionID: v.ID})
	tasks, tasksErr := c.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: v.ID, Limit: shownTasks})
	children, childrenErr := c.Store.ListSessions(ctx, store.ListSessionsParams{OwnerID: v.ID, Archived: store.ArchivedInclude, Limit: shownChildren})
	turns, turnsErr := c.Store.ListTurns(ctx, store.ListTurnsParams{SessionID: v.ID, Limit: 1})
	former, formerErr := c.formerChannels(ctx, v.ID)
	names := c.namer(ctx)
	v.sidebar = sidebar{
		Outline: outline, Source: names.sourceOf(v.heading), Owner: names.of(v.OwnerID),
		Bindings: bindings, Tasks: tasks, MoreChildren: children.Next != "", Former: former,
	}
	for _, child := range children.Sessions {
		v.Children = append(v.Children, names.of(child.ID))
	}
	for _, turn := range turns.Turns {
		v.Turn = turn
	}
	return cmp.Or(outlineErr, bindingsErr, tasksErr, childrenErr, turnsErr, formerErr, names.err)
}

// LeftBranches counts the branches in the outline that have more than bookkeeping.
func (s sidebar) LeftBranches() (n int64) {
	for _, branch := range s.Outline.Branches {
		if !branch.Bookkeeping {
			n++
		}
	}
	return n
}

type outlineView struct {
	sessionTab
	store.Outline
	Branch, Next string
}

// outline lists all the prompts and branches, of which a transcript has room for only some.
func (c *console) outline(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	v := outlineView{Branch: r.FormValue("branch")}
	v.sessionTab, err = c.sessionTab(r.Context(), r.FormValue("id"), "outline")
	if err != nil {
		return nil, err
	}
	v.Outline, err = c.Store.Outline(r.Context(), store.OutlineParams{
		SessionID: v.ID, Through: v.Branch, After: numberIn(r.Form, "after"), Limit: store.MaxPageSize,
	})
	if v.More {
		v.Next = changed("/outline", r.Form, "after", orNone(v.Prompts[len(v.Prompts)-1].Seq))
	}
	return &page{Template: "outline", Title: "Outline of " + v.Name(), Section: "sessions", View: v}, err
}

// setting shows a session's system prompt or its metadata.
func (c *console) setting(w http.ResponseWriter, r *http.Request) (*page, error) {
	h, err := c.heading(r.Context(), r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	v := textView{Session: h}
	var text io.ReadSeeker
	switch name := r.FormValue("name"); name {
	case "prompt":
		v.Heading, text = "System prompt", strings.NewReader(h.SystemPrompt)
	case "metadata":
		v.Heading, text = "Metadata", strings.NewReader(indented(h.Metadata))
	default:
		return nil, fault.NotFoundf("a session has no setting named %.64q", name)
	}
	return showText(w, r, v, text)
}
