//go:build unix

package faults

import (
	"archive/tar"
	"bytes"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// writes has a request for each operation of the API that writes, by its id, on
// the home that furnish makes. TURN and FIRE stand for the tokens of leases, and other capitals for ids.
var writes = []struct{ operation, route, body string }{
	{"create-session", "POST /v1/sessions", `{"id":"child","owner_id":"a"}`},
	{"update-session", "PATCH /v1/sessions/a", `{"title":"new","merge_metadata":{"k":1}}`},
	{"archive-session", "POST /v1/sessions/a/archive", ``},
	{"unarchive-session", "POST /v1/sessions/archived/unarchive", ``},
	{"clear-session", "POST /v1/sessions/a/clear", `{}`},
	{"delete-session", "DELETE /v1/sessions/a", ``},
	{"append-entries", "POST /v1/sessions/a/entries", `{"parent_id":"first","entries":[{"type":"other","key":"k"},{"type":"compaction","content":"c"}]}`},
	{"rewind-session", "POST /v1/sessions/a/rewind", `{"entry_id":"first"}`},
	{"splice-session", "POST /v1/sessions/a/splice", `{"key":"k","drop":1,"entries":[{"type":"agent_message","content":"hello"}]}`},
	{"change-items", "POST /v1/sessions/a/items", `{"action":"pop","key":"k"}`},
	{"append-records", "POST /v1/records", `{"project":"p","native_id":"new","subpath":"subagents/agent-1","key":"k","records":[{"type":"user","uuid":"u"}]}`},
	{"put-record-summary", "PUT /v1/records/summary", `{"project":"p","native_id":"logged","name":"n","cursor":"CURSOR","data":{}}`},
	{"delete-records", "DELETE /v1/records?project=p&native_id=logged", ``},
	{"fork-session", "POST /v1/sessions/a/fork", `{"key":"k","channel":"c"}`},
	{"open-channel", "POST /v1/channels/new/open", `{}`},
	{"set-channel", "PUT /v1/channels/c", `{"session_id":"busy","label":"#c"}`},
	{"reset-channel", "POST /v1/channels/c/reset", `{}`},
	{"append-channel-entries", "POST /v1/channels/new/entries", `{"entries":[{"type":"user_message","content":"hi"}]}`},
	{"rewind-channel", "POST /v1/channels/c/rewind", `{"entry_id":"first"}`},
	{"close-channel", "DELETE /v1/channels/c", ``},
	{"set-cursor", "PUT /v1/cursors/bot", `{"value":"1"}`},
	{"set-session-binding", "PUT /v1/sessions/a/bindings/codex", `{"native_id":"n2"}`},
	{"set-channel-binding", "PUT /v1/channels/new/bindings/codex", `{"native_id":"n3"}`},
	{"delete-session-binding", "DELETE /v1/sessions/a/bindings/codex", ``},
	{"delete-channel-binding", "DELETE /v1/channels/c/bindings/codex", ``},
	{"begin-turn", "POST /v1/turns", `{"channel":"new","prompt":"p","message_id":"m"}`},
	{"renew-turn", "POST /v1/turns/renew", `{"token":"TURN"}`},
	{"end-turn", "POST /v1/turns/end", `{"token":"TURN","reply":"r"}`},
	{"cancel-turn", "POST /v1/turns/QUEUED/cancel", `{"by":"ana"}`},
	{"cancel-turns", "POST /v1/turns/cancel", `{"session_id":"expired"}`},
	{"ack-turn", "POST /v1/turns/ENDED/ack", ``},
	{"run", "POST /v1/run", `{"detach":true,"agent":"echo","channel":"new","prompt":"p","message_id":"m"}`},
	{"check-tool", "POST /v1/sessions/busy/tools/check", `{"token":"TURN","step":"2","call_id":"2","tool":"ls","arguments":"{}"}`},
	{"set-tool-result", "POST /v1/sessions/busy/tools/result", `{"token":"TURN","call_id":"1","result":"r"}`},
	{"request-approval", "POST /v1/approvals", `{"token":"TURN","tool":"ls"}`},
	{"decide-approval", "POST /v1/approvals/APPROVAL", `{"decision":"allow"}`},
	{"add-cron-task", "POST /v1/sessions/a/cron", `{"expr":"@daily","prompt":"p","name":"n","tags":{"k":"v"}}`},
	{"pause-cron-task", "POST /v1/cron/tasks/TASK/pause", ``},
	{"resume-cron-task", "POST /v1/cron/tasks/PAUSED/resume", ``},
	{"delete-cron-task", "DELETE /v1/cron/tasks/TASK", ``},
	{"claim-fires", "POST /v1/cron/claim", `{}`},
	{"renew-fire", "POST /v1/cron/renew", `{"token":"FIRE"}`},
	{"ack-fire", "POST /v1/cron/ack", `{"token":"FIRE"}`},
	{"put-file", "PUT /v1/sessions/a/files/plan", `another plan`},
	{"delete-file", "DELETE /v1/sessions/a/files/plan", ``},
	{"snapshot-files", "POST /v1/sessions/a/snapshot?prune=true", `TAR`},
	{"prepare-instance", "POST /v1/instances", `{"agent":"codex","session_id":"busy"}`},
	{"stop-instance", "POST /v1/instances/INSTANCE/stop", `{"destroy":true}`},
	{"import", "POST /v1/import", `BUNDLE`},
	{"create-token", "POST /v1/tokens", `{"session_id":"a"}`},
	{"revoke-token", "DELETE /v1/tokens/GRANTED", ``},
	{"backup", "POST /v1/backups", `{}`},
	{"prune", "POST /v1/prune", `{"keep":1}`},
	{"redact", "POST /v1/redact", `{"secret":"made-up-secret"}`},
	{"doctor", "POST /v1/doctor", `{"fix":true}`}, // it sweeps up an expired turn
}

// notWrites only read, or write only through the operations above.
var notWrites = []string{"query", "get-context", "compact", "rebuild-search-index"}

func TestEveryWriteIsListed(t *testing.T) {
	h := rig.NewHome(t)
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	require.NoError(t, json.Unmarshal([]byte(mustRun(t, h.InProcess(h.Open()), rig.Op{Route: "GET /openapi.json"})), &document))
	listed := slices.Clone(notWrites)
	for _, w := range writes {
		listed = append(listed, w.operation)
	}
	for _, methods := range document.Paths {
		for method, operation := range methods {
			assert.True(t, method == "get" || slices.Contains(listed, operation.OperationID), "add %s to writes, in write_test.go", operation.OperationID)
		}
	}
}

// later is when the writes are made: after the tasks have come due and the short lease has expired.
const later = 2 * time.Minute

// furnish returns a closed home, and what fills in the names in capitals.
func furnish(t *testing.T) (*rig.Home, *strings.Replacer) {
	h := rig.NewHome(t)
	s := h.Open()
	send := func(route, body string) (answer struct {
		ID, Token string
		Cursor    string
		TurnID    string `json:"turn_id"`
		Fires     []struct{ Token string }
	},
	) {
		require.NoError(t, json.Unmarshal([]byte(mustRun(t, h.InProcess(s), rig.Op{Route: route, Body: []byte(body)})), &answer))
		return answer
	}
	send("POST /v1/sessions/a/entries", `{"create":true,"entries":[{"id":"first","type":"user_message","content":"hi"},{"type":"agent_message","content":"made-up-secret"}]}`)
	send("GET /v1/search?q=hi", ``)
	send("PUT /v1/channels/c", `{"session_id":"a"}`)
	send("PUT /v1/sessions/a/bindings/codex", `{"native_id":"n1"}`)
	send("PUT /v1/sessions/a/files/plan", `a plan with a made-up-secret`)
	instance := send("POST /v1/instances", `{"agent":"codex","session_id":"a"}`).ID
	task := send("POST /v1/sessions/a/cron", `{"expr":"* * * * *","prompt":"made-up-secret","channel":"c"}`).ID
	send("POST /v1/sessions/a/cron", `{"expr":"* * * * *","prompt":"p"}`)
	paused := send("POST /v1/sessions/a/cron", `{"expr":"@daily","prompt":"p","paused":true}`).ID
	send("POST /v1/records", `{"project":"p","native_id":"logged","key":"k","records":[{"type":"user","uuid":"u","message":{"content":"made-up-secret"}}]}`)
	cursor := send("GET /v1/records?project=p&native_id=logged", ``).Cursor
	send("POST /v1/sessions/archived/entries", `{"create":true,"entries":[{"type":"user_message","content":"later"}]}`)
	send("POST /v1/sessions/archived/archive", ``)
	turn := send("POST /v1/turns", `{"session":{"id":"busy"},"prompt":"p","lease_seconds":3600}`).Token
	send("POST /v1/sessions/busy/tools/check", `{"token":"`+turn+`","step":"1","call_id":"1","tool":"ls","arguments":"{}"}`)
	approval := send("POST /v1/approvals", `{"token":"`+turn+`","tool":"ls","arguments":"made-up-secret"}`).ID
	send("POST /v1/turns", `{"session":{"id":"expired"},"prompt":"p","lease_seconds":60}`)
	queued := send("POST /v1/run", `{"detach":true,"agent":"echo","session_id":"expired","prompt":"made-up-secret"}`).TurnID
	ended := send("POST /v1/run", `{"detach":true,"agent":"echo","session_id":"busy","prompt":"p"}`).TurnID
	send("POST /v1/turns/"+ended+"/cancel", ``)
	granted := send("POST /v1/tokens", `{"session_id":"a","name":"made-up-secret"}`).ID
	require.NoError(t, s.Close())
	s, err := h.TryOpen(later)
	require.NoError(t, err)
	fire := send("POST /v1/cron/claim", `{"limit":1,"lease_seconds":3600}`).Fires[0].Token
	require.NoError(t, s.Close())

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "notes"}))
	require.NoError(t, w.Close())
	return h, strings.NewReplacer("TURN", turn, "QUEUED", queued, "ENDED", ended, "FIRE", fire, "TASK", task, "PAUSED", paused, "INSTANCE", instance, "APPROVAL", approval,
		"CURSOR", cursor, "GRANTED", granted, "TAR", archive.String(), "BUNDLE", string(rig.State{}.Import("imported", 3).Body))
}

// watched is a copy of a home, with a connection from outside that sees every commit.
type watched struct {
	*rig.Home
	store   *store.Store
	run     rig.Runner
	outside *sql.DB
}

func watch(t *testing.T, from *rig.Home) *watched {
	w := &watched{Home: from.Clone(t)}
	var err error
	w.store, err = w.TryOpen(later)
	require.NoError(t, err)
	w.run = w.InProcess(w.store)
	w.outside, err = sql.Open("sqlite", w.Database())
	require.NoError(t, err)
	w.outside.SetMaxOpenConns(1)
	t.Cleanup(w.close)
	return w
}

func (w *watched) close() { _, _ = w.outside.Close(), w.store.Close() } // the copy is thrown away

// version changes whenever anything is committed.
func (w *watched) version(t *testing.T) (n int64) {
	require.NoError(t, w.outside.QueryRowContext(t.Context(), `PRAGMA data_version`).Scan(&n))
	return n
}

const begin = "BEGIN IMMEDIATE"

// TestAWriteThatFailedIsNeverCommitted fails each statement of each write in turn.
func TestAWriteThatFailedIsNeverCommitted(t *testing.T) {
	home, names := furnish(t)
	total := 0
	for _, write := range writes {
		t.Run(write.operation, func(t *testing.T) {
			op := rig.Op{Route: names.Replace(write.route), Body: []byte(names.Replace(write.body))}
			w := watch(t, home)
			var steps []string
			before := w.version(t)
			unset := failpoint.Set(func(step string) error { steps = append(steps, step); return nil })
			_, err := w.run(op)
			unset()
			require.NoError(t, err)
			require.NotEqual(t, before, w.version(t), "the request writes nothing")

			first, rest := statementsOf(steps)
			changed := true
			for _, n := range slices.Concat(first, rig.Sample(rest, 3)) {
				if changed { // otherwise the same copy will do
					w.close()
					w = watch(t, home)
				}
				before := w.version(t)
				err := w.failAt(t, n, op)
				changed = w.version(t) != before || err == nil
				if len(rest) == 0 && !slices.Contains([]string{"backup", "doctor"}, write.operation) { // those only log it
					requireRefusal(t, err, "input/output error")
				}
				if changed {
					require.Empty(t, w.Examine(w.store).Damage(), rig.StepName(steps[n-1]))
				}
				total++
			}
		})
	}
	t.Logf("%d statements of %d operations", total, len(writes))
}

// statementsOf numbers, from 1, the steps that are statements of the first transaction, and of the rest.
func statementsOf(steps []string) (first, rest []int) {
	into, open := &first, false
	for i, step := range steps {
		open = step == begin || open && step != failpoint.Committed
		switch {
		case open:
			*into = append(*into, i+1)
		case step == failpoint.Committed:
			into = &rest
		}
	}
	return first, rest
}

// failAt makes a call whose nth step fails, and requires that nothing is committed before another transaction begins.
func (w *watched) failAt(t *testing.T, n int, op rig.Op) error {
	var (
		count, atFailure int64
		failed           string
	)
	check := func() {
		if failed != "" {
			assert.Equal(t, atFailure, w.version(t), "it was committed after this failed: %s", rig.StepName(failed))
			failed = ""
		}
	}
	unset := failpoint.Set(func(step string) error {
		if step == begin {
			check()
		}
		count++
		if count != int64(n) {
			return nil
		}
		failed, atFailure = step, w.version(t)
		return syscall.EIO
	})
	_, err := w.run(op)
	unset()
	check()
	require.GreaterOrEqual(t, count, int64(n), "the step was never reached")
	return err
}
