package console

import (
	"crypto/rand"
	"net/http"
	"net/url"

	"github.com/stemma-store/stemma/store"
)

type forkView struct {
	heading
	Params store.ForkParams
	// At is the last entry that the fork inherits, unless that is the head.
	At       *shownEntry
	HasTasks bool
	Problem  string
}

func (c *console) forkForm(_ http.ResponseWriter, r *http.Request) (*page, error) {
	// The key makes a second click on the button return the first fork.
	return c.forkPage(r, store.ForkParams{SourceID: r.FormValue("id"), At: r.FormValue("at"), Key: rand.Text()}, nil)
}

func (c *console) fork(w http.ResponseWriter, r *http.Request) (*page, error) {
	form := r.PostForm
	move, _ := url.ParseQuery(form.Get("move")) // what does not parse moves nothing
	p := store.ForkParams{
		SourceID: form.Get("id"), At: form.Get("at"), Key: form.Get("key"), ID: form.Get("fork_id"), Title: form.Get("title"),
		Reason: form.Get("reason"), Cron: store.ForkCron(form.Get("cron")), Scope: move.Get("scope"), Channel: move.Get("channel"),
	}
	fork, err := c.Store.Fork(r.Context(), p)
	if err != nil {
		return c.forkPage(r, p, err)
	}
	return redirect(w, r, link("/session", "id", fork.ID)+"#end")
}

// forkPage shows the form, with what was typed and why it was refused, if it was.
func (c *console) forkPage(r *http.Request, p store.ForkParams, refusal error) (_ *page, err error) {
	ctx, v := r.Context(), &forkView{Params: p}
	v.heading, err = c.heading(ctx, p.SourceID)
	if err != nil {
		return nil, err
	}
	if p.At != "" {
		entry, err := c.Store.Entry(ctx, p.SourceID, p.At)
		if err != nil {
			return nil, err
		}
		v.At = new(shorten(entry))
	}
	tasks, err := c.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: p.SourceID, Limit: 1})
	v.HasTasks = len(tasks.Tasks) > 0
	form := &page{Template: "fork", Title: "Fork " + v.Name(), Section: "sessions", View: v}
	if refusal != nil {
		v.Problem, form.Status = refusal.Error(), c.statusOf(r, refusal)
	}
	return form, err
}
