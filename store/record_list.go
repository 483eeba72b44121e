package store

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// RecordLog describes a record log.
type RecordLog struct {
	SessionID string `json:"session_id"`
	RecordKey
	// Mtime is when it was last written, in Unix milliseconds. It rises with each batch.
	Mtime int64 `json:"mtime"`
	// Cursor marks its end. It is empty if the log is.
	Cursor string `json:"cursor,omitempty"`
	// Summary is the one that was asked for, if it is of records that the log still has.
	Summary *RecordSummary `json:"summary,omitempty"`
}

// RecordSummary is what a client has worked out from a log's records, as far as
// Cursor. To bring it up to date, the client reads only those that follow.
type RecordSummary struct {
	Cursor string          `json:"cursor"`
	Data   json.RawMessage `json:"data"`
}

// ListLogsParams chooses record logs. Every field is optional.
type ListLogsParams struct {
	Project, NativeID string
	// Subpaths lists sub-agents' logs in place of main ones.
	Subpaths bool
	// SessionID lists only that session's log, of either kind.
	SessionID string
	// Summary names the summary to give with each.
	Summary string
	Limit   int
	Page    string
}

// RecordLogPage is part of a list of record logs.
type RecordLogPage struct {
	Logs []RecordLog `json:"logs"`
	Next string      `json:"next,omitempty"`
}

type recordLogRow struct {
	RecordKey
	Session       sessionState
	ModifiedAt    time.Time
	HeadPK        int64
	SummaryCursor string
	SummaryData   json.RawMessage
}

// ListLogs returns record logs in order of their keys. It reads no records.
func (s *Store) ListLogs(ctx context.Context, p ListLogsParams) (RecordLogPage, error) {
	size, err := pageSize(p.Limit)
	if err != nil {
		return RecordLogPage{}, err
	}
	after, err := parsePage(p.Page, RecordKey{Project: p.Project})
	if err != nil {
		return RecordLogPage{}, err
	}
	// Each of these finds its logs by an index.
	where := `(l.project, l.native_id, l.subpath) > (?5, ?6, ?7)`
	switch {
	case p.SessionID != "":
		where = `s.id = ?4`
	case p.Project != "" && p.NativeID != "":
		where = `l.project = ?1 AND l.native_id = ?2 AND (l.native_id, l.subpath) > (?6, ?7)`
	case p.Project != "":
		where = `l.project = ?1 AND (l.native_id, l.subpath) > (?6, ?7)`
	}
	return read(ctx, s, func(tx *sqlite.Tx) (RecordLogPage, error) {
		args := []any{p.Project, p.NativeID, p.Subpaths, p.SessionID, after.Project, after.NativeID, after.Subpath, p.Summary, size + 1}
		inGrant := grantedAmongMany(tx, "s.pk", &args)
		rows, next, err := selectPage(tx, size, func(r recordLogRow) RecordKey { return r.RecordKey }, `
			SELECT s.pk AS "session.pk", s.id AS "session.id", s.head_branch AS "session.head.branch", s.head_seq AS "session.head.seq",
			       l.project, l.native_id, l.subpath, l.modified_at, h.pk AS head_pk, m.cursor AS summary_cursor, m.data AS summary_data
			FROM record_logs l
			JOIN sessions s              ON s.pk = l.session
			LEFT JOIN entries h          ON h.branch = s.head_branch AND h.seq = s.head_seq
			LEFT JOIN record_summaries m ON m.session = l.session AND m.name = ?8
			WHERE `+where+` AND l.modified_at IS NOT NULL AND ?1 IN ('', l.project) AND ?2 IN ('', l.native_id)
			  AND (?4 <> '' OR (l.subpath <> '') = ?3)`+inGrant+`
			ORDER BY l.project, l.native_id, l.subpath LIMIT ?9`, args...)
		if err != nil {
			return RecordLogPage{}, err
		}
		logs, err := describeLogs(tx, rows)
		return RecordLogPage{logs, next}, err
	})
}

func describeLogs(tx *sqlite.Tx, rows []recordLogRow) ([]RecordLog, error) {
	redactedAt, err := latestRedaction(tx)
	if err != nil {
		return nil, err
	}
	logs := make([]RecordLog, len(rows))
	for i, r := range rows {
		logs[i] = RecordLog{SessionID: r.Session.ID, RecordKey: r.RecordKey, Mtime: r.ModifiedAt.UnixMilli(), Cursor: logCursor{r.HeadPK, redactedAt}.token()}
		if r.SummaryCursor == "" {
			continue
		}
		cursor, err := parsePage(r.SummaryCursor, logCursor{})
		if err != nil {
			return nil, err
		}
		_, current, err := cursor.spansAfter(tx, r.Session)
		if err != nil {
			return nil, err
		}
		if current {
			cursor.RedactedAt = redactedAt // a redaction in this log would have deleted it
			logs[i].Summary = &RecordSummary{cursor.token(), r.SummaryData}
		}
	}
	return logs, nil
}

// PutLogSummaryParams is a summary to keep.
type PutLogSummaryParams struct {
	RecordKey
	// Name tells apart the summaries of clients that cannot share one.
	Name string `json:"name"`
	// Cursor is that of the last page that went into Data.
	Cursor string          `json:"cursor"`
	Data   json.RawMessage `json:"data"`
}

// PutLogSummary keeps a summary for [Store.ListLogs]. It is an [ErrConflict] if
// the records that it was made from may have changed since they were read.
func (s *Store) PutLogSummary(ctx context.Context, p PutLogSummaryParams) error {
	cursor, err := parsePage(p.Cursor, logCursor{})
	switch {
	case len(p.Data) == 0:
		err = fault.Invalidf("data is missing")
	case len(p.Data) > MaxFieldBytes:
		err = fault.TooLargef("data is %d bytes; the limit is %d", len(p.Data), MaxFieldBytes)
	}
	if err := cmp.Or(p.check(), checkID("name", p.Name), err, checkJSON("data", p.Data)); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *sqlite.Tx) error {
		log, err := findLog(tx, p.RecordKey)
		if err != nil || cursor.Entry == 0 { // a summary of no records saves no work
			return err
		}
		redactedAt, err := latestRedaction(tx)
		if err != nil {
			return err
		}
		_, current, err := cursor.spansAfter(tx, log.sessionState)
		if err != nil || !current || cursor.RedactedAt != redactedAt {
			return cmp.Or(err, errCursorLeft(log.sessionState))
		}
		return tx.Exec(`REPLACE INTO record_summaries (session, name, cursor, data) VALUES (?, ?, ?, ?)`, log.PK, p.Name, cursor.token(), p.Data)
	})
}

// forgetSummaries is for the redaction of an entry. A summary may have part of the secret, which would not be found.
func forgetSummaries(tx *sqlite.Tx, at place) error {
	return tx.Exec(withHolders+` DELETE FROM record_summaries WHERE session IN (SELECT session FROM holders)`, at.Branch, at.Seq)
}
