package store

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stemma-store/stemma/internal/secret"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// The store keeps no secret that it has redacted, and no hash of one, so it cannot
// recognise the secret later. It records which rows and files held it, and the code
// here keeps a retry or an import of one of those from replacing the clean copy.

// rememberValue notes that a secret is being redacted from a row, if a copy of that row can come again.
func rememberValue(tx *sqlite.Tx, c textColumn, key string) error {
	var source string
	switch c.Table {
	case "entries", "held_messages":
		source = `?3, id, '', time FROM ` + c.Table + ` WHERE pk = ?2`
	case "sessions", "imports":
		source = `'field', ?3, id, created_at FROM sessions WHERE pk = ?2`
	case "cron_tasks":
		source = `'task', id, '', NULL FROM cron_tasks WHERE pk = ?2 AND ?3 <> ''`
	case "cron_tags":
		source = `'task', task_id, '', NULL FROM cron_tags WHERE rowid = ?2 AND ?3 <> ''`
	case "approvals":
		source = `'approval', id, '', NULL FROM approvals WHERE pk = ?2 AND ?3 = 'arguments'`
	default:
		return nil
	}
	return tx.Exec(`INSERT INTO redactions (redacted_at, kind, name, session_id, time) SELECT ?1, `+source, tx.Now, key, c.Column)
}

// rememberFiles notes that a secret is being redacted from each file that has this content.
func rememberFiles(tx *sqlite.Tx, old File, clean blob) error {
	return tx.Exec(`
		INSERT INTO redactions (redacted_at, kind, name, session_id, time, size, sha256)
		SELECT ?, 'file', f.path, s.id, f.updated_at, b.size, ?
		FROM blobs b JOIN files f ON f.blob = b.pk JOIN sessions s ON s.pk = f.session
		WHERE b.sha256 = ?`, tx.Now, clean.SHA256, old.SHA256)
}

// rememberRedaction notes that there was one, whatever it found, as a backup may hold what has been deleted here.
func rememberRedaction(tx *sqlite.Tx) error {
	return tx.Exec(`INSERT INTO redactions (redacted_at, kind, name, session_id) VALUES (?, 'store', '', '')`, tx.Now)
}

func latestRedaction(tx *sqlite.Tx) (int64, error) {
	return sqlite.Value[int64](tx, `SELECT max(redacted_at) FROM redactions`)
}

// redactedParts says which parts of an entry a secret was redacted from.
type redactedParts struct{ Content, Payload, Author bool }

func findRedactedParts(tx *sqlite.Tx, e *Entry) (redactedParts, error) {
	return sqlite.Value[redactedParts](tx, `
		SELECT max(kind = 'content') AS content, max(kind = 'payload') AS payload, max(kind = 'author') AS author
		FROM redactions WHERE name = ? AND time = ? AND kind IN ('content', 'payload', 'author')`, e.ID, e.Time)
}

// retriesRedacted reports whether e could be what a stored entry was before it was redacted.
func retriesRedacted(tx *sqlite.Tx, e Entry, stored *Entry) (bool, error) {
	parts, err := findRedactedParts(tx, stored)
	if parts.Content && secret.CouldBe(stored.Content, e.Content) {
		e.Content = stored.Content
	}
	if parts.Author {
		e.Author = cleanForm(stored.Author, e.Author)
	}
	if parts.Payload && e.Payload != nil {
		e.Payload = stored.Payload
	}
	return sameContent(&e, stored), err
}

// retriesRedactedApproval reports whether these could be an approval's arguments as they were before a redaction.
func retriesRedactedApproval(tx *sqlite.Tx, arguments string, stored Approval) (bool, error) {
	if !secret.CouldBe(stored.Arguments, arguments) {
		return false, nil
	}
	return sqlite.Value[bool](tx, `SELECT 1 FROM redactions WHERE name = ? AND kind = 'approval'`, stored.ID)
}

// redactedPrompt is for a message that is delivered again after a rewind took its entry out of the history. It returns that
// entry if a secret was redacted from it or its attachments. Only the mark shows one that was redacted while it was queued.
func redactedPrompt(tx *sqlite.Tx, earlier int64) (Entry, bool, error) {
	if earlier == 0 {
		return Entry{}, false, nil
	}
	return sqlite.Get[Entry](tx, `
		SELECT type, content, `+wholePayload+` AS payload, author, attachments FROM entries e
		WHERE pk = ?1 AND (
			instr(content, ?2) OR instr(payload, ?2) OR instr(author, ?2)
			OR EXISTS (SELECT 1 FROM json_each(e.attachments) a CROSS JOIN redactions r ON r.name = a.value ->> 'path' AND r.kind = 'file'))`,
		earlier, RedactedMark)
}

func keepEntriesRedacted(tx *sqlite.Tx, entries []sourceEntry) error {
	if some, err := sqlite.Value[bool](tx, `SELECT max(pk) > 0 FROM redactions`); err != nil || !some {
		return err
	}
	for i := range entries {
		if err := keepEntryRedacted(tx, &entries[i].Entry); err != nil {
			return err
		}
	}
	return nil
}

// keepEntryRedacted is for an entry that comes from elsewhere under its own id and
// time. If it was redacted here, it takes the clean text. If that has since been
// deleted, or is outside the caller's grant, nobody may tell which of its words
// were the secret, so it loses them all.
func keepEntryRedacted(tx *sqlite.Tx, e *Entry) error {
	parts, err := findRedactedParts(tx, e)
	if err != nil || parts == (redactedParts{}) {
		return err
	}
	clean, found, err := getCovered[Entry](tx, `(SELECT session FROM branches WHERE pk = entries.branch)`,
		`SELECT content, `+wholePayload+` AS payload, author FROM entries WHERE id = ? AND time = ?`, e.ID, e.Time)
	if !found {
		clean = Entry{Content: withheld(e.Content), Payload: withheldJSON(e.Payload), Author: withheld(e.Author)}
	}
	if parts.Content {
		e.Content = clean.Content
	}
	if parts.Author {
		e.Author = clean.Author
	}
	if parts.Payload {
		e.Payload = clean.Payload
	}
	return err
}

// withheld returns what may be stored of a text that was redacted here. One that has the mark is a clean copy.
func withheld(text string) string {
	if text == "" || strings.Contains(text, RedactedMark) {
		return text
	}
	return RedactedMark
}

func withheldJSON(text json.RawMessage) json.RawMessage {
	if withheld(string(text)) != string(text) {
		return nil
	}
	return text
}

// keepFieldsRedacted is for a session that was deleted after a redaction, and is imported again.
func (si *sessionImport) keepFieldsRedacted(tx *sqlite.Tx) error {
	if !si.Created {
		return nil
	}
	// A transcript's id is enough. Its session has another time of creation if it first came as a record log.
	columns, err := sqlite.Select[string](tx, `SELECT name FROM redactions WHERE session_id = ? AND kind = 'field' AND (time = ? OR ?)`,
		si.SessionID, si.bundle.Session.CreatedAt, si.bundle.Source != nil)
	clean := *si.bundle // the bundle is the caller's
	si.bundle = &clean
	for _, column := range columns {
		switch s := &clean.Session; column {
		case "title":
			s.Title = withheld(s.Title)
		case "cwd":
			s.CWD = withheld(s.CWD)
		case "system_prompt":
			s.SystemPrompt = withheld(s.SystemPrompt)
		case "metadata":
			s.Metadata = withheldJSON(s.Metadata)
		case "header":
			clean.Origin.Header = withheldJSON(clean.Origin.Header)
		}
	}
	return err
}

// keepFieldsRedacted is for a log that was deleted after a redaction, and whose records come again.
func (b *logBatch) keepFieldsRedacted(tx *sqlite.Tx) error {
	columns, err := sqlite.Select[string](tx, `SELECT name FROM redactions WHERE session_id = ? AND kind = 'field'`, b.log.ID)
	if slices.Contains(columns, "title") {
		b.decoded.Title = withheld(b.decoded.Title)
	}
	if slices.Contains(columns, "cwd") {
		b.decoded.CWD = withheld(b.decoded.CWD)
	}
	return err
}

func taskWasRedacted(tx *sqlite.Tx, t CronTask) (bool, error) {
	return sqlite.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM redactions WHERE name IN (?, ?) AND kind = 'task')`, t.ID, t.ClonedFrom)
}

// keepDeclaredTaskRedacted is for a host that declares its tasks at each start. If
// t could be one of the session's as it was before a redaction, it takes the clean text.
func keepDeclaredTaskRedacted(tx *sqlite.Tx, t *CronTask) error {
	if t.Name == "" {
		return nil
	}
	rows, err := sqlite.Select[cronRow](tx, selectCronTasks+`
		WHERE owner.session_id = ? AND EXISTS (SELECT 1 FROM redactions WHERE name IN (t.id, t.cloned_from) AND kind = 'task')`, t.SessionID)
	if err != nil {
		return err
	}
	redacted, err := cronTasksOf(rows)
	for _, clean := range redacted {
		if !secret.CouldBe(clean.Name, t.Name) || clean.Name != t.Name && !secret.CouldBe(clean.Prompt, t.Prompt) {
			continue
		}
		tags := map[string]string{}
		for key, value := range t.Tags {
			tags[key] = cleanForm(clean.Tags[key], value)
		}
		t.Name, t.Prompt, t.Tags = clean.Name, cleanForm(clean.Prompt, t.Prompt), tags
		break
	}
	return err
}

// cleanForm returns clean if text could be what that was redacted from, and else text.
func cleanForm(clean, text string) string {
	if secret.CouldBe(clean, text) {
		return clean
	}
	return text
}

// keepImportedTaskRedacted is for a task that was deleted after a redaction. It comes back paused, without its text.
func keepImportedTaskRedacted(tx *sqlite.Tx, t *CronTask) error {
	redacted, err := taskWasRedacted(tx, *t)
	if encoded, _ := json.Marshal(t); redacted && !strings.Contains(string(encoded), RedactedMark) {
		t.Name, t.Prompt, t.Tags, t.Paused = "", RedactedMark, nil, true
	}
	return err
}

// importedFileWasRedacted reports whether a bundle's file may be one that a secret was redacted from: it has
// that one's path, and is its session's, or would replace the clean content, or has its size and time.
func importedFileWasRedacted(tx *sqlite.Tx, sessionID string, f, stored File) (bool, error) {
	return sqlite.Value[bool](tx, `
		SELECT max(session_id = ?2 OR sha256 = ?3 OR size = ?4 AND time = ?5) AND NOT max(sha256 = ?6)
		FROM redactions WHERE name = ?1 AND kind = 'file'`, f.Path, sessionID, stored.SHA256, f.Size, f.UpdatedAt, f.SHA256)
}

// redactedPaths returns the paths that a snapshot must leave alone: those that a
// secret was redacted from, in this session or its source, unless a file has been put there since.
func redactedPaths(tx *sqlite.Tx, session sessionRef) ([]string, error) {
	return sqlite.Select[string](tx, `
		SELECT f.path FROM files f JOIN blobs b ON b.pk = f.blob
		WHERE f.session = ?1 AND EXISTS (SELECT 1 FROM redactions WHERE name = f.path AND kind = 'file' AND sha256 = b.sha256)
		UNION
		SELECT r.name FROM sessions s JOIN redactions r ON r.session_id = s.id AND r.kind = 'file' AND r.redacted_at >= s.created_at
		WHERE s.pk = ?1 AND NOT EXISTS (SELECT 1 FROM files WHERE session = ?1 AND path = r.name)`, session.PK)
}

// forgetHashes drops the hashes that may have been taken of text with a secret in
// it. From one of those, and the text around it, a weak secret could be guessed.
func forgetHashes(tx *sqlite.Tx) error {
	for _, query := range []string{
		`UPDATE events SET new = NULL WHERE kind = 'file_put'     AND new NOT IN (SELECT sha256 FROM blobs JOIN files ON files.blob = blobs.pk)`,
		`UPDATE events SET old = NULL WHERE kind = 'file_deleted' AND old NOT IN (SELECT sha256 FROM blobs JOIN files ON files.blob = blobs.pk)`,
		// A running turn needs the signatures of its other calls, to tell a duplicate.
		`UPDATE tool_checks SET signature = ''
		 WHERE session NOT IN (SELECT session FROM turns WHERE state = 'running')
		    OR call_id IN (SELECT e.tool_call_id FROM redactions r JOIN entries e ON e.id = r.name AND e.time = r.time AND e.type = 'tool_call')`,
		`UPDATE forks SET request_hash = ''
		 WHERE request_hash <> '' AND (instr(reason, '` + RedactedMark + `') OR session_id IN (SELECT session_id FROM redactions WHERE kind = 'field'))`,
	} {
		if err := tx.Exec(query); err != nil {
			return err
		}
	}
	return nil
}
