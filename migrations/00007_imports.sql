-- +goose Up

-- The transcript that a session was imported from. Its records are the payloads
-- of the session's entries; this holds the rest of what it takes to import the
-- file again, or to write it back.
CREATE TABLE imports (
    session  INTEGER PRIMARY KEY REFERENCES sessions (pk) ON DELETE CASCADE,
    format   TEXT NOT NULL,
    head_id  TEXT NOT NULL, -- the entry at which the transcript ended
    task_ids TEXT,          -- a JSON array of the source's cron tasks so far: one that is removed does not come back
    header   TEXT           -- the first record, in formats where that is not an entry
) STRICT;
