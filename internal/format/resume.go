package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"time"
)

// ErrReadAgain is yielded by Entries when a reading that was resumed needs the
// records before it. The next reading is from the start.
var ErrReadAgain = errors.New("the transcript has to be read from its start")

// checkpointVersion goes up whenever a decoder's state changes its meaning.
const checkpointVersion = 1

// checkpoint is the content of [Transcript.Next]. It holds no text of the
// conversation and no hash of any, since redaction could not reach either.
type checkpoint struct {
	Version int  `json:"version"`
	Format  Name `json:"format"`

	// The last record, by which the file is known again.
	Last     extent    `json:"last"`
	LastID   string    `json:"last_id,omitempty"`
	LastTime time.Time `json:"last_time,omitzero"`

	Emitted    int                 `json:"emitted"`
	Tip        string              `json:"tip"`
	Head       string              `json:"head"`
	Now        time.Time           `json:"now"`
	Updated    time.Time           `json:"updated,omitzero"`
	Model      string              `json:"model,omitempty"`
	Understood bool                `json:"understood"`
	Calls      map[string]openCall `json:"calls,omitempty"`
	Decoder    json.RawMessage     `json:"decoder"`
}

// resumption is a reading that goes on from a checkpoint.
type resumption struct {
	checkpoint
	last   record
	stored func(entryID string) bool
}

// Resume makes Entries start after the records of an earlier reading, whose Next
// is given. stored reports whether that reading or one before it yielded an
// entry. Records and Problems then count only what is new, and the header has
// only what Find and the new records give it.
//
// Resume returns false, and changes nothing, if the file is not the one that was read.
func (t *Transcript) Resume(next json.RawMessage, stored func(entryID string) bool) bool {
	var c checkpoint
	if json.Unmarshal(next, &c) != nil || c.Version != checkpointVersion || c.Format != t.Format || t.scan == nil {
		return false
	}
	last, ok := t.recordAt(c.Last)
	if !ok || Lookup(t.Format).codec(t).idOf(last) != c.LastID || !timeOf(last).Equal(c.LastTime) {
		return false
	}
	t.resumed = &resumption{c, last, stored}
	return true
}

// recordAt reads one line again. It fails if the file has changed there, and
// if offsets in its text are not those of the file, as when it is compressed.
func (t *Transcript) recordAt(at extent) (record, bool) {
	f, err := t.in.openRegular(t.Path)
	if err != nil {
		return record{}, false
	}
	defer f.Close()
	file, ok := f.(io.ReaderAt)
	if !ok || at.Start < 0 || at.End <= at.Start {
		return record{}, false
	}
	line, err := io.ReadAll(io.NewSectionReader(file, at.Start, at.End-at.Start))
	raw := bytes.TrimSpace(line)
	return record{raw: raw, at: at}, err == nil && int64(len(line)) == at.End-at.Start && len(raw) > 0 && isObject(raw)
}

func (c codec) idOf(rec record) string {
	if c.idKey == "" {
		return ""
	}
	return fitName(rawText(fieldsOf(rec.raw)[c.idKey]))
}

// save sets Next, if the reading has ended at a place from which another can go on.
func (r *reader) save() {
	if r.state == nil || r.last.at.End == 0 || r.emitted == 0 {
		return
	}
	r.Next = r.checkpoint()
}

// checkpoint returns what a later reading needs, or nil if that is too large to keep.
func (r *reader) checkpoint() json.RawMessage {
	const recentRecords, maxBytes = 64, 32 << 10
	maps.DeleteFunc(r.calls, func(_ string, c openCall) bool { return c.Record < r.emitted-recentRecords })
	next := marshal(checkpoint{
		Version: checkpointVersion, Format: r.Format, Last: r.last.at, LastID: r.codec.idOf(r.last), LastTime: timeOf(r.last),
		Emitted: r.emitted, Tip: r.tip, Head: r.Head, Now: r.now, Updated: r.Updated, Model: r.lastModel(), Understood: r.understood,
		Calls: r.calls, Decoder: marshal(r.state),
	})
	if len(next) > maxBytes {
		return nil
	}
	return next
}

func (r *reader) restore() {
	c := r.resumed
	r.last, r.emitted, r.tip, r.Head, r.now, r.understood = c.last, c.Emitted, c.Tip, c.Head, c.Now, c.Understood
	if c.Updated.After(r.Updated) {
		r.Updated = c.Updated
	}
	maps.Copy(r.calls, c.Calls)
	if json.Unmarshal(c.Decoder, r.state) != nil {
		r.needsAll()
	}
}

// lastModel returns the model that the records last named, in this reading or an earlier one.
func (r *reader) lastModel() string {
	if r.Model == "" && r.resumed != nil {
		return r.resumed.Model
	}
	return fitName(r.Model)
}

// readBefore reports whether a record lies before the place where this reading began.
func (r *reader) readBefore(id string) bool {
	return r.resumed != nil && id != "" && r.resumed.stored(fitName(id))
}

// needsAll is called where decoding depends on more of the earlier records than
// a checkpoint holds. If the reading was resumed, it ends it and returns true.
// A batch cannot be read again, and does without.
func (r *reader) needsAll() bool {
	if r.resumed == nil || r.batch != nil {
		return false
	}
	r.fail(ErrReadAgain)
	return true
}
