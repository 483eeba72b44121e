-- +goose Up

-- The ledger's totals for one payer on one day. There are no foreign keys,
-- because what was spent outlives its session.
CREATE TABLE usage_days (
    pk                 INTEGER PRIMARY KEY,
    day                INTEGER NOT NULL, -- since 1970, in UTC
    stage              INTEGER,          -- set while a large write has it out of sight
    session            INTEGER,
    session_id         TEXT    NOT NULL,
    scope              TEXT    NOT NULL,
    channel            TEXT    NOT NULL,
    agent              TEXT    NOT NULL,
    model              TEXT    NOT NULL,
    first_at           INTEGER NOT NULL, -- no use is earlier
    last_at            INTEGER NOT NULL, -- or later
    uses               INTEGER NOT NULL,
    unpriced           INTEGER NOT NULL, -- uses that reported no cost
    input_tokens       INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost               INTEGER NOT NULL
) STRICT;

CREATE INDEX usage_days_by_day     ON usage_days (day);
CREATE INDEX usage_days_by_session ON usage_days (session_id, day);
CREATE INDEX usage_days_by_stage   ON usage_days (stage, day) WHERE stage IS NOT NULL;

-- The ledger: each use of a model, once. It holds no content.
CREATE TABLE usage (
    daily              INTEGER NOT NULL REFERENCES usage_days (pk),
    time               INTEGER NOT NULL,
    n                  INTEGER NOT NULL, -- tells apart those of one instant
    input_tokens       INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost               INTEGER NOT NULL,
    entry              INTEGER,          -- that reported it, and may be gone; NULL if the end of a turn did
    entry_id           TEXT,
    turn_id            TEXT,
    call               TEXT,             -- its key in model_calls
    PRIMARY KEY (daily, time, n)
) STRICT, WITHOUT ROWID;

-- An import knows by these that it has met a use before.
CREATE INDEX usage_by_entry ON usage (entry_id, time) WHERE entry_id IS NOT NULL;
CREATE INDEX usage_by_call  ON usage (call) WHERE call IS NOT NULL;

-- The turns that reported usage, by native session. The agent's own transcript
-- reports the same calls again, in other numbers, and they must not be added.
CREATE TABLE usage_turns (
    native_id  TEXT    NOT NULL,
    ended_at   INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    PRIMARY KEY (native_id, ended_at)
) STRICT, WITHOUT ROWID;

CREATE VIEW v_usage AS
SELECT strftime('%Y-%m-%dT%H:%M:%fZ', u.time / 1e9, 'unixepoch') AS time,
       d.session_id,
       nullif(d.scope, '')                                       AS scope,
       nullif(d.channel, '')                                     AS channel,
       nullif(d.agent, '')                                       AS agent,
       nullif(d.model, '')                                       AS model,
       u.input_tokens, u.output_tokens, u.cache_read_tokens, u.cache_write_tokens,
       nullif(u.cost, 0) / 1e9                                   AS cost_usd,
       u.turn_id, u.entry_id,
       EXISTS (SELECT 1 FROM sessions WHERE pk = d.session)      AS session_exists
FROM usage_days d
CROSS JOIN usage u ON u.daily = d.pk
WHERE d.stage IS NULL;

-- The rest fills the ledger from what the store holds.

INSERT OR IGNORE INTO usage_turns
SELECT (SELECT native_id FROM native_sessions n
        WHERE n.session = t.session AND n.agent = t.agent AND n.started_at <= t.ended_at
        ORDER BY n.started_at DESC LIMIT 1), t.ended_at, t.started_at
FROM turns t
WHERE t.ended_at IS NOT NULL AND max(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost) > 0;

-- Who spent what each branch holds. One that is kept only for a fork was that fork's source's.
CREATE TABLE old_branches (branch INTEGER PRIMARY KEY, session INTEGER, session_id TEXT) STRICT;

INSERT INTO old_branches SELECT b.pk, s.pk, s.id FROM branches b JOIN sessions s ON s.pk = b.session;

WITH RECURSIVE up (branch, session, session_id) AS (
    SELECT b.parent_branch, f.source, f.source_id
    FROM branches b JOIN forks f ON f.session = b.session
    WHERE f.source IS NOT NULL AND b.parent_branch NOT IN (SELECT branch FROM old_branches)
    UNION
    SELECT b.parent_branch, up.session, up.session_id
    FROM up JOIN branches b ON b.pk = up.branch
    WHERE b.parent_branch NOT IN (SELECT branch FROM old_branches))
INSERT OR IGNORE INTO old_branches SELECT * FROM up WHERE branch IS NOT NULL ORDER BY session;

CREATE INDEX old_turns_by_prompt ON turns (session, prompt, started_at);

CREATE TABLE old_uses AS
SELECT e.pk AS entry, e.id AS entry_id, e.seq, e.time, b.session, b.session_id, i.format,
       (SELECT session IS NULL FROM branches WHERE pk = b.branch) AS only_for_fork,
       e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens, e.cost,
       e.total_input_tokens, e.total_output_tokens,
       iif(i.format = 'claude', 'claude:' || (e.payload ->> '$.message.id'), NULL) AS call,
       iif(i.format IN ('claude', 'pi'), CAST(e.payload ->> '$.message.model' AS TEXT), NULL) AS model,
       -- A turn has the entries from its prompt to its end. Clearing a session leaves its turns with no prompt.
       coalesce(
           (SELECT iif(e.time <= coalesce(ended_at, e.time), pk, NULL) FROM turns
            WHERE session = b.session AND prompt <= e.pk ORDER BY prompt DESC LIMIT 1),
           (SELECT iif(e.time <= ended_at, pk, NULL) FROM turns
            WHERE session = b.session AND prompt IS NULL AND started_at <= e.time ORDER BY started_at DESC LIMIT 1)) AS turn
FROM old_branches b
CROSS JOIN entries e ON e.branch = b.branch
LEFT JOIN imports i  ON i.session = b.session
WHERE max(e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens, e.cost) > 0;

CREATE INDEX old_uses_by_entry ON old_uses (entry_id, time);

-- A fork's bundle brought a copy of what the fork had inherited.
DELETE FROM old_uses WHERE only_for_fork AND EXISTS (
    SELECT 1 FROM old_uses other
    WHERE (other.entry_id, other.time, other.input_tokens, other.output_tokens, other.cost) =
          (old_uses.entry_id, old_uses.time, old_uses.input_tokens, old_uses.output_tokens, old_uses.cost)
      AND (other.entry < old_uses.entry OR other.session = old_uses.session AND NOT other.only_for_fork));

CREATE INDEX old_uses_by_totals ON old_uses (session, total_input_tokens, total_output_tokens);

-- Of the imported copies of a use, the oldest session's stays. A copy has the
-- call's key, or the entry's id and time. Or it has the running totals of its fork's
-- source, and lies before the fork point or was written at the fork, as Codex does.
-- One that falls in a turn of its native session is that turn's.
DELETE FROM old_uses WHERE turn IS NULL AND format IS NOT NULL AND (
    rowid IN (
        SELECT row FROM (
            SELECT u.rowid AS row, rank() OVER (
                PARTITION BY coalesce(call, entry_id || ' ' || time), input_tokens, output_tokens, cache_read_tokens, cache_write_tokens
                ORDER BY format IS NOT NULL, s.created_at, u.session_id) AS place
            FROM old_uses u LEFT JOIN sessions s ON s.pk = u.session)
        WHERE place > 1)
    OR format <> '' AND EXISTS (
        SELECT 1 FROM forks f
        CROSS JOIN old_uses source ON source.session = f.source
              AND source.total_input_tokens = old_uses.total_input_tokens AND source.total_output_tokens = old_uses.total_output_tokens
        WHERE f.session = old_uses.session
          AND (old_uses.seq <= f.seq OR old_uses.format = 'codex' AND f.seq = 0 AND old_uses.time < f.forked_at + 1e9))
    OR format <> '' AND time >= (
        SELECT t.started_at FROM usage_turns t
        WHERE t.native_id = (SELECT coalesce(o.id, s.id) FROM sessions s LEFT JOIN sessions o ON o.pk = s.owner WHERE s.pk = old_uses.session)
          AND t.ended_at >= old_uses.time
        ORDER BY t.ended_at LIMIT 1));

-- What a turn used beyond its entries was given to its end, or went with a cleared history.
INSERT INTO old_uses (time, session, session_id, turn, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost)
SELECT coalesce(t.ended_at, t.started_at), s.pk, s.id, t.pk,
       max(0, t.input_tokens - coalesce(e.input, 0))           AS rest_input,
       max(0, t.output_tokens - coalesce(e.output, 0))         AS rest_output,
       max(0, t.cache_read_tokens - coalesce(e.cache_read, 0)) AS rest_read,
       max(0, t.cache_write_tokens - coalesce(e.cache_write, 0)) AS rest_write,
       max(0, t.cost - coalesce(e.cost, 0))                    AS rest_cost
FROM turns t
JOIN sessions s ON s.pk = t.session
LEFT JOIN (SELECT turn, CAST(total(input_tokens) AS INTEGER) AS input, CAST(total(output_tokens) AS INTEGER) AS output,
                  CAST(total(cache_read_tokens) AS INTEGER) AS cache_read, CAST(total(cache_write_tokens) AS INTEGER) AS cache_write,
                  CAST(total(cost) AS INTEGER) AS cost
           FROM old_uses WHERE turn IS NOT NULL GROUP BY turn) e ON e.turn = t.pk
WHERE max(rest_input, rest_output, rest_read, rest_write, rest_cost) > 0;

CREATE TABLE old_ledger AS
SELECT *, dense_rank() OVER (ORDER BY day, session, scope, channel, agent, payer_model) AS daily
FROM (
    SELECT u.*, u.rowid AS n, u.time / 86400000000000 AS day, t.id AS turn_id,
           coalesce(t.scope, c.scope, '') AS scope, coalesce(t.channel, c.channel, '') AS channel,
           coalesce(nullif(t.agent, ''), s.agent, '') AS agent, coalesce(u.model, s.model, '') AS payer_model
    FROM old_uses u
    LEFT JOIN turns t    ON t.pk = u.turn
    LEFT JOIN sessions s ON s.pk = u.session
    LEFT JOIN channels c ON (c.scope, c.channel) = (
        SELECT scope, channel FROM channels WHERE session IN (s.pk, s.owner) ORDER BY created_at LIMIT 1));

INSERT INTO usage_days
SELECT daily, day, NULL, session, session_id, scope, channel, agent, payer_model, min(time), max(time), count(*), sum(cost = 0),
       CAST(total(input_tokens) AS INTEGER), CAST(total(output_tokens) AS INTEGER),
       CAST(total(cache_read_tokens) AS INTEGER), CAST(total(cache_write_tokens) AS INTEGER), CAST(total(cost) AS INTEGER)
FROM old_ledger GROUP BY daily;

INSERT INTO usage
SELECT daily, time, n, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost, entry, entry_id, turn_id, call
FROM old_ledger;

DROP TABLE old_ledger;
DROP TABLE old_uses;
DROP TABLE old_branches;
DROP INDEX old_turns_by_prompt;
