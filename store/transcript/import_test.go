package transcript_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

const claudeID = "11111111-2222-4333-8444-555555555555"

func claudeLine(id, parent, role, content string) string {
	return fmt.Sprintf(`{"parentUuid":%q,"uuid":%q,"type":%[3]q,"sessionId":%[4]q,"timestamp":"2026-03-01T10:00:00Z","message":{"role":%[3]q,"content":%[5]s}}`,
		parent, id, role, claudeID, content)
}

var (
	ask    = claudeLine("u1", "", "user", `"ask"`)
	answer = claudeLine("a1", "u1", "assistant", `[{"type":"thinking","thinking":"hm","signature":"c2ln"},{"type":"text","text":"answer"}]`)
	more   = claudeLine("u2", "a1", "user", `"more"`)
)

func kandevLine(session, content string) string {
	return fmt.Sprintf(`{"timestamp":"2026-03-01T10:00:00Z","type":"user_message","role":"user","content":%q,"session_id":%q}`, content, session)
}

func TestImportAddsOnlyWhatIsNew(t *testing.T) {
	h := newHost(t)
	for _, step := range []struct {
		text           string
		status         transcript.ImportStatus
		added, present int
	}{
		{jsonLines(ask, answer) + more[:40], transcript.ImportCreated, 3, 0},
		{jsonLines(ask, answer), transcript.ImportUnchanged, 0, 3},
		{jsonLines(ask, answer, more), transcript.ImportUpdated, 1, 3},
		{jsonLines(ask), transcript.ImportUnchanged, 0, 1},
	} {
		report, err := h.takeText(step.text)
		require.NoError(t, err)
		assert.Equal(t, step.status, report.Results[0].Status)
		assert.Equal(t, []int{step.added, step.present}, []int{report.EntriesAdded, report.EntriesPresent})
	}
	assert.Equal(t, []string{"ask", "answer", "more"}, h.historyTexts(claudeID))
	assert.Equal(t, time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC), h.session(claudeID).UpdatedAt)
}

func TestImportReportsConflicts(t *testing.T) {
	h := newHost(t)
	_, err := h.takeText(jsonLines(ask, answer))
	require.NoError(t, err)
	h.add("native", store.UserMessage("mine"))
	for name, text := range map[string]string{
		"other content":            jsonLines(strings.Replace(ask, `"ask"`, `"changed"`, 1), answer, more),
		"another parent":           jsonLines(ask, claudeLine("x", "u1", "user", `"x"`), strings.Replace(answer, `"u1"`, `"x"`, 1)),
		"the imported end is gone": jsonLines(ask, claudeLine("a2", "u1", "assistant", `"other"`)),
		"only the id in common":    jsonLines(kandevLine("native", "theirs")),
	} {
		report, err := h.takeText(text)
		require.ErrorIs(t, err, store.ErrConflict, name)
		assert.Equal(t, transcript.ImportTally{Found: 1, Conflicts: 1}, report.Sessions, name)
	}
	assert.Len(t, h.tree(claudeID), 3)
	assert.Equal(t, []string{"mine"}, h.historyTexts("native"))
}

func TestGrownSourceDoesNotSetAsideWhatWasSaidHere(t *testing.T) {
	h := newHost(t)
	_, err := h.takeText(jsonLines(ask, answer))
	require.NoError(t, err)
	h.add(claudeID, store.UserMessage("here"))
	report, err := h.takeText(jsonLines(ask, answer, more))
	require.NoError(t, err)
	assert.Equal(t, []string{"ask", "answer", "here"}, h.historyTexts(claudeID))
	assert.Len(t, h.tree(claudeID), 5)
	assert.Contains(t, report.Problems[0].Message, "another branch")
}

func TestDryRunAndStrictWriteNothing(t *testing.T) {
	h := newHost(t)
	// Enough for several commits before the damage is met.
	long := strings.Repeat(kandevLine("long", "x")+"\n", 4100)
	dir := writeFiles(t, "long.jsonl", long+"{torn\n")

	report, err := h.try(transcript.ImportOptions{DryRun: true}, dir)
	require.NoError(t, err)
	assert.Equal(t, 4100, report.EntriesAdded)

	_, err = h.try(transcript.ImportOptions{Strict: true}, dir)
	require.ErrorIs(t, err, store.ErrInvalid)
	require.ErrorContains(t, err, "long.jsonl:4101")
	assert.Zero(t, h.count("sessions")+h.count("entries")+h.count("stages"))
}

func TestADryRunOwnsUpToASessionThatItMeetsTwice(t *testing.T) {
	report, err := newHost(t).try(transcript.ImportOptions{DryRun: true}, writeFiles(t, "a.jsonl", ask, "b.jsonl", ask))
	require.NoError(t, err)
	require.Len(t, report.Problems, 1)
	assert.Contains(t, report.Problems[0].Message, "earlier file")
}

func TestRacingImportsMakeOneSession(t *testing.T) {
	h := newHost(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			_, err := h.takeText(jsonLines(ask, answer, more))
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	assert.Equal(t, 4, h.count("entries"))
}

func TestAnUnfitTitleOrModelDoesNotCostTheSession(t *testing.T) {
	h := newHost(t)
	report, err := h.takeText(jsonLines(ask, strings.Replace(answer, `"message":{`, `"message":{"model":"m\n",`, 1),
		fmt.Sprintf(`{"type":"custom-title","customTitle":%q}`, strings.Repeat("t", store.MaxFieldBytes+1))))
	require.NoError(t, err)
	assert.Equal(t, 1, report.Repaired)
	assert.Equal(t, []string{"ask", "answer"}, h.historyTexts(claudeID))
}

func TestASessionGoesOnWithTheAgentThatWroteIt(t *testing.T) {
	h := newHost(t)
	h.take(writeFiles(t, "a.jsonl", jsonLines(ask, answer), "task.jsonl", jsonLines(kandevLine("task", "hi"))))
	assert.Equal(t, "claude", h.session(claudeID).Agent)
	assert.Empty(t, h.session("task").Agent, "kandev is a host, and runs any agent")
}

func TestAnUnreadableEncodingIsNamed(t *testing.T) {
	h := newHost(t)
	for text, cause := range map[string]string{"\x1f\x8b\x08\x00": "gzip", "\x28\xb5\x2f\xfd": "zstd", "\xff\xfe\x00\x00{\x00\x00\x00": "UTF-32"} {
		_, err := h.takeText(text)
		require.ErrorContains(t, err, cause)
	}
}

func TestOneBadFileDoesNotStopTheRest(t *testing.T) {
	dir := writeFiles(t,
		"sessions/team_a.jsonl", jsonLines(kandevLine("team/a", "1"), kandevLine("team_a", "2"), kandevLine("team/a", "3"), kandevLine("team_a", "4")),
		"sessions/future.jsonl", `{"version":4,"id":"future","createdAt":"2026-03-01T10:00:00Z"}`,
		"history.jsonl", `{"display":"not a transcript"}`,
		"auth.json", `{"token":"made-up"}`)
	h := newHost(t)
	report, err := h.try(transcript.ImportOptions{}, dir, filepath.Join(dir, "missing"))
	require.ErrorIs(t, err, store.ErrInvalid)
	assert.Equal(t, transcript.ImportTally{Found: 4, Created: 2, Failed: 2}, report.Sessions)
	assert.Equal(t, 4, report.Records)
	assert.Equal(t, []string{"1", "3"}, h.historyTexts("team/a"))
	assert.Equal(t, []string{"2", "4"}, h.historyTexts("team_a"))
	require.Len(t, report.Problems, 1)
	assert.Equal(t, "history.jsonl", filepath.Base(report.Problems[0].File))
}

func codexRollout(meta string, first int, prompts ...string) string {
	records := []string{fmt.Sprintf(`{"ordinal":%d,"type":"session_meta","payload":{%s}}`, first, meta)}
	for i, text := range prompts {
		records = append(records, fmt.Sprintf(
			`{"ordinal":%d,"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":%q}]}}`, first+1+i, text))
	}
	return jsonLines(records...)
}

func TestCodexForkSharesItsSource(t *testing.T) {
	fork := codexRollout(`"id":"fork","history_base":{"thread_id":"main","end_ordinal_exclusive":2}`, 2, "aside")
	dir := writeFiles(t, "a.jsonl", fork,
		"b.jsonl", codexRollout(`"id":"child","parent_thread_id":"main"`, 0, "task"),
		"c.jsonl", codexRollout(`"id":"main"`, 0, "one", "two"))
	h := newHost(t)
	dry, err := h.try(transcript.ImportOptions{DryRun: true}, dir)
	require.NoError(t, err)
	assert.Equal(t, dry.ImportCounts, h.take(dir).ImportCounts)
	assert.Equal(t, 7, h.count("entries"))
	assert.Equal(t, "main", h.session("child").OwnerID)

	require.NoError(t, h.DeleteSession(h.ctx, store.DeleteSessionParams{SessionID: "main"}))
	assert.Equal(t, []string{"one", "aside"}, h.historyTexts("fork"))
	assert.Equal(t, fork, h.export("fork", transcript.FormatCodex))

	late := newHost(t)
	alone, err := late.takeText(fork)
	require.NoError(t, err)
	assert.Equal(t, 1, alone.Lost)
	assert.Equal(t, 1, late.take(dir).Lost, "its source came too late")
}

func TestCopiedForkFindsItsSourceInEitherOrder(t *testing.T) {
	entry := func(id, parent string) string {
		return fmt.Sprintf(`{"id":%q,"parentId":%q,"timestamp":"2026-03-01T10:00:00Z","message":{"role":"user","content":[{"type":"text","text":%[1]q}]}}`, id, parent)
	}
	source := jsonLines(`{"version":3,"id":"source","createdAt":"2026-03-01T10:00:00Z"}`, entry("a", ""), entry("b", "a"))
	fork := jsonLines(`{"version":3,"id":"fork","createdAt":"2026-03-01T10:00:00Z","parentSession":"source"}`, entry("a", ""), entry("c", "a"))
	for forkedAt, order := range map[string][]string{"a": {source, fork}, "": {fork, source}} {
		h := newHost(t)
		for _, text := range order {
			_, err := h.takeText(text)
			require.NoError(t, err)
		}
		family, err := h.Lineage(h.ctx, "source")
		require.NoError(t, err)
		require.Len(t, family, 2)
		assert.Equal(t, forkedAt, family[1].EntryID)
	}
}

func TestClaudeSubAgentsAndSpilledOutput(t *testing.T) {
	const forkID = "99999999-2222-4333-8444-555555555555"
	spilled := claudeLine("r", "a1", "user",
		`[{"type":"tool_result","tool_use_id":"t","content":"<persisted-output>\nsaved to: /old/home/`+claudeID+`/tool-results/big.txt\n"}]`)
	dir := writeFiles(t,
		claudeID+".jsonl", jsonLines(ask, answer, spilled),
		forkID+".jsonl", jsonLines(ask, answer, spilled),
		claudeID+"/tool-results/big.txt", "all of it",
		claudeID+"/subagents/agent-a1.jsonl", jsonLines(ask),
		claudeID+"/subagents/agent-a1.meta.json", `{"description":"look around"}`,
		"secret", "made-up")
	require.NoError(t, os.Symlink(filepath.Join(dir, "secret"), filepath.Join(dir, claudeID, "tool-results", "link.txt")))
	h := newHost(t)
	report := h.take(filepath.Join(dir, claudeID+".jsonl"), filepath.Join(dir, forkID+".jsonl"))
	assert.Equal(t, 3, report.Files, "a link is not followed")
	assert.Equal(t, "all of it", h.file(claudeID, "tool-results/big.txt"))
	assert.Equal(t, "all of it", h.file(forkID, "tool-results/big.txt"))
	assert.Equal(t, []string{claudeID, "look around"}, []string{h.session("agent-a1").OwnerID, h.session("agent-a1").Title})
}

func TestAFileIsReplacedOnlyByASourceThatHasGrown(t *testing.T) {
	h, home := newHost(t), kimiHome(t)
	h.take(home)
	const plan = "agents/main/plans/next.md"
	session := filepath.Join(home, "sessions/wd_x_1/session_1")
	require.NoError(t, os.WriteFile(filepath.Join(session, plan), []byte("changed"), 0o600))
	assert.Contains(t, h.take(session).Problems[0].Message, "keeps its own "+plan)
	assert.Equal(t, "# plan", h.file("session_1", plan))

	log := filepath.Join(session, "agents/main/wire.jsonl")
	require.NoError(t, os.WriteFile(log, []byte(readText(t, log)+`{"type":"turn.ended"}`), 0o600))
	h.take(log)
	assert.Equal(t, "changed", h.file("session_1", plan))
}

func kimiHome(t *testing.T) string {
	const one, two = "sessions/wd_x_1/session_1/", "sessions/wd_x_1/session_2/"
	prompt := `{"type":"context.append_message","time":1772359200000,"message":{"role":"user","content":[{"type":"text","text":"go"}]}}`
	log := jsonLines(`{"type":"metadata","protocol_version":"1.5"}`, prompt,
		`{"type":"cron.add","task":{"id":"wire","cron":"0 9 * * *","prompt":"p","recurring":false,"createdAt":1772359200000}}`,
		`{"type":"cron.add","task":{"id":"gone","cron":"0 9 * * *","prompt":"p"}}`, `{"type":"cron.delete","ids":["gone"]}`)
	return writeFiles(t,
		one+"state.json", `{"id":"session_1","title":"First","cwd":"/x","custom":{"team":"a"}}`,
		one+"agents/main/wire.jsonl", log,
		one+"agents/main/plans/next.md", "# plan",
		one+"agents/main/cron/own.json", `{"id":"own","cron":"*/5 * * * *","prompt":"p"}`,
		one+"agents/agent-0/wire.jsonl", jsonLines(prompt),
		two+"state.json", `{"forkedFrom":"session_1","archived":true}`,
		two+"agents/main/wire.jsonl", log+`{"type":"forked"}`,
		"cron/wd_x_1/tagged.json", `{"id":"tagged","cron":"0 0 1 * *","prompt":"p","tags":{"sessionId":"session_1"}}`,
		"cron/wd_x_1/stray.json", `{"id":"stray","cron":"0 0 1 * *","prompt":"p"}`)
}

func TestKimiHome(t *testing.T) {
	h, home := newHost(t), kimiHome(t)
	report := h.take(home)
	assert.Equal(t, transcript.ImportTally{Found: 3, Created: 3}, report.Sessions)
	assert.Equal(t, 1, report.Lost, "the task without a session")
	assert.JSONEq(t, `{"team":"a"}`, string(h.session("session_1").Metadata))
	assert.Equal(t, "session_1", h.session("session_1/agent-0").OwnerID)
	assert.True(t, h.session("session_2").Archived)

	var ids []string
	for _, task := range h.tasks("session_1") {
		ids = append(ids, task.ID)
		assert.True(t, task.Paused)
		assert.Equal(t, task.ID == "wire", task.Once)
	}
	assert.ElementsMatch(t, []string{"own", "tagged", "wire"}, ids)
	assert.Equal(t, "wire", h.tasks("session_2")[0].ClonedFrom)
	assert.Equal(t, "2026-03-02 09:00:00", h.tasks("session_2")[0].NextAt.Format(time.DateTime), "a one-shot keeps its time")

	require.NoError(t, h.DeleteCronTask(h.ctx, "own"))
	assert.Equal(t, transcript.ImportTally{Found: 3, Unchanged: 3}, h.take(home).Sessions, "a removed task stays removed")

	active := newHost(t)
	_, err := active.try(transcript.ImportOptions{KeepCronActive: true, Zone: "Asia/Tokyo"}, home)
	require.NoError(t, err)
	assert.False(t, active.tasks("session_1")[0].Paused)
	assert.Equal(t, "Asia/Tokyo", active.tasks("session_1")[0].Zone)
}

func TestZippedHome(t *testing.T) {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	require.NoError(t, archive.AddFS(os.DirFS(kimiHome(t))))
	require.NoError(t, archive.Close())
	report, err := newHost(t).takeText(b.String())
	require.NoError(t, err)
	assert.Equal(t, []int{3, 4}, []int{report.Sessions.Created, report.CronTasks})
}

func TestAMappedChannelGetsItsImportedHistory(t *testing.T) {
	h := newHost(t)
	_, err := h.OpenChannel(h.ctx, store.OpenChannelParams{Channel: "taken", Session: store.CreateSessionParams{ID: "own"}})
	require.NoError(t, err)
	dir := writeFiles(t, "map.json", fmt.Sprintf(`{"general":%q,"taken":%[1]q}`, claudeID), claudeID+".jsonl", jsonLines(ask, answer))
	_, err = h.try(transcript.ImportOptions{Agent: "claude"}, filepath.Join(dir, "map.json"), dir)
	require.NoError(t, err)

	for channel, session := range map[string]string{"general": claudeID, "taken": "own"} {
		bound, err := h.Binding(h.ctx, store.Target{Channel: channel}, "claude")
		require.NoError(t, err)
		assert.Equal(t, []string{session, claudeID, ""}, []string{bound.SessionID, bound.NativeID, bound.Outdated})
	}
	assert.Equal(t, "claude", h.session(claudeID).Agent)
}

func TestChannelMap(t *testing.T) {
	h := newHost(t)
	dir := writeFiles(t, "one.json", "\ufeff"+`{"general":"n1","dm/ana":"n2"}`, "two.json", `{"general":"n1","dm/ana":"n3","new":"n4"}`)
	opts := transcript.ImportOptions{Agent: "claude", Scope: "bot"}

	_, err := h.try(transcript.ImportOptions{}, filepath.Join(dir, "one.json"))
	require.ErrorContains(t, err, "--agent")
	_, err = h.try(opts, filepath.Join(dir, "one.json"))
	require.NoError(t, err)
	report, err := h.try(opts, filepath.Join(dir, "two.json"))
	require.ErrorIs(t, err, store.ErrConflict)
	assert.Equal(t, transcript.ImportTally{Found: 3, Created: 1, Unchanged: 1, Conflicts: 1}, report.Channels)

	bound, err := h.Binding(h.ctx, store.Target{Scope: "bot", Channel: "dm/ana"}, "claude")
	require.NoError(t, err)
	assert.Equal(t, "n2", bound.NativeID)
}

func TestADatabaseInAStreamIsRefusedBeforeItIsCopied(t *testing.T) {
	h := newHost(t)
	header := strings.NewReader("SQLite format 3\x00")
	logins := iotest.ErrReader(errors.New("read past the header"))
	_, err := transcript.ImportReader(h.ctx, h.Store, "opencode.db", io.MultiReader(header, logins), transcript.ImportOptions{})
	require.ErrorIs(t, err, store.ErrInvalid)
	assert.ErrorContains(t, err, "opencode export")
}
