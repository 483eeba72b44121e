package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// textColumn is a column of text, and how to get at one value of it.
type textColumn struct {
	Table, Column string
	key           string // rowid, unless the table has none
	where         string // the rows that are free text, if not all
}

// value is the SQL for the column's text.
func (c textColumn) value() string {
	if c.String() == "entries.payload" {
		return wholePayload
	}
	return strconv.Quote(c.Column)
}

func (c textColumn) String() string { return c.Table + "." + c.Column }

// redactedColumns hold free text. Every other text column names something, and
// rows or callers rely on it staying as it is.
var redactedColumns = []textColumn{
	{Table: "entries", Column: "content"}, {Table: "entries", Column: "payload"}, {Table: "entries", Column: "author"},
	{Table: "held_messages", Column: "content"}, {Table: "held_messages", Column: "payload"}, {Table: "held_messages", Column: "author"},
	{Table: "sessions", Column: "title"}, {Table: "sessions", Column: "cwd"},
	{Table: "sessions", Column: "metadata"}, {Table: "sessions", Column: "system_prompt"},
	{Table: "turns", Column: "reply"}, {Table: "turns", Column: "error"}, {Table: "turns", Column: "resume_reason"},
	{Table: "turns", Column: "cancelled_by"}, {Table: "turn_drafts", Column: "text"}, {Table: "turn_notes", Column: "notice"},
	{Table: "queued_turns", Column: "content"}, {Table: "queued_turns", Column: "payload"}, {Table: "queued_turns", Column: "author"},
	{Table: "tool_checks", Column: "result"}, {Table: "tokens", Column: "name"}, {Table: "record_summaries", Column: "data"},
	{Table: "cron_tasks", Column: "name"}, {Table: "cron_tasks", Column: "prompt"},
	{Table: "cron_tags", Column: "value", where: `key <> 'sessionId'`},
	{Table: "cron_fires", Column: "error"},
	{Table: "approvals", Column: "arguments"}, {Table: "approvals", Column: "decided_by"}, {Table: "approvals", Column: "reason"},
	{Table: "channels", Column: "label", key: "label"},
	{Table: "bindings", Column: "cwd"}, {Table: "bindings", Column: "reason"}, {Table: "bindings", Column: "outdated"},
	{Table: "bindings", Column: "transcript"}, {Table: "sources", Column: "path"}, {Table: "instances", Column: "destroy_reason"},
	{Table: "redactions", Column: "name"}, {Table: "redactions", Column: "session_id"},
	{Table: "forks", Column: "reason"}, {Table: "instances", Column: "reason"}, {Table: "imports", Column: "header"},
	{Table: "events", Column: "subject_id"}, {Table: "events", Column: "old"}, {Table: "events", Column: "new"}, {Table: "events", Column: "reason"},
}

var jsonColumns = []string{"payload", "metadata", "header", "data"}

// matchingRow is a row that holds the secret.
type matchingRow struct {
	Key  string
	Size int64
}

func (r *redactor) findMatches(tx *sqlite.Tx, c textColumn, key string) (matches []matchingRow, _ error) {
	for row, err := range sqlite.Rows[struct {
		Key   string
		Value json.RawMessage
	}](tx, fmt.Sprintf(`SELECT CAST(%s AS TEXT) AS key, %s AS value FROM %q WHERE %q <> '' AND %s`,
		key, c.value(), c.Table, c.Column, cmp.Or(c.where, "true"))) {
		if err != nil {
			return nil, err
		}
		if r.secret.In(row.Value) {
			matches = append(matches, matchingRow{row.Key, int64(len(row.Value))})
		}
	}
	return matches, nil
}

// redactColumn returns how many values held the secret.
func (r *redactor) redactColumn(ctx context.Context, c textColumn) (int, error) {
	c.key = cmp.Or(c.key, "rowid")
	matches, err := read(ctx, r.s, func(tx *sqlite.Tx) ([]matchingRow, error) { return r.findMatches(tx, c, c.key) })
	count := len(matches)
	if err != nil || count == 0 {
		return 0, err
	}
	r.Replaced[c.String()] += count
	if r.DryRun {
		return count, nil
	}
	return count, r.s.db.WriteSlices(ctx, func(tx *sqlite.Tx) (bool, error) {
		for quota := (budget{sliceEntries / 10, sliceBytes}); quota.left() && len(matches) > 0; matches = matches[1:] {
			if err := r.redactValue(tx, c, matches[0].Key); err != nil {
				return false, err
			}
			quota.spend(4 * matches[0].Size)
		}
		return len(matches) == 0, nil
	})
}

func (r *redactor) redactValue(tx *sqlite.Tx, c textColumn, key string) error {
	old, err := sqlite.Value[json.RawMessage](tx, fmt.Sprintf(`SELECT %s FROM %q WHERE %s = ?`, c.value(), c.Table, c.key), key)
	if err != nil || !r.secret.In(old) {
		return err
	}
	replace := r.secret.Replace
	if slices.Contains(jsonColumns, c.Column) {
		replace = r.secret.ReplaceInJSON
	}
	text := string(replace(old))
	switch {
	case c.Table == "entries":
		err = r.beforeEntryChanges(tx, key, c.Column == "content")
	case c.Column == "system_prompt":
		err = r.outdate(tx, outdateBindings+`session = ?1`+returningNative, key)
	}
	if err != nil {
		return err
	}
	if err := rememberValue(tx, c, key); err != nil {
		return err
	}
	return tx.Exec(fmt.Sprintf(`UPDATE %q SET %q = ? WHERE %s = ?`, c.Table, c.Column, c.key), text, key)
}

// beforeEntryChanges stops the native sessions that may have seen an entry, and tells the index.
func (r *redactor) beforeEntryChanges(tx *sqlite.Tx, pk string, content bool) error {
	e, err := sqlite.Value[struct{ PK, Branch, Seq int64 }](tx, `SELECT pk, branch, seq FROM entries WHERE pk = ?`, pk)
	if err == nil && content {
		// Its payload must not change with it: that is redacted, and remembered, by itself.
		err = cmp.Or(tx.Exec(`UPDATE entries SET payload = `+wholePayload+` WHERE pk = ?`, pk), entryIndex.noteChange(tx, e.PK))
	}
	if err != nil {
		return err
	}
	at := place{e.Branch, e.Seq}
	if err := errors.Join(forgetWriteHashes(tx, at), forgetSummaries(tx, at)); err != nil {
		return err
	}
	return r.outdate(tx, withHolders+outdateBindings+`session IN (SELECT session FROM holders)`+returningNative, e.Branch, e.Seq)
}

const redactedReason = "a secret that it had seen was redacted"

// A condition goes between these two.
const (
	outdateBindings = ` UPDATE bindings SET outdated = '` + redactedReason + `', following = NULL, transcript_digest = NULL, instructions = NULL WHERE `
	returningNative = ` RETURNING agent, native_id, instance_id`
)

// outdate runs outdateBindings, and notes the native sessions that are out of reach.
func (r *redactor) outdate(tx *sqlite.Tx, query string, args ...any) error {
	bindings, err := sqlite.Select[Binding](tx, query, args...)
	for _, b := range bindings {
		native := NativeSession{b.Agent, string(r.secret.Replace([]byte(b.NativeID)))}
		if b.InstanceID == "" && !slices.Contains(r.NativeSessions, native) {
			r.NativeSessions = append(r.NativeSessions, native)
		}
	}
	return err
}

// redactBlobs gives the files that hold the secret new content, and returns how many there were.
func (r *redactor) redactBlobs(ctx context.Context) (count int, _ error) {
	type shared struct {
		File
		Files int
	}
	blobs, err := read(ctx, r.s, func(tx *sqlite.Tx) ([]shared, error) {
		return sqlite.Select[shared](tx, `SELECT b.sha256, b.size, min(f.path) AS path, count(*) AS files FROM blobs b JOIN files f ON f.blob = b.pk GROUP BY b.pk`)
	})
	if err != nil {
		return 0, err
	}
	for _, b := range blobs {
		holds, err := r.secret.InStream(r.s.newFileReader(ctx, b.File))
		if holds && !r.DryRun {
			err = r.redactBlob(ctx, b.File)
		}
		switch {
		case errors.Is(err, ErrConflict): // it was removed meanwhile
		case errors.Is(err, ErrCorrupt) && r.s.db.Damage() == nil:
			r.remain("perhaps file %q, which is damaged: remove it, and redact again", b.Path)
		case err != nil:
			return count, err
		case holds:
			count, r.Files = count+b.Files, r.Files+b.Files
		}
	}
	return count, nil
}

func (r *redactor) redactBlob(ctx context.Context, old File) error {
	up := r.s.newUpload()
	defer up.end(ctx)
	content, err := up.add(ctx, r.secret.Reader(r.s.newFileReader(ctx, old)))
	if err != nil {
		return err
	}
	return r.s.db.Write(ctx, func(tx *sqlite.Tx) error {
		if err := up.finish(tx); err != nil {
			return err
		}
		if err := rememberFiles(tx, old, content); err != nil {
			return err
		}
		return tx.Exec(`
			UPDATE files SET blob = (SELECT pk FROM blobs WHERE sha256 = ?), updated_at = ?
			WHERE blob = (SELECT pk FROM blobs WHERE sha256 = ?)`, content.SHA256, tx.Now, old.SHA256)
	})
}

// namingColumns returns the text that is not redacted, whichever tables the schema has.
func namingColumns(tx *sqlite.Tx) ([]textColumn, error) {
	columns, err := sqlite.Select[textColumn](tx, `
		SELECT t.name AS "table", c.name AS "column" FROM pragma_table_list t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.strict AND c.type = 'TEXT' ORDER BY 1, 2`)
	return slices.DeleteFunc(columns, func(c textColumn) bool {
		return slices.ContainsFunc(redactedColumns, func(other textColumn) bool { return other.String() == c.String() })
	}), err
}

// findRemaining looks where the secret cannot be replaced.
func (r *redactor) findRemaining(ctx context.Context) error {
	return r.s.db.Read(ctx, func(tx *sqlite.Tx) error {
		columns, err := namingColumns(tx)
		if err != nil {
			return err
		}
		var names []string
		for _, c := range columns {
			if matches, err := r.findMatches(tx, c, "''"); err != nil {
				return err
			} else if len(matches) > 0 {
				names = append(names, fmt.Sprintf("%v (%d)", c, len(matches)))
			}
		}
		if len(names) > 0 {
			r.remain("ids, names or paths, which cannot be changed, in %s: delete what they name, and redact again", strings.Join(names, ", "))
		}
		for data, err := range sqlite.Rows[[]byte](tx, `SELECT data FROM chunks WHERE sha256 IN (SELECT sha256 FROM pins)`) {
			if err != nil {
				return err
			}
			if r.secret.In(data) {
				r.remain("an upload that has not finished: redact again once it has, or in an hour")
				break
			}
		}
		running, err := sqlite.Select[string](tx, `
			SELECT s.id FROM turns t JOIN sessions s ON s.pk = t.session JOIN bindings b ON b.session = s.pk AND b.agent = t.agent
			WHERE t.state = 'running' AND b.outdated = ?`, redactedReason)
		for _, id := range running {
			r.remain("the agent that is taking a turn in session %q, which may write it again: redact again when that has ended", id)
		}
		return err
	})
}
