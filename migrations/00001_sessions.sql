-- +goose Up

CREATE TABLE sessions (
    pk            INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT    NOT NULL UNIQUE,
    owner         INTEGER REFERENCES sessions (pk), -- set on a sub-agent's log
    -- The head is the entry at (head_branch, head_seq): (NULL, 0) with no history.
    head_branch   INTEGER REFERENCES branches (pk),
    head_seq      INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    archived_at   INTEGER,
    agent         TEXT    NOT NULL DEFAULT '',
    model         TEXT    NOT NULL DEFAULT '',
    provider      TEXT    NOT NULL DEFAULT '',
    title         TEXT    NOT NULL DEFAULT '',
    cwd           TEXT    NOT NULL DEFAULT '',
    metadata      TEXT,                             -- a JSON object
    system_prompt TEXT    NOT NULL DEFAULT ''
) STRICT;

CREATE INDEX sessions_by_time  ON sessions (updated_at);
CREATE INDEX sessions_by_owner ON sessions (owner) WHERE owner IS NOT NULL;
CREATE INDEX sessions_by_head  ON sessions (head_branch) WHERE head_branch IS NOT NULL;
-- The list of archived sessions reads these alone, however many others there are.
CREATE INDEX sessions_archived ON sessions (updated_at) WHERE archived_at IS NOT NULL;

-- History is a tree of linear branches, which sessions share. A branch goes on
-- from the entry at (parent_branch, parent_seq), so the path to a head is one
-- index range for each ancestor, and a fork is one new empty branch.
CREATE TABLE branches (
    pk             INTEGER PRIMARY KEY AUTOINCREMENT,
    -- With neither a session nor a stage, a branch keeps only what its children need.
    session        INTEGER REFERENCES sessions (pk),
    stage          INTEGER REFERENCES stages (pk),
    parent_branch  INTEGER,
    parent_seq     INTEGER NOT NULL,
    last_inherited INTEGER, -- the last entry above this branch that is another session's
    FOREIGN KEY (parent_branch, parent_seq) REFERENCES entries (branch, seq)
) STRICT;

CREATE INDEX branches_by_session ON branches (session) WHERE session IS NOT NULL;
CREATE INDEX branches_by_stage   ON branches (stage) WHERE stage IS NOT NULL;
CREATE INDEX branches_by_parent  ON branches (parent_branch, parent_seq);

-- Entries never change. The long columns come last, so that reading the others
-- touches no overflow page.
CREATE TABLE entries (
    pk                       INTEGER PRIMARY KEY AUTOINCREMENT,
    branch                   INTEGER NOT NULL REFERENCES branches (pk),
    seq                      INTEGER NOT NULL, -- depth from the root, from 1
    id                       TEXT    NOT NULL, -- unique in a session's tree
    parent_id                TEXT,
    key                      TEXT,
    type                     TEXT    NOT NULL,
    spoken                   INTEGER NOT NULL, -- 1 for a user or agent message that is not blank
    time                     INTEGER NOT NULL,

    -- Running figures, from the root to here, so that no count needs a scan.
    turn                     INTEGER NOT NULL, -- user messages
    messages                 INTEGER NOT NULL, -- spoken entries
    compaction_seq           INTEGER NOT NULL, -- the latest compaction, or 0
    kept_seq                 INTEGER NOT NULL, -- the first entry that it kept, or 0
    total_input_tokens       INTEGER NOT NULL,
    total_output_tokens      INTEGER NOT NULL,
    total_cache_read_tokens  INTEGER NOT NULL,
    total_cache_write_tokens INTEGER NOT NULL,
    total_cost               INTEGER NOT NULL,

    input_tokens             INTEGER NOT NULL,
    output_tokens            INTEGER NOT NULL,
    cache_read_tokens        INTEGER NOT NULL,
    cache_write_tokens       INTEGER NOT NULL,
    cost                     INTEGER NOT NULL,
    role                     TEXT,
    tool_name                TEXT,
    tool_call_id             TEXT,
    tool_status              TEXT,
    operation_id             TEXT,
    first_kept               TEXT,
    content                  TEXT    NOT NULL,
    payload                  TEXT,             -- the provider's JSON, byte for byte
    UNIQUE (branch, seq)
) STRICT;

CREATE INDEX entries_by_id  ON entries (id, branch);
CREATE INDEX entries_by_key ON entries (key, branch) WHERE key IS NOT NULL;
CREATE INDEX entries_spoken ON entries (branch, seq) WHERE spoken;

-- A large write fills branches under a stage, out of sight and in many commits,
-- then gives them to their session in one. An expired stage is thrown away.
CREATE TABLE stages (
    pk         INTEGER PRIMARY KEY AUTOINCREMENT,
    expires_at INTEGER NOT NULL
) STRICT;

-- Branches that have lost their session, or a child, and may now hold entries that nobody needs.
CREATE TABLE branch_trims (
    branch INTEGER PRIMARY KEY REFERENCES branches (pk) ON DELETE CASCADE
) STRICT;

-- Where each fork came from. There are no foreign keys, because a row outlives
-- its source, and outlives its own session while it links a descendant to an ancestor.
CREATE TABLE forks (
    session      INTEGER PRIMARY KEY,
    session_id   TEXT    NOT NULL,
    source       INTEGER,          -- NULL if the source was never in this store
    source_id    TEXT    NOT NULL,
    entry_id     TEXT,             -- the last entry inherited
    seq          INTEGER NOT NULL,
    forked_at    INTEGER NOT NULL,
    reason       TEXT    NOT NULL,
    request_key  TEXT    UNIQUE,   -- with request_hash, recognises a retry
    request_hash TEXT
) STRICT;

CREATE INDEX forks_by_source ON forks (source);

-- What happened and why, written in the same commit. It holds references, not
-- content. Only the newest rows stay, and those marked kept.
CREATE TABLE events (
    pk         INTEGER PRIMARY KEY, -- the newest row is never deleted, so no key recurs
    time       INTEGER NOT NULL,
    kind       TEXT    NOT NULL,
    kept       INTEGER NOT NULL DEFAULT 0, -- 1: part of a session's or channel's story
    session    INTEGER,
    session_id TEXT,
    scope      TEXT,
    channel    TEXT,
    agent      TEXT,
    subject_id TEXT,                -- the turn, task or other thing concerned
    old        TEXT,                -- what changed, before and after
    new        TEXT,
    reason     TEXT,
    -- For entries_appended: the path that ends at (branch, last_seq), from first_seq on.
    branch     INTEGER,
    first_seq  INTEGER,
    last_seq   INTEGER
) STRICT;

CREATE INDEX events_by_session ON events (session) WHERE kept;
CREATE INDEX events_by_channel ON events (channel, scope) WHERE kept AND channel IS NOT NULL;
-- A channel that has gone can still be asked about by the label that it had.
CREATE INDEX events_by_label   ON events (new) WHERE kept AND kind = 'channel_closed';

-- Counts and usage are those of the path to the head; usage leaves out what was inherited.
CREATE VIEW v_sessions AS
SELECT s.id, s.title, s.agent, s.model, s.provider, s.cwd,
       o.id                                                           AS owner_id,
       f.source_id,
       s.archived_at IS NOT NULL                                      AS archived,
       strftime('%Y-%m-%dT%H:%M:%fZ', s.created_at / 1e9, 'unixepoch') AS created_at,
       strftime('%Y-%m-%dT%H:%M:%fZ', s.updated_at / 1e9, 'unixepoch') AS updated_at,
       h.id                                                           AS head_id,
       s.head_seq                                                     AS entries,
       coalesce(i.seq, 0)                                             AS inherited_entries,
       coalesce(h.turn, 0)                                            AS turns,
       coalesce(h.messages, 0)                                        AS messages,
       coalesce(h.total_input_tokens, 0) - coalesce(i.total_input_tokens, 0)             AS input_tokens,
       coalesce(h.total_output_tokens, 0) - coalesce(i.total_output_tokens, 0)           AS output_tokens,
       coalesce(h.total_cache_read_tokens, 0) - coalesce(i.total_cache_read_tokens, 0)   AS cache_read_tokens,
       coalesce(h.total_cache_write_tokens, 0) - coalesce(i.total_cache_write_tokens, 0) AS cache_write_tokens,
       (coalesce(h.total_cost, 0) - coalesce(i.total_cost, 0)) / 1e9                     AS cost_usd,
       s.metadata, s.system_prompt
FROM sessions s
LEFT JOIN sessions o ON o.pk = s.owner
LEFT JOIN forks f    ON f.session = s.pk
LEFT JOIN entries h  ON h.branch = s.head_branch AND h.seq = s.head_seq
LEFT JOIN branches b ON b.pk = s.head_branch
LEFT JOIN entries i  ON i.pk = iif(b.session IS s.pk, b.last_inherited, h.pk);

-- Each session's path to its head. The walk is correlated, through json_each,
-- so that a filter on session_id walks that session alone.
CREATE VIEW v_history AS
SELECT s.id AS session_id, e.seq, e.type, e.content, e.id, e.parent_id, e.turn,
       b.session IS NOT s.pk                                     AS inherited,
       strftime('%Y-%m-%dT%H:%M:%fZ', e.time / 1e9, 'unixepoch') AS time,
       e.role, e.tool_name, e.tool_call_id, e.tool_status, e.operation_id, e.first_kept, e.key,
       e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens,
       e.cost / 1e9                                              AS cost_usd,
       e.payload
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

-- Each tool call with its result, which is looked for in the 1,000 entries that follow.
CREATE VIEW v_tool_calls AS
SELECT s.id AS session_id, c.seq, c.turn, c.tool_name, c.tool_call_id,
       c.content                                                 AS arguments,
       r.content                                                 AS result,
       r.tool_status                                             AS status,
       r.seq                                                     AS result_seq,
       strftime('%Y-%m-%dT%H:%M:%fZ', c.time / 1e9, 'unixepoch') AS time,
       (r.time - c.time) / 1e9                                   AS seconds
FROM (
    SELECT pk, id, (
        WITH RECURSIVE path (branch, last_seq) AS (
            SELECT head_branch, head_seq WHERE head_branch IS NOT NULL
            UNION ALL
            SELECT p.parent_branch, p.parent_seq
            FROM path JOIN branches p ON p.pk = path.branch
            WHERE p.parent_branch IS NOT NULL)
        SELECT json_group_object(CAST(branch AS TEXT), last_seq)
        FROM (SELECT * FROM path ORDER BY last_seq)) AS spans
    FROM sessions) s
CROSS JOIN json_each(s.spans) span
CROSS JOIN entries c ON c.branch = CAST(span.key AS INTEGER) AND c.seq <= span.value AND c.type = 'tool_call'
LEFT JOIN entries r ON r.pk = coalesce(
    -- Nearly always the result is on the call's own branch.
    (SELECT e.pk FROM entries e
     WHERE e.branch = c.branch AND e.seq BETWEEN c.seq AND min(span.value, c.seq + 1000)
       AND e.type = 'tool_result' AND e.tool_call_id = c.tool_call_id
     ORDER BY e.seq LIMIT 1),
    (SELECT e.pk FROM json_each(s.spans) later
     CROSS JOIN entries e ON e.branch = CAST(later.key AS INTEGER) AND e.seq BETWEEN c.seq AND min(later.value, c.seq + 1000)
     WHERE e.type = 'tool_result' AND e.tool_call_id = c.tool_call_id
     ORDER BY e.seq LIMIT 1));

CREATE VIEW v_lineage AS
SELECT s.id AS session_id, f.source_id, f.entry_id, f.seq,
       strftime('%Y-%m-%dT%H:%M:%fZ', f.forked_at / 1e9, 'unixepoch') AS forked_at,
       f.reason,
       EXISTS (SELECT 1 FROM sessions WHERE pk = f.source)            AS source_exists
FROM forks f
JOIN sessions s ON s.pk = f.session;

CREATE VIEW v_events AS
SELECT pk                                                      AS position,
       strftime('%Y-%m-%dT%H:%M:%fZ', time / 1e9, 'unixepoch') AS time,
       kind, session_id, scope, channel, agent, subject_id, old, new, reason, first_seq, last_seq
FROM events;
