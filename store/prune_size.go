package store

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/stemma-store/stemma/internal/sqlite"
)

// databaseSize is in bytes.
type databaseSize struct{ Total, Free int64 }

func (s databaseSize) used() int64 { return s.Total - s.Free }

func (s databaseSize) plus(t databaseSize) databaseSize {
	return databaseSize{s.Total + t.Total, s.Free + t.Free}
}

// measure returns the size of the database with its search index.
func (s *Store) measure(ctx context.Context) (databaseSize, error) {
	index, err := s.measureIndex(ctx, false)
	if err != nil {
		return databaseSize{}, err
	}
	size, err := read(ctx, s, measureDatabase)
	return size.plus(index.databaseSize), err
}

func measureDatabase(tx *sqlite.Tx) (databaseSize, error) {
	return sqlite.Value[databaseSize](tx, `
		SELECT page_count * page_size AS total, freelist_count * page_size AS free
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
}

// A step is a family's place in an order of deletion, from 1. What several
// families share, as forks do, is freed at the step of the last of them.
type step int

const (
	stepNow   step = 0           // nothing needs it any more
	stepNever step = math.MaxInt // no deletion frees it
)

// weights is how much of some tables is freed at each step, in any unit.
type weights map[step]int64

// spaceEstimate works out what each step of a deletion would free. SQLite says
// what each table takes, and that is shared out by the sizes of its rows.
type spaceEstimate struct {
	tx     *sqlite.Tx
	index  indexSize
	steps  map[int64]step   // by session
	tables map[string]int64 // bytes that emptying each would free
	freed  map[step]int64
}

// rowBytes stands for a row's numbers, ids and index entries.
const rowBytes = 200

// deletionBytes is what deleting a session adds: an event, and a note for imports to leave it out.
func deletionBytes(sessionID string) int64 { return 64 + 2*int64(len(sessionID)) }

// estimateFreed returns the bytes that are freed at each step, if the families are deleted in this order.
func estimateFreed(tx *sqlite.Tx, index indexSize, order []family) (map[step]int64, error) {
	e := &spaceEstimate{tx: tx, index: index, steps: map[int64]step{}, tables: map[string]int64{}, freed: map[step]int64{}}
	for i, f := range order {
		e.steps[f.PK] = step(i + 1)
	}
	for _, part := range []func() error{e.placeChildren, e.measureTables, e.addHistory, e.addContent, e.addFileIndex, e.addSessionRows} {
		if err := part(); err != nil {
			return nil, err
		}
	}
	return e.freed, nil
}

func (e *spaceEstimate) placeChildren() error {
	children, err := sqlite.Select[struct{ PK, Owner int64 }](e.tx, `SELECT pk, owner FROM sessions WHERE owner IS NOT NULL ORDER BY pk`)
	for _, child := range children { // each comes after its owner
		e.steps[child.PK] = e.steps[child.Owner]
	}
	return err
}

// measureTables counts a table with its indexes. Each of those keeps its first page.
func (e *spaceEstimate) measureTables() error {
	tables, err := sqlite.Select[struct {
		Name  string
		Bytes int64
	}](e.tx, `
		SELECT s.tbl_name AS name, sum(d.pgsize - (SELECT page_size FROM pragma_page_size)) AS bytes
		FROM dbstat('main', 1) d JOIN sqlite_schema s ON s.name = d.name GROUP BY 1`)
	for _, t := range tables {
		e.tables[t.Name] = t.Bytes
	}
	return err
}

// share divides the bytes of some tables among the steps.
func (e *spaceEstimate) share(w weights, tables ...string) {
	var bytes int64
	for _, table := range tables {
		bytes += e.tables[table]
	}
	e.shareBytes(w, bytes)
}

func (e *spaceEstimate) shareBytes(w weights, bytes int64) {
	var total int64
	for _, weight := range w {
		total += weight
	}
	if total == 0 {
		e.freed[stepNow] += bytes
		return
	}
	for at, weight := range w {
		e.freed[at] += int64(float64(bytes) * float64(weight) / float64(total))
	}
}

// need is a claim on a branch's entries up to a seq, which lasts until a step.
type need struct {
	seq   int64
	until step
}

func (e *spaceEstimate) addHistory() error {
	branches, err := sqlite.Select[struct{ PK, Session, Stage, ParentBranch, ParentSeq int64 }](e.tx,
		`SELECT pk, session, stage, parent_branch, parent_seq FROM branches ORDER BY pk DESC`)
	if err != nil {
		return err
	}
	stored, indexed, needs := weights{}, weights{}, map[int64][]need{}
	for _, b := range branches { // each comes before its parent
		own := need{math.MaxInt64, e.steps[b.Session]}
		if b.Stage != 0 {
			own.until = stepNever
		}
		until, err := e.weighBranch(b.PK, append(needs[b.PK], own), stored, indexed)
		if err != nil {
			return err
		}
		needs[b.ParentBranch] = append(needs[b.ParentBranch], need{b.ParentSeq, until})
		delete(needs, b.PK)
	}
	e.share(stored, "entries", "branches", "model_calls", "source_aliases")
	e.shareIndex(e.index.entries, indexed)
	return nil
}

// shareIndex adds the words of what was deleted earlier, which stay in an index until it is compacted.
func (e *spaceEstimate) shareIndex(part indexPart, indexed weights) {
	var live int64
	for _, weight := range indexed {
		live += weight
	}
	indexed[stepNow] += int64(part.dead * float64(live))
	e.shareBytes(indexed, part.bytes)
}

// addFileIndex goes by the blobs that have words in it.
func (e *spaceEstimate) addFileIndex() error {
	uses, err := sqlite.Select[struct{ Blob, Size, Session int64 }](e.tx, fileIndex.sql(`
		SELECT b.pk AS blob, {size} AS size, f.session
		FROM json_each(?) listed JOIN blobs b ON b.pk = listed.value LEFT JOIN files f ON f.blob = b.pk`), jsonOfKeys(e.index.files.withWords))
	if err != nil {
		return err
	}
	sizes, until := map[int64]int64{}, map[int64]step{}
	for _, u := range uses {
		sizes[u.Blob], until[u.Blob] = u.Size, max(until[u.Blob], e.steps[u.Session])
	}
	indexed := weights{}
	for blob, size := range sizes {
		indexed[until[blob]] += size
	}
	e.shareIndex(e.index.files, indexed)
	return nil
}

// weighBranch adds each stretch of a branch at the step of the last need for it,
// and returns the step at which the whole branch goes.
func (e *spaceEstimate) weighBranch(branch int64, needs []need, stored, indexed weights) (until step, _ error) {
	slices.SortFunc(needs, func(a, b need) int { return cmp.Compare(b.seq, a.seq) })
	for i, n := range needs {
		until = max(until, n.until)
		var above int64
		if i+1 < len(needs) {
			above = needs[i+1].seq
		}
		size, err := sqlite.Value[struct{ Stored, Indexed int64 }](e.tx, `
			SELECT sum(? + octet_length(content) + coalesce(octet_length(payload), 0)) AS stored,
			       sum(octet_length(content)) FILTER (WHERE pk > ? AND pk <= ?) AS indexed
			FROM entries WHERE branch = ? AND seq > ? AND seq <= ?`, rowBytes, e.index.entries.Waiting, e.index.entries.Indexed, branch, above, n.seq)
		if err != nil {
			return 0, err
		}
		stored[until] += size.Stored
		indexed[until] += size.Indexed
	}
	return until, nil
}

// addContent goes by chunks, which files share.
func (e *spaceEstimate) addContent() error {
	type use struct {
		Chunk, Size, Session int64
		Uploading            bool
	}
	sizes, until := map[int64]int64{}, map[int64]step{}
	for u, err := range sqlite.Rows[use](e.tx, `
		SELECT c.pk AS chunk, length(c.data) AS size, f.session,
		       EXISTS (SELECT 1 FROM pins p JOIN uploads u ON u.id = p.upload WHERE p.sha256 = c.sha256) AS uploading
		FROM chunks c LEFT JOIN blob_chunks bc ON bc.chunk = c.pk LEFT JOIN files f ON f.blob = bc.blob`) {
		if err != nil {
			return err
		}
		sizes[u.Chunk], until[u.Chunk] = u.Size, max(until[u.Chunk], e.steps[u.Session])
		if u.Uploading {
			until[u.Chunk] = stepNever
		}
	}
	w := weights{}
	for chunk, size := range sizes {
		w[until[chunk]] += rowBytes + size
	}
	e.share(w, "chunks", "blobs", "blob_chunks")
	return nil
}

// sessionTables are the other tables that can grow large, with the column for a row's session and its long texts.
var sessionTables = []struct{ name, session, texts string }{
	{"sessions", "pk", `octet_length(title) + octet_length(system_prompt) + coalesce(octet_length(metadata), 0)`},
	{"turns", "session", `coalesce(octet_length(reply), 0)`},
	{"queued_turns", "session", `octet_length(content)`},
	{"tool_checks", "session", `coalesce(octet_length(result), 0)`},
	{"approvals", "session", `octet_length(arguments)`},
	{"files", "session", `octet_length(path)`},
}

func (e *spaceEstimate) addSessionRows() error {
	for _, table := range sessionTables {
		rows, err := sqlite.Select[struct{ Session, Size int64 }](e.tx,
			`SELECT `+table.session+` AS session, sum(? + `+table.texts+`) AS size FROM `+table.name+` GROUP BY 1`, rowBytes)
		if err != nil {
			return err
		}
		w := weights{}
		for _, row := range rows {
			w[e.steps[row.Session]] += row.Size
		}
		e.share(w, table.name)
	}
	return nil
}
