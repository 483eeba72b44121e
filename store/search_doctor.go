package store

import "github.com/stemma-store/stemma/internal/sqlite"

// refreshIndexOutline goes before an integrity check. FTS5 checks the index by the outline that this
// connection last read, which may be stale. A query refreshes it, and if that fails, the check will say why.
func refreshIndexOutline(tx *sqlite.Tx) {
	_, _ = sqlite.Value[int64](tx, `SELECT rowid FROM search_index('a') LIMIT 1`)
}

// indexRules hold the index to the rows that it is made from.
var indexRules = []rule{{brokenIndex("the search index is out of step with entries, by pk"), `
	WITH due AS NOT MATERIALIZED (SELECT pk FROM entries WHERE pk <= (SELECT indexed FROM search_state))
	SELECT CAST(pk AS TEXT) FROM due WHERE pk NOT IN (SELECT id FROM search_index_docsize)
	UNION ALL
	SELECT CAST(id AS TEXT) FROM search_index_docsize WHERE NOT EXISTS (SELECT 1 FROM due WHERE pk = search_index_docsize.id)
	UNION ALL
	SELECT 'any' WHERE NOT EXISTS (
		SELECT 1 FROM search_state WHERE indexed <= (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'entries'))`}}
