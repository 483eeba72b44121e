-- +goose Up

-- One user message and the work on it. A running turn holds its session's lease.
CREATE TABLE turns (
    pk                 INTEGER PRIMARY KEY AUTOINCREMENT,
    id                 TEXT    NOT NULL UNIQUE,
    session            INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    scope              TEXT,
    channel            TEXT,
    message_id         TEXT,
    fire_key           TEXT,
    agent              TEXT    NOT NULL,
    state              TEXT    NOT NULL, -- running, done, failed or interrupted
    attempts           INTEGER NOT NULL,
    token              TEXT,             -- fences writes; NULL once the lease has been taken back
    lease              INTEGER NOT NULL, -- how long a renewal lasts
    lease_expires_at   INTEGER NOT NULL,
    prompt             INTEGER,          -- the prompt's entry; NULL once the history is cleared
    base               INTEGER,          -- the head before the turn, where a fork cuts while it runs
    start_seq          INTEGER NOT NULL, -- the head's depth when this attempt began its work
    started_at         INTEGER NOT NULL,
    ended_at           INTEGER,
    resume_mode        TEXT,             -- new, native, rebuilt or injected
    resume_reason      TEXT,
    omitted            INTEGER NOT NULL DEFAULT 0, -- messages that an injection left out
    input_tokens       INTEGER NOT NULL DEFAULT 0,
    output_tokens      INTEGER NOT NULL DEFAULT 0,
    cache_read_tokens  INTEGER NOT NULL DEFAULT 0,
    cache_write_tokens INTEGER NOT NULL DEFAULT 0,
    cost               INTEGER NOT NULL DEFAULT 0,
    error              TEXT,
    reply              TEXT
) STRICT;

CREATE INDEX turns_by_session ON turns (session);
CREATE UNIQUE INDEX turns_running  ON turns (session) WHERE state = 'running';
CREATE UNIQUE INDEX turns_by_token ON turns (token) WHERE token IS NOT NULL;

-- The turns that a story tells one by one, however many ordinary ones have followed.
CREATE INDEX turns_eventful ON turns (session)
WHERE state <> 'running' AND (state <> 'done' OR resume_mode <> 'native' OR attempts > 1);

-- A message has one turn, whichever session its channel or task has moved to since.
CREATE UNIQUE INDEX turns_by_channel_message ON turns (scope, channel, message_id) WHERE channel IS NOT NULL AND message_id IS NOT NULL;
CREATE UNIQUE INDEX turns_by_session_message ON turns (session, message_id) WHERE channel IS NULL AND message_id IS NOT NULL;
CREATE UNIQUE INDEX turns_by_fire            ON turns (fire_key) WHERE fire_key IS NOT NULL;

-- The queue for each session's lease, in order of pk. A waiter that stops renewing loses its place.
CREATE TABLE turn_waiters (
    pk         INTEGER PRIMARY KEY AUTOINCREMENT,
    session    INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE INDEX turn_waiters_by_session ON turn_waiters (session);

-- What a bound agent last said that its native session had used. Some agents report
-- only this running total, and a turn's share is how much it has grown.
CREATE TABLE native_usage (
    session            INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    agent              TEXT    NOT NULL,
    native_id          TEXT    NOT NULL,
    input_tokens       INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost               INTEGER NOT NULL,
    PRIMARY KEY (session, agent)
) STRICT;

-- The tool calls of each session's latest turn, for telling repeats.
CREATE TABLE tool_checks (
    pk           INTEGER PRIMARY KEY,
    session      INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    turn         INTEGER NOT NULL, -- as counted in entries
    step         TEXT    NOT NULL,
    call_id      TEXT    NOT NULL,
    signature    TEXT    NOT NULL, -- a hash of the tool's name and canonical arguments
    streak       INTEGER NOT NULL, -- identical calls in a row, this one included
    duplicate_of TEXT,             -- the call in the same step that runs in its place
    failed       INTEGER NOT NULL DEFAULT 0,
    result       TEXT,
    UNIQUE (session, call_id)
) STRICT;

CREATE INDEX tool_checks_in_order ON tool_checks (session);
CREATE INDEX tool_checks_by_step  ON tool_checks (session, step, signature);

CREATE VIEW v_turns AS
SELECT t.id, s.id AS session_id, t.scope, t.channel, t.message_id, t.fire_key, t.agent,
       t.state AS outcome, t.attempts, t.resume_mode, t.resume_reason, t.omitted, t.error,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.started_at / 1e9, 'unixepoch')       AS started_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.ended_at / 1e9, 'unixepoch')         AS ended_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', t.lease_expires_at / 1e9, 'unixepoch') AS lease_expires_at,
       t.input_tokens, t.output_tokens, t.cache_read_tokens, t.cache_write_tokens, t.cost / 1e9 AS cost_usd,
       p.id AS prompt_id, p.content AS prompt, t.reply
FROM turns t
JOIN sessions s     ON s.pk = t.session
LEFT JOIN entries p ON p.pk = t.prompt;
