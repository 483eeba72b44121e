-- +goose Up

-- The directory instances/<id> stands in for an agent's home. It lies outside
-- any transaction, so its row leads: 'preparing' before it is made, 'ready' once
-- it is whole, 'condemned' before it is removed. No credential is stored here.
CREATE TABLE instances (
    pk          INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT    NOT NULL UNIQUE,
    agent       TEXT    NOT NULL,
    session     INTEGER REFERENCES sessions (pk) ON DELETE SET NULL,
    state       TEXT    NOT NULL CHECK (state IN ('preparing', 'ready', 'condemned')),
    created_at  INTEGER NOT NULL,
    prepared_at INTEGER,
    stopped_at  INTEGER,
    reason      TEXT,             -- for the stop
    layout      TEXT    NOT NULL  -- the agent's paths, in JSON, by which a fork seeds its own
) STRICT;

-- Some file systems would give two ids that differ only by case one directory.
CREATE UNIQUE INDEX instances_by_dir ON instances (lower(id));
CREATE INDEX instances_by_session    ON instances (session, agent) WHERE session IS NOT NULL;
CREATE INDEX instances_unsettled     ON instances (pk) WHERE state <> 'ready';

CREATE VIEW v_instances AS
SELECT i.id, i.agent, s.id AS session_id, i.state,
       'instances/' || i.id                                             AS dir, -- under the home
       strftime('%Y-%m-%dT%H:%M:%fZ', i.created_at / 1e9, 'unixepoch')  AS created_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', i.prepared_at / 1e9, 'unixepoch') AS prepared_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', i.stopped_at / 1e9, 'unixepoch')  AS stopped_at,
       i.reason
FROM instances i
LEFT JOIN sessions s ON s.pk = i.session;
