package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// message is a history's unit as model APIs see it: a prompt, a summary, or a
// reply with the results of all its calls.
type message struct {
	kind  store.EntryType // EntryUserMessage, EntryCompaction or EntryAgentMessage
	time  time.Time
	text  string
	media []medium // of a prompt
	parts []*part  // of a reply
	replyUsage

	waiting  int  // calls without a result
	answered bool // a result has come, so more output starts another reply
	size     int
}

// replyUsage is the sum over a reply's entries.
type replyUsage struct {
	usage store.Usage
	// usageOf is the first entry that had any. By it, an import knows a use that its store has counted.
	usageOf store.ExportedEntry
}

func (r *replyUsage) add(other replyUsage) {
	if other.usage != (store.Usage{}) {
		r.usage, r.usageOf = addUsage(r.usage, other.usage), cmp.Or(r.usageOf, other.usageOf)
	}
}

// part is a reply's text, or one of its tool calls, or with neither a record that the encoder keeps.
type part struct {
	time   time.Time
	text   string
	call   *call
	record json.RawMessage // the entry's payload
}

type call struct {
	id, name  string
	storedID  string          // its id in the history
	arguments json.RawMessage // always an object
	output    string
	media     []medium
	record    json.RawMessage // the result's payload
	failed    bool
	time      time.Time // of the result
	reply     *message
}

func (m *message) calls() (calls []*call) {
	for _, p := range m.parts {
		if p.call != nil {
			calls = append(calls, p.call)
		}
	}
	return calls
}

// What stands in where a model API needs text and the history has none.
const (
	noResult = "No result was recorded for this call."
	noOutput = "(no output)"
	noPrompt = "(The conversation begins with your message.)"
)

// maxWaiting bounds the bytes held back while a call waits for its result.
const maxWaiting = 16 << 20

// pairer turns entries into messages that a model API accepts. Thinking is
// left out, since it is valid only with the signature of the provider and
// request that produced it.
type pairer struct {
	emit    func(*message) error
	started bool // a prompt or summary has gone before
	queue   []*message
	size    int
	open    map[string][]*call // by the id in the history, oldest first
	usedIDs map[uint64]struct{}
	renamed int
	// unplaced waits for a reply: Copilot CLI, for one, reports usage before it.
	unplaced replyUsage

	// keeps, if set, chooses the entries of type other that are written.
	keeps func(store.Entry) bool
	// leftOut counts every medium, as only the encoder knows which it writes.
	leftOut store.LeftOut
}

func newPairer(emit func(*message) error) *pairer {
	return &pairer{emit: emit, open: map[string][]*call{}, usedIDs: map[uint64]struct{}{}}
}

func (p *pairer) add(e store.Entry) error {
	if e.Type == store.EntryUserMessage {
		e.Content = ModelText(e)
	}
	text := cleanText(e.Content)
	if text == "" && e.Type == store.EntryUserMessage && len(mediaIn(e)) > 0 {
		text = "[image]"
	}
	var m *message
	switch {
	case e.Type == store.EntryThinking, e.Type == store.EntryOther && isEncrypted(e):
		p.leftOut.Thinking++
	case e.Type == store.EntryOther:
		p.leftOut.Images += int64(len(mediaIn(e)))
		if p.keeps != nil && p.started && p.keeps(e) {
			m = p.reply(e.Time)
			m.parts = append(m.parts, &part{time: e.Time, record: e.Payload})
		}
	case e.Type == store.EntryToolCall:
		m = p.reply(e.Time)
		c := &call{
			id: p.callID(e.ToolCallID), storedID: e.ToolCallID, name: identifier(e.ToolName, "tool"), arguments: cleanArguments(text),
			output: noResult, failed: true, time: e.Time, reply: m,
		}
		m.parts = append(m.parts, &part{time: e.Time, call: c, record: e.Payload})
		m.waiting++
		p.await(e.ToolCallID, c)
	case e.Type == store.EntryToolResult:
		m = p.answer(e, text)
		if m == nil {
			p.leftOut.ToolCalls++
		}
		p.placeMedia(mediaIn(e))
	case text == "":
	case e.Type == store.EntryAgentMessage:
		m = p.reply(e.Time)
		m.parts = append(m.parts, &part{time: e.Time, text: text, record: e.Payload})
	case e.Type == store.EntryUserMessage, e.Type == store.EntryCompaction:
		m = &message{kind: e.Type, time: e.Time, text: text}
		if e.Type == store.EntryUserMessage {
			m.media = p.placeMedia(mediaIn(e))
		}
		p.queue, p.started = append(p.queue, m), true
	}
	if m != nil {
		const overhead = 256
		size := len(text) + len(e.Payload) + overhead
		m.size, p.size = m.size+size, p.size+size
	}
	p.placeUsage(e)
	// The last message stays, because a reply may grow.
	for p.size > maxWaiting || len(p.queue) > 1 && p.queue[0].waiting == 0 {
		if err := p.pop(); err != nil {
			return err
		}
	}
	return nil
}

// isEncrypted reports whether a record has content that only its provider can read.
func isEncrypted(e store.Entry) bool { return bytes.Contains(e.Payload, []byte(`"encrypted_content"`)) }

// placeUsage gives an entry's usage to the reply that is being written, or else to the next.
func (p *pairer) placeUsage(e store.Entry) {
	p.unplaced.add(replyUsage{e.Usage, store.ExportedEntry{ID: e.ID, Time: e.Time.UTC()}})
	if n := len(p.queue); n > 0 && p.queue[n-1].kind == store.EntryAgentMessage {
		p.queue[n-1].add(p.unplaced)
		p.unplaced = replyUsage{}
	}
}

// reply returns the reply that the agent's next output belongs to.
func (p *pairer) reply(t time.Time) *message {
	if !p.started {
		p.queue, p.started = append(p.queue, &message{kind: store.EntryUserMessage, time: t, text: noPrompt}), true
	}
	if n := len(p.queue); n > 0 && p.queue[n-1].kind == store.EntryAgentMessage && !p.queue[n-1].answered {
		return p.queue[n-1]
	}
	m := &message{kind: store.EntryAgentMessage, time: t}
	p.queue = append(p.queue, m)
	return m
}

// await notes that c needs a result. Some hosts number calls anew in each
// reply, so an earlier reply's call with this id will never get one.
func (p *pairer) await(id string, c *call) {
	if earlier := p.open[id]; len(earlier) > 0 && earlier[0].reply != c.reply {
		earlier[0].reply.waiting -= len(earlier)
		delete(p.open, id)
	}
	p.open[id] = append(p.open[id], c)
}

// answer gives a result to its call, and returns that call's reply: nil for an orphan.
func (p *pairer) answer(e store.Entry, text string) *message {
	calls := p.open[e.ToolCallID]
	if len(calls) == 0 {
		return nil
	}
	p.open[e.ToolCallID] = calls[1:]
	if len(calls) == 1 {
		delete(p.open, e.ToolCallID)
	}
	c := calls[0]
	if c.reply.parts == nil {
		return nil // it has been written, closed
	}
	c.output, c.failed, c.time = cmp.Or(text, noOutput), e.ToolStatus == store.ToolError, e.Time
	c.record, c.media = e.Payload, slices.DeleteFunc(mediaIn(e), func(m medium) bool { return m.callID != "" })
	c.reply.waiting--
	c.reply.answered = true
	return c.reply
}

// placeMedia gives each medium that names a call to that call, and returns the rest.
// Only the last entry of a record has its payload, and so the media of all its results.
func (p *pairer) placeMedia(media []medium) (rest []medium) {
	for _, m := range media {
		if m.callID == "" {
			rest = append(rest, m)
		} else if c := p.queuedCall(m.callID); c != nil {
			c.media = append(c.media, m)
		}
	}
	return rest
}

func (p *pairer) queuedCall(storedID string) *call {
	for _, m := range slices.Backward(p.queue) {
		for _, c := range m.calls() {
			if c.storedID == storedID {
				return c
			}
		}
	}
	return nil
}

func (p *pairer) pop() error {
	m := p.queue[0]
	p.queue[0], p.queue, p.size = nil, p.queue[1:], p.size-m.size
	err := p.emit(m)
	p.leftOut.Images += int64(max(len(m.media), countPlaceholders(m.text)))
	for _, c := range m.calls() {
		p.leftOut.Images += int64(max(len(c.media), countPlaceholders(c.output)))
		c.arguments = nil // an unanswered call stays in p.open
	}
	m.parts = nil
	return err
}

func (p *pairer) close() error {
	for len(p.queue) > 0 {
		if err := p.pop(); err != nil {
			return err
		}
	}
	return nil
}

// callID returns an id that every provider accepts and no other call has.
func (p *pairer) callID(id string) string {
	id = identifier(id, "call")
	for stem := id[:min(len(id), 48)]; ; {
		if _, used := p.usedIDs[hash(id)]; !used {
			p.usedIDs[hash(id)] = struct{}{}
			return id
		}
		p.renamed++
		id = stem + "_" + strconv.Itoa(p.renamed)
	}
}

var hashSeed = maphash.MakeSeed()

// hash stands in for a string in sets that grow with a transcript.
func hash(s string) uint64 { return maphash.String(hashSeed, s) }

// identifier fits s to [A-Za-z0-9_-]{1,64}.
func identifier(s, fallback string) string {
	s = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, s)
	return cmp.Or(s[:min(len(s), 64)], fallback)
}

// cleanText drops NUL characters, and makes blank text empty.
func cleanText(s string) string {
	s = strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "")
	if strings.TrimSpace(s) == "" {
		return ""
	}
	return s
}

// cleanArguments returns a JSON object: s if it is one, else one that holds s.
func cleanArguments(s string) json.RawMessage {
	raw := bytes.TrimSpace([]byte(s))
	switch {
	case len(raw) == 0:
		return json.RawMessage("{}")
	case raw[0] != '{' || jsonio.Check(raw) != nil:
		return marshal(map[string]string{"input": s})
	}
	return cleanEscapes(raw)
}

// cleanEscapes drops \u0000 from valid JSON, and replaces half of a surrogate pair.
func cleanEscapes(raw []byte) []byte {
	unit := func(b []byte) uint64 {
		if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
			return ' '
		}
		n, _ := strconv.ParseUint(string(b[2:6]), 16, 16)
		return n
	}
	const high, low = 0xd800 >> 10, 0xdc00 >> 10
	out := make([]byte, 0, len(raw))
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(out, raw...)
		}
		out, raw = append(out, raw[:i]...), raw[i:]
		switch u := unit(raw); {
		case u == 0:
			raw = raw[6:]
		case u>>10 == high && unit(raw[6:])>>10 == low:
			out, raw = append(out, raw[:12]...), raw[12:]
		case u>>10 == high || u>>10 == low:
			out, raw = append(out, `\ufffd`...), raw[6:]
		default:
			out, raw = append(out, raw[:2]...), raw[2:]
		}
	}
}

// marshal encodes a value of a type that cannot fail to encode.
func marshal(v any) json.RawMessage {
	var b bytes.Buffer
	_ = jsonio.Encode(&b, v)
	return bytes.TrimSpace(b.Bytes())
}

func addUsage(a, b store.Usage) store.Usage {
	return store.Usage{
		InputTokens:      a.InputTokens + b.InputTokens,
		OutputTokens:     a.OutputTokens + b.OutputTokens,
		CacheReadTokens:  a.CacheReadTokens + b.CacheReadTokens,
		CacheWriteTokens: a.CacheWriteTokens + b.CacheWriteTokens,
		CostUSD:          a.CostUSD + b.CostUSD,
	}
}
