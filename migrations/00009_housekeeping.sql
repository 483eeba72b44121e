-- +goose Up

-- The latest write to a session that left updated_at alone, such as to a file, a
-- binding or a cron task. A prune goes by the later of the two.
ALTER TABLE sessions ADD COLUMN used_at INTEGER NOT NULL DEFAULT 0;

UPDATE sessions SET used_at = used.at
FROM (SELECT session, max(at) AS at
      FROM (SELECT session, updated_at AS at FROM files
            UNION ALL SELECT session, updated_at FROM bindings
            UNION ALL SELECT session, prepared_at FROM instances
            UNION ALL SELECT session, time FROM events WHERE kind NOT IN ('session_created', 'session_forked', 'entries_appended'))
      GROUP BY session) used
WHERE used.session = sessions.pk AND used.at > sessions.updated_at;

-- When a lease was last granted or renewed, by the clock and by the machine's
-- uptime. If the clock is then set back, the uptime tells how old the lease is.
ALTER TABLE turns      ADD COLUMN leased_at     INTEGER;
ALTER TABLE turns      ADD COLUMN leased_uptime INTEGER;
ALTER TABLE cron_fires ADD COLUMN leased_at     INTEGER;
ALTER TABLE cron_fires ADD COLUMN leased_uptime INTEGER;

UPDATE turns      SET leased_at = lease_expires_at - lease WHERE state = 'running';
UPDATE cron_fires SET leased_at = claimed_at               WHERE state = 'claimed';

CREATE INDEX cron_fires_by_lease ON cron_fires (leased_at) WHERE state = 'claimed';

-- A task goes with the channel that it delivers to.
CREATE INDEX cron_tasks_by_channel ON cron_tasks (channel, scope) WHERE channel <> '';

-- Why an instance is to be destroyed once no running turn uses it.
ALTER TABLE instances ADD COLUMN destroy_reason TEXT;

CREATE INDEX instances_to_destroy ON instances (pk) WHERE destroy_reason IS NOT NULL;

-- What a secret was redacted from, so that a copy from elsewhere does not bring it
-- back. A row outlives its session, and holds neither the secret nor a hash of it.
CREATE TABLE redactions (
    pk          INTEGER PRIMARY KEY,
    redacted_at INTEGER NOT NULL,
    kind        TEXT    NOT NULL, -- content, payload or author (of an entry), file, task, or field (of a session)
    name        TEXT    NOT NULL, -- the entry's id, the file's path, the task's id, or the field's column
    session_id  TEXT    NOT NULL, -- of a file or a field; '' for the others
    time        INTEGER,          -- the entry's, the file's or the session's own, by which a copy is known
    size        INTEGER,          -- a file's before it was redacted, likewise
    sha256      TEXT              -- a file's after it was redacted
) STRICT;

CREATE INDEX redactions_by_name    ON redactions (name);
CREATE INDEX redactions_by_session ON redactions (session_id, kind);

-- Before this table, only the mark showed what had been redacted. The mark alone
-- proves nothing, so it counts only if the log still tells of a redaction.
WITH redacted (at) AS MATERIALIZED (SELECT time FROM events WHERE kind = 'redacted' ORDER BY pk DESC LIMIT 1)
INSERT INTO redactions (redacted_at, kind, name, session_id, time, sha256)
SELECT at, 'content', id, '', time, NULL FROM redacted CROSS JOIN entries WHERE instr(content, '[redacted]')
UNION ALL
SELECT at, 'payload', id, '', time, NULL FROM redacted CROSS JOIN entries WHERE instr(payload, '[redacted]')
UNION ALL
SELECT at, 'task', id, '', NULL, NULL FROM redacted CROSS JOIN cron_tasks WHERE instr(prompt, '[redacted]')
UNION ALL
SELECT at, 'task', task_id, '', NULL, NULL FROM redacted CROSS JOIN cron_tags WHERE instr(value, '[redacted]')
UNION ALL
SELECT at, 'field', field.name, s.id, s.created_at, NULL
FROM redacted
CROSS JOIN (SELECT pk AS session, 'title' AS name, title AS text FROM sessions
            UNION ALL SELECT pk, 'cwd', cwd FROM sessions
            UNION ALL SELECT pk, 'system_prompt', system_prompt FROM sessions
            UNION ALL SELECT pk, 'metadata', metadata FROM sessions
            UNION ALL SELECT session, 'header', header FROM imports) field
JOIN sessions s ON s.pk = field.session
WHERE instr(field.text, '[redacted]')
UNION ALL
SELECT at, 'file', f.path, s.id, NULL, b.sha256
FROM redacted
CROSS JOIN files f ON f.updated_at <= redacted.at
JOIN sessions s    ON s.pk = f.session
JOIN blobs b       ON b.pk = f.blob
WHERE EXISTS (SELECT 1 FROM blob_chunks bc JOIN chunks c ON c.pk = bc.chunk WHERE bc.blob = b.pk AND instr(c.data, CAST('[redacted]' AS BLOB)));
