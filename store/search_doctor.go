package store

import "github.com/stemma-store/stemma/internal/sqlite"

// refreshIndexOutline goes before an integrity check. FTS5 checks an index by the outline that this
// connection last read, which may be stale. A query refreshes it, and if that fails, the check will say why.
func refreshIndexOutline(tx *sqlite.Tx) {
	for _, x := range searchIndexes() {
		_, _ = sqlite.Value[int64](tx, x.sql(`SELECT rowid FROM {index}('a') LIMIT 1`))
	}
}

// indexRules hold each index to the rows that it is made from.
var indexRules = []rule{
	{brokenIndex("the search index is out of step with entries, by pk"), entryIndex.sql(selectOutOfStep)},
	{brokenIndex("the search index is out of step with files, by the pk of their blob"), fileIndex.sql(selectOutOfStep)},
}

const selectOutOfStep = `
	WITH due AS NOT MATERIALIZED (
		SELECT pk FROM {source} WHERE pk > (SELECT waiting FROM {state}) AND pk <= (SELECT indexed FROM {state}))
	SELECT CAST(pk AS TEXT) FROM due WHERE pk NOT IN (SELECT id FROM {index}_docsize)
	UNION ALL
	SELECT CAST(id AS TEXT) FROM {index}_docsize WHERE NOT EXISTS (SELECT 1 FROM due WHERE pk = {index}_docsize.id)
	UNION ALL
	SELECT 'any' WHERE NOT EXISTS (
		SELECT 1 FROM {state}
		WHERE waiting <= indexed AND indexed <= (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = '{source}'))`
