package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

const (
	liveWait   = 25 * time.Second
	shownOpen  = 20  // of turns, and of approvals
	promptSize = 600 // in bytes, of a turn that waits
)

// awaitChange waits a while for something to happen after the mark that a live page
// was given, if there is one, and returns the mark for the page that is read next.
func (c *console) awaitChange(ctx context.Context, sessionID, mark string) (string, error) {
	p := store.AwaitChangeParams{SessionID: sessionID, Since: mark, Wait: liveWait}
	if mark != "" {
		waiting, stop := c.Draining.Context(ctx)
		defer stop()
		_, _ = c.Store.AwaitChange(waiting, p) // however the wait ends, the page as it is now is the right answer
	}
	p.Since = ""
	return c.Store.AwaitChange(ctx, p)
}

// openWork is what runs, is queued or waits for a person, in one session or in all.
type openWork struct {
	Approvals       []approvalCard
	Running, Queued []turnCard
	// Back is the page that its forms return to, and the other two lead to what is left out.
	Back, MoreApprovals, MoreTurns string
}

type approvalCard struct {
	store.Approval
	Session heading
	Fields  []field
	Cut     bool
}

type turnCard struct {
	store.OpenTurn
	Session heading
	Back    string
	Asked   excerpt
	// Live is the end of the message that is being written. Late says that it starts before that.
	Live excerpt
	Late bool
}

// openWork takes the pages of its two lists from a query.
func (c *console) openWork(ctx context.Context, sessionID, back string, query url.Values) (openWork, error) {
	approvals, approvalsErr := c.Store.ListApprovals(ctx, store.ListApprovalsParams{SessionID: sessionID, Limit: shownOpen, Page: query.Get("approvals")})
	turns, turnsErr := c.Store.ListOpenTurns(ctx, store.ListOpenTurnsParams{SessionID: sessionID, Limit: shownOpen, Page: query.Get("turns")})
	w, names := openWork{Back: back}, c.namer(ctx)
	for _, a := range approvals.Approvals {
		card := approvalCard{Approval: a, Session: names.of(a.SessionID), Fields: fieldsOf(a.Arguments, "")}
		for _, f := range card.Fields {
			card.Cut = card.Cut || f.Cut
		}
		w.Approvals = append(w.Approvals, card)
	}
	for _, t := range turns.Turns {
		card := turnCard{OpenTurn: t, Session: names.of(t.SessionID), Back: back, Asked: excerptOf(t.Prompt, "", promptSize)}
		draft := strings.TrimSpace(t.Draft)
		if over := len(draft) - shownBytes; over > 0 {
			start, _ := textio.Cut(draft, over+3) // which is at or past over, and between characters
			draft, card.Late = draft[len(start):], true
		}
		card.Live, _ = prose(draft, "")
		if t.Outcome == store.TurnQueued {
			w.Queued = append(w.Queued, card)
		} else {
			w.Running = append(w.Running, card)
		}
	}
	if approvals.Next != "" {
		w.MoreApprovals = link("/activity", "session", sessionID, "approvals", approvals.Next)
	}
	if turns.Next != "" {
		w.MoreTurns = link("/activity", "session", sessionID, "turns", turns.Next)
	}
	return w, cmp.Or(approvalsErr, turnsErr, names.err)
}

type activityView struct {
	openWork
	Session heading
}

func (c *console) activity(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, id := r.Context(), r.FormValue("session")
	mark, err := c.awaitChange(ctx, id, r.FormValue("wait"))
	if err != nil {
		return nil, err
	}
	names := c.namer(ctx)
	v := activityView{Session: names.of(id)}
	v.openWork, err = c.openWork(ctx, id, changed("/activity", r.Form, "wait", ""), r.Form)
	return &page{Template: "activity", Title: "Activity", Section: "activity", View: v, Live: changed("/activity", r.Form, "wait", mark)}, cmp.Or(err, names.err)
}

// cancelTurn is refused if the turn ended first, so that nobody thinks that they stopped it.
func (c *console) cancelTurn(w http.ResponseWriter, r *http.Request) (*page, error) {
	turn, err := c.Store.CancelTurn(r.Context(), store.CancelTurnParams{TurnID: r.PostFormValue("id"), By: signature})
	if err != nil {
		return nil, err
	}
	if turn.CancelledAt.IsZero() {
		return nil, fault.Conflictf("the turn was not cancelled, as it had already ended: %s", turn.Outcome)
	}
	return goBack(w, r)
}

func (c *console) decide(w http.ResponseWriter, r *http.Request) (*page, error) {
	_, err := c.Store.DecideApproval(r.Context(), store.DecideApprovalParams{
		ID: r.PostFormValue("id"), Decision: store.Decision(r.PostFormValue("decision")), By: signature, Reason: r.PostFormValue("reason"),
	})
	if err != nil {
		return nil, err
	}
	return goBack(w, r)
}

// turnPrompt shows all of an open turn's prompt. Once the turn has ended, that is in the transcript.
func (c *console) turnPrompt(w http.ResponseWriter, r *http.Request) (*page, error) {
	turn, err := c.Store.Turn(r.Context(), r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	open, openErr := c.Store.ListOpenTurns(r.Context(), store.ListOpenTurnsParams{TurnID: turn.ID})
	h, headingErr := c.heading(r.Context(), turn.SessionID)
	if err := cmp.Or(openErr, headingErr); err != nil {
		return nil, err
	}
	if len(open.Turns) == 0 {
		return redirect(w, r, link("/session", "id", h.ID, "at", turn.PromptID)+"#found")
	}
	return showText(w, r, textView{Heading: "A turn's prompt", Session: h}, strings.NewReader(open.Turns[0].Prompt))
}

func (c *console) approvalArguments(w http.ResponseWriter, r *http.Request) (*page, error) {
	a, err := c.Store.Approval(r.Context(), r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	h, err := c.heading(r.Context(), a.SessionID)
	if err != nil {
		return nil, err
	}
	return showText(w, r, textView{Heading: "Arguments of " + a.Tool, Session: h}, strings.NewReader(a.Arguments))
}
