package store

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/store/agent"
)

// leaked is a made-up secret. Its tail is one word to the index, and is left whole by any escaping.
const (
	leakedTail = "zq7xk2w9vj4hq8"
	leaked     = `sk/é"<` + leakedTail
)

func quoted(s string) string {
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

// filesHolding scans a directory's bytes. The index stores a word without the start that it shares with the one before.
func filesHolding(t testing.TB, dir string) (names []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && bytes.Contains(must(os.ReadFile(filepath.Join(dir, name)))(t), []byte(leakedTail[3:])) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestRedactLeavesNoTraceInTheHome(t *testing.T) {
	s, clock := newStoreWithClock(t)
	ctx, text := t.Context(), "key "+leaked+" here"
	payload := json.RawMessage(`{"z": 1.0, "arguments": ` + quoted(`{"key":`+quoted(leaked)+`}`) + `, "python": "sk\/\u00E9\"<` + leakedTail + `"}`)
	s.userHome = t.TempDir()

	say(t, s, "deleted", text, strings.Repeat("padding ", 4000)+text)
	must(s.CreateSession(ctx, CreateSessionParams{ID: "a", Title: text, SystemPrompt: text, CWD: text, Metadata: payload}))(t)
	turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Prompt: text}))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Reply: text, Error: text}))(t)
	add(t, s, "a", Entry{Type: EntryOther, Content: "clean", Payload: payload})
	must(s.CheckTool(ctx, CheckToolParams{SessionID: "a", Step: "1", CallID: "1", Tool: "env"}))(t)
	must(s.SetToolResult(ctx, SetToolResultParams{SessionID: "a", CallID: "1", Result: text}))(t)
	must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Expr: "* * * * *", Prompt: text, Tags: map[string]string{"note": text}}))(t)
	clock.advance(2 * time.Minute)
	must(s.AckFire(ctx, AckFireParams{Token: must(s.ClaimFires(ctx, ClaimFiresParams{}))(t)[0].Token, Error: text}))(t)
	must(s.SetChannel(ctx, SetChannelParams{Channel: "C1", SessionID: "a", Label: &text, Reason: text}))(t)
	padding := strings.Repeat(".", chunkBytes-10)
	must(s.PutFile(ctx, PutFileParams{SessionID: "a", Path: "env", Content: strings.NewReader(padding + text)}))(t)
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b", Reason: text}))(t)
	say(t, s, "apart", "nothing to hide")

	instance := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: agent.Spec{Name: "claude"}, ID: "home"}))(t)
	for name, content := range map[string]string{"n-a.jsonl": quoted(text), "n-apart.jsonl": "{}", "state.db": "", "state.db-wal": text} {
		require.NoError(t, os.WriteFile(filepath.Join(instance.Dir, name), []byte(content), 0o600))
	}
	for id, in := range map[string]string{"a": "home", "b": "", "apart": "home"} {
		must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: id}, Agent: "claude", NativeID: "n-" + id, InstanceID: in, Reason: text}))(t)
	}
	require.NoError(t, s.UpdateSearchIndex(ctx))
	require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: "deleted"}))
	say(t, s, "unindexed", text)
	backup := backUp(t, s)

	before := dumpTables(t, s)
	planned := must(s.Redact(ctx, RedactParams{Secret: leaked, DryRun: true}))(t)
	require.Equal(t, before, dumpTables(t, s))
	require.Subset(t, filesHolding(t, s.Home()), []string{"stemma.db-wal", "instances/home/n-a.jsonl"})

	r := must(s.Redact(ctx, RedactParams{Secret: leaked}))(t)
	assert.Empty(t, filesHolding(t, s.Home()))
	assert.Equal(t, planned.Replaced, r.Replaced)
	assert.Equal(t, 2, r.Files)
	assert.Empty(t, r.Remaining)
	assert.Equal(t, []string{backup}, r.Backups)
	assert.Equal(t, []NativeSession{{"claude", "n-b"}}, r.NativeSessions)
	assert.Equal(t, []string{filepath.Join(instance.Dir, "n-apart.jsonl")}, must(home.List(instance.Dir))(t))

	history := readHistory(t, s, HistoryParams{SessionID: "b"})
	assert.Equal(t, []string{"key [redacted] here", "key [redacted] here", "clean"}, contents(history))
	assert.Equal(t, []byte(`{"z": 1.0, "arguments": "{\"key\":\"[redacted]\"}", "python": "[redacted]"}`), []byte(history[2].Payload)) //nolint:testifylint // byte for byte, not as JSON
	assert.Equal(t, "key [redacted] here", strings.TrimPrefix(string(must(io.ReadAll(must(s.OpenFile(ctx, "b", "env"))(t)))(t)), padding))
	for id, want := range map[string]string{"a": redactedReason, "b": redactedReason, "apart": ""} {
		assert.Equal(t, want, must(s.Binding(ctx, Target{SessionID: id}, "claude"))(t).Outdated, id)
	}
	assert.Zero(t, countIndexed(t, s, `entry_words('`+leakedTail+`')`))
	assert.Len(t, marked(t, s, SearchParams{Query: "redacted"}), 3)
	assert.Empty(t, must(s.Doctor(ctx, DoctorParams{}))(t).Damage())
}

// A new text column must be put in redactedColumns, or here if it names something.
func TestRedactKnowsEveryTextColumn(t *testing.T) {
	s := newStore(t)
	named := map[string]string{}
	for _, c := range must(read(t.Context(), s, namingColumns))(t) {
		named[c.Table] = strings.TrimSpace(named[c.Table] + " " + c.Column)
	}
	assert.Equal(t, map[string]string{
		"approvals":         "call_id id key state tool",
		"bindings":          "agent instance_id instructions left_out native_id transcript_digest",
		"blobs":             "sha256",
		"channels":          "channel scope",
		"chunks":            "sha256",
		"cron_fires":        "key session_id state token",
		"cron_tags":         "key task_id",
		"cron_tasks":        "agent channel cloned_from expr id on_missed scope zone",
		"cursors":           "scope value",
		"entries":           "attachments first_kept id key operation_id parent_id role tool_call_id tool_name tool_status type",
		"events":            "agent channel kind scope session_id",
		"files":             "path",
		"forks":             "entry_id request_hash request_key session_id source_id",
		"held_messages":     "attachments id key",
		"imports":           "format head_id task_ids",
		"instances":         "agent id layout state",
		"model_calls":       "key state",
		"native_sessions":   "agent native_id",
		"native_usage":      "agent native_id",
		"pins":              "sha256 upload",
		"queued_turns":      "agent attachments channel id message_id model scope",
		"record_logs":       "decoder native_id project subpath",
		"record_summaries":  "cursor name",
		"search_changes":    "source",
		"search_upgrade":    "source",
		"usage":             "call entry_id turn_id",
		"usage_days":        "agent channel model scope session_id",
		"usage_turns":       "native_id",
		"write_keys":        "hash key kind",
		"redactions":        "kind sha256",
		"removed_sources":   "id",
		"sessions":          "agent chosen_model id model provider title_from",
		"source_aliases":    "entry_id id",
		"sources":           "cursor format head_id native_id stamp",
		"tool_checks":       "call_id duplicate_of signature step",
		"turn_notes":        "approval_id",
		"turns":             "agent channel code failure fire_key first_mode id left_out message_id model provider resume_mode scope state stop_reason token",
		"undelivered_turns": "channel scope",
		"uploads":           "id",
		"tokens":            "access hash id scope",
		"turn_tokens":       "hash",
		"session_scopes":    "scope",
	}, named)
}

func TestRedactSaysWhatItCannotReach(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	s.userHome = t.TempDir()
	for _, path := range []string{filepath.Join(s.userHome, "login"), filepath.Join(s.Home(), "config.toml")} {
		require.NoError(t, os.WriteFile(path, []byte(leakedTail), 0o600))
	}
	instance := must(s.PrepareInstance(ctx, PrepareInstanceParams{Agent: agent.Spec{Name: "claude", Layout: agent.Layout{AuthFiles: []string{"login"}}}}))(t)
	require.NoError(t, os.Symlink(s.userHome, filepath.Join(instance.Dir, "link")))
	add(t, s, "a", Entry{Type: EntryUserMessage, Content: leakedTail, Key: leakedTail})
	must(s.SetBinding(ctx, SetBindingParams{Target: Target{SessionID: "a"}, Agent: "claude", NativeID: "n1"}))(t)
	must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "a"}, Agent: "claude", Prompt: "go"}))(t)

	reader := must(sql.Open("sqlite", s.home.Database()))(t)
	defer reader.Close()
	snapshot := must(reader.BeginTx(ctx, nil))(t)
	must(snapshot.ExecContext(ctx, `SELECT count(*) FROM entries`))(t)
	defer func(patience time.Duration) { walWait = patience }(walWait)
	walWait = 0

	r := must(s.Redact(ctx, RedactParams{Secret: leakedTail}))(t)
	require.NoError(t, snapshot.Rollback())
	require.Len(t, r.Remaining, 5)
	for i, want := range []string{"config.toml", "a copy of a login", "WAL", "entries.key (1)", `a turn in session "a"`} {
		assert.Contains(t, r.Remaining[i], want)
	}
	assert.FileExists(t, filepath.Join(s.userHome, "login"))
	for _, secret := range []string{"", "short", "redacted", "\xff\xff\xff\xff\xff\xff", strings.Repeat("x", MaxSecretBytes+1)} {
		assert.ErrorIs(t, errOf(s.Redact(ctx, RedactParams{Secret: secret})), ErrInvalid)
	}
}

func TestRedactFinishesAfterBeingCutShort(t *testing.T) {
	for _, step := range []string{`UPDATE "entries"`, `UPDATE "sessions"`, "'merge'"} {
		s, ctx := newStore(t), t.Context()
		must(s.CreateSession(ctx, CreateSessionParams{ID: "a", Title: leaked}))(t)
		say(t, s, "a", leaked)
		require.NoError(t, s.UpdateSearchIndex(ctx))
		unset := failpoint.Set(func(at string) error { return map[bool]error{true: io.ErrClosedPipe}[strings.Contains(at, step)] })
		assert.ErrorIs(t, errOf(s.Redact(ctx, RedactParams{Secret: leaked})), io.ErrClosedPipe)
		unset()
		requireHealthy(t, s)
		must(s.Redact(ctx, RedactParams{Secret: leaked}))(t)
		assert.Empty(t, filesHolding(t, s.Home()), step)
	}
}
