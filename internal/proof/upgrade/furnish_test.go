//go:build unix

package upgrade

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/transcript"
)

// furnishedAt is when the story in every fixture begins.
var furnishedAt = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// furnisher makes one of every kind of row, through the Go API.
type furnisher struct {
	*store.Store
	t   *testing.T
	now time.Time
}

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// furnish returns a closed home at the current version.
func furnish(t *testing.T) *rig.Home {
	h, f := rig.NewHome(t), &furnisher{t: t, now: furnishedAt}
	f.Store = must(store.Open(t.Context(), h.Dir, store.Options{SyncNormal: true, UserHome: h.User, Now: func() time.Time { return f.now }}))
	f.history()
	f.belongings()
	f.forks()
	f.turns()
	f.fires()
	f.imports()
	f.records()
	f.queue()
	require.NoError(t, f.UpdateSearchIndex(t.Context()))
	f.say("bare", store.UserMessage("Not yet indexed."))
	require.NoError(t, f.Close())

	// These rows last only while a call is at work, or after it has been killed.
	db := connect(t, h.Database())
	db.MustExec(`
		INSERT INTO stages (expires_at) VALUES (?1);
		INSERT INTO branches (stage, parent_seq) VALUES (last_insert_rowid(), 0);
		INSERT INTO branches (parent_seq) VALUES (0);
		INSERT INTO branch_trims VALUES (last_insert_rowid());
		INSERT INTO turn_waiters (session, expires_at) SELECT session, ?1 FROM turns WHERE state = 'running';
		INSERT INTO uploads VALUES ('cut-short', ?1);
		INSERT INTO pins SELECT sha256, 'cut-short' FROM chunks LIMIT 1`, f.now.Add(time.Minute).UnixNano())
	require.NoError(t, db.Close())
	return h
}

const piTranscript = `{"type":"session","version":3,"id":"imported","timestamp":"2026-02-01T09:00:00.000Z","cwd":"/orchard"}
{"type":"message","id":"m1","parentId":null,"timestamp":"2026-02-01T09:00:01.000Z","message":{"role":"user","content":[{"type":"text","text":"How was last year?"}]}}
`

// claudeTranscript takes a session's id, and the time of its records.
const claudeTranscript = `{"type":"user","uuid":"u1","sessionId":"%[1]s","timestamp":"%[2]s","message":{"role":"user","content":"Count the crates."}}
{"type":"assistant","uuid":"a1","parentUuid":"u1","sessionId":"%[1]s","timestamp":"%[2]s","message":{"id":"msg_%[1]s","role":"assistant",` +
	`"content":[{"type":"text","text":"Twelve."}],"usage":{"input_tokens":9,"output_tokens":2}}}
`

// imports leaves a session that was removed since, one that was redacted, and the transcript of a turn that was run here.
func (f *furnisher) imports() {
	ctx := f.t.Context()
	take := func(id, content string) {
		must(transcript.ImportReader(ctx, f.Store, id+".jsonl", strings.NewReader(content), transcript.ImportOptions{}))
	}
	take("imported", piTranscript)
	f.say("own", store.UserMessage("The gate's code is made-up-secret."))
	turn := must(f.BeginTurn(ctx, store.BeginTurnParams{Target: store.Target{SessionID: "own"}, Prompt: "Count the crates.", Agent: "claude"}))
	require.NoError(f.t, f.RecordNativeID(ctx, turn.Token, "native-2"))
	must(f.EndTurn(ctx, store.EndTurnParams{Token: turn.Token, Reply: "Twelve."}))
	for _, id := range []string{"native-2", "counted", "removed"} {
		take(id, fmt.Sprintf(claudeTranscript, id, f.now.Format(time.RFC3339)))
	}
	require.NoError(f.t, f.DeleteSession(ctx, store.DeleteSessionParams{SessionID: "removed"}))
	must(f.Redact(ctx, store.RedactParams{Secret: "made-up-secret"}))
}

// records leaves an SDK's log that has taken another branch, with a summary.
func (f *furnisher) records() {
	ctx, key := f.t.Context(), store.RecordKey{Project: "-orchard", NativeID: "logged"}
	prompt := func(id, parent string) json.RawMessage {
		return fmt.Appendf(nil, `{"type":"user","uuid":%q,"parentUuid":%q,"message":{"content":"Which field?"}}`, id, parent)
	}
	records := []json.RawMessage{prompt("r1", ""), prompt("r2", "r1"), prompt("r3", "r1")}
	must(transcript.AppendRecords(ctx, f.Store, transcript.AppendRecordsParams{RecordKey: key, Key: "batch-1", Records: records}))
	cursor := must(f.ReadLog(ctx, store.ReadLogParams{RecordKey: key})).Cursor
	require.NoError(f.t, f.PutLogSummary(ctx, store.PutLogSummaryParams{RecordKey: key, Name: "python", Cursor: cursor, Data: json.RawMessage(`{}`)}))
}

// queue leaves a result that is not delivered, and a turn that waits behind one that waits for a person.
func (f *furnisher) queue() {
	ctx, group := f.t.Context(), store.Target{Scope: "chat", Channel: "C2"}
	queue := func() {
		must(f.QueueTurn(ctx, store.QueueTurnParams{BeginTurnParams: store.BeginTurnParams{Target: group, Prompt: "Later.", Author: "Ana", Agent: "codex"}}))
	}
	queue()
	must(f.CancelTurns(ctx, store.CancelTurnsParams{Target: group, By: "Ana"}))
	token := must(f.BeginTurn(ctx, store.BeginTurnParams{Target: group, Prompt: "Clean up.", Agent: "codex", Lease: time.Hour})).Token
	queue()
	must(f.Append(ctx, store.AppendParams{Scope: group.Scope, Channel: group.Channel, Entries: []store.Entry{{Type: store.EntryUserMessage, Author: "Mei", Content: "Careful."}}}))
	must(f.CreateTurnToken(ctx, token))
	must(f.CreateToken(ctx, store.CreateTokenParams{Scope: group.Scope, Name: "bridge"}))
	must(f.RequestApproval(ctx, store.RequestApprovalParams{Token: token, Tool: "shell", Arguments: `{"command":"rm old.log"}`}))
	require.NoError(f.t, f.ReportTurn(ctx, store.ReportTurnParams{Token: token, Text: "One mom", Notes: []store.TurnNote{{Notice: "the login expires soon"}}}))
}

func (f *furnisher) say(id string, entries ...store.Entry) []store.Entry {
	f.now = f.now.Add(time.Second)
	return must(f.Append(f.t.Context(), store.AppendParams{SessionID: id, Create: true, Entries: entries})).Entries
}

func (f *furnisher) history() {
	ctx := f.t.Context()
	must(f.CreateSession(ctx, store.CreateSessionParams{
		ID: "harvest", Title: "Récolte 🍎", Agent: "codex", Model: "small", Provider: "made-up",
		SystemPrompt: "Be brief.", CWD: "/orchard", Metadata: json.RawMessage(`{"team":"orchard"}`),
	}))
	must(f.CreateSession(ctx, store.CreateSessionParams{ID: "scout", OwnerID: "harvest"}))
	f.say("scout", store.UserMessage("Look at the north field."))
	first := f.say("harvest",
		store.Entry{Type: store.EntryUserMessage, Content: "When do we pick the quinces?", Key: "question"},
		store.AgentMessage("An answer that is rewound."))[0]
	must(f.Rewind(ctx, store.RewindParams{SessionID: "harvest", EntryID: first.ID, Reason: "try again"}))
	reply := f.say("harvest",
		store.Entry{Type: store.EntryThinking, Content: "A NUL \x00 stays.", Payload: json.RawMessage(`{ "signature" : 1.0 }`)},
		store.ToolCall("c1", "weather", `{"day":"friday"}`),
		store.ToolResult("c1", "weather", strings.Repeat("Dry. ", 4000)),
		store.Entry{Type: store.EntryAgentMessage, Content: "On Friday.", OperationID: "op", Usage: usage})[3]
	f.say("harvest", store.Compaction("We pick on Friday.", reply.ID), store.Entry{Type: store.EntryOther, Role: "system", Content: "A note."})
	f.say("shelved", store.UserMessage("Last year's plan."))
	must(f.ArchiveSession(ctx, "shelved"))
}

var usage = store.Usage{InputTokens: 100, OutputTokens: 20, CacheReadTokens: 3, CacheWriteTokens: 4, CostUSD: 0.0125}

func (f *furnisher) belongings() {
	ctx := f.t.Context()
	must(f.SetChannel(ctx, store.SetChannelParams{Scope: "chat", Channel: "C1", SessionID: "harvest", Label: new("#orchard")}))
	must(f.SetCursor(ctx, store.SetCursorParams{Scope: "chat", Value: "1718000000.000200"}))
	must(f.SetBinding(ctx, store.SetBindingParams{Target: store.Target{SessionID: "harvest"}, Agent: "codex", NativeID: "native-1", CWD: "/orchard"}))
	must(f.PutFile(ctx, store.PutFileParams{SessionID: "harvest", Path: "plans/next.sh", Content: strings.NewReader("pick\n"), Executable: true}))
	must(f.PutFile(ctx, store.PutFileParams{SessionID: "harvest", Path: "two-chunks", Content: strings.NewReader(strings.Repeat("x", 1<<20+1))}))
	must(f.AddCronTask(ctx, store.AddCronTaskParams{
		SessionID: "harvest", Name: "weather", Expr: "0 7 * * *", Zone: "Europe/Berlin", Prompt: "Check the weather.",
		Scope: "chat", Channel: "C1", Tags: map[string]string{"team": "orchard"},
	}))
	must(f.AddCronTask(ctx, store.AddCronTaskParams{SessionID: "harvest", Expr: "@yearly", Zone: "UTC", Prompt: "Prune.", Agent: "codex", Once: true, Paused: true}))
	spec := agent.Spec{Name: "codex", Layout: agent.Layout{AuthFiles: []string{"~/.codex/auth.json"}}}
	must(f.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: spec, ID: "picker", SessionID: "harvest"}))
	must(f.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: spec, ID: "stopped"}))
	must(f.StopInstance(ctx, store.StopInstanceParams{ID: "stopped", Reason: "idle"}))
}

// forks leaves a fork whose source is deleted.
func (f *furnisher) forks() {
	ctx := f.t.Context()
	must(f.Fork(ctx, store.ForkParams{SourceID: "harvest", ID: "rainy", Key: "fork-1", Reason: "what if it rains"}))
	f.say("rainy", store.UserMessage("And if it rains?"))
	must(f.Fork(ctx, store.ForkParams{SourceID: "rainy", ID: "stormy"}))
	require.NoError(f.t, f.DeleteSession(ctx, store.DeleteSessionParams{SessionID: "rainy"}))
}

// turns leaves one that is done, one that failed and one that is running.
func (f *furnisher) turns() {
	ctx := f.t.Context()
	begin := func(message string) string {
		return must(f.BeginTurn(ctx, store.BeginTurnParams{
			Target: store.Target{Scope: "chat", Channel: "C1"}, MessageID: message, Prompt: "Message " + message, Agent: "codex", Lease: time.Hour,
		})).Token
	}
	must(f.EndTurn(ctx, store.EndTurnParams{Token: begin("m1"), Entries: []store.Entry{store.AgentMessage("Done.")}, Usage: usage, NativeUsage: usage, ResumeMode: store.ResumeNative}))
	must(f.EndTurn(ctx, store.EndTurnParams{Token: begin("m2"), Error: "the model timed out"}))
	token := begin("m3")
	must(f.CheckTool(ctx, store.CheckToolParams{SessionID: "harvest", Step: "1", CallID: "c2", Tool: "weather", Arguments: "{}", Token: token}))
	must(f.SetToolResult(ctx, store.SetToolResultParams{SessionID: "harvest", CallID: "c2", Result: "Dry.", Token: token}))
}

// fires leaves one that is done, one that will be tried again and one that is claimed.
func (f *furnisher) fires() {
	ctx := f.t.Context()
	for _, id := range []string{"acked", "retried", "claimed"} {
		f.say(id, store.UserMessage("Remind me."))
		must(f.AddCronTask(ctx, store.AddCronTaskParams{SessionID: id, Expr: "* * * * *", Zone: "UTC", Prompt: "Water."}))
	}
	f.now = f.now.Add(2 * time.Minute)
	claim := func(id string) string {
		return must(f.ClaimFires(ctx, store.ClaimFiresParams{SessionID: id}))[0].Token
	}
	must(f.AckFire(ctx, store.AckFireParams{Token: claim("acked")}))
	must(f.AckFire(ctx, store.AckFireParams{Token: claim("retried"), Error: "no water"}))
	claim("claimed")
}
