-- +goose Up

-- Detached turns that have not started, in order of arrival. One moves to turns, with
-- the same id, when it starts or is cancelled. A turn that is to be taken again is in both.
CREATE TABLE queued_turns (
    pk          INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT    NOT NULL UNIQUE,
    session     INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    scope       TEXT,
    channel     TEXT,
    message_id  TEXT,
    agent       TEXT    NOT NULL,
    model       TEXT,
    timeout     INTEGER NOT NULL, -- 0 for the agent's own
    queued_at   INTEGER NOT NULL,
    author      TEXT,
    attachments TEXT,             -- as in entries; the files are already the session's
    content     TEXT    NOT NULL,
    payload     TEXT
) STRICT;

CREATE INDEX queued_turns_by_session ON queued_turns (session);
CREATE INDEX queued_turns_by_message ON queued_turns (message_id) WHERE message_id IS NOT NULL;

-- The last of queued_turns that had arrived before this waiter.
ALTER TABLE turn_waiters ADD COLUMN behind INTEGER NOT NULL DEFAULT 0;

ALTER TABLE turns ADD COLUMN queued_at    INTEGER; -- set if its latest attempt was detached
ALTER TABLE turns ADD COLUMN cancelled_at INTEGER;
ALTER TABLE turns ADD COLUMN cancelled_by TEXT;
ALTER TABLE turns ADD COLUMN acked_at     INTEGER; -- when the host said that it had delivered the result
-- The rest of its result, for watchers.
ALTER TABLE turns ADD COLUMN model        TEXT;
ALTER TABLE turns ADD COLUMN provider     TEXT;
ALTER TABLE turns ADD COLUMN first_mode   TEXT;    -- the resume mode that was tried first
ALTER TABLE turns ADD COLUMN code         TEXT;    -- the class of its error
-- The head when the turn ended. Its entries are those on that path after start_seq.
ALTER TABLE turns ADD COLUMN end_branch   INTEGER;
ALTER TABLE turns ADD COLUMN end_seq      INTEGER;

-- The results that the host has yet to deliver, in the order that they came, and where each is to go.
CREATE TABLE undelivered_turns (
    pk      INTEGER PRIMARY KEY AUTOINCREMENT,
    turn    INTEGER NOT NULL UNIQUE REFERENCES turns (pk) ON DELETE CASCADE,
    scope   TEXT,
    channel TEXT
) STRICT;

-- For watchers: the message that a running turn's agent is in the middle of. It is
-- one value, not a row for each piece, so that a redaction finds a secret whole.
CREATE TABLE turn_drafts (
    turn    INTEGER PRIMARY KEY REFERENCES turns (pk) ON DELETE CASCADE,
    message INTEGER NOT NULL, -- how many agent messages the attempt had stored before it
    text    TEXT    NOT NULL
) STRICT;

-- For watchers: the notices and approvals of a turn's latest attempt, which are no entries.
CREATE TABLE turn_notes (
    pk          INTEGER PRIMARY KEY,
    turn        INTEGER NOT NULL REFERENCES turns (pk) ON DELETE CASCADE,
    after_seq   INTEGER NOT NULL, -- of the entry that it follows
    notice      TEXT,
    approval_id TEXT,
    pending     INTEGER NOT NULL  -- 1 where the approval was asked for, and 0 where it ended
) STRICT;

CREATE INDEX turn_notes_by_turn ON turn_notes (turn);

CREATE VIEW v_queued_turns AS
SELECT q.id, s.id AS session_id, q.scope, q.channel, q.message_id, q.agent, q.model,
       strftime('%Y-%m-%dT%H:%M:%fZ', q.queued_at / 1e9, 'unixepoch') AS queued_at,
       q.pk AS position, q.author, q.content AS prompt, q.attachments
FROM queued_turns q
JOIN sessions s ON s.pk = q.session;

CREATE VIEW v_undelivered_turns AS
SELECT t.id, s.id AS session_id, u.scope, u.channel, t.message_id, t.fire_key, t.state AS outcome,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.ended_at / 1e9, 'unixepoch') AS ended_at,
       u.pk AS position, t.error, t.reply
FROM undelivered_turns u
JOIN turns t    ON t.pk = u.turn AND t.state <> 'running'
JOIN sessions s ON s.pk = t.session;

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
       t.left_out, t.stop_reason,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.queued_at / 1e9, 'unixepoch')    AS queued_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.cancelled_at / 1e9, 'unixepoch') AS cancelled_at,
       t.cancelled_by,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.acked_at / 1e9, 'unixepoch')     AS acked_at
FROM turns t
JOIN sessions s     ON s.pk = t.session
LEFT JOIN entries p ON p.pk = t.prompt;
