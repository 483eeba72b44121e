-- +goose Up

-- The sessions that an SDK keeps here, under its own names for them. The records
-- themselves are the payloads of the session's entries.
CREATE TABLE record_logs (
    session     INTEGER PRIMARY KEY REFERENCES sessions (pk) ON DELETE CASCADE,
    project     TEXT    NOT NULL,
    native_id   TEXT    NOT NULL,
    subpath     TEXT    NOT NULL, -- '' for the main log, whose session owns those of the others
    modified_at INTEGER,          -- rises by a millisecond or more; NULL while only a subpath has been written
    copying     INTEGER NOT NULL, -- 1 until a record has come that is no copy of another session's
    decoder     TEXT,             -- JSON: what the next batch's decoding needs; it holds no text of the conversation
    UNIQUE (project, native_id, subpath)
) STRICT;

-- A log is in order of arrival, with the branches that its SDK has left. A record
-- comes after its parent, unless it is listed here with the entry that was the head.
CREATE TABLE record_links (
    session      INTEGER NOT NULL REFERENCES record_logs (session) ON DELETE CASCADE,
    branch       INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    after_branch INTEGER NOT NULL,
    after_seq    INTEGER NOT NULL,
    PRIMARY KEY (session, branch, seq)
) STRICT, WITHOUT ROWID;

-- What a client has worked out from a log, as far as a cursor. It can be worked out again.
CREATE TABLE record_summaries (
    session INTEGER NOT NULL REFERENCES record_logs (session) ON DELETE CASCADE,
    name    TEXT    NOT NULL,
    cursor  TEXT    NOT NULL,
    data    TEXT    NOT NULL, -- JSON
    UNIQUE (session, name)
) STRICT;

-- The batches and splices that a session has taken, by which a retry is known.
CREATE TABLE write_keys (
    session  INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    kind     TEXT    NOT NULL, -- batch, splice or operation
    key      TEXT    NOT NULL,
    hash     TEXT    NOT NULL, -- of the request; '' after a redaction or a clear
    added    INTEGER NOT NULL,
    dropped  INTEGER NOT NULL,
    old_head INTEGER,          -- a splice's entries, by pk; NULL for none, and after a clear
    new_head INTEGER,
    PRIMARY KEY (session, kind, key)
) STRICT, WITHOUT ROWID;

CREATE VIEW v_record_logs AS
SELECT s.id AS session_id, l.project, l.native_id, l.subpath,
       strftime('%Y-%m-%dT%H:%M:%fZ', l.modified_at / 1e9, 'unixepoch') AS modified_at
FROM record_logs l
JOIN sessions s ON s.pk = l.session
WHERE l.modified_at IS NOT NULL;
