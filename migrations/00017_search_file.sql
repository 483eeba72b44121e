-- +goose Up

-- The search index moves to search.db, which can be made again from this file.
-- FTS5 drops no table whose settings are damaged, so they are mended first.
REPLACE INTO search_index_config VALUES ('version', 4);
DROP TABLE search_index;
DROP TABLE search_state;

-- The entries and blobs that were deleted or redacted, until the index has heeded that.
CREATE TABLE search_changes (
    pk     INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT    NOT NULL, -- entries or blobs
    row    INTEGER NOT NULL
) STRICT;

-- The last row that was here at this upgrade. Those up to it are indexed in the
-- background, newest first, and no search waits for them.
CREATE TABLE search_upgrade (
    source TEXT PRIMARY KEY,
    last   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO search_upgrade SELECT 'entries', coalesce(max(pk), 0) FROM entries;
INSERT INTO search_upgrade SELECT 'blobs', coalesce(max(pk), 0) FROM blobs;
