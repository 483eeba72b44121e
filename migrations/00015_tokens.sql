-- +goose Up

-- A scoped token grants one session with its children, or one scope. It refers to
-- the session's key, so a later session with the same id is not granted.
CREATE TABLE tokens (
    pk         INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT    NOT NULL UNIQUE,
    hash       TEXT    NOT NULL UNIQUE, -- the SHA-256 of the token, which is never stored
    name       TEXT    NOT NULL,
    session    INTEGER REFERENCES sessions (pk) ON DELETE CASCADE,
    scope      TEXT,
    access     TEXT    NOT NULL,        -- read, write or run
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    revoked_at INTEGER,
    CHECK ((session IS NULL) <> (scope IS NULL))
) STRICT;

CREATE INDEX tokens_by_session ON tokens (session) WHERE session IS NOT NULL;

-- The token that an agent has for its tools. It works while its turn holds the lease, and goes when the turn ends.
CREATE TABLE turn_tokens (
    hash TEXT    PRIMARY KEY,
    turn INTEGER NOT NULL REFERENCES turns (pk) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE INDEX turn_tokens_by_turn ON turn_tokens (turn);

-- The sessions that a scope's token grants: those that its channels point at. A
-- session that loses its last channel, as in a reset, stays with the scope that it had.
CREATE TABLE session_scopes (
    session INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    scope   TEXT    NOT NULL,
    PRIMARY KEY (session, scope)
) STRICT, WITHOUT ROWID;

CREATE INDEX session_scopes_by_scope ON session_scopes (scope);

INSERT INTO session_scopes SELECT DISTINCT session, scope FROM channels;

-- A session with no channel now is given to a scope only if no other has ever had it.
INSERT INTO session_scopes
SELECT e.session, min(e.scope) FROM events e JOIN sessions s ON s.pk = e.session
WHERE e.kept AND e.kind = 'channel_moved' AND NOT EXISTS (SELECT 1 FROM channels WHERE session = s.pk)
GROUP BY e.session HAVING min(e.scope) = max(e.scope);

CREATE VIEW v_tokens AS
SELECT t.id, t.name, s.id AS session_id, t.scope, t.access,
       CASE WHEN t.revoked_at IS NOT NULL THEN 'revoked'
            WHEN t.expires_at / 1e9 <= unixepoch() THEN 'expired'
            ELSE 'active' END                                          AS state,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.created_at / 1e9, 'unixepoch') AS created_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.expires_at / 1e9, 'unixepoch') AS expires_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.revoked_at / 1e9, 'unixepoch') AS revoked_at
FROM tokens t
LEFT JOIN sessions s ON s.pk = t.session;
