package format

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/stemma-store/stemma/store"
)

// Kandev is the format of kandev's histories.
const Kandev Name = "kandev"

func kandevFormat() Format {
	return Format{
		Name: Kandev, Program: "kandev", keepsOperations: true,
		Paths: func(env Env) []string {
			return []string{filepath.Join(env.dir("KANDEV_HOME_DIR", ".kandev"), "sessions")}
		},
		detect: func(f fields) bool {
			return isKandevType(store.EntryType(f.kind())) && (f.has("session_id") || f.has("timestamp"))
		},
		identify: identifyKandev,
		codec:    func(*Transcript) codec { return codec{keys: []string{"type", "session_id"}, decoder: kandevDecoder} },
		encoder:  func(o *output) encoder { return kandevEncoder{o} },
	}
}

type kandevRecord struct {
	Timestamp   stamp           `json:"timestamp"`
	Type        store.EntryType `json:"type"`
	Role        string          `json:"role"`
	Content     blocks          `json:"content"`
	ToolName    string          `json:"tool_name"`
	ToolCallID  string          `json:"tool_call_id"`
	ToolStatus  string          `json:"tool_status"`
	OperationID string          `json:"operation_id"`
	SessionID   string          `json:"session_id"`
}

func isKandevType(t store.EntryType) bool {
	return t == store.EntryUserMessage || t == store.EntryAgentMessage || t == store.EntryToolCall || t == store.EntryToolResult
}

// kandevDecoder reads the file's first session. kandev gives team/a and team_a
// the same file, so the records of any other are set aside for Input.Strays.
func kandevDecoder(r *reader) func(record) {
	own := ""
	return func(rec record) {
		var l kandevRecord
		bad := unmarshal(rec.raw, &l)
		if own = cmp.Or(own, l.SessionID); l.SessionID != "" && l.SessionID != own {
			r.Records--
			if r.passes == 1 {
				r.err = cmp.Or(r.err, r.in.strays.add(r.Transcript, l.SessionID, l.Timestamp, rec.raw))
			}
			return
		}
		e := store.Entry{
			Type: l.Type, Role: l.Role, Content: l.Content.text(),
			ToolName: l.ToolName, ToolCallID: l.ToolCallID, ToolStatus: l.ToolStatus, OperationID: l.OperationID,
		}
		if !isKandevType(e.Type) {
			r.unknown(rec, "type", string(e.Type))
			e.Type = store.EntryOther
		}
		r.emit(rec, decoded{parent: r.tip, time: l.Timestamp, entries: []store.Entry{e}, badField: bad})
	}
}

func identifyKandev(t *Transcript, head []record) error {
	for _, rec := range head {
		var l kandevRecord
		unmarshal(rec.raw, &l)
		if l.SessionID != "" {
			t.ID = l.SessionID
			break
		}
	}
	return nil
}

// strays holds, in a temporary file, the records found in another session's
// file. So a file is read once, however many sessions it holds.
type strays struct {
	file     *os.File
	unlinked bool
	size     int64
	sessions []*Transcript
	spans    map[string]*[]span
}

type span struct{ offset, length int64 }

func (s *strays) add(from *Transcript, id string, at stamp, raw []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "stemma-import-"); err != nil {
			return err
		}
		s.unlinked = os.Remove(s.file.Name()) == nil // so that a kill leaves nothing; Windows refuses
	}
	if s.spans == nil {
		s.spans = map[string]*[]span{}
	}
	spans := s.spans[id]
	if spans == nil {
		spans = new([]span)
		s.spans[id] = spans
		s.sessions = append(s.sessions, &Transcript{
			Header: Header{ID: id, Created: cmp.Or(at.Time, from.Created)}, Format: Kandev, Path: from.Path, in: from.in,
			open: func() (io.ReadCloser, error) { return s.open(*spans), nil },
		})
	}
	n, err := s.file.Write(append(raw, '\n'))
	if last := len(*spans) - 1; last >= 0 && (*spans)[last].offset+(*spans)[last].length == s.size {
		(*spans)[last].length += int64(n)
	} else {
		*spans = append(*spans, span{s.size, int64(n)})
	}
	s.size += int64(n)
	return err
}

func (s *strays) open(spans []span) io.ReadCloser {
	readers := make([]io.Reader, len(spans))
	for i, span := range spans {
		readers[i] = io.NewSectionReader(s.file, span.offset, span.length)
	}
	return io.NopCloser(io.MultiReader(readers...))
}

// Strays returns the sessions met inside other sessions' files since it was last called.
func (in *Input) Strays() []*Transcript {
	sessions := in.strays.sessions
	in.strays.sessions, in.strays.spans = nil, nil
	return sessions
}

// Close removes the input's temporary file.
func (in *Input) Close() error {
	if in.strays.file == nil {
		return nil
	}
	if in.strays.unlinked {
		return in.strays.file.Close()
	}
	return cmp.Or(in.strays.file.Close(), os.Remove(in.strays.file.Name()))
}
