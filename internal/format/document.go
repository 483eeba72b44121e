package format

import (
	"bytes"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/store"
)

// maxDocumentBytes bounds a session that is one JSON document, which is read whole.
const maxDocumentBytes = 256 << 20

// document is a session that is one JSON object, with a list of messages in it.
type document struct {
	header   fields // all but the messages
	messages []record
	// repaired is the fault in its JSON that was repaired, if any.
	repaired error
}

func (in *Input) readDocument(name string) (document, error) {
	data, err := in.readWhole(name, maxDocumentBytes)
	if err != nil {
		return document{}, err
	}
	var doc document
	doc.repaired = jsonError(data, json.Unmarshal(data, &doc.header))
	if doc.repaired != nil {
		data = repairJSON(data)
		if json.Unmarshal(data, &doc.header) != nil {
			return doc, doc.repaired
		}
	}
	var messages []json.RawMessage
	if json.Unmarshal(doc.header["messages"], &messages) != nil {
		return doc, fault.Invalidf(`the document has no list of "messages"`)
	}
	delete(doc.header, "messages")
	line := 1
	for _, raw := range messages {
		before, _, _ := bytes.Cut(data, raw)
		line, data = line+bytes.Count(before, []byte("\n")), data[len(before):]
		doc.messages = append(doc.messages, record{line: line, raw: raw})
	}
	return doc, nil
}

// documentKind is a format's documents.
type documentKind struct {
	format Name
	// keys are near the start of one, as its program writes it.
	keys []string
	// detect and identify are given all of a document but its messages.
	detect   func(fields) bool
	identify func(*Transcript, fields)
}

// claimDocument adds a file if it is a document of the given kind, and reports whether it is.
func (in *Input) claimDocument(at location, kind documentKind) bool {
	asWritten := in.startsWithFields(at.path, kind.keys...)
	if !asWritten && !in.startsWithFields(at.path, "messages") {
		return false
	}
	doc, err := in.readDocument(at.path)
	switch {
	case err == nil && kind.detect(doc.header):
		in.addDocument(at, kind, doc)
	case err == nil || !asWritten:
		return false
	case at.named || !in.Live: // or else it is being written
		in.Refused = append(in.Refused, Refusal{at.path, err})
	}
	return true
}

func (in *Input) addDocument(at location, kind documentKind, doc document) {
	t := &Transcript{Format: kind.format, Path: at.path, Stamp: in.stampOf(at.path), in: in, scan: func(p pass) error {
		doc, err := in.readDocument(at.path)
		for _, rec := range doc.messages {
			if !p.give(rec) {
				break
			}
		}
		return err
	}}
	if doc.repaired != nil {
		t.Add(at.path, 0, Repaired, "%v", doc.repaired)
	}
	kind.identify(t, doc.header)
	in.Transcripts = append(in.Transcripts, t)
}

// give passes on a record that is not a line of a file, on one line, unless it cannot be stored.
func (p pass) give(rec record) bool {
	var line bytes.Buffer
	text := bytes.ToValidUTF8(rec.raw, []byte("\uFFFD"))
	switch {
	case len(text) > store.MaxEntryBytes:
		p.problem(rec.line, Lost, "the message is longer than %d bytes", store.MaxEntryBytes)
		return true
	case jsonio.Check(text) != nil || json.Compact(&line, text) != nil || line.Bytes()[0] != '{':
		p.problem(rec.line, Lost, "the message is not a JSON object, or is nested too deep")
		return true
	case !bytes.Equal(text, rec.raw):
		p.problem(rec.line, Repaired, "bytes that are not UTF-8 were replaced (if the file is in another encoding, convert it to UTF-8)")
	}
	return p.yield(record{line: rec.line, raw: line.Bytes()})
}

// startsWithFields reports whether a file is one JSON object, and not JSON Lines, and has the given names near its start.
func (in *Input) startsWithFields(name string, keys ...string) bool {
	head := bytes.TrimSpace(in.firstText(name, 4<<10))
	if first, _, more := bytes.Cut(head, []byte("\n")); more && isObject(first) {
		return false
	}
	for _, key := range keys {
		if !bytes.Contains(head, []byte(`"`+key+`"`)) {
			return false
		}
	}
	return bytes.HasPrefix(head, []byte("{"))
}
