-- +goose Up

-- Each change here spares an append one page of its commit.

-- An entry's pk never recurs. AUTOINCREMENT saw to that at every insert; this row does so when entries are deleted.
CREATE TABLE entry_floor (
    pk INTEGER NOT NULL -- no deleted entry had a greater one
) STRICT;

INSERT INTO entry_floor VALUES (coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'entries'), 0));
DELETE FROM sqlite_sequence WHERE name = 'entries';

-- The word has no bearing on how rows are stored, so the table need not be copied.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, 'PRIMARY KEY AUTOINCREMENT', 'PRIMARY KEY') WHERE name = 'entries';
PRAGMA writable_schema = RESET;

-- Sessions are indexed by updated_at >> 24, a tick of 17 ms, so that a burst of appends leaves the index alone.
ALTER TABLE sessions ADD COLUMN updated_tick INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET updated_tick = updated_at >> 24;

DROP INDEX sessions_by_time;
DROP INDEX sessions_archived;
CREATE INDEX sessions_by_time  ON sessions (updated_tick);
CREATE INDEX sessions_archived ON sessions (updated_tick) WHERE archived_at IS NOT NULL;
