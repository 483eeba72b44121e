package console

import (
	"bytes"
	"encoding/json"
	"html/template"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// shownBytes is how much of an entry a page holds. The rest is a link away.
const shownBytes = 16 << 10

// shownEntry is an entry cut down to what a page shows.
type shownEntry struct {
	store.Entry
	Size int64 // of the whole content
	Cut  bool
}

func shorten(e store.Entry) shownEntry {
	content, cut := textio.Cut(e.Content, shownBytes)
	size := int64(len(e.Content))
	// Without the copy, the page would keep all of the content in memory.
	e.Content, e.Payload = strings.Clone(textio.Escape(content)), nil
	return shownEntry{e, size, cut}
}

// Markdown is the content as prose.
func (e *shownEntry) Markdown() template.HTML { return renderMarkdown(e.Content) }

// Text is the content as it is, except that a call's JSON is indented.
func (e *shownEntry) Text() string {
	const maxBrackets = 200 // indentation is quadratic in the depth
	var out bytes.Buffer
	if e.Type != store.EntryToolCall || strings.Count(e.Content, "[")+strings.Count(e.Content, "{") > maxBrackets ||
		json.Indent(&out, []byte(e.Content), "", "  ") != nil {
		return e.Content
	}
	return out.String()
}

// Preview is one line for a folded entry. For a call, it is the first text among the arguments.
func (e *shownEntry) Preview() string {
	if e.Type == store.EntryToolCall {
		arguments := json.NewDecoder(strings.NewReader(e.Content))
		if open, _ := arguments.Token(); open == json.Delim('{') {
			var value any
			for _, err := arguments.Token(); err == nil && arguments.Decode(&value) == nil; _, err = arguments.Token() {
				if text, ok := value.(string); ok {
					return line(160, text)
				}
			}
		}
	}
	return line(160, e.Content)
}

// block is an entry as a transcript shows it. A tool call has its result with it.
type block struct {
	shownEntry
	SessionID string
	Label     string
	Result    *shownEntry
	// Folded marks what is not a message, such as a tool call.
	Folded bool
	// Target marks the entry that a link pointed at, and Boundary the last one that a fork inherited.
	Target, Boundary bool
}

// Failed reports whether the block is a tool call that failed.
func (b *block) Failed() bool {
	return b.ToolStatus == store.ToolError || b.Result != nil && b.Result.ToolStatus == store.ToolError
}

// Took is the time from a call to its result, if that is long enough to tell.
func (b *block) Took() time.Duration {
	if b.Result == nil {
		return 0
	}
	return max(0, b.Result.Time.Sub(b.Time).Round(100*time.Millisecond))
}

func blocksOf(session store.Session, entries []shownEntry, target string) (blocks []block) {
	unanswered := map[string]int{} // the blocks of calls, by call id
	for i, e := range entries {
		at, answers := unanswered[e.ToolCallID]
		if e.Type == store.EntryToolResult && answers {
			blocks[at].Result = &entries[i]
			delete(unanswered, e.ToolCallID)
		} else {
			at = len(blocks)
			spoken := e.Type == store.EntryUserMessage || e.Type == store.EntryAgentMessage || e.Type == store.EntryCompaction
			blocks = append(blocks, block{shownEntry: e, SessionID: session.ID, Label: format.Label(e.Type), Folded: !spoken || e.Content == ""})
		}
		if e.Type == store.EntryToolCall && e.ToolCallID != "" {
			unanswered[e.ToolCallID] = at
		}
		blocks[at].Target = blocks[at].Target || e.ID == target
		if e.Inherited && e.Seq == session.InheritedEntries {
			blocks[len(blocks)-1].Boundary = true
			clear(unanswered) // so that nothing of the fork's own shows above the line
		}
	}
	return blocks
}
