package main

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // the driver that Stemma uses

	"github.com/stemma-store/stemma/store"
)

// plainSQLite keeps a row for each message of each session. It is as durable as
// Stemma, prepares its insert once, and queues writers for one connection.
type plainSQLite struct {
	db     *sql.DB
	insert *sql.Stmt
}

func (b *bench) newPlainSQLite() *plainSQLite {
	settings := url.Values{"_pragma": {"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)"}}
	db := must(sql.Open("sqlite", filepath.Join(b.newDir(), "plain.db")+"?"+settings.Encode()))
	b.onRelease(db.Close)
	db.SetMaxOpenConns(1)
	must(db.Exec(`
		CREATE TABLE messages (id INTEGER PRIMARY KEY, session TEXT, time INTEGER, type TEXT, tool_name TEXT, tool_call_id TEXT, content TEXT);
		CREATE INDEX messages_by_session ON messages (session)`))
	return &plainSQLite{db, must(db.Prepare(`INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)`))}
}

func insertMessage(insert *sql.Stmt, id string, e store.Entry) {
	must(insert.Exec(id, time.Now().UnixNano(), string(e.Type), e.ToolName, e.ToolCallID, e.Content))
}

func (p *plainSQLite) append(id string, e store.Entry) { insertMessage(p.insert, id, e) }

func (p *plainSQLite) seed(batch []store.Entry) *plainSQLite {
	tx := must(p.db.Begin())
	insert := tx.Stmt(p.insert)
	for _, e := range batch {
		insertMessage(insert, session, e)
	}
	check(tx.Commit())
	return p
}

// read scans the seeded session's messages, as far as the rest of a query says, and counts them.
func (p *plainSQLite) read(rest string) (n int) {
	found := must(p.db.Query(`SELECT time, type, tool_name, tool_call_id, content FROM messages WHERE session = ? `+rest, session))
	defer found.Close()
	for ; found.Next(); n++ {
		var m message
		var at int64
		check(found.Scan(&at, &m.Type, &m.ToolName, &m.ToolCallID, &m.Content))
	}
	check(found.Err())
	return n
}

// fork returns how long it took to copy the session, and then removes the copy.
func (p *plainSQLite) fork() time.Duration {
	took := timed(func() {
		must(p.db.Exec(`
			INSERT INTO messages
			SELECT NULL, 'fork', time, type, tool_name, tool_call_id, content FROM messages WHERE session = ? ORDER BY id`, session))
	})
	must(p.db.Exec(`DELETE FROM messages WHERE session = 'fork'`))
	return took
}
