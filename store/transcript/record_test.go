package transcript_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

var twoTurns = []string{
	sdkQueued, sdkPrompt("u1", "", "When do we pick?"), sdkReply("a2", "u1", "On Friday."), sdkQueued,
	sdkPrompt("u3", "a2", "And if it rains?"), sdkReply("a4", "u3", "On Monday."), sdkQueued,
}

// retaken follows twoTurns: the SDK resumes at the first reply, and puts a note before the prompt.
var retaken = []string{sdkQueued, sdkRecord("attachment", "n5", "a2", ""), sdkPrompt("u6", "n5", "Who drives?"), sdkReply("a7", "u6", "Mei.")}

func TestBatchesDecodeAsAnImportDoes(t *testing.T) {
	records := []string{
		sdkQueued, sdkPrompt("u1", "", "Count the crates."),
		sdkBlock("a2", "u1", "m1", `{"type":"thinking","thinking":"Look first."}`),
		sdkBlock("a3", "a2", "m1", `{"type":"tool_use","id":"c1","name":"Bash","input":{"command":"ls"}}`),
		sdkRecord("user", "r4", "a3", `,"message":{"content":[{"type":"tool_result","tool_use_id":"c1","content":"12"}]}`),
		sdkBlock("a5", "r4", "m2", `{"type":"text","text":"Twelve."},{"type":"text","text":"All full."}`),
		`{"type":"custom-title","customTitle":"Crates"}`, `{"type":"ai-title","aiTitle":"Counting"}`,
		sdkRecord("system", "b6", "", `,"subtype":"compact_boundary","compactMetadata":{"preservedMessages":{"uuids":["a5"]}}`),
		sdkRecord("user", "s7", "b6", `,"isCompactSummary":true,"message":{"content":"Twelve crates."}`),
		sdkPrompt("u8", "s7", "Thanks."),
	}
	outline := func(h host) (lines []string) {
		for _, e := range h.tree(sdkID) {
			lines = append(lines, fmt.Sprint(e.ID, e.ParentID, e.Type, e.Content, e.ToolName, e.FirstKept, e.Usage, string(e.Payload)))
		}
		s := h.session(sdkID)
		return append(lines, fmt.Sprint(s.Title, s.Agent, s.Model, s.CWD, s.HeadID, s.Usage))
	}
	imported := newHost(t)
	_, err := imported.takeText(jsonLines(records...))
	require.NoError(t, err)
	for _, size := range []int{1, 3, len(records)} {
		h := newHost(t)
		for batch := range slices.Chunk(records, size) {
			require.Equal(t, store.AppendedRecords{SessionID: sdkID, Added: len(batch)}, h.send(mainLog, batch...))
		}
		require.Equal(t, outline(imported), outline(h), "in batches of %d", size)
		require.Equal(t, records, h.load(mainLog))
		require.Equal(t, jsonLines(records...), h.export(sdkID, transcript.FormatClaude))
	}
}

func TestRecordsThatCannotBeDecodedAreKept(t *testing.T) {
	records := []string{
		`{"type":"summary","leafUuid":"elsewhere","summary":"Old"}`, `{"type":"x"}`, `{"type":"x"}`, `null`, `[1e400,12345678901234567890]`, `"text"`,
		`{"type":"user","uuid":7,"message":5,"timestamp":{}}`, `{"type":"user","uuid":"half","message":{"content":"cut \ud83d <\u0000>"}}`,
		`{"type":"user","uuid":"early","parentUuid":"late"}`, `{"type":"user","uuid":"late","parentUuid":"early","isSidechain":true}`,
		`{"uuid":"record-0"}`, `{"uuid":"record-30"}`, `{"uuid":"a\nb"}`, `{"uuid":"a_b"}`, `{"uuid":"` + strings.Repeat("x", 600) + `"}`,
		`{"type":"user","uuid":"cmd","message":{"content":"<command-name>/x</command-name>"}}`,
		`{"type":"user","uuid":"big","message":{"content":[{"type":"tool_result","content":"<persisted-output> /a/tool-results/b.txt"}]}}`,
	}
	for _, size := range []int{1, len(records)} {
		h := newHost(t)
		for batch := range slices.Chunk(records, size) {
			h.send(mainLog, batch...)
		}
		require.Equal(t, records, h.load(mainLog))
		require.Contains(t, h.historyTexts(sdkID), "cut \uFFFD <\x00>")
	}
}

func TestABatchIsSafeToRetry(t *testing.T) {
	h := newHost(t)
	_, err := h.trySend(mainLog, "k1", twoTurns...)
	require.NoError(t, err)
	respelt := append([]string{`{ "operation": "enqueue", "type": "queue-\u006fperation" }`}, twoTurns[1:]...)
	again, err := h.trySend(mainLog, "k1", respelt...)
	require.NoError(t, err)
	require.Equal(t, store.AppendedRecords{SessionID: sdkID, Repeated: true}, again)
	_, err = h.trySend(mainLog, "k1", sdkQueued)
	require.ErrorIs(t, err, store.ErrConflict)
	require.Equal(t, twoTurns, h.load(mainLog))

	// With a new key, only uuids tell what is known, and only within one log.
	next := sdkPrompt("u5", "a4", "Good.")
	require.Equal(t, 2, h.send(mainLog, twoTurns[1], sdkQueued, next, next).Added)
	require.Equal(t, append(slices.Clone(twoTurns), sdkQueued, next), h.load(mainLog))
	require.Equal(t, 1, h.send(agentLog, next).Added)

	_, err = h.ClearSession(h.ctx, store.ClearSessionParams{SessionID: sdkID})
	require.NoError(t, err)
	again, err = h.trySend(mainLog, "k1", twoTurns...)
	require.NoError(t, err)
	require.True(t, again.Repeated)
	h.requireBlank(mainLog)
}

func TestConcurrentBatchesAreEachStoredOnce(t *testing.T) {
	h := newHost(t)
	var want []string
	var senders sync.WaitGroup
	for i := range 8 {
		record := fmt.Sprintf(`{"type":"x","n":%d}`, i)
		want = append(want, record)
		for range 2 {
			senders.Go(func() {
				_, err := h.trySend(agentLog, record, record)
				assert.NoError(t, err)
			})
		}
	}
	senders.Wait()
	require.ElementsMatch(t, want, h.load(agentLog))
}

func TestALargeBatchKeepsItsBranches(t *testing.T) {
	h := newHost(t)
	h.send(mainLog, twoTurns[:2]...)
	records := slices.Concat(twoTurns, slices.Repeat([]string{sdkQueued}, 1100), retaken)
	for _, repeated := range []bool{false, true} {
		result, err := h.trySend(mainLog, "k", records[2:]...)
		require.NoError(t, err)
		require.Equal(t, repeated, result.Repeated)
	}
	require.Equal(t, records, h.load(mainLog))
	require.Equal(t, []string{"When do we pick?", "On Friday.", "Who drives?", "Mei."}, h.historyTexts(sdkID))
}

func TestLogsAreFoundByAllOfTheirKey(t *testing.T) {
	h := newHost(t)
	h.send(agentLog, `{"type":"agent_metadata","description":"Scout"}`)
	_, err := transcript.Records(h.ctx, h.Store, store.ReadLogParams{RecordKey: mainLog})
	require.ErrorIs(t, err, store.ErrNotFound, "only a subpath has been written")
	require.Empty(t, h.logs(store.ListLogsParams{Project: mainLog.Project}))
	child := h.session("agent-a1")
	require.Equal(t, []string{sdkID, "Scout"}, []string{child.OwnerID, child.Title})

	elsewhere, second := store.RecordKey{Project: "-barn", NativeID: sdkID}, store.RecordKey{Project: mainLog.Project, NativeID: sdkID, Subpath: "x/"}
	require.Zero(t, h.send(elsewhere))
	require.Equal(t, sdkID, h.send(mainLog, `{"type":"a"}`).SessionID)
	require.NotEqual(t, sdkID, h.send(elsewhere, `{"type":"b"}`).SessionID)
	h.send(second, sdkQueued)
	require.Equal(t, []string{`{"type":"b"}`}, h.load(elsewhere))
	keys := func(p store.ListLogsParams) (keys []store.RecordKey) {
		for _, log := range h.logs(p) {
			keys = append(keys, log.RecordKey)
		}
		return keys
	}
	require.Equal(t, []store.RecordKey{elsewhere, mainLog}, keys(store.ListLogsParams{}))
	require.Equal(t, []store.RecordKey{mainLog}, keys(store.ListLogsParams{Project: mainLog.Project, NativeID: sdkID}))
	require.Equal(t, []store.RecordKey{agentLog, second}, keys(store.ListLogsParams{Project: mainLog.Project, NativeID: sdkID, Subpaths: true}))
	require.Equal(t, []store.RecordKey{agentLog}, keys(store.ListLogsParams{SessionID: "agent-a1"}))

	var last int64
	for range 5 {
		h.send(mainLog, sdkQueued)
		mtime := h.logs(store.ListLogsParams{SessionID: sdkID})[0].Mtime
		require.Greater(t, mtime, last)
		last = mtime
	}

	require.NoError(t, h.DeleteLog(h.ctx, second))
	require.Equal(t, []store.RecordKey{agentLog}, keys(store.ListLogsParams{Subpaths: true}))
	for range 2 {
		require.NoError(t, h.DeleteLog(h.ctx, mainLog))
	}
	require.Equal(t, []int{1, 1, 1}, []int{h.count("sessions"), h.count("record_logs"), h.count("v_record_logs")})
}

func TestALogKeepsWhatItsSDKLeftAndFollowsARewind(t *testing.T) {
	h := newHost(t)
	h.send(mainLog, twoTurns...)
	h.send(mainLog, retaken...)
	all := slices.Concat(twoTurns, retaken)
	require.Equal(t, all, h.load(mainLog))
	require.Equal(t, []string{"When do we pick?", "On Friday.", "Who drives?", "Mei."}, h.historyTexts(sdkID))

	copied := newHost(t)
	_, err := copied.takeText(h.export(sdkID, transcript.FormatBundle))
	require.NoError(t, err)
	require.Equal(t, all, copied.load(mainLog))

	end, err := transcript.Records(h.ctx, h.Store, store.ReadLogParams{RecordKey: mainLog})
	require.NoError(t, err)
	h.rewind(sdkID, "a2")
	require.Equal(t, twoTurns[:3], h.load(mainLog))
	_, err = transcript.Records(h.ctx, h.Store, store.ReadLogParams{RecordKey: mainLog, Page: end.Cursor})
	require.ErrorIs(t, err, store.ErrConflict)
	next := sdkPrompt("u8", "a2", "Which field?")
	h.send(mainLog, next)
	require.Equal(t, append(twoTurns[:3:3], next), h.load(mainLog))

	// A process that had not heard of the rewind goes on, and needs all that it knows of.
	late := sdkPrompt("u9", "a7", "Thanks.")
	h.send(mainLog, late)
	require.Equal(t, append(all, late), h.load(mainLog))
	_, err = h.Rewind(h.ctx, store.RewindParams{SessionID: sdkID, ToStart: true})
	require.NoError(t, err)
	reply := sdkReply("a9", "u9", "Welcome.")
	h.send(mainLog, reply)
	require.Equal(t, append(all, late, reply), h.load(mainLog))
}

func TestMessagesFromElsewhereReachTheSDK(t *testing.T) {
	h := newHost(t)
	h.send(mainLog, twoTurns...)
	h.add(sdkID, store.UserMessage("Who drives?"), store.ToolCall("c", "rota", "{}"), store.AgentMessage("Mei."))
	var added [2]struct{ Type, UUID, ParentUUID string }
	records := h.load(mainLog)
	require.Len(t, records, len(twoTurns)+2)
	require.NoError(t, json.Unmarshal([]byte("["+strings.Join(records[len(twoTurns):], ",")+"]"), &added))
	require.Equal(t, []string{"user", "a4", "assistant", added[0].UUID}, []string{added[0].Type, added[0].ParentUUID, added[1].Type, added[1].ParentUUID})

	next := sdkPrompt("u5", added[1].UUID, "Thanks.")
	h.send(mainLog, next)
	require.Equal(t, append(records, next), h.load(mainLog))
	require.Contains(t, h.export(sdkID, transcript.FormatClaude), "Who drives?")
}

func TestSummariesLastAsLongAsTheirRecords(t *testing.T) {
	h := newHost(t)
	read := func(page string) transcript.RecordPage {
		records, err := transcript.Records(h.ctx, h.Store, store.ReadLogParams{RecordKey: mainLog, Page: page})
		require.NoError(t, err)
		return records
	}
	put := func(cursor string) error {
		return h.PutLogSummary(h.ctx, store.PutLogSummaryParams{RecordKey: mainLog, Name: "python", Cursor: cursor, Data: json.RawMessage(`{"first":"When do we pi"}`)})
	}
	listed := func(name string) store.RecordLog { return h.logs(store.ListLogsParams{Summary: name})[0] }

	h.send(mainLog, twoTurns...)
	cursor := read("").Cursor
	require.NoError(t, put(cursor))
	require.Nil(t, listed("typescript").Summary)
	require.Equal(t, listed("python").Cursor, listed("python").Summary.Cursor)
	h.send(mainLog, retaken...)
	require.Equal(t, retaken, textsOf(read(listed("python").Summary.Cursor).Records))

	h.rewind(sdkID, "a2")
	require.Nil(t, listed("python").Summary)
	require.ErrorIs(t, put(cursor), store.ErrConflict)

	cursor = read("").Cursor
	require.NoError(t, put(cursor))
	h.redact("When do we pick?")
	require.Zero(t, h.count("record_summaries"), "it has part of the secret")
	require.ErrorIs(t, put(read(cursor).Cursor), store.ErrConflict, "it was read before the redaction")
}

func TestARedactedSecretStaysOutOfALog(t *testing.T) {
	h := newHost(t)
	records := []string{sdkPrompt("u1", "", "Use made-up-secret."), `{"type":"last-prompt","lastPrompt":"Use made-up-secret."}`}
	send := func(log store.RecordKey) {
		_, err := h.trySend(log, "k", records...)
		require.NoError(t, err)
		require.NotContains(t, strings.Join(h.load(log), ""), "made-up-secret")
	}
	_, err := h.trySend(mainLog, "k", records...)
	require.NoError(t, err)
	h.redact("made-up-secret")
	require.Zero(t, h.count("write_keys WHERE hash <> ''"))
	send(mainLog)
	require.Len(t, h.load(mainLog), 2)

	fork := store.RecordKey{Project: mainLog.Project, NativeID: "fork"}
	send(fork)
	require.NoError(t, h.DeleteLog(h.ctx, fork))
	require.NoError(t, h.DeleteLog(h.ctx, mainLog))
	send(mainLog)
}

func TestARedactedTitleStaysOutOfALogThatWasDeleted(t *testing.T) {
	records := []string{sdkPrompt("u1", "", "Hello."), `{"type":"custom-title","customTitle":"Use made-up-secret"}`}
	ways := map[string]func(host){
		"a batch":   func(h host) { h.send(mainLog, records...) },
		"an import": func(h host) { h.take(writeFiles(t, sdkID+".jsonl", jsonLines(records...))) },
	}
	for first, bring := range ways {
		for second, bringAgain := range ways {
			h := newHost(t)
			bring(h)
			h.redact("made-up-secret")
			h.remove(sdkID)
			bringAgain(h)
			require.Equal(t, store.RedactedMark, h.session(sdkID).Title, "%s, then %s", first, second)
		}
	}
}

func TestImportingTheSDKsOwnTranscript(t *testing.T) {
	h := newHost(t)
	take := func(records ...string) { h.take(writeFiles(t, sdkID+".jsonl", jsonLines(records...))) }
	h.send(mainLog, twoTurns...)
	h.send(mainLog, `{"type":"custom-title","customTitle":"New"}`)
	want, before := h.load(mainLog), h.session(sdkID)

	// It stopped at the first turn, and numbers its records another way.
	take(twoTurns[1], `{"type":"custom-title","customTitle":"Old"}`, twoTurns[2])
	require.Equal(t, want, h.load(mainLog))
	require.Equal(t, before, h.session(sdkID))

	// A terminal went on from there, beside the log.
	take(twoTurns[1], twoTurns[2], sdkPrompt("u5", "a2", "Aside."))
	require.Equal(t, want, h.load(mainLog))
	require.Len(t, h.tree(sdkID), len(want)+1)

	// It has a turn that never reached the log.
	missed := []string{sdkPrompt("u6", "a4", "Who drives?"), sdkReply("a7", "u6", "Mei.")}
	take(slices.Concat(twoTurns, missed, []string{sdkQueued})...)
	require.Equal(t, slices.Concat(want, missed), h.load(mainLog))
	require.Zero(t, h.send(mainLog, missed...).Added)
	require.EqualValues(t, 30, h.session(sdkID).Usage.OutputTokens)
}

func TestAScopedTokenReachesOnlyItsOwnLog(t *testing.T) {
	h := newHost(t)
	other := store.RecordKey{Project: mainLog.Project, NativeID: "other"}
	h.send(other, twoTurns...)
	_, err := h.CreateSession(h.ctx, store.CreateSessionParams{ID: sdkID})
	require.NoError(t, err)
	grant, err := h.NewGrant(h.ctx, store.GrantParams{SessionID: sdkID})
	require.NoError(t, err)
	guest := h
	guest.ctx, err = grant.Admit(h.ctx, store.AccessWrite)
	require.NoError(t, err)

	require.Equal(t, sdkID, guest.send(mainLog, twoTurns...).SessionID)
	guest.send(agentLog, sdkQueued)
	require.Equal(t, twoTurns, guest.load(mainLog))
	require.Len(t, guest.logs(store.ListLogsParams{}), 1)
	require.Empty(t, h.session(sdkID).CWD+h.session(sdkID).SourceID)

	for _, key := range []store.RecordKey{other, {Project: "-barn", NativeID: sdkID}, {Project: "-orchard", NativeID: "new", Subpath: "x"}} {
		_, err = guest.trySend(key, "", sdkQueued)
		require.ErrorIs(t, err, store.ErrForbidden)
		_, err = transcript.Records(guest.ctx, h.Store, store.ReadLogParams{RecordKey: key})
		require.ErrorIs(t, err, store.ErrNotFound)
		require.NoError(t, h.DeleteLog(guest.ctx, key))
	}
	require.Equal(t, twoTurns, h.load(other))
}
