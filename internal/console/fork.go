package console

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

type forkView struct {
	heading
	Params store.ForkParams
	// Point is the last entry that the fork inherits, if it inherits any.
	Point    shownEntry
	HasTasks bool
	Moves    []channelMove
	Problem  string
}

// channelMove is a channel that the fork could take.
type channelMove struct {
	store.Channel
	// Holder is the session that has it now, if that is not the source.
	Holder heading
	Chosen bool
}

// Value names the channel and where the person saw it.
func (m channelMove) Value() string {
	return url.Values{"scope": {m.Scope}, "channel": {m.Channel.Channel}, "from": {m.SessionID}}.Encode()
}

// forkParams reads the form, whether it was posted or is being filled in again.
func forkParams(form url.Values) store.ForkParams {
	move, _ := url.ParseQuery(form.Get("move")) // what does not parse moves nothing
	p := store.ForkParams{
		SourceID: form.Get("id"), At: form.Get("at"), Key: form.Get("key"), ID: form.Get("fork_id"), Title: form.Get("title"),
		Reason: form.Get("reason"), Cron: store.ForkCron(form.Get("cron")),
		Scope: move.Get("scope"), Channel: move.Get("channel"), ExpectSession: new(form.Get("id")),
	}
	if move.Has("from") {
		p.ExpectSession = new(move.Get("from"))
	}
	if form.Has("empty") {
		p.Turn = new(int64(0))
	}
	return p
}

func (c *console) forkForm(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.forkPage(r, forkParams(r.Form), nil)
}

func (c *console) fork(w http.ResponseWriter, r *http.Request) (*page, error) {
	p := forkParams(r.PostForm)
	p.Key = forkKey(r.PostForm)
	fork, err := c.Store.Fork(r.Context(), p)
	if err != nil {
		return c.forkPage(r, p, err)
	}
	return redirect(w, r, link("/session", "id", fork.ID))
}

// forkKey stands for one form as it was filled in. Back shows the same form
// again, and with other words in it, that asks for another fork.
func forkKey(form url.Values) string {
	if form.Get("key") == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(form.Encode()))
	return hex.EncodeToString(sum[:16])
}

// forkPage shows the form, with what was typed and why it was refused, if it was. The
// form names the entry that it shows, so that what is appended meanwhile stays out of the fork.
func (c *console) forkPage(r *http.Request, p store.ForkParams, refusal error) (_ *page, err error) {
	p.Key = cmp.Or(p.Key, rand.Text()) // so that a second click on the button returns the first fork
	ctx, v := r.Context(), &forkView{Params: p}
	v.heading, err = c.heading(ctx, p.SourceID)
	if err != nil {
		return nil, err
	}
	var point store.Entry
	if p.At != "" {
		point, err = c.Store.Entry(ctx, p.SourceID, p.At)
	} else if p.Turn == nil {
		point, err = c.Store.ForkPoint(ctx, p.SourceID)
	}
	if err != nil {
		return nil, err
	}
	v.Point = shownEntry{Entry: point, Preview: line(300, point.Content)}
	tasks, err := c.Store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: p.SourceID, Limit: 1})
	v.HasTasks = len(tasks.Tasks) > 0
	if err := cmp.Or(err, c.listMoves(r, v)); err != nil {
		return nil, err
	}
	form := &page{Template: "fork", Title: "Fork " + v.Name(), Section: "sessions", View: v}
	if refusal != nil {
		refusal = cmp.Or(v.channelLeft(), refusal)
		v.Problem, form.Status, v.Params.Key = refusal.Error(), c.statusOf(r, refusal), rand.Text()
	}
	return form, nil
}

// listMoves offers the source's channels, and those that have left it. One stays
// chosen only if it is still where the person saw it.
func (c *console) listMoves(r *http.Request, v *forkView) error {
	own, ownErr := c.Store.ListChannels(r.Context(), store.ListChannelsParams{SessionID: v.ID, Limit: store.MaxPageSize})
	former, formerErr := c.formerChannels(r.Context(), v.ID)
	for _, channel := range own.Channels {
		v.Moves = append(v.Moves, channelMove{Channel: channel})
	}
	for _, channel := range former {
		v.Moves = append(v.Moves, channelMove{Channel: channel.Channel, Holder: channel.Now})
	}
	for i, m := range v.Moves {
		v.Moves[i].Chosen = v.isAbout(m) && m.SessionID == *v.Params.ExpectSession
	}
	return cmp.Or(ownErr, formerErr)
}

func (v *forkView) isAbout(m channelMove) bool {
	return m.Scope == v.Params.Scope && m.Channel.Channel == v.Params.Channel
}

// channelLeft puts the refusal of a channel that has moved in the form's own words.
func (v *forkView) channelLeft() error {
	for _, m := range v.Moves {
		if !v.isAbout(m) || m.Chosen {
			continue
		}
		left := "the source"
		if *v.Params.ExpectSession != v.ID {
			left = "where it was"
		}
		return fault.Conflictf("No fork was made: %s has left %s since this form was opened. Choose again.", channelName(m.Channel), left)
	}
	return nil
}
