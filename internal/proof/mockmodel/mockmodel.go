// Package mockmodel stands in for a model's API: Anthropic's messages, OpenAI's
// responses and chat completions, and Google's generateContent. It records what
// each request carried, which is how a test knows what an agent remembers.
//
// A prompt holds a marker, such as MARK_a1, and is answered "reply to a1". A
// word after the marker asks for something else:
//
//	TOOL   first call the agent's shell tool, to print "output of a1"
//	TOUCH  first call it to create the file a1
//	LOOP   call it in the same way for ever
//	THINK  reason first, in a form that only this server takes back
//	FAIL   refuse the request
//
// [Server.Script] and [Server.Always] give any other answer. A request for a
// summary is answered with every marker that the user has sent.
//
// Like a real provider, it refuses a tool call with no result, a result with no
// call, empty content, reasoning that it did not issue, and a request over its context.
package mockmodel

import (
	"cmp"
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"sync"
)

// DefaultContext is how many tokens the model takes, unless [Server.LimitContext] says otherwise.
const DefaultContext = 1_000_000

// Server is an [http.Handler]. The zero value is ready.
type Server struct {
	mu       sync.Mutex
	requests []Request
	context  int
	issued   map[string]string // the text of reasoning, by its signature
	scripts  map[string][]Reply
	always   *Reply
	holds    map[string]hold
}

type hold struct{ arrived, dropped chan struct{} }

// Script answers the next requests about the named marker with these replies, one each.
func (s *Server) Script(name string, replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scripts == nil {
		s.scripts = map[string][]Reply{}
	}
	s.scripts[name] = replies
}

// Always answers every request with one reply, as in an outage, until stop is called.
func (s *Server) Always(reply Reply) (stop func()) {
	set := func(to *Reply) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.always = to
	}
	set(&reply)
	return func() { set(nil) }
}

// Hold leaves the next request about the named marker unanswered. The channels
// close when it arrives, and when its sender hangs up.
func (s *Server) Hold(name string) (arrived, dropped <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holds == nil {
		s.holds = map[string]hold{}
	}
	h := hold{make(chan struct{}), make(chan struct{})}
	s.holds[name] = h
	return h.arrived, h.dropped
}

// LimitContext refuses later requests whose [Request.Tokens] are more than this.
func (s *Server) LimitContext(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.context = tokens
}

// RevokeReasoning refuses from now on all reasoning issued so far, as a provider
// does when the account changes.
func (s *Server) RevokeReasoning() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.issued)
}

// Requests returns, in order, those that asked for an answer to the named marker.
// It leaves out those that agents make for a title or a summary.
func (s *Server) Requests(name string) []Request {
	return slices.DeleteFunc(s.All(), func(r Request) bool { return !r.isTurn() || r.prompt().name != name })
}

// All returns every request, in order.
func (s *Server) All() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api, ok := apiOf(r)
	if !ok {
		http.NotFound(w, r)
		return
	}
	req, err := readRequest(r)
	if err != nil {
		api.refuse(w, Refusal(err.Error()))
		return
	}
	reply, held := s.answer(api, req)
	switch {
	case held != nil:
		_, _ = io.Copy(io.Discard, r.Body) // net/http notices a hang-up only after the body's end
		close(held.arrived)
		<-r.Context().Done()
		close(held.dropped)
	case reply.Status != 0:
		api.refuse(w, reply)
	case req.streams:
		w.Header().Set("Content-Type", "text/event-stream")
		api.stream(stream{w, reply.Broken}, reply)
	default:
		w.Header().Set("Content-Type", "application/json")
		api.whole(w, reply)
	}
}

// answer records a request, and returns its reply or else the hold that it falls under.
func (s *Server) answer(api api, req Request) (Reply, *hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply, invalid := s.check(api, req)
	if invalid {
		req.Invalid = reply.Text
	}
	s.requests = append(s.requests, req)

	name := req.prompt().name
	h, held := s.holds[name]
	switch {
	case s.always != nil:
		reply = *s.always
	case invalid:
	case held && req.isTurn():
		delete(s.holds, name)
		return Reply{}, &h
	case len(s.scripts[name]) > 0 && req.isTurn():
		reply, s.scripts[name] = s.scripts[name][0], s.scripts[name][1:]
	default:
		reply = usualReply(req)
	}
	return s.complete(reply, req), nil
}

// complete fills in what a reply leaves to the server.
func (s *Server) complete(reply Reply, req Request) Reply {
	reply.id, reply.model = rand.Text(), req.Model
	reply.InputTokens = cmp.Or(reply.InputTokens, InputTokens)
	if reply.Shell != "" {
		reply.Tool, reply.Arguments = shellCall(req.Tools, reply.Shell)
	}
	if reply.Status == 0 && reply.Tool == "" {
		reply.Text = cmp.Or(reply.Text, "reply to "+req.prompt().name)
	}
	if reply.Thinking != "" {
		if s.issued == nil {
			s.issued = map[string]string{}
		}
		s.issued[reply.signature()] = reply.Thinking
	}
	return reply
}
