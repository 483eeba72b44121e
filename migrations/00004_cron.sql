-- +goose Up

CREATE TABLE cron_tasks (
    pk          INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT    NOT NULL UNIQUE,
    name        TEXT    NOT NULL, -- if not empty, unique in its session
    expr        TEXT    NOT NULL,
    zone        TEXT    NOT NULL, -- an IANA name
    once        INTEGER NOT NULL,
    paused      INTEGER NOT NULL,
    agent       TEXT    NOT NULL,
    scope       TEXT    NOT NULL,
    channel     TEXT    NOT NULL,
    cloned_from TEXT,             -- the id of the task that a fork copied
    created_at  INTEGER NOT NULL,
    next_at     INTEGER,
    prompt      TEXT    NOT NULL
) STRICT;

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

CREATE VIEW v_cron AS
SELECT t.id, owner.session_id, t.name, t.expr, t.zone, t.prompt, t.once, t.paused, t.agent, t.scope, t.channel, t.cloned_from,
       (SELECT json_group_object(key, value) FROM cron_tags WHERE task_id = t.id) AS tags,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.created_at / 1e9, 'unixepoch')           AS created_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.next_at / 1e9, 'unixepoch')              AS next_at
FROM cron_tasks t
JOIN cron_tags owner ON owner.task_id = t.id AND owner.key = 'sessionId';
