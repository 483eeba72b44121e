package store

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
	"github.com/stemma-store/stemma/internal/sqlite"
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

func TestTheCommonAncestorIsTheLastEntryOfBothPaths(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewPCG(1, 2))
	var heads []place
	for length := 0; len(heads) < 30; {
		p := SpliceParams{SessionID: "a", Create: true, Drop: random.IntN(min(length, 4) + 1), Entries: []Entry{UserMessage("q"), AgentMessage("a")}}
		must(s.Splice(t.Context(), p))(t)
		length += len(p.Entries) - p.Drop
		heads = append(heads, must(read(t.Context(), s, func(tx *sqlite.Tx) (sessionState, error) { return findSession(tx, "a") }))(t).Head)
	}
	require.NoError(t, s.db.Read(t.Context(), func(tx *sqlite.Tx) error {
		for _, a := range heads {
			for _, b := range heads {
				toA, toB := must(pathTo(tx, a, 1))(t), must(pathTo(tx, b, 1))(t)
				seq := min(a.Seq, b.Seq)
				for toA.at(seq) != toB.at(seq) {
					seq--
				}
				require.Equal(t, toA.at(seq), must(commonAncestor(tx, a, b))(t).place)
			}
		}
		return nil
	}))
}
