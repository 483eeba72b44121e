package runner

import (
	"bytes"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// EventType says what an Event is.
type EventType string

// The event types.
const (
	EventSession  EventType = "session"  // the first: the turn has its session
	EventText     EventType = "text"     // Text is the next piece of the reply
	EventEntry    EventType = "entry"    // Entry has been saved
	EventNotice   EventType = "notice"   // Text is something for a person to know
	EventApproval EventType = "approval" // Approval waits for an answer, or has stopped waiting
	EventResult   EventType = "result"   // the last: Result is what Run returns
)

// Event is a step in a running turn.
type Event struct {
	Type      EventType    `json:"type" enum:"session,text,entry,notice,approval,result"`
	SessionID string       `json:"session_id"`
	TurnID    string       `json:"turn_id"`
	Text      string       `json:"text,omitempty"`
	Entry     *store.Entry `json:"entry,omitempty"`
	// Approval is sent once as pending, and again as it ended.
	Approval *store.Approval `json:"approval,omitempty" doc:"For approval, the tool call: once as pending, and again as it ended."`
	// Position is set for a watcher, who can go on from there: see [Watch].
	Position string `json:"position,omitempty" doc:"For a watcher, where to go on from. It is also the event's id."`
	// Result's fields stand beside the type in JSON.
	Result *Result `json:"-"`
}

// MarshalJSON implements [encoding/json.Marshaler].
func (e Event) MarshalJSON() ([]byte, error) {
	type plain Event
	var v any = plain(e)
	if e.Result != nil {
		v = struct {
			Type     EventType `json:"type"`
			Position string    `json:"position,omitempty"`
			*Result
		}{e.Type, e.Position, e.Result}
	}
	var text bytes.Buffer
	err := jsonio.Encode(&text, v)
	return text.Bytes(), err
}
