-- +goose Up

-- The session that each chat channel talks to. A scope is the bot or account that owns the channel.
CREATE TABLE channels (
    channel    TEXT    NOT NULL,
    scope      TEXT    NOT NULL,
    session    INTEGER NOT NULL REFERENCES sessions (pk),
    label      TEXT    NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (scope, channel)
) STRICT, WITHOUT ROWID;

CREATE INDEX channels_by_session ON channels (session);
CREATE INDEX channels_by_name    ON channels (channel);
CREATE INDEX channels_by_label   ON channels (label) WHERE label <> '';

-- Each scope's place in its chat feed. Only the host knows what it means.
CREATE TABLE cursors (
    scope      TEXT PRIMARY KEY,
    value      TEXT    NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

-- An agent's own id for a session.
CREATE TABLE bindings (
    session     INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    agent       TEXT    NOT NULL,
    native_id   TEXT    NOT NULL,
    cwd         TEXT    NOT NULL,
    instance_id TEXT    NOT NULL,
    seen        INTEGER,          -- the last spoken entry that the native session has seen
    following   INTEGER,          -- the turn whose entries it sees as they are appended
    outdated    TEXT,             -- a reason not to resume it, whatever it has seen
    reason      TEXT    NOT NULL, -- for the latest change
    updated_at  INTEGER NOT NULL,
    PRIMARY KEY (session, agent)
) STRICT;

CREATE VIEW v_channels AS
SELECT c.scope, c.channel, c.label, s.id AS session_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', c.created_at / 1e9, 'unixepoch') AS created_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', c.updated_at / 1e9, 'unixepoch') AS updated_at
FROM channels c
JOIN sessions s ON s.pk = c.session;

CREATE VIEW v_cursors AS
SELECT scope, value, strftime('%Y-%m-%dT%H:%M:%fZ', updated_at / 1e9, 'unixepoch') AS updated_at
FROM cursors;

CREATE VIEW v_bindings AS
SELECT s.id AS session_id, b.agent, b.native_id, b.cwd, b.instance_id,
       e.id AS seen_id, e.seq AS seen_seq, b.outdated, b.reason,
       strftime('%Y-%m-%dT%H:%M:%fZ', b.updated_at / 1e9, 'unixepoch') AS updated_at
FROM bindings b
JOIN sessions s     ON s.pk = b.session
LEFT JOIN entries e ON e.pk = b.seen;
