package transcript_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// moved imports text into a new store, and returns that store and the session's id.
func moved(t *testing.T, text string) (host, string) {
	t.Helper()
	h := newHost(t)
	report, err := h.takeText(text)
	require.NoError(t, err)
	require.Empty(t, report.Problems)
	return h, report.Results[0].SessionID
}

func TestExportToTheSourceFormatKeepsRecordsAndAddsTheTail(t *testing.T) {
	for f, source := range map[transcript.Format]string{
		transcript.FormatClaude: jsonLines(ask, claudeLine("dead", "u1", "assistant", `"x"`), answer, `{"type":"novel", "n":9007199254740993,"s":"\ud83d"}`),
		transcript.FormatCodex:  codexRollout(`"id":"c"`, 0, "ask"),
		transcript.FormatKandev: jsonLines(kandevLine("k", "ask"), `{"type":"tool_call","tool_call_id":"1","operation_id":"op","session_id":"k","x":1}`),
		transcript.FormatKimi:   jsonLines(`{"type":"context.append_message","message":{"role":"user","content":"ask"}}`),
		transcript.FormatPi:     jsonLines(`{"type":"session","version":3,"id":"p"}`, `{"type":"message","id":"1","parentId":null,"message":{"role":"user","content":"ask"}}`),
		transcript.FormatPigo:   jsonLines(`{"version":1,"id":"p","createdAt":"2026-03-01T10:00:00Z"}`, `{"role":"user","content":[{"type":"text","text":"ask"}]}`),
	} {
		t.Run(string(f), func(t *testing.T) {
			h, id := moved(t, source)
			assert.Equal(t, source, h.export(id, f))

			h.add(id, store.UserMessage("later"), store.ToolCall("c", "sh", "{}"), store.ToolResult("c", "sh", "ok"), store.AgentMessage("done"))
			grown := h.export(id, f)
			assert.True(t, strings.HasPrefix(grown, source))
			other, otherID := moved(t, grown)
			assert.Equal(t, h.historyTexts(id), other.historyTexts(otherID))
		})
	}
}

func TestRewoundSessionExportsItsPath(t *testing.T) {
	h, id := moved(t, jsonLines(ask, answer, more))
	_, err := h.Rewind(h.ctx, store.RewindParams{SessionID: id, EntryID: "a1"})
	require.NoError(t, err)
	other, _ := moved(t, h.export(id, transcript.FormatClaude))
	assert.Equal(t, []string{"ask", "answer"}, other.historyTexts(id))
}

func TestConversionKeepsTheEffectiveHistory(t *testing.T) {
	h, _ := moved(t, jsonLines(ask, answer, more))
	h.add(claudeID, store.Compaction("first", ""), store.AgentMessage("kept"), store.Compaction("second", "u2"), store.UserMessage("last"))
	for _, f := range []transcript.Format{transcript.FormatCodex, transcript.FormatPi, transcript.FormatPigo} {
		text := h.export(claudeID, f)
		assert.Contains(t, text, `"ask"`, "what was compacted is still there")
		assert.NotContains(t, text, "c2ln", "Claude's signature is not")
		other, id := moved(t, text)
		assert.Equal(t, []string{"second", "more", "kept", "last"}, other.historyTexts(id), f)
	}
}

func TestExportRefusesBeforeWriting(t *testing.T) {
	h := newHost(t)
	h.add("s", store.UserMessage("hi"))
	var b bytes.Buffer
	require.ErrorIs(t, transcript.Export(h.ctx, h.Store, &b, "nope", transcript.ExportOptions{}), store.ErrNotFound)
	for _, opts := range []transcript.ExportOptions{{Format: "pdf"}, {Format: transcript.FormatKimi}, {Effective: true}, {Format: transcript.FormatClaude, ID: "x"}} {
		require.ErrorIs(t, transcript.Export(h.ctx, h.Store, &b, "s", opts), store.ErrInvalid, opts)
	}
	assert.Zero(t, b.Len())
}

// bundled makes a fork that has a dead branch, a child, a file and a cron task.
func bundled(t testing.TB) host {
	h := newHost(t)
	h.add("source", store.Entry{ID: "root", Type: store.EntryUserMessage, Content: "a\x00b", Key: "k", Payload: json.RawMessage("{ \"a\":\n1.0 }")})
	_, err := h.Fork(h.ctx, store.ForkParams{SourceID: "source", ID: "s", Reason: "to try"})
	require.NoError(t, err)
	h.add("s", store.AgentMessage("dead end"))
	_, err = h.Append(h.ctx, store.AppendParams{SessionID: "s", ParentID: "root", Entries: []store.Entry{
		{Type: store.EntryAgentMessage, Content: "better", Usage: store.Usage{InputTokens: 5, CostUSD: 0.25}}, store.Compaction("summary", "root"),
	}})
	require.NoError(t, err)
	_, err = h.CreateSession(h.ctx, store.CreateSessionParams{ID: "child", OwnerID: "s"})
	require.NoError(t, err)
	_, err = h.PutFile(h.ctx, store.PutFileParams{SessionID: "s", Path: "plans/next.md", Content: strings.NewReader("the plan")})
	require.NoError(t, err)
	h.add("child", store.UserMessage("task"))
	_, err = h.AddCronTask(h.ctx, store.AddCronTaskParams{SessionID: "s", Name: "daily", Expr: "0 9 * * *", Zone: "Europe/Oslo", Prompt: "p"})
	require.NoError(t, err)
	return h
}

func TestBundleMovesASessionThereAndBack(t *testing.T) {
	here := bundled(t)
	there, _ := moved(t, here.export("s", transcript.FormatBundle))
	for _, id := range []string{"s", "child"} {
		assert.Equal(t, here.session(id), there.session(id))
		assert.Equal(t, here.tree(id), there.tree(id))
	}
	assert.Equal(t, here.historyTexts("s"), there.historyTexts("s"))
	assert.Equal(t, "the plan", there.file("s", "plans/next.md"))
	family, err := there.Lineage(there.ctx, "s")
	require.NoError(t, err)
	assert.Equal(t, []string{"source", "root", "to try"}, []string{family[0].ID, family[1].EntryID, family[1].Reason})
	task := there.tasks("s")[0]
	assert.Equal(t, []any{here.tasks("s")[0].ID, "Europe/Oslo", true}, []any{task.ID, task.Zone, task.Paused})

	there.add("s", store.UserMessage("from there"))
	report, err := here.takeText(there.export("s", transcript.FormatBundle))
	require.NoError(t, err)
	assert.Equal(t, transcript.ImportTally{Found: 2, Updated: 1, Unchanged: 1}, report.Sessions)
	assert.Equal(t, there.historyTexts("s"), here.historyTexts("s"))

	require.NoError(t, there.DeleteSession(there.ctx, store.DeleteSessionParams{SessionID: "s"}))
	assert.Zero(t, there.count("entries"))
}

func TestARewindOnTheOtherHostComesBack(t *testing.T) {
	here, there := newHost(t), newHost(t)
	here.add("s", store.UserMessage("ask"), store.AgentMessage("wrong"))
	_, err := there.takeText(here.export("s", transcript.FormatBundle))
	require.NoError(t, err)
	_, err = there.Append(there.ctx, store.AppendParams{SessionID: "s", ParentID: there.tree("s")[0].ID, Entries: []store.Entry{store.AgentMessage("right")}})
	require.NoError(t, err)

	report, err := here.takeText(there.export("s", transcript.FormatBundle))
	require.NoError(t, err)
	assert.Empty(t, report.Problems)
	assert.Equal(t, []string{"ask", "right"}, here.historyTexts("s"))
}

func TestAFailureAtAnyStepOfAnImportLeavesNoSession(t *testing.T) {
	bundle, h := bundled(t).export("s", transcript.FormatBundle), newHost(t)
	failure := errors.New("injected")
	for failAt := 1; ; failAt++ {
		step := 0
		unset := failpoint.Set(func(name string) error {
			if name != failpoint.Committed {
				step++
				if step == failAt {
					return failure
				}
			}
			return nil
		})
		_, err := h.takeText(bundle)
		unset()
		if err == nil {
			require.Greater(t, failAt, 30)
			break
		}
		require.ErrorIs(t, err, failure)
		require.Zero(t, h.count("sessions")+h.count("entries")+h.count("blobs")+h.count("cron_tasks"), "step %d", failAt)
	}
	assert.Equal(t, []string{"summary", "a\x00b", "better"}, h.historyTexts("s"))
}

func TestATaskThatHasEndedDoesNotStartAgain(t *testing.T) {
	h := newHost(t)
	_, err := h.Import(h.ctx, store.ImportParams{Bundle: &store.Bundle{
		Session:   store.Session{ID: "s"},
		CronTasks: []store.CronTask{{ID: "t", Expr: "0 9 * * *", Prompt: "p", Once: true, Ended: true}},
	}})
	require.NoError(t, err)
	assert.True(t, h.tasks("s")[0].Ended)
}

func TestAOneShotFiresOnceWhenItsTimePassesOnTheWay(t *testing.T) {
	from, due := newHost(t), time.Date(2020, time.May, 1, 9, 0, 0, 0, time.UTC)
	_, err := from.Import(from.ctx, store.ImportParams{Bundle: &store.Bundle{
		Session:   store.Session{ID: "s"},
		CronTasks: []store.CronTask{{ID: "t", Expr: "0 9 1 5 *", Prompt: "p", Once: true, NextAt: due}},
	}})
	require.NoError(t, err)
	move := func() host {
		to := newHost(t)
		_, err := to.takeText(from.export("s", transcript.FormatBundle))
		require.NoError(t, err)
		return to
	}
	assert.Equal(t, due, move().tasks("s")[0].NextAt)

	fires, err := from.ClaimFires(from.ctx, store.ClaimFiresParams{})
	require.NoError(t, err)
	require.Len(t, fires, 1)
	assert.True(t, move().tasks("s")[0].Ended, "it must not come round again next year")
}

// repack returns a bundle with each member passed through edit.
func repack(t testing.TB, bundle string, edit func(name, content string) string) string {
	in, err := zip.NewReader(strings.NewReader(bundle), int64(len(bundle)))
	require.NoError(t, err)
	var b bytes.Buffer
	out := zip.NewWriter(&b)
	for _, f := range in.File {
		r, err := f.Open()
		require.NoError(t, err)
		content, err := io.ReadAll(r)
		require.NoError(t, err)
		w, err := out.CreateHeader(&zip.FileHeader{Name: f.Name})
		require.NoError(t, err)
		_, err = io.WriteString(w, edit(f.Name, string(content)))
		require.NoError(t, err)
	}
	require.NoError(t, out.Close())
	return b.String()
}

func TestBadBundleLeavesNothing(t *testing.T) {
	bundle := bundled(t).export("s", transcript.FormatBundle)
	replace := func(old, with string) string {
		return repack(t, bundle, func(_, content string) string { return strings.Replace(content, old, with, 1) })
	}
	h := newHost(t)
	for cause, text := range map[string]string{
		"cut short":               bundle[:len(bundle)/2],
		"checksum":                strings.Replace(replace("", ""), `"task"`, `"tusk"`, 1),
		"version 2":               replace(`"version":1`, `"version":2`),
		"not 9":                   replace(`"entry_count":1`, `"entry_count":9`),
		"does not come before it": replace(`"parent_id":"root"`, `"parent_id":"x"`),
		"sha256":                  replace("the plan", "a change"),
		"climbs out":              replace("plans/next.md", "../next.md"),
		"cron task":               replace("0 9 * * *", "soon"),
		"twice": repack(t, bundle, func(name, content string) string {
			if name == "entries/1.jsonl" {
				return content + content
			}
			return strings.Replace(content, `"entry_count":1`, `"entry_count":2`, 1)
		}),
	} {
		_, err := h.takeText(text)
		require.ErrorIs(t, err, store.ErrInvalid, cause)
		require.ErrorContains(t, err, cause)
		assert.Zero(t, h.count("sessions")+h.count("entries"), cause)
	}
}

// FuzzBundle varies what is inside the archive: a session arrives whole and can leave again, or nothing does.
func FuzzBundle(f *testing.F) {
	bundle := bundled(f).export("s", transcript.FormatBundle)
	seed := map[string]string{}
	repack(f, bundle, func(name, content string) string { seed[name] = content; return content })
	f.Add(seed["stemma-bundle.json"], seed["entries/0.jsonl"])
	f.Add(`{"version":1,"sessions":[{"session":{"id":"s"},"entries":"../x"}]}`, "null")
	f.Fuzz(func(t *testing.T, manifest, entries string) {
		h := newHost(t)
		members := map[string]string{"stemma-bundle.json": manifest, "entries/0.jsonl": entries}
		report, err := h.takeText(repack(t, bundle, func(name, content string) string {
			if edited, ok := members[name]; ok {
				return edited
			}
			return content
		}))
		if err != nil {
			require.Zero(t, h.count("sessions")+h.count("entries"))
			return
		}
		require.Equal(t, report.EntriesAdded, h.count("entries"))
		h.export(report.Results[0].SessionID, transcript.FormatBundle)
	})
}
