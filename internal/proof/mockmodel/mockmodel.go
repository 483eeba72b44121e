// Package mockmodel stands in for a model's API: Anthropic's messages, and
// OpenAI's responses and chat completions. It records what each request
// carried, which is how a test knows what an agent remembers.
//
// A prompt holds a marker, such as MARK_a1, and is answered "reply to a1". A
// word after the marker asks for something else:
//
//	TOOL   first call the agent's shell tool, to print "output of a1"
//	TOUCH  first call it to create the file a1
//	LOOP   call it in the same way for ever
//	FAIL   refuse the request
package mockmodel

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Kind says what an Item is.
type Kind string

// The kinds of item.
const (
	System    Kind = "system"
	User      Kind = "user"
	Assistant Kind = "assistant"
	Call      Kind = "call"
	Result    Kind = "result"
)

// Item is one piece of a conversation, whichever API carried it.
type Item struct {
	Kind Kind
	// Text is a call's arguments, and a result's output.
	Text   string
	CallID string
	Tool   string
}

// Request is what an agent sent.
type Request struct {
	Model      string
	Credential string
	Items      []Item
	Tools      []string
}

var marker = regexp.MustCompile(`MARK_(\w+)(?: (TOOL|TOUCH|LOOP|FAIL))?`)

// Markers returns the names of the markers in text.
func Markers(text string) (names []string) {
	for _, m := range marker.FindAllStringSubmatch(text, -1) {
		names = append(names, m[1])
	}
	return names
}

// prompt finds the last marker from the user. Agents add items of their own after it.
func (r Request) prompt() (name, word string, called bool) {
	for _, item := range slices.Backward(r.Items) {
		called = called || item.Kind == Result
		if found := marker.FindAllStringSubmatch(item.Text, -1); item.Kind == User && found != nil {
			return found[len(found)-1][1], found[len(found)-1][2], called
		}
	}
	return "", "", called
}

// check refuses what the real APIs do: a call or a result without the other, and a reused id.
func (r Request) check() error {
	answered := map[string]bool{}
	for _, item := range r.Items {
		done, called := answered[item.CallID]
		switch {
		case item.Kind == Call && called:
			return fmt.Errorf("call id %q is used twice", item.CallID)
		case item.Kind == Result && (!called || done):
			return fmt.Errorf("result %q answers no call", item.CallID)
		case item.Kind == Call, item.Kind == Result:
			answered[item.CallID] = item.Kind == Result
		}
	}
	for id, done := range answered {
		if !done {
			return fmt.Errorf("call %q has no result", id)
		}
	}
	return nil
}

// Server is an [http.Handler]. The zero value is ready.
type Server struct {
	mu       sync.Mutex
	requests []Request
	maxItems int
	holds    map[string]hold
}

type hold struct{ arrived, dropped chan struct{} }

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

// held waits until the sender hangs up, if the request is one to hold.
func (s *Server) held(r *http.Request, name string) bool {
	s.mu.Lock()
	h, ok := s.holds[name]
	delete(s.holds, name)
	s.mu.Unlock()
	if ok {
		_, _ = io.Copy(io.Discard, r.Body) // net/http notices a hang-up only after the body's end
		close(h.arrived)
		<-r.Context().Done()
		close(h.dropped)
	}
	return ok
}

// Limit refuses later requests of more than so many items, as too long for the model.
func (s *Server) Limit(items int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxItems = items
}

// Requests returns, in order, those that asked for an answer to the named marker.
// It leaves out any without tools, which agents make to get a title.
func (s *Server) Requests(name string) (found []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if asked, _, _ := r.prompt(); asked == name && len(r.Tools) > 0 {
			found = append(found, r)
		}
	}
	return found
}

func (s *Server) record(r Request) (tooLong bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	return s.maxItems > 0 && len(r.Items) > s.maxItems
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	respond, ok := apis[r.URL.Path]
	if !ok || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	req, err := readRequest(r)
	id, tooLong := rand.Text(), s.record(req)
	name, word, called := req.prompt()
	reply := Item{Kind: Assistant, Text: "reply to " + name}
	switch err = cmp.Or(err, req.check()); {
	case err != nil:
		refuse(w, err.Error())
		return
	case tooLong:
		refuse(w, "the input is more than the model takes")
		return
	case len(req.Tools) == 0:
	case word == "FAIL":
		refuse(w, "the mock was asked to fail")
		return
	case s.held(r, name):
		return
	case word == "LOOP", word == "TOOL" && !called:
		reply = shellCall(req.Tools, "call_"+id, "echo output of "+name)
	case word == "TOUCH" && !called:
		reply = shellCall(req.Tools, "call_"+id, "touch "+name)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	respond(stream{w}, id, req.Model, reply)
}

func refuse(w http.ResponseWriter, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, quote(message))
}

func shellCall(tools []string, id, command string) Item {
	if slices.Contains(tools, "exec_command") {
		return Item{Kind: Call, CallID: id, Tool: "exec_command", Text: `{"cmd":` + quote(command) + `}`}
	}
	call := Item{Kind: Call, CallID: id, Tool: "bash", Text: `{"command":` + quote(command) + `,"description":"A test"}`}
	if i := slices.IndexFunc(tools, func(tool string) bool { return strings.EqualFold(tool, call.Tool) }); i >= 0 {
		call.Tool = tools[i]
	}
	return call
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
