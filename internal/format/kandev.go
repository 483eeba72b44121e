package format

import (
	"cmp"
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
func kandevDecoder(r *reader) decoder {
	var state struct{ Session string }
	return decoder{state: &state, decode: func(rec record) {
		var l kandevRecord
		bad := unmarshal(rec.raw, &l)
		state.Session = cmp.Or(state.Session, l.SessionID)
		if l.SessionID != "" && l.SessionID != state.Session {
			r.setStrayAside(rec, &l)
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
		r.emit(rec, decoded{parent: r.tip, time: l.Timestamp, entries: []store.Entry{e}, flaws: bad})
	}}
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

// strays are the sessions found in other sessions' files. So a file is read
// once, however many sessions it holds.
type strays struct {
	sessions []*Transcript
	records  map[string]*spooled
}

func (r *reader) setStrayAside(rec record, l *kandevRecord) {
	r.Records--
	r.Stamp = "" // the file is not done until every session in it is, so it is always read
	if r.needsAll() || r.passes > 1 {
		return
	}
	s := &r.in.strays
	if s.records[l.SessionID] == nil {
		if s.records == nil {
			s.records = map[string]*spooled{}
		}
		var t *Transcript
		t, s.records[l.SessionID] = r.nested(l.SessionID, l.Timestamp)
		s.sessions = append(s.sessions, t)
	}
	r.fail(s.records[l.SessionID].add(rec))
}

// Strays returns the sessions met inside other sessions' files since it was last called.
func (in *Input) Strays() []*Transcript {
	sessions := in.strays.sessions
	in.strays = strays{}
	return sessions
}
