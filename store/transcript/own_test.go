package transcript_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func (h host) beginTurn(session, nativeID, prompt string) store.BegunTurn {
	h.t.Helper()
	p := store.BeginTurnParams{Target: store.Target{SessionID: session}, Agent: "claude", Prompt: prompt}
	if _, err := h.Session(h.ctx, session); err != nil {
		p.Target, p.Session.ID = store.Target{}, session
	}
	turn, err := h.BeginTurn(h.ctx, p)
	require.NoError(h.t, err)
	_, err = h.SetBinding(h.ctx, store.SetBindingParams{Target: store.Target{SessionID: session}, Agent: "claude", NativeID: nativeID, Token: turn.Token})
	require.NoError(h.t, err)
	return turn
}

func (h host) endTurn(turn store.BegunTurn, prompt string) {
	h.t.Helper()
	reply := store.Entry{Type: store.EntryAgentMessage, Content: "re " + prompt, Usage: store.Usage{InputTokens: 100}}
	_, err := h.EndTurn(h.ctx, store.EndTurnParams{Token: turn.Token, Outcome: store.TurnDone, Entries: []store.Entry{reply}})
	require.NoError(h.t, err)
}

// run takes a turn in a session, which the agent also writes down, with whatever was sent ahead of the prompt.
func (h host) run(session string, f *claudeFile, ahead, prompt string) {
	h.t.Helper()
	turn := h.beginTurn(session, f.id, prompt)
	f.write(`{"type":"queue-operation","sessionId":"` + f.id + `"}` + "\n")
	f.turns(ahead + prompt)
	h.endTurn(turn, prompt)
}

func TestOwnTurnsAreNotImportedAgain(t *testing.T) {
	for name, clock := range map[string]func() time.Time{"a true clock": time.Now, "a wrong clock": nil} {
		t.Run(name, func(t *testing.T) {
			h, dir := newHost(t), t.TempDir()
			f := newClaudeFile(t, dir, 1)
			if clock != nil {
				f.now = clock
			}
			h.run("s", f, "Earlier, you said:\n", "a")
			h.run("s", f, "", "again")
			report := h.take(dir)
			assert.Equal(t, []string{"s", "unchanged"}, []string{report.Results[0].SessionID, string(report.Results[0].Status)})

			f.turns("b") // in the agent's terminal
			assert.Equal(t, 2, h.take(dir).EntriesAdded)
			binding, err := h.Binding(h.ctx, store.Target{SessionID: "s"}, "claude")
			require.NoError(t, err)
			assert.Empty(t, binding.Outdated)

			h.run("s", f, "", "c")
			f.turns("d")
			_, err = h.takeText(readText(t, f.path))
			require.NoError(t, err)
			assert.Zero(t, h.take(dir).EntriesAdded)
			assert.Equal(t, exchanges("a", "again", "b", "c", "d"), h.historyTexts("s"))
			assert.Equal(t, map[string]int64{"s": 500}, h.tokens())
			assert.Equal(t, 5, bytes.Count([]byte(h.export("s", transcript.FormatClaude)), []byte(`"text":"re `)))

			resumed := newClaudeFile(t, dir, 2).turns("a", "e")
			h.take(dir)
			assert.Equal(t, map[string]int64{"s": 500, resumed.id: 100}, h.tokens())
		})
	}
}

func TestAPromptTypedAgainInTheTerminalIsNew(t *testing.T) {
	h, f := newHost(t), newClaudeFile(t, t.TempDir(), 1)
	f.now = time.Now
	h.run("s", f, "", "yes")
	h.take(f.turns("yes").path)
	assert.Equal(t, exchanges("yes", "yes"), h.historyTexts("s"))
}

func TestARebuiltTranscriptAddsOnlyWhatFollowsIt(t *testing.T) {
	for _, runsHere := range []bool{true, false} {
		h, dir := newHost(t), t.TempDir()
		swept := newClaudeFile(t, t.TempDir(), 1).turns("a", "b")
		h.take(swept.path)

		f := newClaudeFile(t, dir, 2)
		var rebuilt bytes.Buffer
		require.NoError(t, format.Write(&rebuilt, "claude", format.Header{ID: f.id}, h.History(h.ctx, store.HistoryParams{SessionID: swept.id})))
		f.write(rebuilt.String())
		uuid := rebuilt.Bytes()[bytes.LastIndex(rebuilt.Bytes(), []byte(`"uuid":"`))+len(`"uuid":"`):]
		f.last, f.now = string(uuid[:36]), time.Now

		want, opts := exchanges("a", "b", "c", "d"), transcript.ImportOptions{}
		if runsHere {
			h.run(swept.id, f, "", "c")
		} else { // the lease is held while the person talks in the terminal
			opts.Token, want = h.beginTurn(swept.id, f.id, "").Token, exchanges("a", "b", "d")
			_, err := h.Rewind(h.ctx, store.RewindParams{SessionID: swept.id, EntryID: swept.last, Token: opts.Token})
			require.NoError(t, err)
		}
		_, err := h.try(opts, f.turns("d").path)
		require.NoError(t, err)
		assert.Equal(t, want, h.historyTexts(swept.id))
		assert.Equal(t, 1, h.count("sessions"))
	}
}

func TestAnImportedSessionThatGoesOnHereAndInTheTerminal(t *testing.T) {
	h, f := newHost(t), newClaudeFile(t, t.TempDir(), 1).turns("a")
	h.take(f.path)
	f.now = time.Now
	h.run(f.id, f, "", "b")
	assert.Empty(t, h.take(f.path).Problems)
	h.take(f.turns("c").path)
	assert.Equal(t, exchanges("a", "b", "c"), h.historyTexts(f.id))
	assert.Equal(t, 3, bytes.Count([]byte(h.export(f.id, transcript.FormatClaude)), []byte(`"text":"re `)))

	cut := h.session(f.id).HeadID
	h.run(f.id, f, "", "d")
	h.rewind(f.id, cut)
	h.take(f.turns("e").path)
	assert.Equal(t, exchanges("a", "b", "c"), h.historyTexts(f.id), "a turn that was taken back stays so")
}

func TestTheTranscriptHasTheReplyThatACrashLost(t *testing.T) {
	h, f := newHost(t), newClaudeFile(t, t.TempDir(), 1)
	f.now = time.Now
	turn := h.beginTurn("s", f.id, "a")
	f.turns("a")
	_, err := h.try(transcript.ImportOptions{}, f.path)
	require.ErrorIs(t, err, store.ErrBusy, "the turn may yet save it")
	_, err = h.EndTurn(h.ctx, store.EndTurnParams{Token: turn.Token, Outcome: store.TurnInterrupted})
	require.NoError(t, err)
	h.take(f.path)
	assert.Equal(t, exchanges("a"), h.historyTexts("s"))
}

func TestOwnTurnsStayRemovedAndCleared(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	removed, cleared := newClaudeFile(t, dir, 1), newClaudeFile(t, dir, 2)
	h.run("removed", removed, "", "a")
	h.run("cleared", cleared, "", "b")
	require.NoError(t, h.DeleteSession(h.ctx, store.DeleteSessionParams{SessionID: "removed"}))
	_, err := h.ClearSession(h.ctx, store.ClearSessionParams{SessionID: "cleared"})
	require.NoError(t, err)

	report, err := h.try(transcript.ImportOptions{KeepRemoved: true}, dir)
	require.NoError(t, err)
	assert.Equal(t, 2, report.Removed)

	require.NoError(t, os.Remove(removed.path))
	h.take(dir)
	assert.Empty(t, h.historyTexts("cleared"))
	assert.Equal(t, exchanges("b"), h.historyTexts(cleared.id))
}

func TestATerminalGoesOnFromAnyTurnOfARebuiltTranscript(t *testing.T) {
	for record, want := range map[int][]string{1: exchanges("a", "c"), 3: exchanges("a", "b", "c")} {
		h := newHost(t)
		swept := newClaudeFile(t, t.TempDir(), 1).turns("a", "b")
		h.take(swept.path)
		f := newClaudeFile(t, t.TempDir(), 2)
		held, err := h.HoldSession(h.ctx, store.HoldSessionParams{SessionID: swept.id, Agent: "claude"})
		require.NoError(t, err)
		require.NoError(t, h.RecordNativeID(h.ctx, held.Token, f.id))
		var rebuilt bytes.Buffer
		require.NoError(t, format.Write(&rebuilt, "claude", format.Header{ID: f.id}, h.History(h.ctx, store.HistoryParams{SessionID: swept.id})))
		f.write(rebuilt.String())
		report, err := h.try(transcript.ImportOptions{Token: held.Token, Rebuilt: true}, f.path)
		require.NoError(t, err)
		assert.Zero(t, report.EntriesAdded)
		current, err := h.CurrentSources(h.ctx, swept.id)
		require.NoError(t, err)
		assert.Contains(t, current, f.id, "an import under the lease is recorded, even with nothing new")

		var parent struct{ UUID string }
		require.NoError(t, json.Unmarshal(bytes.Split(rebuilt.Bytes(), []byte("\n"))[record], &parent))
		f.last, f.now = parent.UUID, time.Now
		_, err = h.try(transcript.ImportOptions{Token: held.Token}, f.turns("c").path)
		require.NoError(t, err)
		assert.Equal(t, want, h.historyTexts(swept.id))
	}
}
