package runner

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// relayInterval is how often a turn's live text is stored for its watchers.
const relayInterval = 100 * time.Millisecond

// relay stores, in the background, the events that a turn's watchers cannot
// read from its entries. Adding one never waits for the store.
type relay struct {
	store   *store.Store
	ctx     context.Context
	token   string
	stop    chan struct{}
	sending sync.WaitGroup

	mu       sync.Mutex
	lastSeq  int64
	messages int
	draft    strings.Builder // the current message, as far as watchers get it live
	sent     int             // how much of that is stored
	full     bool
	secrets  secrets
	held     string           // the end of the message, while that may begin a secret
	notes    []store.TurnNote // not yet stored
}

func startRelay(ctx context.Context, s *store.Store, token string) *relay {
	r := &relay{store: s, ctx: ctx, token: token, stop: make(chan struct{})}
	r.sending.Go(func() {
		for {
			select {
			case <-r.stop:
				return
			case <-time.After(relayInterval):
				r.send()
			}
		}
	})
	return r
}

func (r *relay) hide(s secrets) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secrets = s
}

func (r *relay) add(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case e.Type == EventText && !r.full:
		var text string
		text, r.held = r.secrets.redactPiece(r.held + e.Text)
		text, cut := textio.Cut(strings.ToValidUTF8(text, "\uFFFD"), store.MaxDraftBytes-r.draft.Len())
		r.draft.WriteString(text)
		r.full = cut
	case e.Type == EventEntry:
		r.lastSeq = e.Entry.Seq
		if e.Entry.Type == store.EntryAgentMessage && e.Entry.Content != "" {
			r.messages++
			r.dropDraft()
		}
	case e.Type == EventNotice && e.Text != "":
		r.notes = append(r.notes, store.TurnNote{AfterSeq: r.lastSeq, Notice: cleanText(e.Text, store.MaxFieldBytes)})
	case e.Type == EventApproval:
		r.notes = append(r.notes, store.TurnNote{AfterSeq: r.lastSeq, ApprovalID: e.Approval.ID, Pending: e.Approval.State == store.ApprovalPending})
	}
}

func (r *relay) dropDraft() {
	r.draft.Reset()
	r.sent, r.full, r.held = 0, false, ""
}

// send stores what is new. If that fails, the next call tries again.
func (r *relay) send() {
	r.mu.Lock()
	p := store.ReportTurnParams{Token: r.token, Text: r.draft.String()[r.sent:], Message: r.messages, Notes: r.notes}
	r.mu.Unlock()
	if p.Text == "" && len(p.Notes) == 0 {
		return
	}
	if err := r.store.ReportTurn(r.ctx, p); err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = r.notes[len(p.Notes):]
	if r.messages == p.Message {
		r.sent += len(p.Text)
	}
}

// finish returns the notes that are left for the turn's end to store. The last text needs no write, as that has its entry.
func (r *relay) finish() []store.TurnNote {
	close(r.stop)
	r.sending.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes
}
