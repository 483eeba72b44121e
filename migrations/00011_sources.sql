-- +goose Up

-- Each source that a session was read from, and how far. A session has several
-- if its turns have left transcripts in the homes of agents. No column holds
-- text of the conversation, or a hash of any.
CREATE TABLE sources (
    pk        INTEGER PRIMARY KEY,
    session   INTEGER NOT NULL REFERENCES sessions (pk) ON DELETE CASCADE,
    native_id TEXT    NOT NULL, -- the agent's id for the transcript; '' stands for all bundles
    format    TEXT    NOT NULL,
    path      TEXT    NOT NULL, -- the file that was last read; '' for a stream
    stamp     TEXT    NOT NULL, -- differs whenever the file does; '' if it must be read again
    size      INTEGER NOT NULL, -- in bytes
    cursor    TEXT,             -- JSON: where the format's reader can go on; NULL to start over
    records   INTEGER NOT NULL, -- read so far
    entries   INTEGER NOT NULL, -- that those records made
    head_id   TEXT    NOT NULL, -- the session's entry at which it ended
    last_turn INTEGER NOT NULL, -- the latest of the session's own turns that it holds, or 0
    UNIQUE (session, native_id)
) STRICT;

CREATE INDEX sources_by_path ON sources (path);

-- An imported entry has the id that its source gives it, but for those listed
-- here: one that was changed or moved, and so written again under a new id, and
-- one that the session had already, from a turn of its own.
CREATE TABLE source_aliases (
    source    INTEGER NOT NULL REFERENCES sources (pk) ON DELETE CASCADE,
    id        TEXT    NOT NULL, -- in the source
    entry_id  TEXT    NOT NULL, -- in the session; for an own turn, the turn's last entry
    own_until INTEGER,          -- for an own turn: a message dated later is no part of it
    PRIMARY KEY (source, id)
) STRICT, WITHOUT ROWID;

-- The ids, of sessions and of their native sessions, that were removed or
-- cleared here. A watch leaves their files alone.
CREATE TABLE removed_sources (
    id TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

INSERT OR IGNORE INTO removed_sources
SELECT session_id FROM events e
WHERE kind = 'session_deleted' AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = e.session_id);

-- The calls to a model that imported entries report. Agents fork and resume by
-- copying records, so several sessions may hold one call. The oldest counts it.
CREATE TABLE model_calls (
    branch INTEGER NOT NULL,
    seq    INTEGER NOT NULL,
    key    TEXT    NOT NULL, -- the provider's or agent's id for the call, the same in each copy
    state  TEXT    NOT NULL, -- counted; copy; or fixed: counted before its key was known, and for good
    PRIMARY KEY (branch, seq, key),
    FOREIGN KEY (branch, seq) REFERENCES entries (branch, seq) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE INDEX model_calls_by_key ON model_calls (key) WHERE state <> 'copy';

-- The last entry, on this branch or above it, of those that the session's source
-- copied from another session. Like inherited ones, they add nothing to its usage.
ALTER TABLE branches ADD COLUMN last_copied INTEGER;

-- The first user message above this branch that is not blank, so that naming a
-- session by its first prompt needs no walk to the root.
ALTER TABLE branches ADD COLUMN first_prompt INTEGER;

WITH RECURSIVE down (branch, first_prompt) AS (
    SELECT pk, NULL FROM branches WHERE parent_branch IS NULL
    UNION ALL
    SELECT b.pk, coalesce(down.first_prompt, (
        SELECT e.pk FROM entries e INDEXED BY entries_spoken
        WHERE e.branch = b.parent_branch AND e.seq <= b.parent_seq AND e.spoken AND e.type = 'user_message'
        ORDER BY e.seq LIMIT 1))
    FROM down JOIN branches b ON b.parent_branch = down.branch)
UPDATE branches SET first_prompt = down.first_prompt
FROM down WHERE down.branch = branches.pk AND down.first_prompt IS NOT NULL;

-- What last gave the title: 'update' (somebody here), 'transcript', 'summary'
-- (another session's transcript) or 'bundle'. NULL if that is not known.
ALTER TABLE sessions ADD COLUMN title_from TEXT;

-- Counts and usage are those of the path to the head; usage leaves out what was inherited or copied.
DROP VIEW v_sessions;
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
       coalesce(h.total_input_tokens, 0) - coalesce(u.total_input_tokens, 0)             AS input_tokens,
       coalesce(h.total_output_tokens, 0) - coalesce(u.total_output_tokens, 0)           AS output_tokens,
       coalesce(h.total_cache_read_tokens, 0) - coalesce(u.total_cache_read_tokens, 0)   AS cache_read_tokens,
       coalesce(h.total_cache_write_tokens, 0) - coalesce(u.total_cache_write_tokens, 0) AS cache_write_tokens,
       (coalesce(h.total_cost, 0) - coalesce(u.total_cost, 0)) / 1e9                     AS cost_usd,
       s.metadata, s.system_prompt
FROM sessions s
LEFT JOIN sessions o ON o.pk = s.owner
LEFT JOIN forks f    ON f.session = s.pk
LEFT JOIN entries h  ON h.branch = s.head_branch AND h.seq = s.head_seq
LEFT JOIN branches b ON b.pk = s.head_branch
LEFT JOIN entries i  ON i.pk = iif(b.session IS s.pk, b.last_inherited, h.pk)
LEFT JOIN entries u  ON u.pk = max(coalesce(i.pk, 0), coalesce(min(b.last_copied, h.pk), 0));
