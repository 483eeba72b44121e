package acp

import (
	"context"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// maxQueued is how many requests one session may have unanswered.
const maxQueued = 64

// queuedMethods send a session's updates, or change how it is open, so they run one at a time.
var queuedMethods = []string{sdk.AgentMethodSessionLoad, sdk.AgentMethodSessionResume, sdk.AgentMethodSessionPrompt, sdk.AgentMethodSessionClose}

// queues keeps each session's requests in the order of their arrival. The zero value is ready.
type queues struct {
	mu        sync.Mutex
	bySession map[sdk.SessionId][]*place
}

// place is a request's, in its session's queue if it needs one.
type place struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	method    string
	sessionID sdk.SessionId
	// ahead closes when the request before this one has left. It is nil for the first.
	ahead <-chan struct{}
	left  chan struct{}
}

// join returns a place that the caller must leave, even with an error.
func (q *queues) join(ctx context.Context, method string, id sdk.SessionId) (*place, error) {
	p := &place{method: method, sessionID: id, left: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	if !slices.Contains(queuedMethods, method) {
		return p, nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.bySession[id]
	closes := method == sdk.AgentMethodSessionClose // which empties the queue
	if len(queue) >= maxQueued && !closes {
		return p, fault.Busyf("session %.600q has %d requests waiting, which is the limit", id, maxQueued)
	}
	if len(queue) > 0 {
		p.ahead = queue[len(queue)-1].left
	}
	if q.bySession == nil {
		q.bySession = map[sdk.SessionId][]*place{}
	}
	q.bySession[id] = append(queue, p)
	return p, nil
}

func (p *place) wait() {
	if p.ahead != nil {
		<-p.ahead
	}
}

func (q *queues) leave(p *place) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p.cancel(nil)
	close(p.left)
	rest := slices.DeleteFunc(q.bySession[p.sessionID], func(other *place) bool { return other == p })
	if len(rest) == 0 {
		delete(q.bySession, p.sessionID)
	} else {
		q.bySession[p.sessionID] = rest
	}
}

// cancelPrompts cancels the one that runs and those that wait.
func (q *queues) cancelPrompts(id sdk.SessionId) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// The last goes first, so that none starts when the one ahead of it ends.
	for _, p := range slices.Backward(q.bySession[id]) {
		if p.method == sdk.AgentMethodSessionPrompt {
			p.cancel(store.ErrTurnCancelled)
		}
	}
}
