-- +goose Up

CREATE TABLE cron_tasks (
    pk           INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT    NOT NULL UNIQUE,
    name         TEXT    NOT NULL, -- if not empty, unique in its session
    expr         TEXT    NOT NULL,
    zone         TEXT    NOT NULL, -- an IANA name
    once         INTEGER NOT NULL,
    paused       INTEGER NOT NULL,
    archived     INTEGER NOT NULL, -- as its session is, so that wake_at can tell
    agent        TEXT    NOT NULL,
    scope        TEXT    NOT NULL,
    channel      TEXT    NOT NULL,
    on_missed    TEXT    NOT NULL, -- merge or skip
    max_attempts INTEGER NOT NULL,
    jitter       INTEGER NOT NULL, -- in seconds, the most that delay may be
    delay        INTEGER NOT NULL, -- how long after each scheduled time this task fires
    expires_at   INTEGER,
    cloned_from  TEXT,             -- the id of the task that a fork copied
    created_at   INTEGER NOT NULL,
    next_at      INTEGER,          -- the first scheduled time that has no fire; NULL when none is left
    planned_at   INTEGER NOT NULL, -- what the clock read when next_at was worked out
    fires        INTEGER NOT NULL DEFAULT 0, -- the number of its latest fire
    retry_at     INTEGER,          -- while that fire is open, when it is offered again
    prompt       TEXT    NOT NULL,

    -- When a claim next has something to do. Claiming reads the front of this
    -- index alone, so tasks that are not due cost it nothing.
    wake_at      INTEGER GENERATED ALWAYS AS (iif(paused OR archived, NULL, coalesce(retry_at, next_at + delay))) VIRTUAL,
    has_agent    INTEGER GENERATED ALWAYS AS (agent <> '') VIRTUAL
) STRICT;

CREATE INDEX cron_tasks_due     ON cron_tasks (has_agent, wake_at);
CREATE INDEX cron_tasks_planned ON cron_tasks (planned_at);

-- The tag sessionId is the one link from a task to its session. The generated
-- column gives it a foreign key, which must not cascade: that would delete the
-- tag and leave the task with no owner.
CREATE TABLE cron_tags (
    task_id    TEXT NOT NULL REFERENCES cron_tasks (id) ON DELETE CASCADE,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    session_id TEXT GENERATED ALWAYS AS (CASE key WHEN 'sessionId' THEN value END) VIRTUAL REFERENCES sessions (id),
    PRIMARY KEY (task_id, key)
) STRICT;

CREATE INDEX cron_tags_by_session ON cron_tags (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX cron_tags_by_value   ON cron_tags (key, value);

-- One run of a task. It belongs to the task, not the session, so it goes along
-- when a fork moves the task.
CREATE TABLE cron_fires (
    pk               INTEGER PRIMARY KEY AUTOINCREMENT,
    task             INTEGER NOT NULL REFERENCES cron_tasks (pk) ON DELETE CASCADE,
    number           INTEGER NOT NULL,        -- among the task's fires, from 1
    scheduled_at     INTEGER NOT NULL,
    key              TEXT    NOT NULL UNIQUE, -- the task's id and scheduled_at: one fire for each
    missed           INTEGER NOT NULL,        -- earlier times merged into this one
    session_id       TEXT    NOT NULL,        -- the task's, at the latest attempt
    state            TEXT    NOT NULL,        -- claimed, retrying, done, failed or skipped
    attempts         INTEGER NOT NULL,
    token            TEXT UNIQUE,             -- the latest claim's
    claimed_at       INTEGER,
    lease_expires_at INTEGER,
    ended_at         INTEGER,
    error            TEXT,
    UNIQUE (task, number)
) STRICT;

CREATE INDEX cron_fires_claimed ON cron_fires (session_id) WHERE state = 'claimed';

CREATE VIEW v_cron AS
SELECT t.id, owner.session_id, t.name, t.expr, t.zone, t.prompt, t.once, t.paused, t.archived,
       t.next_at IS NULL AND t.retry_at IS NULL                                   AS ended,
       t.agent, t.scope, t.channel, t.on_missed, t.max_attempts, t.jitter AS jitter_seconds, t.cloned_from,
       (SELECT json_group_object(key, value) FROM cron_tags WHERE task_id = t.id) AS tags,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.created_at / 1e9, 'unixepoch')            AS created_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', (t.next_at + t.delay) / 1e9, 'unixepoch')   AS next_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.expires_at / 1e9, 'unixepoch')            AS expires_at
FROM cron_tasks t
JOIN cron_tags owner ON owner.task_id = t.id AND owner.key = 'sessionId';

CREATE VIEW v_cron_fires AS
SELECT f.key, t.id AS task_id, t.name, coalesce(s.id, f.session_id) AS session_id,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.scheduled_at / 1e9, 'unixepoch')     AS scheduled_at,
       f.missed, f.state, f.attempts, f.error,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.claimed_at / 1e9, 'unixepoch')       AS claimed_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.lease_expires_at / 1e9, 'unixepoch') AS lease_expires_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.ended_at / 1e9, 'unixepoch')         AS ended_at,
       turn.id AS turn_id, turn.reply
FROM cron_fires f
JOIN cron_tasks t    ON t.pk = f.task
LEFT JOIN turns turn ON turn.fire_key = f.key
LEFT JOIN sessions s ON s.pk = turn.session;
