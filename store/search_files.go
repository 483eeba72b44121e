package store

import "github.com/stemma-store/stemma/internal/sqlite"

// matchFiles returns the files that match, the best first. Of those with one
// path and one content, as in forks, it returns the oldest session's.
func (q *search) matchFiles(tx *sqlite.Tx) ([]match, error) {
	const admitted = `(?3 IS NULL OR +f.session IN chosen) AND (?4 IS NULL OR f.updated_at >= ?4) AND (?5 IS NULL OR f.updated_at < ?5)`
	return sqlite.Select[match](tx, `
		WITH chosen AS MATERIALIZED (SELECT value FROM json_each(?3)),
		found AS MATERIALIZED (
			SELECT rowid AS blob, bm25(blob_words) AS score FROM blob_words
			WHERE blob_words MATCH ?1 AND EXISTS (SELECT 1 FROM files f WHERE f.blob = blob_words.rowid AND `+admitted+`)
			ORDER BY rowid DESC LIMIT ?2)
		SELECT min(f.session) AS session, f.path FROM found CROSS JOIN files f ON f.blob = found.blob
		WHERE `+admitted+` GROUP BY found.blob, f.path ORDER BY found.score, found.blob DESC, f.path LIMIT ?2`,
		q.words.Expression(), maxRanked, jsonOfKeys(q.sessions), q.Since, q.Until)
}

func (q *search) fileHit(tx *sqlite.Tx, m match) (SearchHit, bool, error) {
	row, found, err := sqlite.Get[struct {
		SearchHit
		Blob blobRow
	}](tx, `
		SELECT s.id AS session_id, s.title AS session_title, f.path, f.updated_at AS time, b.pk AS "blob.pk", b.size AS "blob.size"
		FROM files f JOIN sessions s ON s.pk = f.session JOIN blobs b ON b.pk = f.blob WHERE f.session = ? AND f.path = ?`, m.Session, m.Path)
	if err != nil || !found {
		return SearchHit{}, false, err
	}
	text, err := row.Blob.text(tx)
	row.Type = SearchTypeFile
	row.quote(q.words, text)
	return row.SearchHit, true, err
}
