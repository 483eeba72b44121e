package fakeagent

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Provider is how a fake's model behaves. The zero value answers everything.
type Provider struct {
	// Error fails every request, or only the next Times of them.
	Error string
	Times int
	// Context, if not 0, is the most bytes that a session may hold.
	Context int
	// Refuses is a native session's id, or a text, that makes a request malformed.
	Refuses string
	// Hold is where the fake stops until it is killed.
	Hold Point
}

// Point is a place in a turn.
type Point string

// The places where a fake can be held.
const (
	BeforePrompt Point = "before the prompt" // its session exists, and lacks the prompt
	AtModel      Point = "at the model"      // its session has the prompt, and no reply
)

// The errors of a provider, as agents print them.
const (
	Malformed = "API Error: 400 invalid_request_error: a record is malformed"
	TooLong   = "API Error: 400 prompt is too long"
	LoggedOut = "API Error: 401 authentication_error"
	Limited   = "API Error: 429 rate limit of 400,000 input tokens per minute; try again in 30s"
	Down      = "API Error: 500 internal server error"
)

// SetProvider applies to every request from now on.
func (f *Fake) SetProvider(p Provider) {
	data, _ := json.Marshal(p)
	_ = os.Remove(filepath.Join(f.dir, "held"))
	if err := os.WriteFile(filepath.Join(f.dir, "provider"), data, 0o600); err != nil {
		panic(err)
	}
}

func (f *Fake) provider() (p Provider) {
	data, _ := os.ReadFile(filepath.Join(f.dir, "provider"))
	_ = json.Unmarshal(data, &p) // without the file, it is zero
	return p
}

// IsHeld reports whether the fake has reached its provider's Hold.
func (f *Fake) IsHeld() bool {
	_, err := os.Stat(filepath.Join(f.dir, "held"))
	return err == nil
}

func holdAt(point Point) {
	if self().provider().Hold == point {
		appendTo("held", "")
		time.Sleep(time.Hour)
	}
}

// ask sends a session to the model, and returns the provider's error if there is one.
func ask(id string) string {
	holdAt(AtModel)
	p, request := self().provider(), recall(id)
	switch {
	case p.Times == 1:
		self().SetProvider(Provider{Context: p.Context, Refuses: p.Refuses})
	case p.Times > 1:
		p.Times--
		self().SetProvider(p)
	}
	switch {
	case p.Error != "":
		return p.Error
	case p.Context > 0 && len(request) > p.Context:
		return TooLong
	case p.Refuses != "" && (p.Refuses == id || strings.Contains(request, p.Refuses)):
		return Malformed
	}
	return ""
}
