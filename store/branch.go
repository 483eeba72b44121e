package store

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonpack"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// place is where an entry is in the tree. The zero place is above every root.
type place struct{ Branch, Seq int64 }

// node is an entry without its content: what the next entry needs from it.
type node struct {
	place
	PK                     int64
	ID                     string
	Turn, Messages         int64
	CompactionSeq, KeptSeq int64
	Total                  tally
}

const nodeColumns = `
	branch, seq, pk, id, turn, messages, compaction_seq, kept_seq,
	total_input_tokens AS "total.input", total_output_tokens AS "total.output", total_cost AS "total.cost",
	total_cache_read_tokens AS "total.cache_read", total_cache_write_tokens AS "total.cache_write"`

const selectNodes = `SELECT ` + nodeColumns + ` FROM entries`

func nodeAt(tx *sqlite.Tx, at place) (node, error) {
	if at.Seq == 0 {
		return node{}, nil
	}
	n, found, err := sqlite.Get[node](tx, selectNodes+` WHERE branch = ? AND seq = ?`, at.Branch, at.Seq)
	if err == nil && !found {
		err = errMissing(at)
	}
	return n, err
}

func errMissing(at place) error {
	return fault.Errorf(fault.ErrCorrupt, "entry %d of branch %d is missing (run stemma doctor)", at.Seq, at.Branch)
}

// sessionHead is a session with the entry at its head.
type sessionHead struct {
	Session sessionState // with no PK if there is no such session
	node
	AtTip bool // the head ends one of the session's own branches
}

// lookUpHead finds in one statement what every append needs, as appends take turns at the writer.
func lookUpHead(tx *sqlite.Tx, sessionID string) (sessionHead, error) {
	head, _, err := getCovered[sessionHead](tx, "session_pk", `
		SELECT session_pk AS "session.pk", head_branch AS "session.head.branch", head_seq AS "session.head.seq",
		       (SELECT pk FROM turns WHERE session = session_pk AND state = 'running') AS "session.running",
		       EXISTS (SELECT 1 FROM branches WHERE pk = head_branch AND session = session_pk)
		       AND NOT EXISTS (SELECT 1 FROM entries WHERE branch = head_branch AND seq = head_seq + 1) AS at_tip,`+nodeColumns+`
		FROM (SELECT pk AS session_pk, head_branch, head_seq FROM sessions WHERE id = ?)
		LEFT JOIN entries ON branch = head_branch AND seq = head_seq
		WHERE true`, sessionID)
	head.Session.ID = sessionID
	if err == nil && head.Seq != head.Session.Head.Seq {
		err = errMissing(head.Session.Head)
	}
	return head, err
}

// nodeByPK returns the zero node for a pk of 0.
func nodeByPK(tx *sqlite.Tx, pk int64) (node, error) {
	return sqlite.Value[node](tx, selectNodes+` WHERE pk = ?`, pk)
}

// tally is Usage in whole numbers, so that totals add and subtract exactly.
type tally struct{ Input, Output, CacheRead, CacheWrite, Cost int64 }

func tallyOf(u Usage) tally {
	return tally{u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, int64(math.Round(u.CostUSD * 1e9))}
}

func (t tally) usage() Usage {
	return Usage{t.Input, t.Output, t.CacheRead, t.CacheWrite, float64(t.Cost) / 1e9}
}

// plus stops at the largest integer, so that a total never turns negative.
func (t tally) plus(u tally) tally {
	sum := func(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
	return tally{sum(t.Input, u.Input), sum(t.Output, u.Output), sum(t.CacheRead, u.CacheRead), sum(t.CacheWrite, u.CacheWrite), sum(t.Cost, u.Cost)}
}

func (t tally) minus(u tally) tally {
	return tally{t.Input - u.Input, t.Output - u.Output, t.CacheRead - u.CacheRead, t.CacheWrite - u.CacheWrite, t.Cost - u.Cost}
}

// beyond is how much of each figure t has that u has not.
func (t tally) beyond(u tally) tally {
	d := t.minus(u)
	return tally{max(d.Input, 0), max(d.Output, 0), max(d.CacheRead, 0), max(d.CacheWrite, 0), max(d.Cost, 0)}
}

// insertBranch starts a branch under parent, for a session. With a stage, the
// session (which may not exist yet, and be 0) gets it when that is published.
func insertBranch(tx *sqlite.Tx, session, stage int64, parent node) (int64, error) {
	return tx.Insert(`
		INSERT INTO branches (session, stage, parent_branch, parent_seq, last_inherited, last_copied, first_prompt)
		SELECT iif(?2 IS NULL, ?1, NULL), ?2, ?3, ?4,
		       iif(above.session = ?1 OR above.stage = ?2, above.last_inherited, ?5),
		       min(above.last_copied, ?5),
		       coalesce(above.first_prompt, (
		           SELECT pk FROM entries INDEXED BY entries_spoken
		           WHERE ?6 > 0 AND branch = ?3 AND seq <= ?4 AND spoken AND type = 'user_message'
		           ORDER BY seq LIMIT 1))
		FROM (SELECT 1) LEFT JOIN branches above ON above.pk = ?3`,
		sqlite.Null(session), sqlite.Null(stage), sqlite.Null(parent.Branch), parent.Seq, sqlite.Null(parent.PK), parent.Turn)
}

// branchUnder returns a branch of the session whose next entry will be a child
// of parent: the one that ends there, or a fork's first if that is still empty and starts there, or a new one.
func branchUnder(tx *sqlite.Tx, session int64, parent node) (int64, error) {
	branch, found, err := sqlite.Get[int64](tx, `
		SELECT pk FROM branches
		WHERE pk = ?2 AND session = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE branch = ?2 AND seq = ?3 + 1)
		UNION ALL
		SELECT pk FROM branches b
		WHERE pk = (SELECT min(pk) FROM branches WHERE session = ?1)
		  AND parent_branch = ?2 AND parent_seq = ?3 AND NOT EXISTS (SELECT 1 FROM entries WHERE branch = b.pk)`,
		session, parent.Branch, parent.Seq)
	if err != nil || found {
		return branch, err
	}
	return insertBranch(tx, session, 0, parent)
}

// insertEntry writes e on branch as the child of parent, fills in the fields
// that e left to the store, and returns its node. For a compaction, keptSeq is
// the depth of its FirstKept, or 0.
func insertEntry(tx *sqlite.Tx, branch int64, parent node, e *Entry, keptSeq int64) (node, error) {
	return insertPacked(tx, branch, parent, e, keptSeq, jsonpack.Pack(e.Payload, e.Content))
}

// highestEntry is the greatest pk that an entry has ever had.
const highestEntry = `max(coalesce((SELECT pk FROM entry_floor), 0), coalesce((SELECT max(pk) FROM entries), 0))`

// insertPacked is insertEntry for a caller that has packed the payload already.
func insertPacked(tx *sqlite.Tx, branch int64, parent node, e *Entry, keptSeq int64, payload json.RawMessage) (n node, err error) {
	used, spoken := tallyOf(e.Usage), e.isMessage() && (strings.TrimSpace(e.Content) != "" || len(e.Attachments) > 0)
	n = parent
	n.place, n.ID, n.Total = place{branch, parent.Seq + 1}, orNewID(e.ID), parent.Total.plus(used)
	if spoken {
		n.Messages++
	}
	if e.Type == EntryUserMessage {
		n.Turn++
	}
	if e.Type == EntryCompaction {
		n.CompactionSeq, n.KeptSeq = n.Seq, cmp.Or(keptSeq, n.Seq)
	}
	if e.Time.IsZero() {
		e.Time = tx.Now
	}
	e.ID, e.Seq, e.ParentID, e.Turn, e.Inherited = n.ID, n.Seq, parent.ID, n.Turn, false
	e.Time, e.Role, e.Usage = e.Time.UTC(), cmp.Or(e.Role, defaultRoles[e.Type]), used.usage()
	n.PK, err = tx.Insert(`
		INSERT INTO entries (
			pk, branch, seq, id, parent_id, key, type, spoken, time,
			turn, messages, compaction_seq, kept_seq,
			total_input_tokens, total_output_tokens, total_cache_read_tokens, total_cache_write_tokens, total_cost,
			input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost,
			role, tool_name, tool_call_id, tool_status, operation_id, first_kept, content, payload, author, attachments)
		VALUES (`+highestEntry+` + 1,
			?, ?, ?, ?, ?, ?, ?, ?,  ?, ?, ?, ?,  ?, ?, ?, ?, ?,  ?, ?, ?, ?, ?,  ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		branch, n.Seq, n.ID, sqlite.Null(parent.ID), sqlite.Null(e.Key), string(e.Type), spoken, e.Time,
		n.Turn, n.Messages, n.CompactionSeq, n.KeptSeq,
		n.Total.Input, n.Total.Output, n.Total.CacheRead, n.Total.CacheWrite, n.Total.Cost,
		used.Input, used.Output, used.CacheRead, used.CacheWrite, used.Cost,
		sqlite.Null(e.Role), sqlite.Null(e.ToolName), sqlite.Null(e.ToolCallID), sqlite.Null(e.ToolStatus),
		sqlite.Null(e.OperationID), sqlite.Null(e.FirstKept), e.Content, payload, sqlite.Null(e.Author), storedAttachments(e.Attachments))
	return n, err
}

// moveHead points the session at an entry of its tree.
func moveHead(tx *sqlite.Tx, session *sessionState, to place) error {
	from := session.Head
	session.Head = to
	tick := tickOf(tx.Now.UnixNano())
	// Setting an indexed column, even to the same value, would rewrite its index.
	if to.Branch != from.Branch {
		return tx.Exec(`UPDATE sessions SET head_branch = ?, head_seq = ?, updated_at = ?, updated_tick = ? WHERE pk = ?`,
			sqlite.Null(to.Branch), to.Seq, tx.Now, tick, session.PK)
	}
	moved, err := tx.Change(`UPDATE sessions SET head_seq = ?, updated_at = ? WHERE pk = ? AND updated_tick = ?`, to.Seq, tx.Now, session.PK, tick)
	if err != nil || moved > 0 {
		return err
	}
	return tx.Exec(`UPDATE sessions SET head_seq = ?, updated_at = ?, updated_tick = ? WHERE pk = ?`, to.Seq, tx.Now, tick, session.PK)
}
