package format

import (
	"cmp"

	"github.com/stemma-store/stemma/internal/tempfile"
)

// spool is a temporary file, for what is needed again later and may not fit in memory.
type spool struct {
	file *tempfile.File
	size int64
}

// span is a place in a spool.
type span struct {
	offset int64
	length int
}

func (s *spool) write(data []byte) (span, error) {
	if s.file == nil {
		f, err := tempfile.Create("")
		if err != nil {
			return span{}, err
		}
		s.file = f
	}
	at := span{s.size, len(data)}
	s.size += int64(len(data))
	_, err := s.file.WriteAt(data, at.offset)
	return at, err
}

func (s *spool) read(at span) ([]byte, error) {
	data := make([]byte, at.length)
	_, err := s.file.ReadAt(data, at.offset)
	return data, err
}

// Close removes the input's temporary file.
func (in *Input) Close() {
	if in.spool.file != nil {
		in.spool.file.Close()
	}
	in.spool = spool{}
}

// spooled are the records of a session that lies inside another's file.
type spooled struct {
	spool   *spool
	records []spooledRecord
}

type spooledRecord struct {
	line int
	span
}

func (s *spooled) add(rec record) error {
	at, err := s.spool.write(rec.raw)
	s.records = append(s.records, spooledRecord{rec.line, at})
	return err
}

func (s *spooled) scan(p pass) error {
	for _, rec := range s.records {
		raw, err := s.spool.read(rec.span)
		if err != nil || !p.yield(record{line: rec.line, raw: raw}) {
			return err
		}
	}
	return nil
}

// nested returns a session inside the file that is being read, and the place for its records.
func (r *reader) nested(id string, start stamp) (*Transcript, *spooled) {
	records := &spooled{spool: &r.in.spool}
	return &Transcript{
		Header: Header{ID: id, Created: cmp.Or(start.Time, r.now)}, Format: r.Format, Path: r.Path, Stamp: r.Stamp,
		in: r.in, scan: records.scan, copiedBefore: r.copiedBefore,
	}, records
}

// inlineAgent is a sub-agent whose records are in its owner's file.
type inlineAgent struct {
	*Transcript
	records *spooled
}

// addInlineAgent starts a child. Its id has the owner's in it, because a copy of a session has the same sub-agents.
func (r *reader) addInlineAgent(name string, start stamp) *inlineAgent {
	child, records := r.nested(r.ID+"/"+fitName(name), start)
	child.Owner, child.Cwd = r.ID, r.Cwd
	r.Children = append(r.Children, child)
	return &inlineAgent{child, records}
}
