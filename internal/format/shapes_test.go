package format

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestCountsInEverySpelling(t *testing.T) {
	for name, file := range map[string]string{
		"claude": `{"parentUuid":null,"type":"assistant","uuid":"a","message":{"content":"hi","usage":{"output_tokens":%s}}}`,
		"codex":  codexRecordOf("event_msg", `{"type":"token_count","info":{"total_token_usage":{"input_tokens":1},"last_token_usage":{"output_tokens":%s}}}`),
		"pi":     `{"type":"session","id":"s"}` + "\n" + `{"type":"message","message":{"role":"assistant","content":"hi","usage":{"output":%s}}}`,
		"pigo":   `{"version":2,"id":"s","createdAt":1772359200}` + "\n" + `{"role":"assistant","content":"hi","usage":{"outputTokens":%s}}`,
		"kimi":   `{"type":"context.append_loop_event","event":{"type":"step.end","usage":{"output":%s}}}`,
		"gemini": geminiHeader + "\n" + `{"id":"r","type":"gemini","content":"hi","tokens":{"output":%s}}`,

		"copilot": lines(copilotEvents(`session.usage_record {"usage":{"outputTokens":%s}}`)...),
		"opencode": `{"info":{"id":"o","projectID":"p","directory":"/"},"messages":[` +
			`{"info":{"id":"r","role":"assistant","finish":"stop","tokens":{"output":%s}},"parts":[]}]}`,
	} {
		read := func(count string) reading { return readOne(t, files("s", fmt.Sprintf(file, count)), "s") }
		for _, count := range []string{`20`, `20.0`, `2e1`, `"20"`, `" 20.0"`} {
			r := read(count)
			assert.Equal(t, store.Usage{OutputTokens: 20}, r.usage(), "%s: %s", name, count)
			assert.Empty(t, r.List, "%s: %s", name, count)
		}
		for _, count := range []string{`"1,020"`, `20.5`, `"many"`, `""`, `"NaN"`, `-20`, `1e30`, `99999999999`, `true`, `[20]`} {
			r := read(count)
			assert.Zero(t, r.usage(), "%s: %s", name, count)
			assert.Equal(t, 1, r.Count[Repaired], "%s: %s", name, count)
		}
	}
}

func TestLookAlikesAreRefused(t *testing.T) {
	for name, records := range map[string][]string{
		"claude, with parts":      {`{"parentUuid":null,"type":"user","uuid":"a","message":{"parts":[{"text":"hi"}]}}`},
		"claude, with other type": {`{"type":"message","sessionId":"s","role":"user","content":"hi"}`},
		"codex, with other items": {codexSession[0], codexRecordOf("response_item", `{"type":"utterance","text":"hi"}`)},
		"codex, with other text":  {codexSession[0], codexRecordOf("response_item", `{"type":"message","role":"user","parts":["hi"]}`)},
		"pi, of version 0":        {`{"type":"session","version":0,"id":"s"}`},
		"pi, with other records":  {`{"type":"session","id":"s"}`, `{"type":"user/message","data":{"text":"hi"}}`},
		"pigo":                    {`{"version":1,"id":"s","createdAt":1772359200}`, `{"speaker":"user","text":"hi"}`},
		"kandev":                  {`{"type":"user_message","timestamp":1772359200,"text":"hi"}`},
		"kimi":                    {`{"type":"metadata","protocol_version":"1.1"}`, `{"timestamp":1772359200,"message":{"type":"TurnBegin"}}`},
		"copilot":                 copilotEvents(`user.message {"text":"hi"}`),
		"gemini, with other text": {geminiHeader, `{"id":"p","type":"user","text":"hi"}`},
		"gemini, with other name": {geminiHeader, geminiUser("p", "hi"), `{"id":"r","type":"qwen","model":"m","content":"hello"}`},
	} {
		in := find(t, files("s.jsonl", lines(records...)), "s.jsonl")
		var err error
		for _, r := range in.Refused {
			err = r.Err
		}
		for _, tr := range in.Transcripts {
			err = cmp.Or(err, readAll(tr).err)
		}
		assert.ErrorContains(t, err, "looks like a transcript of", name)
	}
}

func TestBadJSONHasItsPlace(t *testing.T) {
	const text = "{\n  \"général\": \"a\",\n  \"dock\": \"b\" \"x\"\n}"
	require.ErrorContains(t, refusal(t, "channels.json", text), "line 3, column 15")
	_, err := (&Input{FS: files("m", text)}).ChannelMap("m")
	require.ErrorContains(t, err, "line 3, column 15")
}

func TestAnUnchangedFileIsNotOpened(t *testing.T) {
	tree := files("d/a.jsonl", lines(codexSession...), "d/b.jsonl", lines(claudeScript("p1")...))
	stamps := map[string]string{}
	for _, tr := range find(t, tree, "d").Transcripts {
		stamps[tr.Path] = tr.Stamp
	}
	tree["d/b.jsonl"].Data = slices.Concat(tree["d/b.jsonl"].Data, []byte("\n"))
	in := Input{FS: tree, Skip: func(name, stamp string) bool { return stamps[name] == stamp }}
	require.NoError(t, in.Find("d"))
	require.Len(t, in.Transcripts, 1)
	assert.Equal(t, "d/b.jsonl", in.Transcripts[0].Path)
}

func TestAChangedFileLeadsToItsSession(t *testing.T) {
	tree := files("session_k/state.json", `{"title":"One"}`, "session_k/agents/main/wire.jsonl", lines(kimiSession...), "auth.json", "{}")
	changed := func(name string) []*Transcript {
		in := Input{FS: tree, Live: true}
		in.FindChanged(name)
		assert.Empty(t, in.List)
		return in.Transcripts
	}
	assert.Empty(t, changed("auth.json"))
	before := changed("session_k/agents/main/wire.jsonl")
	tree["session_k/state.json"].Data = []byte(`{"title":"Another"}`)
	after := changed("session_k/state.json")
	require.Len(t, after, 1)
	assert.Equal(t, []string{"session_k", "Another"}, []string{after[0].ID, after[0].Title})
	assert.NotEqual(t, before[0].Stamp, after[0].Stamp)
}
