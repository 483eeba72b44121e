-- +goose Up

-- A payload is stored packed: char(1) stands for the entry's content as a JSON string,
-- or char(2) for the content as it is, and the payload starts with the one that it uses.
DROP VIEW v_history;
CREATE VIEW v_history AS
SELECT s.id AS session_id, e.seq, e.type, e.content, e.id, e.parent_id, e.turn,
       b.session IS NOT s.pk                                     AS inherited,
       strftime('%Y-%m-%dT%H:%M:%fZ', e.time / 1e9, 'unixepoch') AS time,
       e.role, e.tool_name, e.tool_call_id, e.tool_status, e.operation_id, e.first_kept, e.key,
       e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens,
       e.cost / 1e9                                              AS cost_usd,
       CASE unicode(e.payload)
           WHEN 1 THEN replace(substr(e.payload, 2), char(1), json_quote(e.content))
           WHEN 2 THEN replace(substr(e.payload, 2), char(2), e.content)
           ELSE e.payload END                                    AS payload,
       e.author, e.attachments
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

-- The payloads that were here before are packed in short commits, after the migrations. The row goes when that is done.
CREATE TABLE payload_packing (
    done  INTEGER NOT NULL, -- the last entry that has been looked at
    last  INTEGER NOT NULL,
    saved INTEGER NOT NULL  -- bytes
) STRICT;

INSERT INTO payload_packing SELECT 0, pk, 0 FROM entries ORDER BY pk DESC LIMIT 1;
