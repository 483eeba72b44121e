package store

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// plainString is a JSON string as JavaScript writes it.
func plainString(text string) []byte {
	data, _ := jsontext.AppendQuote(nil, text)
	return data
}

// repeatingEntries have payloads that repeat their content in every way, and the number of those that can be packed.
func repeatingEntries() (entries []Entry, packable int) {
	var ascii strings.Builder
	for c := range byte(127) {
		ascii.WriteByte(c + 1)
	}
	long := strings.Repeat("a long line of text\n", 5)
	for _, content := range []string{long, ascii.String(), long + "梨 🍐 \u2028", long + "\x01\x02"} {
		entries = append(entries, Entry{Content: content, Payload: fmt.Appendf(nil, `{ "text":%s,"again":[%[1]s]}`, plainString(content))})
	}
	arguments := `{"command": "` + strings.Repeat(`ls\n`, 30) + `"}`
	entries = append(entries,
		Entry{Content: long, Payload: plainString(long)},
		Entry{Content: arguments, Payload: json.RawMessage(`{"input":` + arguments + `}`)})
	packable = len(entries)
	entries = append(entries,
		Entry{Content: long + "\x00", Payload: plainString(long + "\x00")},
		Entry{Content: long + "é", Payload: json.RawMessage(strings.ReplaceAll(string(plainString(long+"é")), "é", `\u00e9`))},
		Entry{Content: "short", Payload: json.RawMessage(`{"text":"short"}`)},
		Entry{Content: long})
	for i := range entries {
		entries[i].Type = EntryOther
	}
	return entries, packable
}

func TestAPayloadComesBackByteForByte(t *testing.T) {
	s := newStore(t)
	entries, packable := repeatingEntries()
	add(t, s, "a", entries...)
	assert.Equal(t, packable, countRows(t, s, `entries WHERE unicode(payload) <= 2 AND octet_length(payload) < 40`))

	inView := queryRows(t, s, `SELECT coalesce(payload, '') FROM v_history WHERE session_id = 'a' ORDER BY seq`)
	for i, e := range readHistory(t, s, HistoryParams{SessionID: "a"}) {
		assert.Equal(t, string(entries[i].Payload), string(e.Payload))
		assert.Equal(t, string(entries[i].Payload), inView[i][0])
	}
}

func TestRedactionReachesAPackedPayload(t *testing.T) {
	s := newStore(t)
	const secret = "sk-made-up-12345"
	filler := strings.Repeat("filler ", 20)
	add(t, s, "a",
		Entry{Type: EntryOther, Content: filler + secret, Payload: json.RawMessage(`{"text":"` + filler + secret + `"}`)},
		Entry{Type: EntryOther, Content: filler, Payload: json.RawMessage(`{"text":"` + filler + `","key":"` + secret + `"}`)})
	for _, dryRun := range []bool{true, false} {
		done := must(s.Redact(t.Context(), RedactParams{Secret: secret, DryRun: dryRun}))(t)
		assert.Equal(t, map[string]int{"entries.content": 1, "entries.payload": 2}, done.Replaced)
	}
	history := readHistory(t, s, HistoryParams{SessionID: "a"})
	require.Len(t, history, 2)
	assert.JSONEq(t, `{"text":"`+filler+RedactedMark+`"}`, string(history[0].Payload))
	assert.JSONEq(t, `{"text":"`+filler+`","key":"`+RedactedMark+`"}`, string(history[1].Payload))
}
