package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/oklog/ulid/v2"

	"github.com/stemma-store/stemma/internal/driver"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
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

	bound, accepted, heard bool // by the latest rung
}

func (t *turn) Bound(nativeID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	b, err := t.runner.store.SetBinding(t.saving, store.SetBindingParams{
		Target: store.Target{SessionID: t.begun.SessionID}, Agent: t.spec.Name, NativeID: nativeID,
		CWD: t.request.Dir, InstanceID: t.instance.ID, ExpectNative: &t.binding.NativeID, Token: t.begun.Token,
		Reason: cmp.Or(t.result.ResumeReason, "the agent began a native session"),
	})
	if t.binding, t.bound = b, t.wrote(err); !t.bound {
		t.noticef("the next turn cannot resume this native session: %v", err)
	}
}

func (t *turn) Accepted() { t.accepted = true }

func (t *turn) Text(delta string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
	if !t.speaking && t.reply.Len() > 0 {
		delta = "\n\n" + delta
	}
	t.speaking, t.heard = true, true
	t.emit(Event{Type: EventText, Text: delta})
}

func (t *turn) Entry(e store.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holdOn()
	t.heard = true
	if t.pending = append(t.pending, cleanEntry(e)); e.Type != store.EntryAgentMessage {
		t.flush()
		return
	}
	if t.speaking = false; t.reply.Len() > 0 {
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

func (t *turn) Finished() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holdOn()
}

// holdOn keeps what is pending until the next flush, however long that takes.
func (t *turn) holdOn() {
	if t.hold != nil {
		t.hold.Stop()
		t.hold = nil
	}
}

func (t *turn) flush() {
	if t.holdOn(); len(t.pending) > 0 && !t.deferred {
		t.deferred = !t.wrote(t.save())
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

// Tool puts a call to dedupe and only then to the permission policy, so that a duplicate never asks.
func (t *turn) Tool(call driver.Call) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.spec.AllowRepeats && !t.isFresh(call) || !call.Asks {
		return false
	}
	if t.spec.Permissions == agent.PolicyAllow || slices.Contains(t.spec.AllowKinds, call.Kind) {
		return true
	}
	t.noticef("permission for %q was denied (see permissions under [agents.%s] in config.toml)", cleanName(call.Name), t.spec.Name)
	return false
}

// isFresh reports whether a call is no duplicate, and stops a turn that is going round in circles.
func (t *turn) isFresh(call driver.Call) bool {
	step := fmt.Sprintf("%d.%d", t.begun.Attempts, call.Step)
	check, err := t.runner.store.CheckTool(t.saving, store.CheckToolParams{
		SessionID: t.begun.SessionID, Token: t.begun.Token, Step: step, CallID: call.ID, Tool: cleanName(call.Name),
		// A call whose arguments are unknown equals no other.
		Arguments: cleanText(cmp.Or(call.Arguments, step+" "+call.ID), store.MaxEntryBytes),
	})
	if !t.wrote(err) {
		return true
	}
	if check.Stop {
		t.stop(fmt.Errorf("the agent made the same %q call %d times in a row", cleanName(call.Name), check.Streak))
	}
	return check.Run && !check.Stop
}

// cleanEntry makes whatever an agent printed something that the store accepts.
func cleanEntry(e store.Entry) store.Entry {
	e.ID, e.Content = ulid.Make().String(), cleanText(e.Content, store.MaxEntryBytes)
	e.ToolName, e.ToolCallID = cleanName(e.ToolName), cleanText(e.ToolCallID, store.MaxFieldBytes)
	if len(e.Payload) > 0 && (len(e.Content)+len(e.Payload) > store.MaxEntryBytes || jsonio.Check(e.Payload) != nil) {
		e.Payload = nil
	}
	return e
}

func cleanText(s string, limit int) string {
	const mark = " [cut]"
	if s = strings.ToValidUTF8(s, "\uFFFD"); len(s) > limit {
		s, _ = textio.Cut(s, limit-len(mark))
		s += mark
	}
	return s
}

func cleanName(s string) string {
	return cleanText(strings.Join(strings.FieldsFunc(s, unicode.IsControl), " "), store.MaxIDBytes)
}
