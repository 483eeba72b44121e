package store

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
)

// TestLogsAndSplicesScanNoTable is what keeps their cost from growing with the store.
func TestLogsAndSplicesScanNoTable(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	log, fork := RecordKey{Project: "p", NativeID: "s"}, RecordKey{Project: "p", NativeID: "fork"}
	send := func(key RecordKey, id, parent string) {
		must(s.AppendLog(ctx, AppendLogParams{RecordKey: key, Key: id, Records: []json.RawMessage{[]byte(`{}`)}, Decode: func(end LogEnd) DecodedRecords {
			require.False(t, end.Has(id))
			require.Equal(t, parent == "", end.Locate(parent) == LogAbsent)
			return DecodedRecords{
				Entries: []Entry{{ID: id, ParentID: parent, Type: EntryUserMessage, Payload: []byte(`{}`), Usage: Usage{InputTokens: 1}}},
				Named:   []string{id}, Calls: map[string]ModelCall{id: {Key: id}}, Title: id,
			}
		}}))(t)
	}
	ran := map[string][]any{}
	func() {
		defer failpoint.Watch(func(query string, args []any) { ran[query] = slices.Clone(args) })()
		send(log, "one", "")
		send(log, "two", "one")
		send(log, "other", "one")
		send(fork, "one", "")
		send(RecordKey{"p", "s", "child"}, "one", "")
		page := must(s.ReadLog(ctx, ReadLogParams{RecordKey: log, Limit: 1}))(t)
		require.NoError(t, s.PutLogSummary(ctx, PutLogSummaryParams{RecordKey: log, Name: "n", Cursor: page.Cursor, Data: []byte(`{}`)}))
		for _, p := range []ListLogsParams{{Summary: "n"}, {Project: "p"}, {Project: "p", NativeID: "s", Subpaths: true}, {SessionID: "s"}} {
			require.NotEmpty(t, must(s.ListLogs(ctx, p))(t).Logs)
		}
		must(s.Fork(ctx, ForkParams{SourceID: "s"}))(t)
		for range 2 {
			must(s.Splice(ctx, SpliceParams{SessionID: "s", Key: "k", Drop: 1, Entries: []Entry{AgentMessage("new")}, ForgetOperations: true}))(t)
		}
		require.NoError(t, s.DeleteLog(ctx, log))
	}()
	require.Greater(t, len(ran), 50)
	for _, query := range slices.Sorted(maps.Keys(ran)) {
		assert.Empty(t, scansIn(t, s, query, ran[query]...), query)
	}
}
