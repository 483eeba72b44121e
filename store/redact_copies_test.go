package store

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const leakedText = "key " + leaked + " here"

func redact(t *testing.T, s *Store) {
	t.Helper()
	require.Empty(t, must(s.Redact(t.Context(), RedactParams{Secret: leaked}))(t).Remaining)
}

func TestNoImportBringsARedactedSecretBack(t *testing.T) {
	ctx, elsewhere, s := t.Context(), newStore(t), newStore(t)
	payload := json.RawMessage(`{"key":` + quoted(leaked) + `}`)
	must(elsewhere.CreateSession(ctx, CreateSessionParams{ID: "a", Title: leakedText, SystemPrompt: leakedText, Metadata: payload}))(t)
	add(t, elsewhere, "a", UserMessage(leakedText), Entry{Type: EntryOther, Content: "clean", Payload: payload})
	putText(t, elsewhere, "a", "env", leakedText)
	must(elsewhere.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Name: "use " + leaked, Expr: "@daily", Prompt: leakedText}))(t)
	bring := func(id string) Imported {
		imported := must(s.Import(ctx, ImportParams{Bundle: must(elsewhere.Export(ctx, id))(t)}))(t)[0]
		assert.Empty(t, filesHolding(t, s.Home()))
		return imported
	}
	must(s.Import(ctx, ImportParams{Bundle: must(elsewhere.Export(ctx, "a"))(t)}))(t)
	redact(t, s)

	say(t, elsewhere, "a", "and more")
	putText(t, elsewhere, "a", "env", leakedText+", and more")
	assert.Equal(t, []string{"env"}, bring("a").FilesRedacted)
	assert.Equal(t, []string{"key [redacted] here", "clean", "and more"}, historyTexts(t, s, "a"))
	assert.Equal(t, "key [redacted] here", filesOf(t, s, "a")["env"])

	must(elsewhere.Fork(ctx, ForkParams{SourceID: "a", ID: "b", Title: "a fork", Metadata: json.RawMessage(`{}`)}))(t)
	must(elsewhere.UpdateSession(ctx, UpdateSessionParams{SessionID: "b", SystemPrompt: new("")}))(t)
	must(elsewhere.DeleteFiles(ctx, DeleteFilesParams{SessionID: "b", Paths: []string{"env"}}))(t)
	bring("b")
	assert.Equal(t, []string{"key [redacted] here", "clean", "and more"}, historyTexts(t, s, "b"))

	for _, id := range []string{"a", "b"} {
		require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: id}))
	}
	bring("a")
	assert.Equal(t, []string{RedactedMark, "clean", "and more"}, historyTexts(t, s, "a"))
	assert.Equal(t, 1, countRows(t, s, `v_cron WHERE paused AND prompt = '[redacted]'`))
	requireHealthy(t, s)
}

func TestASnapshotLeavesARedactedFileAlone(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "hello")
	dir := writeTree(t, t.TempDir(), map[string]string{"env": leakedText})
	snapshot := func(id string) Snapshot {
		return must(s.SnapshotFiles(ctx, SnapshotFilesParams{SessionID: id, Dir: dir, Prune: true}))(t)
	}
	snapshot("a")
	redact(t, s)
	must(s.Fork(ctx, ForkParams{SourceID: "a", ID: "b"}))(t)
	for _, id := range []string{"a", "b"} {
		assert.Equal(t, []SkippedFile{{Path: "env", Reason: skipRedacted}}, snapshot(id).Skipped)
		assert.Equal(t, "key [redacted] here", filesOf(t, s, id)["env"])
	}
	must(s.DeleteFiles(ctx, DeleteFilesParams{SessionID: "a", Paths: []string{"env"}}))(t)
	assert.Len(t, snapshot("a").Skipped, 1)
	assert.Empty(t, filesHolding(t, s.Home()))

	putText(t, s, "a", "env", "clean")
	writeTree(t, dir, map[string]string{"env": "cleaner"})
	snapshot("a")
	assert.Equal(t, "cleaner", filesOf(t, s, "a")["env"])
}

func TestARetryOfWhatWasRedactedChangesNothing(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	keyed := AppendParams{SessionID: "a", Create: true, Entries: []Entry{
		{Type: EntryUserMessage, Key: "k", Content: leakedText, Payload: json.RawMessage(quoted(leaked))},
	}}
	task := AddCronTaskParams{SessionID: "a", Name: "use " + leaked, Expr: "@daily", Prompt: leakedText, Tags: map[string]string{"key": leaked}}
	fork := ForkParams{SourceID: "a", Key: "f", Title: leakedText, Cron: ForkCronNone}
	begin := BeginTurnParams{Target: Target{SessionID: "a"}, MessageID: "m", Prompt: leakedText}
	first, added, forked := must(s.Append(ctx, keyed))(t), must(s.AddCronTask(ctx, task))(t), must(s.Fork(ctx, fork))(t)
	must(s.EndTurn(ctx, EndTurnParams{Token: must(s.BeginTurn(ctx, begin))(t).Token, Error: "down"}))(t)
	redact(t, s)

	retried := must(s.Append(ctx, keyed))(t)
	assert.Equal(t, []any{0, first.Entries[0].ID, "key [redacted] here"}, []any{retried.Added, retried.Entries[0].ID, retried.Entries[0].Content})
	keyed.Entries[0].Content = "other content"
	assert.ErrorIs(t, errOf(s.Append(ctx, keyed)), ErrConflict)
	declared := must(s.AddCronTask(ctx, task))(t)
	assert.Equal(t, []string{added.ID, "use [redacted]"}, []string{declared.ID, declared.Name})
	assert.Equal(t, forked.ID, must(s.Fork(ctx, fork))(t).ID)
	must(s.Rewind(ctx, RewindParams{SessionID: "a", ToStart: true}))(t)
	must(s.BeginTurn(ctx, begin))(t)
	assert.Equal(t, []string{"key [redacted] here"}, historyTexts(t, s, "a"))
	assert.Empty(t, filesHolding(t, s.Home()))

	assert.NotEqual(t, added.ID, must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "a", Name: "use less", Expr: "@daily", Prompt: "another job"}))(t).ID)
}

func TestAMessageTakenAgainAfterARewindStaysRedacted(t *testing.T) {
	for name, c := range map[string]struct {
		prompt, file string
		queued       bool
	}{
		"in an attachment":    {prompt: "see the file", file: leakedText},
		"while it was queued": {prompt: leakedText, file: leakedText, queued: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := newStore(t), t.Context()
			sent := func() BeginTurnParams {
				p := withFiles("m1", "env", c.file)
				p.Prompt = c.prompt
				return p
			}
			must(s.QueueTurn(ctx, QueueTurnParams{BeginTurnParams: sent()}))(t)
			if c.queued {
				redact(t, s)
			}
			first, _, err := s.StartQueuedTurn(ctx, time.Minute)
			require.NoError(t, err)
			must(s.EndTurn(ctx, EndTurnParams{Token: first.Token, Error: "down"}))(t)
			if !c.queued {
				redact(t, s)
			}
			must(s.Rewind(ctx, RewindParams{SessionID: first.SessionID, ToStart: true}))(t)
			say(t, s, first.SessionID, "something else")

			require.Equal(t, DeliveryInterrupted, must(s.BeginTurn(ctx, sent()))(t).Delivery)
			assert.Empty(t, filesHolding(t, s.Home()))
			path := queryRows(t, s, `SELECT attachments ->> '$[0].path' FROM v_history WHERE seq = 2`)[0][0].(string)
			assert.Equal(t, map[string]string{path: "key [redacted] here"}, filesOf(t, s, first.SessionID))
		})
	}
}

func TestAnApprovalIsRecognisedAfterItsArgumentsWereRedacted(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	token := must(s.BeginTurn(ctx, message("m1")))(t).Token
	ask := func(key, arguments string) (Approval, error) {
		return s.RequestApproval(ctx, RequestApprovalParams{Token: token, Tool: "sh", Key: key, Arguments: arguments})
	}
	first := must(ask("k", leakedText))(t)
	must(ask("literal", "echo "+RedactedMark))(t)
	redact(t, s)

	again := must(ask("k", leakedText))(t)
	assert.Equal(t, []string{first.ID, "key [redacted] here"}, []string{again.ID, again.Arguments})
	assert.ErrorIs(t, errOf(ask("k", "another call")), ErrConflict)
	assert.ErrorIs(t, errOf(ask("literal", "echo anything")), ErrConflict)
}

func TestRedactLeavesNoHashOfTheSecret(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	say(t, s, "a", "hello")
	for _, path := range []string{"kept", "deleted"} {
		putText(t, s, "a", path, leaked)
	}
	must(s.DeleteFiles(ctx, DeleteFilesParams{SessionID: "a", Paths: []string{"deleted"}}))(t)
	check := CheckToolParams{SessionID: "a", Step: "1", CallID: "1", Tool: "login", Arguments: leaked}
	must(s.CheckTool(ctx, check))(t)
	signature := queryRows(t, s, `SELECT signature FROM tool_checks`)[0][0].(string)
	redact(t, s)
	require.True(t, must(s.CheckTool(ctx, check))(t).Run)
	require.NoError(t, s.Close())
	for name, content := range readTree(t, s.Home()) {
		assert.False(t, strings.Contains(content, hashOf([]byte(leaked))) || strings.Contains(content, signature), name)
	}
}

func TestARestoreSaysIfItUndoesARedaction(t *testing.T) {
	for name, c := range map[string]struct{ queued, deleted bool }{
		"of an entry": {}, "of a queued turn": {queued: true}, "of what was deleted": {deleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, clock := newStoreWithClock(t)
			if c.queued {
				must(s.QueueTurn(t.Context(), QueueTurnParams{BeginTurnParams: BeginTurnParams{Prompt: leakedText}}))(t)
			} else {
				say(t, s, "a", leakedText)
			}
			before := backUp(t, s)
			if c.deleted {
				require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "a"}))
			}
			redact(t, s)
			clock.advance(time.Second)
			s, restored := restoreInto(t, s, backUp(t, s))
			assert.False(t, restored.RedactAgain)
			_, restored = restoreInto(t, s, before)
			assert.True(t, restored.RedactAgain)
		})
	}
}
