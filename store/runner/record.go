package runner

import (
	"strings"
	"time"
	"unicode"

	"github.com/oklog/ulid/v2"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// holdFor is how long an agent message waits to be saved, in case it is the
// turn's last. Entries are immutable, and agents report usage only after it.
const holdFor = 200 * time.Millisecond

// recording is the state of a turn as a [driver.Sink].
type recording struct {
	reply    strings.Builder
	speaking bool // a message has begun and is not yet an entry

	pending []store.Entry // completed and not yet saved
	hold    *time.Timer
	// deferred leaves pending to the end of the turn, once a save has failed.
	deferred bool
}

// Notice implements [driver.Sink].
func (t *turn) Notice(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noticef("%s", text)
}

// Text implements [driver.Sink].
func (t *turn) Text(delta string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	if !t.speaking && t.reply.Len() > 0 {
		delta = "\n\n" + delta
	}
	t.speaking = true
	t.emit(Event{Type: EventText, Text: t.secrets.redact(delta)})
}

// Thought implements [driver.Sink].
func (t *turn) Thought(delta string) {
	if t.params.OnThought == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	t.params.OnThought(t.secrets.redact(delta))
}

// Entry implements [driver.Sink].
func (t *turn) Entry(e store.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopHoldTimer()
	if len(t.secrets) > 0 {
		e.Content, e.Payload = t.secrets.redact(e.Content), []byte(t.secrets.redact(string(e.Payload)))
	}
	// An agent may compact, or note something, before its model has taken the prompt.
	if e.Type != store.EntryCompaction && e.Type != store.EntryOther {
		t.markReplied()
	}
	t.compacted = t.compacted || e.Type == store.EntryCompaction
	t.pending = append(t.pending, t.cleanEntry(e))
	if e.Type != store.EntryAgentMessage {
		t.flush()
		return
	}
	t.speaking = false
	if t.reply.Len() > 0 {
		t.reply.WriteString("\n\n")
	}
	t.reply.WriteString(e.Content)
	var hold *time.Timer
	hold = time.AfterFunc(holdFor, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.hold == hold {
			t.flush()
		}
	})
	t.hold = hold
}

func (t *turn) markReplied() {
	if t.progress < replied {
		t.progress = replied
		t.confirm()
	}
}

// Finished implements [driver.Sink].
func (t *turn) Finished() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopHoldTimer()
}

// stopHoldTimer keeps what is pending until the next flush, however long that takes.
func (t *turn) stopHoldTimer() {
	if t.hold != nil {
		t.hold.Stop()
		t.hold = nil
	}
}

// flush saves what is pending, once the agent has replied.
func (t *turn) flush() {
	t.stopHoldTimer()
	if len(t.pending) > 0 && !t.deferred && t.progress == replied {
		err := t.save()
		t.stopIfLeaseLost(err)
		t.deferred = err != nil
	}
}

func (t *turn) save() error {
	saved, err := t.runner.store.Append(t.saving, store.AppendParams{SessionID: t.begun.SessionID, Entries: t.pending, Token: t.begun.Token})
	if err != nil {
		return err
	}
	t.pending = nil
	for _, e := range saved.Entries {
		t.emit(Event{Type: EventEntry, Entry: &e})
	}
	return nil
}

// cleanEntry makes whatever an agent printed something that the store accepts.
func (t *turn) cleanEntry(e store.Entry) store.Entry {
	e.ID, e.Content = ulid.Make().String(), cleanText(e.Content, store.MaxEntryBytes)
	e.ToolName, e.ToolCallID = cleanName(e.ToolName), cleanText(e.ToolCallID, store.MaxFieldBytes)
	if len(e.Payload) > 0 && (len(e.Content)+len(e.Payload) > store.MaxEntryBytes || jsonio.Check(e.Payload) != nil) {
		t.noticef("the agent's own record of a %s is too large or malformed, so only its text is saved", e.Type)
		e.Payload = nil
	}
	return e
}

func cleanText(s string, limit int) string {
	const mark = " [cut]"
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) > limit {
		s, _ = textio.Cut(s, limit-len(mark))
		s += mark
	}
	return s
}

func cleanName(s string) string {
	return cleanText(strings.Join(strings.FieldsFunc(s, unicode.IsControl), " "), store.MaxIDBytes)
}
