-- +goose Up

-- Who wrote a message, in a conversation with several people.
ALTER TABLE entries ADD COLUMN author TEXT;
-- The files that came with it: a JSON array of their paths among the session's files, and their media types.
ALTER TABLE entries ADD COLUMN attachments TEXT;

-- What others said while a turn was running. Each enters the history, in order, once that turn has ended.
CREATE TABLE held_messages (
    pk          INTEGER PRIMARY KEY,
    session     INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    id          TEXT    NOT NULL, -- that its entry will have
    key         TEXT,
    time        INTEGER NOT NULL,
    author      TEXT    NOT NULL,
    attachments TEXT,
    content     TEXT    NOT NULL,
    payload     TEXT
) STRICT;

CREATE INDEX held_messages_by_session ON held_messages (session, key);

CREATE VIEW v_held_messages AS
SELECT s.id AS session_id, m.id, m.key,
       strftime('%Y-%m-%dT%H:%M:%fZ', m.time / 1e9, 'unixepoch') AS time,
       m.author, m.content, m.attachments
FROM held_messages m
JOIN sessions s ON s.pk = m.session;

DROP VIEW v_history;
-- Each session's path to its head. The walk is correlated, through json_each,
-- so that a filter on session_id walks that session alone.
CREATE VIEW v_history AS
SELECT s.id AS session_id, e.seq, e.type, e.content, e.id, e.parent_id, e.turn,
       b.session IS NOT s.pk                                     AS inherited,
       strftime('%Y-%m-%dT%H:%M:%fZ', e.time / 1e9, 'unixepoch') AS time,
       e.role, e.tool_name, e.tool_call_id, e.tool_status, e.operation_id, e.first_kept, e.key,
       e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens,
       e.cost / 1e9                                              AS cost_usd,
       e.payload, e.author, e.attachments
FROM sessions s
CROSS JOIN json_each((
    WITH RECURSIVE path (branch, last_seq) AS (
        SELECT s.head_branch, s.head_seq WHERE s.head_branch IS NOT NULL
        UNION ALL
        SELECT p.parent_branch, p.parent_seq
        FROM path JOIN branches p ON p.pk = path.branch
        WHERE p.parent_branch IS NOT NULL)
    SELECT json_group_object(CAST(branch AS TEXT), last_seq)
    FROM (SELECT * FROM path ORDER BY last_seq))) span
CROSS JOIN branches b ON b.pk = CAST(span.key AS INTEGER)
CROSS JOIN entries e  ON e.branch = b.pk AND e.seq <= span.value;

-- Tells a prompt with an author from a message that was only overheard.
CREATE INDEX turns_by_prompt ON turns (prompt) WHERE prompt IS NOT NULL;
