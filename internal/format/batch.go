package format

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/stemma-store/stemma/store"
)

// batch is a reading of the records that the Claude Agent SDK has just sent.
// Unlike a file's, it keeps every record in its order, and never goes back to
// earlier ones: it asks the store where they are.
type batch struct {
	store.LogEnd
	turn  int            // the prompts and changes of branch so far
	turns map[string]int // that count at each record
	moved bool           // to another branch, so that the store no longer knows which is the history
	// opening has the records from which the next message, by their links, is a prompt.
	opening map[string]bool
}

// DecodeBatch turns records of the Claude Agent SDK into the entries that follow
// a log's end. It leaves out only those whose uuid the log or the batch has already.
func DecodeBatch(key store.RecordKey, end store.LogEnd, records []json.RawMessage) store.DecodedRecords {
	t := &Transcript{Format: Claude, Header: Header{ID: key.NativeID}}
	if key.Subpath != "" {
		t.Owner = key.NativeID
	}
	out := store.DecodedRecords{Format: string(Claude), Agent: claudeFormat().Agent, Calls: map[string]store.ModelCall{}}
	r := newReader(t, func(e store.Entry, _ error) bool {
		out.Entries = append(out.Entries, e)
		if t.Use != (Use{}) {
			out.Calls[e.ID] = store.ModelCall(t.Use)
		}
		return true
	})
	c := newClaudeReader(r)
	r.decoder, r.batch = c.decoder(), &batch{LogEnd: end, turns: map[string]int{}, opening: map[string]bool{}}
	t.resumed = &resumption{stored: end.Has}
	if json.Unmarshal(end.Decoder, &t.resumed.checkpoint) != nil || t.resumed.Version != checkpointVersion {
		t.resumed.checkpoint = checkpoint{}
	}
	t.resumed.Tip = end.HeadID
	r.restore()

	for _, l := range r.batch.parse(records) {
		if l.UUID != "" {
			out.Named = append(out.Named, l.UUID)
		}
		c.decodeParsed(l)
	}
	c.finish()
	r.fitHeader()
	out.Title, out.Model, out.CWD, out.ForkedFrom, out.ForkedAt = t.Title, t.Model, t.Cwd, fitName(t.ForkedFrom), t.ForkedAt
	out.Decoder = r.checkpoint()
	return out
}

// parse returns the records that are new.
func (b *batch) parse(records []json.RawMessage) (fresh []*claudeParsed) {
	seen := map[string]bool{}
	for i, raw := range records {
		l := parseClaude(record{line: i + 1, raw: raw})
		l.UUID, l.Parent = batchID(l.UUID), batchID(l.Parent)
		if l.UUID == "" || !seen[l.UUID] && !b.Has(l.UUID) {
			fresh, seen[l.UUID] = append(fresh, l), true
		}
	}
	for _, l := range slices.Backward(fresh) {
		isResult := slices.ContainsFunc(l.Message.Content, func(b block) bool { return b.Type == "tool_result" })
		isPrompt := l.Type == "user" && !l.IsMeta && !l.IsSummary
		isReply := l.Type == "assistant" && !l.isSynthetic()
		if l.Parent != "" && !isResult && !isReply && (isPrompt || b.opening[l.UUID]) {
			b.opening[l.Parent] = true
		}
	}
	return fresh
}

var plainID = regexp.MustCompile(`^[\w-]{0,128}$`)

// batchID returns the entry id for a uuid. No two uuids share one, and none has one that a reader makes up.
func batchID(uuid string) string {
	if plainID.MatchString(uuid) && !hasAnyPrefix(uuid, recordPrefix) {
		return uuid
	}
	return UUID("record " + uuid)
}

// place returns the entry that a record goes under: the last one, unless the SDK
// has taken turns back or gone over to another branch. Its parent is then always
// above it, so that the history alone, which is all that a fork has, can be resumed.
func (b *batch) place(l *claudeParsed, entries []store.Entry, tip string) string {
	isPrompt := slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Type == store.EntryUserMessage })
	isMessage := slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Type != store.EntryOther })
	opens := isPrompt && !l.isQueuedPrompt() || !isMessage && b.opening[l.UUID]
	at := b.locate(l.Parent)
	moves := at == store.LogEarlierTurn && opens || at == store.LogOtherBranch && !b.moved
	if moves || isPrompt {
		b.turn++
	}
	b.turns[l.UUID] = b.turn
	if !moves {
		return tip
	}
	b.moved = true
	return l.Parent
}

func (b *batch) locate(id string) store.LogPlace {
	turn, inBatch := b.turns[id]
	at := store.LogLastTurn
	switch {
	case id == "":
		return store.LogAbsent
	case !inBatch:
		at = b.Locate(id)
	}
	if at == store.LogLastTurn && turn < b.turn {
		return store.LogEarlierTurn
	}
	return at
}
