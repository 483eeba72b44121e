package format

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// follower reads a growing file as a watch does.
type follower struct {
	reading
	rereads int // from the start, after the first
}

func (f *follower) update(t *testing.T, text string) {
	in := Input{FS: files("s.jsonl", text), Live: true}
	defer in.Close()
	in.FindChanged("s.jsonl")
	require.Empty(t, in.Refused)
	if len(in.Transcripts) == 0 {
		return
	}
	tr := in.Transcripts[0]
	stored := func(id string) bool {
		return slices.ContainsFunc(f.entries, func(e store.Entry) bool { return e.ID == id })
	}
	if f.Transcript != nil && tr.Resume(f.Next, stored) {
		rest := readAll(tr)
		if !errors.Is(rest.err, ErrReadAgain) {
			require.NoError(t, rest.err)
			f.reading = reading{Transcript: tr, entries: append(f.entries, rest.entries...), uses: append(f.uses, rest.uses...)}
			return
		}
	}
	if len(f.entries) > 0 {
		f.rereads++
	}
	f.reading = readAll(tr)
	require.NoError(t, f.err)
}

// follow gives a follower half of each line, then all of it, and then its ending.
func follow(t *testing.T, records []string) *follower {
	f, text := new(follower), ""
	for _, rec := range records {
		for _, more := range []string{rec[:len(rec)/2], rec[len(rec)/2:], "\n"} {
			text += more
			f.update(t, text)
			if f.Transcript != nil {
				require.Zero(t, f.Count[Lost], "half a line waits")
			}
		}
	}
	return f
}

func writtenLines(t *testing.T, name Name) []string {
	return strings.Split(strings.TrimSpace(written(t, name)), "\n")
}

func TestFollowingAFileGivesWhatReadingItWholeDoes(t *testing.T) {
	// rereads is how often the file has to be read from its start; -1 for any number.
	type growing struct {
		records []string
		rereads int
	}
	cases := map[string]growing{
		"claude":                 {writtenLines(t, Claude), 0},
		"claude with a rewind":   {claudeScript("p1 r1:p1 p2:r1 r2:p2 p3:r1 r3:p3"), 1},
		"claude with sub-agents": {claudeWithInlineAgents(), 4},
		"codex":                  {codexSession, 0},
		"old codex":              {oldCodexSession, 0},
		"pi":                     {writtenLines(t, Pi), -1},
		"pi version 1":           {piV1Fork, 0},
		"pigo":                   {writtenLines(t, Pigo), 0},
		"kandev":                 {writtenLines(t, Kandev), 0},
		"kimi":                   {kimiSession, 2},
		"copilot":                {copilotSession, 4},
		"gemini":                 {geminiSession, 1},
	}
	for name, tc := range claudeLinkCases {
		if tc.problems != "2 repaired" && !strings.Contains(name, " first") { // those are decided by a later line
			cases["claude: "+name] = growing{claudeScript(tc.script), -1}
		}
	}
	for name, tc := range geminiChanges {
		cases["gemini: "+name] = growing{slices.Concat(geminiSession, tc.records), -1}
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			whole, followed := readLines(t, tc.records...), follow(t, tc.records)
			assert.Equal(t, whole.entries, followed.entries)
			assert.Equal(t, whole.uses, followed.uses)
			assert.Equal(t, whole.Head, followed.Head)
			if tc.rereads >= 0 {
				assert.Equal(t, tc.rereads, followed.rereads)
			}
		})
	}
}

func TestResumingReadsOnlyWhatIsNew(t *testing.T) {
	old := lines(claudeScript("p1 r1:p1")...)
	first := readLines(t, claudeScript("p1 r1:p1")...)
	resume := func(text string) (*Input, bool) {
		in := find(t, files("s.jsonl", text), "s.jsonl")
		return in, in.Transcripts[0].Resume(first.Next, func(id string) bool { return id == "p1" || id == "r1" })
	}

	added := lines("torn", claudeScript("p2:r1")[0])
	in, ok := resume(old + added)
	require.True(t, ok)
	bytesRead := 0
	in.Progress = func(n int) { bytesRead += n }
	rest := readAll(in.Transcripts[0])
	assert.Equal(t, []any{len(added), 1, "3 lost"}, []any{bytesRead, rest.Records, rest.problems()})

	for name, text := range map[string]string{
		"cut short": old[:len(old)-9],
		"replaced":  lines(claudeScript("p8 r9:p8 p2:r9")...),
		"moved":     added + old + added,
	} {
		_, ok := resume(text)
		assert.False(t, ok, name)
	}
}

func TestCheckpointIsSmallAndHasNoText(t *testing.T) {
	var entries []store.Entry
	for range 300 {
		entries = append(entries, store.UserMessage("private"), store.ToolCall("c", "sh", `{"a":"private"}`), store.AgentMessage("private"))
	}
	for _, f := range All() {
		if !f.Converts() {
			continue
		}
		var text strings.Builder
		require.NoError(t, Write(&text, f.Name, Header{ID: UUID("s"), Title: "private"}, history(entries...)))
		next := readOne(t, files("s.jsonl", text.String()), "s.jsonl").Next
		assert.NotEmpty(t, next, f.Name)
		assert.Less(t, len(next), 4<<10, f.Name)
		assert.NotContains(t, string(next), "private", f.Name)
	}
}
