package transcript_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

// claudeFile is a transcript that Claude Code is writing.
type claudeFile struct {
	t        testing.TB
	id, path string
	last     string
	records  int
	now      func() time.Time
}

// newClaudeFile starts the nth session of a folder, n days into March.
func newClaudeFile(t testing.TB, dir string, n int) *claudeFile {
	f := &claudeFile{t: t, id: fmt.Sprintf("00000000-0000-4000-8000-%012d", n)}
	f.path = filepath.Join(dir, f.id+".jsonl")
	f.now = func() time.Time { return time.Date(2026, 3, n, 10, 0, f.records, 0, time.UTC) }
	return f
}

func (f *claudeFile) write(text string) {
	f.t.Helper()
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path), 0o700))
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(f.t, err)
	_, err = file.WriteString(text)
	require.NoError(f.t, err)
	require.NoError(f.t, file.Close())
}

// record returns the next line, without writing it.
func (f *claudeFile) record(role, message string) string {
	f.records++
	parent := f.last
	f.last = fmt.Sprintf("%s-%d", f.id[len(f.id)-4:], f.records)
	return fmt.Sprintf(`{"parentUuid":%q,"uuid":%q,"type":%q,"sessionId":%q,"timestamp":%q,"message":{"role":%[3]q,%[6]s}}`+"\n",
		parent, f.last, role, f.id, f.now().Format(time.RFC3339Nano), message)
}

// reply costs 100 tokens. Replies with the same text are copies of one call.
func (f *claudeFile) reply(text string) string {
	return f.record("assistant", fmt.Sprintf(`"id":"msg %s","content":[{"type":"text","text":%[1]q}],"usage":{"input_tokens":100}`, text))
}

// turns writes a prompt and its reply for each text.
func (f *claudeFile) turns(prompts ...string) *claudeFile {
	for _, p := range prompts {
		f.write(f.record("user", fmt.Sprintf(`"content":%q`, p)) + f.reply("re "+p[strings.LastIndex(p, "\n")+1:]))
	}
	return f
}

func (f *claudeFile) title(title string) {
	f.write(fmt.Sprintf(`{"type":"custom-title","customTitle":%q,"sessionId":%q}`+"\n", title, f.id))
}

// exchanges returns the messages of the turns that claudeFile writes.
func exchanges(prompts ...string) (texts []string) {
	for _, p := range prompts {
		texts = append(texts, p, "re "+p)
	}
	return texts
}

func (h host) rewind(id, to string) {
	h.t.Helper()
	_, err := h.Rewind(h.ctx, store.RewindParams{SessionID: id, EntryID: to})
	require.NoError(h.t, err)
}

// tokens returns each session's input tokens, which Go and SQL must agree on.
func (h host) tokens() map[string]int64 {
	h.t.Helper()
	result, err := h.Query(h.ctx, store.QueryParams{SQL: "SELECT id, input_tokens FROM v_sessions"})
	require.NoError(h.t, err)
	tokens := map[string]int64{}
	for _, row := range result.Rows {
		id := row[0].(string)
		tokens[id] = row[1].(int64)
		assert.Equal(h.t, tokens[id], h.session(id).Usage.InputTokens)
	}
	return tokens
}

func (h host) takeBundle(from host, id string) transcript.ImportReport {
	h.t.Helper()
	report, err := h.takeText(from.export(id, transcript.FormatBundle))
	require.NoError(h.t, err)
	return report
}

func TestARewindStays(t *testing.T) {
	h, other, f := newHost(t), newHost(t), newClaudeFile(t, t.TempDir(), 1).turns("a")
	cut := f.last
	h.take(f.turns("b").path)
	other.takeBundle(h, f.id)
	other.rewind(f.id, cut)
	h.take(f.turns("c").path)
	other.takeBundle(h, f.id)
	assert.Equal(t, exchanges("a"), other.historyTexts(f.id), "after a bundle")

	h.rewind(f.id, cut)
	for _, prompt := range []string{"d", "e"} {
		assert.Contains(t, h.take(f.turns(prompt).path).Problems[0].Message, "another branch")
		assert.Equal(t, exchanges("a"), h.historyTexts(f.id))
	}
	assert.Len(t, h.tree(f.id), 10)

	f.last = cut // the person goes back there in the agent too
	h.take(f.turns("f").path)
	assert.Equal(t, exchanges("a", "f"), h.historyTexts(f.id))
}

func TestTheSourcesOwnRewindIsFollowed(t *testing.T) {
	h, other, f := newHost(t), newHost(t), newClaudeFile(t, t.TempDir(), 1).turns("a")
	cut := f.last
	h.take(f.turns("b").path)
	other.takeBundle(h, f.id)
	f.last = cut
	h.take(f.turns("c").path)
	other.takeBundle(h, f.id)
	assert.Equal(t, exchanges("a", "c"), h.historyTexts(f.id))
	assert.Equal(t, exchanges("a", "c"), other.historyTexts(f.id))
}

func TestATitleFollowsItsSourceUnlessItWasSetHere(t *testing.T) {
	h, other, f := newHost(t), newHost(t), newClaudeFile(t, t.TempDir(), 1).turns("a")
	f.title("First")
	older := readText(t, f.path)
	for _, title := range []string{"First", "Second"} {
		f.title(title)
		h.take(f.path)
		other.takeBundle(h, f.id)
		assert.Equal(t, []string{title, title}, []string{h.session(f.id).Title, other.session(f.id).Title})
	}
	h.take(f.turns("b").path)
	_, err := h.takeText(older)
	require.NoError(t, err)
	assert.Equal(t, "Second", h.session(f.id).Title, "after more turns, and an older copy")

	for _, mine := range []string{"First", ""} {
		_, err = h.UpdateSession(h.ctx, store.UpdateSessionParams{SessionID: f.id, Title: &mine})
		require.NoError(t, err)
		f.title("Third")
		h.take(f.path)
		assert.Equal(t, mine, h.session(f.id).Title)
	}
}

func TestASummaryTitlesTheSessionThatItDescribes(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	summary := func(text, leaf string) string {
		return fmt.Sprintf(`{"type":"summary","summary":%q,"leafUuid":%q}`+"\n", text, leaf)
	}
	early, late := newClaudeFile(t, dir, 3).turns("a"), newClaudeFile(t, dir, 2)
	late.write(summary("About a", early.last))
	newClaudeFile(t, dir, 1).write(summary("About b", late.turns("b").last))
	assert.Equal(t, 2, h.take(dir).Sessions.Found)
	assert.Equal(t, []string{"About a", "About b"}, []string{h.session(early.id).Title, h.session(late.id).Title})
}

func TestAFileOfSummariesAloneIsNoError(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	described, summaries := newClaudeFile(t, dir, 1).turns("a"), newClaudeFile(t, dir, 2)
	summaries.write(fmt.Sprintf(`{"type":"summary","summary":"About a","leafUuid":%q}`+"\n", described.last))
	h.take(described.path)
	assert.Zero(t, h.take(summaries.path).Sessions.Found)
	assert.Equal(t, "About a", h.session(described.id).Title)
}

func TestANullCountIsReportedUnlessItIsOfTheCache(t *testing.T) {
	for usage, repaired := range map[string]int{
		`"input_tokens":null,"output_tokens":20`:                1,
		`"input_tokens":100,"output_tokens": null`:              1,
		`"input_tokens":100,"cache_creation_input_tokens":null`: 0,
	} {
		f := newClaudeFile(t, t.TempDir(), 1).turns("a")
		f.write(f.record("assistant", `"content":[{"type":"tool_use","id":"c","name":"ls","input":null}],"usage":{`+usage+`}`))
		assert.Equal(t, repaired, newHost(t).take(f.path).Repaired, usage)
	}
}

func TestUsageIsCountedOnceInAnyOrder(t *testing.T) {
	dir := t.TempDir()
	files := []*claudeFile{
		newClaudeFile(t, dir, 1).turns("a", "b"),
		newClaudeFile(t, dir, 2).turns("a", "b", "c"),
		newClaudeFile(t, dir, 3).turns("a", "b", "c", "d", "e", "f"),
	}
	want := map[string]int64{files[0].id: 200, files[1].id: 100, files[2].id: 300}
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		h := newHost(t)
		for _, i := range order {
			h.take(files[i].path)
		}
		assert.Equal(t, want, h.tokens(), order)
		assert.Equal(t, want, h.ledger(), order)
		assert.Equal(t, exchanges("a", "b", "c", "d", "e", "f"), h.historyTexts(files[2].id))
	}
}

func TestCopiedUsageStaysOutThroughRewindsForksAndBundles(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	source, copied := newClaudeFile(t, dir, 1).turns("a", "b"), newClaudeFile(t, dir, 2).turns("a")
	cut := copied.last
	h.take(source.path, copied.turns("b", "c").path)
	assert.Equal(t, int64(200), h.session(copied.id).InheritedUsage.InputTokens)

	other := newHost(t)
	other.takeBundle(h, copied.id)
	assert.Equal(t, map[string]int64{copied.id: 100}, other.tokens())
	assert.Equal(t, other.tokens(), other.ledger())

	_, err := h.Fork(h.ctx, store.ForkParams{SourceID: copied.id, ID: "fork"})
	require.NoError(t, err)
	h.rewind(copied.id, cut)
	assert.Zero(t, h.tokens()[copied.id])
	for _, id := range []string{copied.id, "fork"} {
		h.add(id, store.Entry{Type: store.EntryAgentMessage, Usage: store.Usage{InputTokens: 7}})
	}
	require.NoError(t, h.DeleteSession(h.ctx, store.DeleteSessionParams{SessionID: source.id}))
	assert.Equal(t, map[string]int64{copied.id: 7, "fork": 7}, h.tokens())
	assert.Equal(t, 3, h.count("model_calls"))
}

func TestAnIDThatAProxyReusesIsNoCopy(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	one, two := newClaudeFile(t, dir, 1).turns("a", "same"), newClaudeFile(t, dir, 2).turns("b", "same")
	h.take(dir)
	assert.Equal(t, map[string]int64{one.id: 200, two.id: 200}, h.tokens())
	assert.Equal(t, h.tokens(), h.ledger())
}

// bytesRead returns how much of their transcripts an import of paths reads.
func (h host) bytesRead(paths ...string) (report transcript.ImportReport, read int64) {
	h.t.Helper()
	report, err := h.try(transcript.ImportOptions{Progress: func(done, _ int64) { read = done }}, paths...)
	require.NoError(h.t, err)
	return report, read
}

func TestImportingAgainReadsOnlyWhatIsNew(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	f := newClaudeFile(t, dir, 1)
	for i := range 300 {
		f.turns(fmt.Sprint(i))
	}
	first := h.take(dir)
	for _, path := range []string{dir, f.path} {
		again, read := h.bytesRead(path)
		assert.Zero(t, read)
		assert.Equal(t, transcript.ImportTally{Found: 1, Unchanged: 1}, again.Sessions)
		assert.Equal(t, []int{first.Records, first.Entries}, []int{again.Records, again.EntriesPresent})
	}
	for i := range 3 {
		report, read := h.bytesRead(f.turns(fmt.Sprint("more ", i)).path)
		assert.Less(t, read, int64(2000))
		assert.Equal(t, []int{602 + 2*i, 2, 600 + 2*i}, []int{report.Records, report.EntriesAdded, report.EntriesPresent})
	}
	assert.Equal(t, 1, h.count("branches"), "so that reading the history costs no more either")
	assert.Equal(t, int64(30300), h.tokens()[f.id])
}

func TestALossIsReportedEachTime(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	f := newClaudeFile(t, dir, 1).turns("a")
	f.write("{torn\n")
	f.turns("b")
	assert.Equal(t, []int{1, 1}, []int{h.take(dir).Lost, h.take(dir).Lost})
}

func TestATranscriptWithNoSettledMessageMakesNoSession(t *testing.T) {
	h := newHost(t)
	empty := &store.Bundle{Session: store.Session{ID: "child"}, Source: &store.Source{OmitIfEmpty: true}}
	done, err := h.Import(h.ctx, store.ImportParams{Bundle: &store.Bundle{Session: store.Session{ID: "owner"}, Children: []*store.Bundle{empty}}})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true}, []bool{done[0].Created, done[1].Empty})
	assert.Equal(t, 1, h.count("sessions"))
}

func TestARemovedSessionComesBackOnlyOnRequest(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	removed, cleared := newClaudeFile(t, dir, 1).turns("a"), newClaudeFile(t, dir, 2).turns("b")
	h.take(dir)
	require.NoError(t, h.DeleteSession(h.ctx, store.DeleteSessionParams{SessionID: removed.id}))
	_, err := h.ClearSession(h.ctx, store.ClearSessionParams{SessionID: cleared.id})
	require.NoError(t, err)
	cleared.turns("c")
	child := newClaudeFile(t, dir, 3)
	child.path = filepath.Join(dir, removed.id, "subagents", "agent-1.jsonl")
	child.turns("task")

	for _, path := range []string{dir, child.path} {
		report, err := h.try(transcript.ImportOptions{KeepRemoved: true}, path)
		require.NoError(t, err)
		assert.Positive(t, report.Removed)
		assert.Zero(t, h.count("entries"))
	}
	assert.Equal(t, 2, h.take(removed.path).Sessions.Created)
	_, err = h.try(transcript.ImportOptions{KeepRemoved: true}, removed.turns("d").path)
	require.NoError(t, err)
	assert.Equal(t, exchanges("a", "d"), h.historyTexts(removed.id))
}

// inPlace imports messages as from an agent that changes them after it has written them.
func (h host) inPlace(texts ...string) store.Imported {
	h.t.Helper()
	bundle := &store.Bundle{Session: store.Session{ID: "s", HeadID: fmt.Sprint("m", len(texts))}, Source: &store.Source{InPlace: true}}
	bundle.Entries = func(yield func(store.Entry, error) bool) {
		for i, parent := 0, ""; i < len(texts); i++ {
			e := store.Entry{ID: fmt.Sprint("m", i+1), ParentID: parent, Type: store.EntryAgentMessage, Content: texts[i], Usage: store.Usage{InputTokens: 1}}
			if !yield(e, nil) {
				return
			}
			parent = e.ID
		}
	}
	done, err := h.Import(h.ctx, store.ImportParams{Bundle: bundle})
	require.NoError(h.t, err)
	return done[0]
}

func TestAChangeInPlaceIsABranch(t *testing.T) {
	h := newHost(t)
	for _, step := range []struct {
		texts []string
		added int
	}{
		{[]string{"a", "b", "c"}, 3},
		{[]string{"a", "B", "c"}, 2},
		{[]string{"a", "B", "c"}, 0},
		{[]string{"a", "B", "c", "d"}, 1},
		{[]string{"a", "b", "c", "d"}, 1},
		{[]string{"A", "b"}, 2},
	} {
		assert.Equal(t, step.added, h.inPlace(step.texts...).Added, step.texts)
		assert.Equal(t, step.texts, h.historyTexts("s"))
		assert.Equal(t, int64(len(step.texts)), h.tokens()["s"])
	}
	assert.Equal(t, map[string]int64{"s": 4}, h.ledger(), "a revision is no new use")
}

func TestARedactedSecretDoesNotComeBack(t *testing.T) {
	const secret = "made-up-key-7f3a9c"
	h, f := newHost(t), newClaudeFile(t, t.TempDir(), 1).turns("use "+secret)
	f.title("About " + secret)
	require.NoError(t, os.WriteFile(f.path, []byte(strings.ReplaceAll(readText(t, f.path), `"msg re use `+secret, `"msg`)), 0o600))
	h.take(f.path)
	h.inPlace("a", secret)
	_, err := h.Redact(h.ctx, store.RedactParams{Secret: secret})
	require.NoError(t, err)

	h.take(f.turns("b").path)
	_, err = h.takeText(readText(t, f.turns("c").path))
	require.NoError(t, err)
	h.inPlace("changed", secret)
	assert.Len(t, h.historyTexts(f.id), 6)
	assert.Equal(t, []string{"changed", store.RedactedMark}, h.historyTexts("s"))

	files, err := filepath.Glob(filepath.Join(h.Home(), "stemma.db*"))
	require.NoError(t, err)
	assert.False(t, slices.ContainsFunc(files, func(name string) bool { return strings.Contains(readText(t, name), secret) }))
}
