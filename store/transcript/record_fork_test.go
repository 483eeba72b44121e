package transcript_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
)

func (h host) forkLog(p store.ForkParams) (store.Session, store.RecordKey) {
	h.t.Helper()
	fork, err := h.Fork(h.ctx, p)
	require.NoError(h.t, err)
	return fork, h.logs(store.ListLogsParams{SessionID: fork.ID})[0].RecordKey
}

func TestAForkHasALogThatTheSDKCanResume(t *testing.T) {
	h := newHost(t)
	scouting := sdkPrompt("s3", "", "Look north.")
	h.send(agentLog, scouting)
	h.send(mainLog, slices.Concat(twoTurns, retaken)...)

	fork, log := h.forkLog(store.ForkParams{SourceID: sdkID})
	require.True(t, format.IsUUID(fork.ID))
	require.Equal(t, store.RecordKey{Project: mainLog.Project, NativeID: fork.ID}, log)
	early, earlyLog := h.forkLog(store.ForkParams{SourceID: sdkID, ID: "early", At: "a2", CWD: "/made-up/barn"})
	require.True(t, format.IsUUID(earlyLog.NativeID))
	require.Equal(t, "-made-up-barn", earlyLog.Project)
	require.Equal(t, twoTurns[:3], h.load(earlyLog))
	require.Empty(t, h.logs(store.ListLogsParams{NativeID: earlyLog.NativeID, Subpaths: true}), "the sub-agent started later")

	require.NoError(t, h.DeleteLog(h.ctx, mainLog))
	next := []string{sdkQueued, sdkPrompt("u8", "a7", "Thanks."), sdkReply("a9", "u8", "Welcome.")}
	require.Equal(t, 3, h.send(log, append(retaken[2:], next...)...).Added)
	require.Equal(t, slices.Concat(twoTurns[:3], retaken[1:], next), h.load(log), "each record's parent is there")
	log.Subpath = agentLog.Subpath
	require.Equal(t, []string{scouting}, h.load(log))
	require.EqualValues(t, 10, h.session(fork.ID).Usage.OutputTokens)
	require.Equal(t, sdkID, h.session(early.ID).SourceID)
}

// The SDK sends its title again with every turn.
func TestAForkKeepsATitleThatTheHostGave(t *testing.T) {
	h := newHost(t)
	h.send(mainLog, append(slices.Clone(twoTurns), `{"type":"custom-title","customTitle":"Pears"}`)...)
	titleAfterATurn := func(p store.ForkParams) string {
		fork, log := h.forkLog(p)
		h.send(log, `{"type":"custom-title","customTitle":"Quince"}`)
		return h.session(fork.ID).Title
	}
	require.Equal(t, "Quince", titleAfterATurn(store.ForkParams{SourceID: sdkID}))
	require.Equal(t, "Rainy", titleAfterATurn(store.ForkParams{SourceID: sdkID, ID: "rainy", Title: "Rainy"}))
	require.Equal(t, "Rainy", titleAfterATurn(store.ForkParams{SourceID: "rainy"}))
}

func TestAForkByTheSDKGetsProvenanceAndNoUsage(t *testing.T) {
	renamed := make([]string, len(twoTurns))
	for i, record := range twoTurns {
		renamed[i] = strings.NewReplacer(`uid":"`, `uid":"new`, `"cwd"`, `"forkedFrom":{"sessionId":"`+sdkID+`"},"cwd"`).Replace(record)
	}
	for name, c := range map[string]struct {
		copies    []string
		cut       string
		batchSize int
	}{
		"the same uuids":                     {twoTurns, "a4", 100},
		"the same uuids, a record at a time": {twoTurns, "a4", 1},
		"new uuids":                          {renamed, "newa4", 100},
		"new uuids, a record at a time":      {renamed, "newa4", 1},
	} {
		t.Run(name, func(t *testing.T) {
			h, log := newHost(t), store.RecordKey{Project: mainLog.Project, NativeID: "fork"}
			h.send(mainLog, twoTurns...)
			records := slices.Concat(c.copies, []string{sdkPrompt("u5", c.cut, "Who drives?"), sdkReply("a6", "u5", "Mei.")})
			for batch := range slices.Chunk(records, c.batchSize) {
				h.send(log, batch...)
			}
			require.Equal(t, records, h.load(log))
			bundle, err := h.Export(h.ctx, "fork")
			require.NoError(t, err)
			fork := bundle.Session
			require.Equal(t, []string{sdkID, c.cut}, []string{fork.SourceID, bundle.Fork.EntryID})
			require.Equal(t, []int64{20, 10, 20}, []int64{h.session(sdkID).Usage.OutputTokens, fork.Usage.OutputTokens, fork.InheritedUsage.OutputTokens})

			h.send(store.RecordKey{Project: mainLog.Project, NativeID: "fork of fork"}, records...)
			require.Equal(t, "fork", h.session("fork of fork").SourceID)
			require.Zero(t, h.session("fork of fork").Usage)

			// The ledger remembers a source that is gone.
			require.NoError(t, h.DeleteLog(h.ctx, mainLog))
			h.send(store.RecordKey{Project: mainLog.Project, NativeID: "orphan"}, c.copies...)
			ledger, err := h.Usage(h.ctx, store.UsageParams{Model: "small", Agent: "claude"})
			require.NoError(t, err)
			require.EqualValues(t, 30, ledger.Total.Usage.OutputTokens)
		})
	}
}
