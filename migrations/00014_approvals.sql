-- +goose Up

-- A tool call that waits, or waited, for a person to allow it.
CREATE TABLE approvals (
    pk         INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT    NOT NULL UNIQUE,
    session    INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    turn       INTEGER NOT NULL REFERENCES turns (pk) ON DELETE CASCADE,
    attempt    INTEGER NOT NULL, -- of the turn: one that is taken again must ask again
    key        TEXT,             -- the host's, by which a repeated request is known
    call_id    TEXT,
    tool       TEXT    NOT NULL,
    state      TEXT    NOT NULL, -- pending, allowed, denied, expired or withdrawn
    asked_at   INTEGER NOT NULL,
    deadline   INTEGER NOT NULL,
    decided_at INTEGER,
    decided_by TEXT,
    reason     TEXT,
    arguments  TEXT    NOT NULL
) STRICT;

CREATE INDEX approvals_by_session ON approvals (session);
CREATE UNIQUE INDEX approvals_by_key ON approvals (turn, attempt, key);
CREATE INDEX approvals_pending ON approvals (pk) WHERE state = 'pending';

-- A host that has crashed leaves its row pending until its turn is ended for it, so the state goes by the time too.
CREATE VIEW v_approvals AS
SELECT a.id, s.id AS session_id, t.id AS turn_id,
       coalesce(t.scope, fired.scope) AS scope, coalesce(t.channel, fired.channel) AS channel,
       t.agent, a.call_id, a.tool, a.arguments,
       CASE WHEN a.state <> 'pending' THEN a.state
            WHEN t.state <> 'running' OR t.attempts <> a.attempt OR t.cancelled_at < a.deadline
              OR t.lease_expires_at / 1e9 <= min(unixepoch(), a.deadline / 1e9) THEN 'withdrawn'
            WHEN a.deadline / 1e9 <= unixepoch() THEN 'expired'
            ELSE 'pending' END                                          AS state,
       strftime('%Y-%m-%dT%H:%M:%fZ', a.asked_at / 1e9, 'unixepoch')   AS asked_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', a.deadline / 1e9, 'unixepoch')   AS deadline,
       strftime('%Y-%m-%dT%H:%M:%fZ', a.decided_at / 1e9, 'unixepoch') AS decided_at,
       a.decided_by, a.reason
FROM approvals a
JOIN sessions s ON s.pk = a.session
JOIN turns t    ON t.pk = a.turn
LEFT JOIN cron_fires fire  ON fire.key = t.fire_key -- a fire's turn asks in its task's channel
LEFT JOIN cron_tasks fired ON fired.pk = fire.task AND fired.channel <> '';
