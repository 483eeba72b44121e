package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// Source is the agent's transcript that a [Bundle] is being read from. It lets
// [Store.Import] follow the transcript as it grows. Package transcript fills it in.
//
// A record of the transcript is a run of entries. The last has the record's id,
// and the record as its payload; the others have that id and ".part1", ".part2"
// and so on. A record that is stored stays as it is, even if it now makes other entries.
type Source struct {
	// Format is the name of the transcript's format.
	Format string
	// Path is the transcript's file, if it has one.
	Path string
	// InPlace is set if the agent changes a message after it has written it.
	// Such a change becomes a branch.
	InPlace bool
	// Bind gives a new session a binding of its Agent to its id.
	Bind bool
	// Resume, if set, is told where the last import of this Path ended, and given
	// a way to ask whether an entry had been read by then. It reports whether
	// the bundle's Entries will start from there.
	Resume func(last SourcePosition, stored func(entryID string) bool) bool
	// Call, if set, identifies the usage of the entry that was just yielded.
	Call func() ModelCall

	// The rest is used once the bundle's Entries have ended.

	// End is where the reading ended.
	End SourcePosition
	// OmitIfEmpty makes no session of a transcript that has no entry and no child.
	OmitIfEmpty bool
	// Records counts those that were read this time.
	Records int
	// PastTitles are all that the transcript has had. A session's title that is
	// among them was not set in this store.
	PastTitles []string
}

// SourcePosition is how far a transcript has been read. It is stored, and must
// hold no text of the conversation.
type SourcePosition struct {
	// Stamp differs whenever the transcript does. It is empty if there is no telling.
	Stamp string
	// Size is the length of its file.
	Size int64
	// Cursor is what the format's reader needs to go on, or nil if it cannot.
	Cursor json.RawMessage
}

// ModelCall identifies a call to a model, of which several transcripts may hold copies.
type ModelCall struct {
	// Key is the same in every copy. It is empty if there is none.
	Key string
	// Copied is set if the transcript says that another session made the call.
	Copied bool
	// Model is the one that was called, if the transcript has said.
	Model string
	// ExportedFrom is set if Stemma wrote the transcript, and names the entry that had the usage.
	ExportedFrom ExportedEntry
}

// ExportedEntry names an entry in any store, where its id alone may be that of several.
type ExportedEntry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
}

// ImportedSource is a file as the last import of it found it.
type ImportedSource struct {
	// SessionID is the session that it went into.
	SessionID string
	// Format, Path and Stamp are as its [Source] gave them.
	Format, Path, Stamp string
	// Records have been read from it, and have made Entries.
	Records, Entries int
}

// CurrentSources returns the native ids of the transcripts that, when they were
// last imported, ended where the session's history now ends. The newest is first.
// One that may still hold a secret which was redacted here is left out.
func (s *Store) CurrentSources(ctx context.Context, sessionID string) ([]string, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]string, error) {
		session, err := findSession(tx, sessionID)
		if err != nil {
			return nil, err
		}
		head, err := nodeAt(tx, session.Head)
		if err != nil {
			return nil, err
		}
		redactedAt, err := lastRedactionIn(tx, session.PK)
		if err != nil {
			return nil, err
		}
		return sqlite.Select[string](tx, `
			SELECT native_id FROM sources LEFT JOIN native_sessions n USING (session, native_id)
			WHERE session = ? AND head_id = ? AND native_id <> '' AND coalesce(n.started_at, 0) >= ?
			ORDER BY sources.pk DESC`, session.PK, head.ID, redactedAt)
	})
}

// lastRedactionIn returns when an entry of a session's tree was last redacted, in nanoseconds, or else 0.
func lastRedactionIn(tx *sqlite.Tx, session int64) (int64, error) {
	redactions, err := sqlite.Select[struct {
		Name       string
		RedactedAt int64
	}](tx, `SELECT name, redacted_at FROM redactions WHERE session_id = '' AND kind IN ('content', 'payload', 'author') ORDER BY redacted_at DESC`)
	if err != nil {
		return 0, err
	}
	for _, r := range redactions {
		_, found, err := lookUpEntry(tx, session, r.Name)
		if err != nil || found {
			return r.RedactedAt, err
		}
	}
	return 0, nil
}

// ImportedSources returns the sources whose paths start with prefix, in order
// of path, so that a caller can leave unopened the files that have not changed.
func (s *Store) ImportedSources(ctx context.Context, prefix string) ([]ImportedSource, error) {
	return read(ctx, s, func(tx *sqlite.Tx) ([]ImportedSource, error) {
		return sqlite.Select[ImportedSource](tx, `
			SELECT s.id AS session_id, format, path, stamp, records, entries
			FROM sources JOIN sessions s ON s.pk = sources.session
			WHERE path >= ?1 AND path < ?1 || char(0x10FFFF)
			ORDER BY path, sources.pk`, prefix)
	})
}
