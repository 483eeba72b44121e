-- +goose Up

-- Content is stored once, under its hash: a blob is a whole file's, and is a
-- list of chunks of 1 MiB, the last of which may be shorter.
CREATE TABLE blobs (
    pk     INTEGER PRIMARY KEY AUTOINCREMENT,
    sha256 TEXT    NOT NULL UNIQUE,
    size   INTEGER NOT NULL
) STRICT;

CREATE TABLE chunks (
    pk     INTEGER PRIMARY KEY AUTOINCREMENT,
    sha256 TEXT NOT NULL UNIQUE,
    data   BLOB NOT NULL
) STRICT;

CREATE TABLE blob_chunks (
    blob  INTEGER NOT NULL REFERENCES blobs (pk) ON DELETE CASCADE,
    seq   INTEGER NOT NULL, -- from 0
    chunk INTEGER NOT NULL REFERENCES chunks (pk),
    PRIMARY KEY (blob, seq)
) STRICT, WITHOUT ROWID;

CREATE INDEX blob_chunks_by_chunk ON blob_chunks (chunk);

-- Each session's manifest. A fork copies these rows and no content.
CREATE TABLE files (
    session    INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    path       TEXT    NOT NULL, -- relative, with slashes
    blob       INTEGER NOT NULL REFERENCES blobs (pk),
    executable INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (session, path)
) STRICT, WITHOUT ROWID;

CREATE INDEX files_by_blob ON files (blob);

-- Content goes in over many commits, ahead of the manifest row that will refer to it.
CREATE TABLE uploads (
    id         TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- A blob or chunk that nothing may refer to. It is safe while its upload lasts;
-- after that, or with no upload, it is due to be checked and collected.
CREATE TABLE pins (
    sha256 TEXT NOT NULL,
    upload TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (sha256, upload)
) STRICT, WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
    INSERT INTO pins (sha256) SELECT sha256 FROM blobs WHERE pk = old.blob ON CONFLICT DO NOTHING;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER file_replaced AFTER UPDATE OF blob ON files BEGIN
    INSERT INTO pins (sha256) SELECT sha256 FROM blobs WHERE pk = old.blob ON CONFLICT DO NOTHING;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER blob_chunk_removed AFTER DELETE ON blob_chunks BEGIN
    INSERT INTO pins (sha256) SELECT sha256 FROM chunks WHERE pk = old.chunk ON CONFLICT DO NOTHING;
END;
-- +goose StatementEnd

CREATE VIEW v_files AS
SELECT s.id AS session_id, f.path, b.size, b.sha256, f.executable,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.updated_at / 1e9, 'unixepoch') AS updated_at
FROM files f
JOIN sessions s ON s.pk = f.session
JOIN blobs b    ON b.pk = f.blob;
