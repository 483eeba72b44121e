package transcript_test

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

const sdkID = "5d0c7a52-6f0e-4b8e-9d3a-0c1f2e3d4b5a"

var (
	mainLog  = store.RecordKey{Project: "-orchard", NativeID: sdkID}
	agentLog = store.RecordKey{Project: "-orchard", NativeID: sdkID, Subpath: "subagents/agent-a1"}
)

// sdkRecord returns a record whose time follows from the last byte of its uuid.
func sdkRecord(kind, uuid, parent, rest string) string {
	parentID := "null"
	if parent != "" {
		parentID = strconv.Quote(parent)
	}
	return fmt.Sprintf(`{"type":%q,"uuid":%q,"parentUuid":%s,"sessionId":%q,"cwd":"/orchard","timestamp":"2026-03-01T12:00:%02dZ"%s}`,
		kind, uuid, parentID, sdkID, uuid[len(uuid)-1]-'0', rest)
}

func sdkPrompt(uuid, parent, text string) string {
	return sdkRecord("user", uuid, parent, fmt.Sprintf(`,"message":{"role":"user","content":%q}`, text))
}

func sdkReply(uuid, parent, text string) string {
	return sdkBlock(uuid, parent, "msg_"+uuid, fmt.Sprintf(`{"type":"text","text":%q}`, text))
}

// sdkBlock is one block of a reply that used ten output tokens in all.
func sdkBlock(uuid, parent, reply, block string) string {
	return sdkRecord("assistant", uuid, parent, fmt.Sprintf(`,"message":{"id":%q,"role":"assistant","model":"small","content":[%s],"usage":{"output_tokens":10}}`, reply, block))
}

const sdkQueued = `{"type":"queue-operation","operation":"enqueue"}`

func rawValues(texts ...string) []json.RawMessage {
	values := make([]json.RawMessage, len(texts))
	for i, text := range texts {
		values[i] = json.RawMessage(text)
	}
	return values
}

func textsOf(values []json.RawMessage) (texts []string) {
	for _, value := range values {
		texts = append(texts, string(value))
	}
	return texts
}

func (h host) trySend(log store.RecordKey, key string, records ...string) (store.AppendedRecords, error) {
	return transcript.AppendRecords(h.ctx, h.Store, transcript.AppendRecordsParams{RecordKey: log, Key: key, Records: rawValues(records...)})
}

func (h host) send(log store.RecordKey, records ...string) store.AppendedRecords {
	h.t.Helper()
	result, err := h.trySend(log, "", records...)
	require.NoError(h.t, err)
	return result
}

// load reads a log whole, and requires small pages to give the same.
func (h host) load(log store.RecordKey) []string {
	h.t.Helper()
	read := func(limit int) (records []string) {
		for p := (store.ReadLogParams{RecordKey: log, Limit: limit}); ; {
			page, err := transcript.Records(h.ctx, h.Store, p)
			require.NoError(h.t, err)
			records, p.Page = append(records, textsOf(page.Records)...), page.Next
			if p.Page == "" {
				return records
			}
		}
	}
	records := read(0)
	require.Equal(h.t, records, read(1+len(records)/20))
	return records
}

func (h host) logs(p store.ListLogsParams) (logs []store.RecordLog) {
	h.t.Helper()
	for p.Limit = 1; ; {
		page, err := h.ListLogs(h.ctx, p)
		require.NoError(h.t, err)
		logs, p.Page = append(logs, page.Logs...), page.Next
		if p.Page == "" {
			return logs
		}
	}
}

func (h host) redact(secret string) {
	h.t.Helper()
	done, err := h.Redact(h.ctx, store.RedactParams{Secret: secret})
	require.NoError(h.t, err)
	require.Empty(h.t, done.Remaining)
}
