-- +goose Up

-- The model that the user chose, which each turn asks for. The column model is
-- the one last used, which may be another agent's and is never asked for.
ALTER TABLE sessions ADD COLUMN chosen_model TEXT NOT NULL DEFAULT '';
-- No agent can have reported the model of a session that has had neither an agent nor an entry.
UPDATE sessions SET chosen_model = model WHERE model <> '' AND agent = '' AND head_seq = 0;

-- Evidence that a native session still holds the conversation: the agent's own
-- file, where its last record ended after the latest turn, and a digest of the
-- bytes before that place. All three are NULL if no such file is known.
ALTER TABLE bindings ADD COLUMN transcript        TEXT; -- relative if it lies in the home
ALTER TABLE bindings ADD COLUMN transcript_offset INTEGER;
ALTER TABLE bindings ADD COLUMN transcript_digest TEXT;
-- 1 from a turn's first write to its end, so it stays 1 if the turn's process is killed.
ALTER TABLE bindings ADD COLUMN mid_turn     INTEGER NOT NULL DEFAULT 0;
ALTER TABLE bindings ADD COLUMN instructions TEXT; -- a digest of the system prompt that it was last given
ALTER TABLE bindings ADD COLUMN left_out     TEXT; -- JSON counts of what it has never been given

-- The class of the latest attempt that failed. It stays while the turn is taken again.
ALTER TABLE turns ADD COLUMN failure     TEXT;
ALTER TABLE turns ADD COLUMN retry_at    INTEGER;
ALTER TABLE turns ADD COLUMN left_out    TEXT; -- JSON counts of what the agent lacked
ALTER TABLE turns ADD COLUMN stop_reason TEXT; -- why a reply ended early

-- The turns whose long entries are shortened when the conversation is put back.
CREATE INDEX turns_too_long ON turns (session) WHERE failure = 'context_full';

-- Every native session that a session's turns have used, the rebuilt and the
-- abandoned too. An import knows by it that a transcript is no new conversation.
CREATE TABLE native_sessions (
    native_id  TEXT    NOT NULL,
    session    INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    agent      TEXT    NOT NULL,
    started_at INTEGER NOT NULL, -- when a turn first used it
    PRIMARY KEY (native_id, session)
) STRICT, WITHOUT ROWID;

CREATE INDEX native_sessions_by_session ON native_sessions (session);

INSERT OR IGNORE INTO native_sessions (native_id, session, agent, started_at)
SELECT native_id, session, agent, min(time)
FROM (SELECT native_id, session, agent, updated_at AS time FROM bindings
      UNION ALL
      SELECT new, session, agent, time FROM events WHERE kept AND kind = 'binding_changed' AND new <> '') bound
WHERE EXISTS (SELECT 1 FROM turns t WHERE t.session = bound.session AND t.agent = bound.agent)
GROUP BY native_id, session;

DROP VIEW v_turns;
CREATE VIEW v_turns AS
SELECT t.id, s.id AS session_id, t.scope, t.channel, t.message_id, t.fire_key, t.agent,
       t.state AS outcome, t.attempts, t.resume_mode, t.resume_reason, t.omitted, t.error,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.started_at / 1e9, 'unixepoch')       AS started_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.ended_at / 1e9, 'unixepoch')         AS ended_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.lease_expires_at / 1e9, 'unixepoch') AS lease_expires_at,
       t.input_tokens, t.output_tokens, t.cache_read_tokens, t.cache_write_tokens, t.cost / 1e9 AS cost_usd,
       p.id AS prompt_id, p.content AS prompt, t.reply,
       iif(t.state = 'failed', coalesce(t.failure, 'agent_failed'), NULL)                           AS failure,
       iif(t.state = 'failed', strftime('%Y-%m-%dT%H:%M:%fZ', t.retry_at / 1e9, 'unixepoch'), NULL) AS retry_at,
       t.left_out, t.stop_reason
FROM turns t
JOIN sessions s     ON s.pk = t.session
LEFT JOIN entries p ON p.pk = t.prompt;

DROP VIEW v_bindings;
CREATE VIEW v_bindings AS
SELECT s.id AS session_id, b.agent, b.native_id, b.cwd, b.instance_id,
       e.id AS seen_id, e.seq AS seen_seq, b.outdated, b.reason,
       strftime('%Y-%m-%dT%H:%M:%fZ', b.updated_at / 1e9, 'unixepoch') AS updated_at,
       b.transcript, b.transcript_offset, b.left_out
FROM bindings b
JOIN sessions s     ON s.pk = b.session
LEFT JOIN entries e ON e.pk = b.seen;
