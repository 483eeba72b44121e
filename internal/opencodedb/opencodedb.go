// Package opencodedb reads OpenCode's SQLite database, which may be in use.
//
// The file also holds logins. So it is opened read-only and never copied, and
// the queries here name only the tables session, message and part.
package opencodedb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // the driver
)

// ErrOtherDatabase is returned for a database that lacks OpenCode's tables.
var ErrOtherDatabase = errors.New("this is a SQLite database, but not OpenCode's")

// Session is a row of the table session. Its times are as they are stored.
type Session struct {
	ID        string `db:"id"`
	ParentID  string `db:"parent_id"`
	Directory string `db:"directory"`
	Title     string `db:"title"`
	Created   string `db:"time_created"`
	Updated   string `db:"time_updated"`
	Archived  bool   `db:"archived"`
	// Revert is JSON that names the first message that has been undone, if any has.
	Revert string `db:"revert"`
	// Revision changes with the session's messages and parts. It is set only on request.
	Revision string `db:"revision"`
}

// Row is a message, or a part of one.
type Row struct {
	ID string
	// Data is JSON. It is empty if it is over the limit.
	Data []byte
}

// Message is a row of the table message, with its parts in order.
type Message struct {
	Row
	Parts []Row
}

// Sessions returns every session, oldest first. Revisions cost a look at every row.
func Sessions(ctx context.Context, file string, withRevisions bool) (sessions []Session, _ error) {
	err := read(ctx, file, func(db *sqlx.DB) error {
		return db.SelectContext(ctx, &sessions, `
			WITH revisions AS MATERIALIZED (
				SELECT session_id, count(*) || ' ' || total(time_updated) || ' ' || total(size) AS revision
				FROM (SELECT session_id, time_updated % 1000000000 AS time_updated, octet_length(data) AS size FROM message WHERE ?1
				      UNION ALL
				      SELECT session_id, time_updated % 1000000000, octet_length(data) FROM part WHERE ?1)
				GROUP BY session_id)
			SELECT s.id, ifnull(parent_id, '') AS parent_id, ifnull(directory, '') AS directory, ifnull(title, '') AS title,
			       ifnull(time_created, '') AS time_created, ifnull(time_updated, '') AS time_updated,
			       ifnull(time_archived, 0) <> 0 AS archived, ifnull(revert, '') AS revert, ifnull(revision, '') AS revision
			FROM session s LEFT JOIN revisions r ON r.session_id = s.id
			ORDER BY s.time_created, s.id`, withRevisions)
	})
	return sessions, err
}

// Messages yields a session's messages in order, as they are at one instant.
// It leaves out the data of a row that is longer than limit.
func Messages(ctx context.Context, file, sessionID string, limit int) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		stopped := false
		err := read(ctx, file, func(db *sqlx.DB) error {
			rows, err := db.QueryContext(ctx, `
				SELECT m.id, iif(octet_length(m.data) <= ?2, m.data, NULL), p.id, iif(octet_length(p.data) <= ?2, p.data, NULL)
				FROM message m LEFT JOIN part p ON p.message_id = m.id
				WHERE m.session_id = ?1
				ORDER BY m.time_created, m.id, p.id`, sessionID, limit)
			if err != nil {
				return err
			}
			defer rows.Close()
			return group(rows, func(m Message) bool {
				stopped = !yield(m, nil)
				return !stopped
			})
		})
		if err != nil && !stopped {
			yield(Message{}, err)
		}
	}
}

// group turns rows of a message and a part into messages.
func group(rows *sql.Rows, yield func(Message) bool) error {
	var current *Message
	for rows.Next() {
		var message, part Row
		var partID sql.NullString
		if err := rows.Scan(&message.ID, &message.Data, &partID, &part.Data); err != nil {
			return err
		}
		if current != nil && current.ID != message.ID {
			if !yield(*current) {
				return nil
			}
			current = nil
		}
		if current == nil {
			current = &Message{Row: message}
		}
		if partID.Valid {
			current.Parts = append(current.Parts, Row{partID.String, part.Data})
		}
	}
	if current != nil && rows.Err() == nil {
		yield(*current)
	}
	return rows.Err()
}

// read opens the database for the length of one call.
func read(ctx context.Context, file string, do func(*sqlx.DB) error) error {
	file, err := filepath.EvalSymlinks(file) // the log lies beside the file itself
	if err != nil {
		return err
	}
	before, err := os.Stat(file)
	if err != nil {
		return err
	}
	// With no log, nobody has the database open. Even a reader would then create
	// the log and its index and leave them behind, unless the file is called immutable.
	query := "mode=ro&_pragma=busy_timeout(5000)&_pragma=trusted_schema(0)"
	idle := !exists(file+"-wal") && !exists(file+"-journal")
	if idle {
		query += "&immutable=1"
	}
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), RawQuery: query}
	db, err := sqlx.Open("sqlite", name.String())
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)

	// A view under one of the names could read any other table.
	var tables int
	if err := db.GetContext(ctx, &tables, `SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 AND name IN ('session', 'message', 'part')`); err != nil {
		return fmt.Errorf("the database cannot be read: %w", err)
	}
	if tables != 3 {
		return ErrOtherDatabase
	}
	if err := do(db); err != nil {
		return fmt.Errorf("the database cannot be read as OpenCode's: %w", err)
	}
	if after, err := os.Stat(file); idle && (err != nil || !after.ModTime().Equal(before.ModTime())) {
		return errors.New("OpenCode started while its database was being read (import it again)")
	}
	return nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
