-- The console's ready-made queries. A test runs each, and holds docs/sql.md to the same text.

-- forgot: When did an agent lose its own session?
SELECT t.started_at, coalesce(nullif(c.label, ''), t.channel) AS channel, t.session_id,
       t.resume_mode, t.omitted, t.resume_reason
FROM v_turns t
LEFT JOIN v_channels c USING (scope, channel)
WHERE t.resume_mode IN ('rebuilt', 'injected')
ORDER BY t.started_at DESC

-- moves: Who moved a channel to another session?
SELECT time, scope, channel, old AS old_session_id, new AS new_session_id, reason
FROM v_events
WHERE kind = 'channel_moved' AND old IS NOT NULL
ORDER BY position DESC

-- unbound: Which channels have no native session to resume?
SELECT c.scope, c.channel, c.label, c.session_id, s.messages
FROM v_channels c
JOIN v_sessions s ON s.id = c.session_id
WHERE s.messages > 0
  AND NOT EXISTS (SELECT 1 FROM v_bindings b WHERE b.session_id = s.id AND b.outdated IS NULL)
ORDER BY s.messages DESC

-- running: What is running, and is any of it stuck?
SELECT session_id, agent, started_at, unixepoch(lease_expires_at) < unixepoch() AS stuck, prompt
FROM v_turns
WHERE outcome = 'running'
ORDER BY started_at

-- unanswered: Which messages never got an answer?
SELECT started_at, session_id, outcome, attempts, error, prompt
FROM v_turns
WHERE outcome IN ('failed', 'interrupted')
ORDER BY started_at DESC

-- slow: Which turns were slowest this week?
SELECT session_id, unixepoch(ended_at) - unixepoch(started_at) AS seconds, resume_mode, prompt
FROM v_turns
WHERE outcome = 'done' AND started_at > date('now', '-7 days')
ORDER BY seconds DESC

-- cost: Where did the money go?
SELECT session_id, session_exists, round(sum(cost_usd), 6) AS usd, count(*) - count(cost_usd) AS uses_of_unknown_cost,
       sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
FROM v_usage
GROUP BY session_id, session_exists
ORDER BY usd DESC, output_tokens DESC

-- tools: Which tools fail most, in the latest 100 sessions?
SELECT c.tool_name, count(*) AS calls, sum(c.status IS 'error') AS failed
FROM (SELECT id, inherited_entries FROM v_sessions ORDER BY updated_at DESC LIMIT 100) s
CROSS JOIN v_tool_calls c ON c.session_id = s.id AND c.seq > s.inherited_entries
GROUP BY c.tool_name HAVING failed > 0
ORDER BY failed DESC

-- loops: Is an agent going round in circles, in the latest 100 sessions?
SELECT c.session_id, c.turn, c.tool_name, count(*) AS times, c.arguments
FROM (SELECT id, inherited_entries FROM v_sessions ORDER BY updated_at DESC LIMIT 100) s
CROSS JOIN v_tool_calls c ON c.session_id = s.id AND c.seq > s.inherited_entries
GROUP BY c.session_id, c.turn, c.tool_name, c.arguments HAVING times >= 3
ORDER BY times DESC

-- bulk: What is filling the context of the latest 100 sessions?
SELECT h.session_id, h.seq, h.type, h.tool_name, length(CAST(h.content AS BLOB)) AS bytes
FROM (SELECT id FROM v_sessions ORDER BY updated_at DESC LIMIT 100) s
CROSS JOIN v_history h ON h.session_id = s.id AND NOT h.inherited
ORDER BY bytes DESC

-- fires: Which cron fires failed or ran late?
SELECT scheduled_at, name, session_id, state, missed,
       unixepoch(claimed_at) - unixepoch(scheduled_at) AS seconds_late, error
FROM v_cron_fires
WHERE state IN ('failed', 'retrying', 'skipped') OR missed > 0 OR seconds_late > 300
ORDER BY scheduled_at DESC

-- twice: Why does a reminder arrive twice?
SELECT clone.name, original.session_id AS original_session_id, clone.session_id AS fork_session_id,
       clone.id AS clone_id, clone.next_at
FROM v_cron clone
JOIN v_cron original ON original.id = clone.cloned_from
WHERE NOT (clone.paused OR clone.ended OR original.paused OR original.ended)
  AND NOT EXISTS (SELECT 1 FROM v_sessions WHERE archived AND id IN (clone.session_id, original.session_id))
