package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// MaxRecordPathBytes is the limit on a [RecordKey]'s project and subpath.
const MaxRecordPathBytes = 4096

// RecordKey is an SDK's name for a record log: the transcript of one of its
// sessions, which it keeps in the store. Package transcript writes and reads the records.
type RecordKey struct {
	Project string `json:"project"`
	// NativeID is the SDK's id for the session.
	NativeID string `json:"native_id"`
	// Subpath names a sub-agent's log, which is a child session. It is empty for the main log.
	Subpath string `json:"subpath,omitempty"`
}

func (k RecordKey) check() error {
	if k.Project == "" {
		return fault.Invalidf("project is empty")
	}
	return cmp.Or(checkString("project", k.Project, MaxRecordPathBytes), checkID("native_id", k.NativeID),
		checkString("subpath", k.Subpath, MaxRecordPathBytes))
}

func (k RecordKey) main() RecordKey { return RecordKey{Project: k.Project, NativeID: k.NativeID} }

func (k RecordKey) errMissing() error {
	if k.Subpath != "" {
		return fault.NotFoundf("project %.600q has no records of %q under %.600q", k.Project, k.NativeID, k.Subpath)
	}
	return fault.NotFoundf("project %.600q has no records of %q", k.Project, k.NativeID)
}

// recordLog is a row of record_logs, with its session. One that was not found has no PK.
type recordLog struct {
	sessionState
	ModifiedAt time.Time // zero while only a subpath has been written
	Copying    bool
	Decoder    json.RawMessage
}

func lookUpLog(tx *sqlite.Tx, key RecordKey) (recordLog, error) {
	log, found, err := sqlite.Get[recordLog](tx, `
		SELECT s.id, modified_at, copying, decoder FROM record_logs l JOIN sessions s ON s.pk = l.session
		WHERE project = ? AND native_id = ? AND subpath = ?`, key.Project, key.NativeID, key.Subpath)
	if err != nil || !found {
		return recordLog{}, err
	}
	log.sessionState, found, err = lookUpSession(tx, log.ID)
	if !found {
		return recordLog{}, err
	}
	return log, nil
}

func findLog(tx *sqlite.Tx, key RecordKey) (recordLog, error) {
	log, err := lookUpLog(tx, key)
	if err == nil && log.ModifiedAt.IsZero() {
		err = key.errMissing()
	}
	return log, err
}

// keyOfLog returns the zero key for a session that has no log.
func keyOfLog(tx *sqlite.Tx, session int64) (RecordKey, error) {
	return sqlite.Value[RecordKey](tx, `SELECT project, native_id, subpath FROM record_logs WHERE session = ?`, session)
}

// touchLog makes a log newer by at least the millisecond that SDKs count in.
func touchLog(tx *sqlite.Tx, session int64) error {
	return tx.Exec(`UPDATE record_logs SET modified_at = max(?, coalesce(modified_at, 0) + ?) WHERE session = ?`,
		tx.Now, int64(time.Millisecond), session)
}

// logSpans returns a session's log as it was when end was its last entry: all of
// it, or what follows the entry after. It reports whether the log has that entry.
// It costs one step for each branch and link that it crosses.
func logSpans(tx *sqlite.Tx, session int64, end, after place) (spans []span, found bool, _ error) {
	for end.Seq > 0 && !found {
		step, there, err := sqlite.Get[struct {
			span
			Before place
		}](tx, `
			SELECT b.pk AS branch, b.session, coalesce(l.seq, b.parent_seq + 1) AS first, ?3 AS last,
			       coalesce(l.after_branch, b.parent_branch) AS "before.branch", coalesce(l.after_seq, b.parent_seq) AS "before.seq"
			FROM branches b
			LEFT JOIN record_links l ON l.session = ?1 AND l.branch = ?2
			 AND l.seq = (SELECT max(seq) FROM record_links WHERE session = ?1 AND branch = ?2 AND seq <= ?3)
			WHERE b.pk = ?2`, session, end.Branch, end.Seq)
		if err != nil || !there {
			return nil, false, cmp.Or(err, errMissing(end))
		}
		found = after.Branch == step.Branch && step.First <= after.Seq && after.Seq <= step.Last
		if found {
			step.First = after.Seq + 1
		}
		if step.First <= step.Last {
			spans = append(spans, step.span)
		}
		end = step.Before
	}
	slices.Reverse(spans)
	return spans, found || after.Seq == 0, nil
}

// logCursor is a place in a log. It has the time of the last redaction before
// the reading began, so that no summary is kept of text that has changed since.
type logCursor struct {
	Entry      int64 `json:"e"`
	RedactedAt int64 `json:"r,omitempty"`
}

func (c logCursor) token() string {
	if c.Entry == 0 {
		return ""
	}
	return pageToken(c)
}

// spansAfter returns what a log has after the cursor, and reports whether it still has that place.
func (c logCursor) spansAfter(tx *sqlite.Tx, session sessionState) ([]span, bool, error) {
	after, err := nodeByPK(tx, c.Entry)
	if err != nil || after.PK != c.Entry {
		return nil, false, err
	}
	return logSpans(tx, session.PK, session.Head, after.place)
}

func errCursorLeft(session sessionState) error {
	return fault.Conflictf("session %q has been rewound, cleared or redacted since that place in its records (read them from the start)", session.ID)
}

// ReadLogParams chooses a page of a record log.
type ReadLogParams struct {
	RecordKey
	// Limit is the most entries in the page; [MaxPageSize] by default.
	Limit int
	// Page is the Next or the Cursor of an earlier page.
	Page string
}

// LogPage is part of a record log.
type LogPage struct {
	SessionID string
	Entries   []Entry
	// Cursor marks where the page ends. Next is the same, if more follows.
	Cursor, Next string
	// Emptied is set on the last page if a clear, rewind, splice or fork has left no conversation in the log.
	Emptied bool
}

// ReadLog returns the entries of a record log in the order in which they came,
// with those on branches that the SDK has left. After a rewind, the log is as it
// was when the head came. A Page that it no longer has is an [ErrConflict].
func (s *Store) ReadLog(ctx context.Context, p ReadLogParams) (LogPage, error) {
	size, err := pageSize(cmp.Or(p.Limit, MaxPageSize))
	if err := cmp.Or(p.check(), err); err != nil {
		return LogPage{}, err
	}
	return read(ctx, s, func(tx *sqlite.Tx) (LogPage, error) {
		log, err := findLog(tx, p.RecordKey)
		if err != nil {
			return LogPage{}, err
		}
		redactedAt, err := latestRedaction(tx)
		if err != nil {
			return LogPage{}, err
		}
		cursor, err := parsePage(p.Page, logCursor{RedactedAt: redactedAt})
		if err != nil {
			return LogPage{}, err
		}
		page, err := readLogPage(tx, log.sessionState, cursor, size)
		if err != nil || page.Next != "" {
			return page, err
		}
		page.Emptied, err = isEmptied(tx, log.sessionState)
		return page, err
	})
}

// isEmptied reports whether a log has no entries, or was cut just before the first record that came with an id.
func isEmptied(tx *sqlite.Tx, session sessionState) (bool, error) {
	if session.Head.Seq == 0 {
		return true, nil
	}
	next, err := sqlite.Value[string](tx, `SELECT id FROM entries WHERE branch = ? AND seq = ?`, session.Head.Branch, session.Head.Seq+1)
	if err != nil || next == "" || isNumbered(next) {
		return false, err
	}
	head, err := nodeAt(tx, session.Head)
	if err != nil {
		return false, err
	}
	named, err := lastNamed(tx, head)
	return named.ID == "", err
}

func readLogPage(tx *sqlite.Tx, session sessionState, cursor logCursor, size int) (LogPage, error) {
	spans, found, err := cursor.spansAfter(tx, session)
	if err != nil || !found {
		return LogPage{}, cmp.Or(err, errCursorLeft(session))
	}
	page, start := LogPage{SessionID: session.ID}, tx.BytesRead()
	var last place
	for len(spans) > 0 && len(page.Entries) < size && tx.BytesRead()-start < MaxPageBytes {
		next, before := spans[0], len(page.Entries)
		next.Last = min(next.Last, next.First+int64(size-before)-1)
		page.Entries, _, err = readSpans(tx, session.PK, []span{next}, page.Entries)
		if err != nil {
			return LogPage{}, err
		}
		spans[0].First += int64(len(page.Entries) - before)
		last = place{next.Branch, spans[0].First - 1}
		if spans[0].First > spans[0].Last {
			spans = spans[1:]
		}
	}
	end, err := nodeAt(tx, last)
	cursor.Entry = cmp.Or(end.PK, cursor.Entry)
	page.Cursor = cursor.token()
	if len(spans) > 0 {
		page.Next = page.Cursor
	}
	return page, err
}

// DeleteLog deletes the session of a record log, as [Store.DeleteSession] does.
// So a main log takes those of its subpaths along. A key that has none is no error.
func (s *Store) DeleteLog(ctx context.Context, key RecordKey) error {
	if err := key.check(); err != nil {
		return err
	}
	err := s.db.Write(ctx, func(tx *sqlite.Tx) error {
		log, err := lookUpLog(tx, key)
		if err != nil || log.PK == 0 {
			return err
		}
		return deleteFamily(tx, DeleteSessionParams{SessionID: log.ID, Reason: "its SDK deleted it"})
	})
	if err != nil {
		return fmt.Errorf("delete the records of %q: %w", key.NativeID, err)
	}
	s.cleanUp(ctx)
	return nil
}

// clearLog leaves a session's log empty. If it were gone, the SDK would fall back on a file of its own.
func clearLog(tx *sqlite.Tx, session int64) error {
	for _, query := range []string{
		`DELETE FROM record_links WHERE session = ?`,
		`DELETE FROM record_summaries WHERE session = ?`,
		`UPDATE record_logs SET decoder = NULL, copying = 0 WHERE session = ?`,
	} {
		if err := tx.Exec(query, session); err != nil {
			return err
		}
	}
	return nil
}
