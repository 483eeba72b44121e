package mockmodel

import (
	"regexp"
	"slices"
)

// Kind says what an Item is.
type Kind string

// The kinds of item.
const (
	System    Kind = "system"
	User      Kind = "user"
	Assistant Kind = "assistant"
	Thinking  Kind = "thinking"
	Call      Kind = "call"
	Result    Kind = "result"
	Image     Kind = "image" // follows the message or result that holds it
)

// Item is one piece of a conversation, whichever API carried it.
type Item struct {
	Kind Kind
	// Text is a call's arguments, a result's output, and an image's data.
	Text   string
	CallID string
	Tool   string
	// Signature is that of reasoning, or its encrypted form.
	Signature string
	// Namespace and Phase are OpenAI's, on a call and on a message.
	Namespace, Phase string
}

// Request is what an agent sent.
type Request struct {
	Model      string
	Credential string
	Items      []Item
	Tools      []string
	// Invalid is why a real provider would refuse it, or empty.
	Invalid string

	streams bool
}

// Tokens counts four bytes of text as one, and an image as a thousand. It leaves out the tools.
func (r Request) Tokens() (tokens int) {
	for _, item := range r.Items {
		if item.Kind == Image {
			tokens += 1000
		} else {
			tokens += len(item.Text) / 4
		}
	}
	return tokens
}

// Seen returns the names of the markers in the user's messages.
func (r Request) Seen() (names []string) {
	for _, item := range r.Items {
		if item.Kind == User {
			names = append(names, Markers(item.Text)...)
		}
	}
	return names
}

var marker = regexp.MustCompile(`MARK_(\w+)(?: (TOOL|TOUCH|LOOP|THINK|FAIL))?`)

// Markers returns the names of the markers in text.
func Markers(text string) (names []string) {
	for _, m := range marker.FindAllStringSubmatch(text, -1) {
		names = append(names, m[1])
	}
	return names
}

type prompt struct {
	name, word string
	called     bool // a tool has answered since
}

// prompt finds the last marker from the user. Agents add items of their own after it.
func (r Request) prompt() (p prompt) {
	for _, item := range slices.Backward(r.Items) {
		p.called = p.called || item.Kind == Result
		if item.Kind != User {
			continue
		}
		if found := marker.FindAllStringSubmatch(item.Text, -1); found != nil {
			p.name, p.word = found[len(found)-1][1], found[len(found)-1][2]
			break
		}
	}
	return p
}

// isTurn leaves out the requests that agents make for themselves.
func (r Request) isTurn() bool { return len(r.Tools) > 0 && !r.asksForSummary() }

// summaryRequest matches the words with which agents begin a compaction.
var summaryRequest = regexp.MustCompile(`(?i)create a detailed summary of|context checkpoint compaction|anchored summary|<state_snapshot>`)

func (r Request) asksForSummary() bool {
	for _, item := range slices.Backward(r.Items) {
		if item.Kind == User {
			return summaryRequest.MatchString(item.Text)
		}
	}
	return false
}
