package api

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestAnyIDWorksInAURL(t *testing.T) {
	ts := newTestServer(t)
	for _, id := range []string{"team/a", "a b", "100%", "%2F", "a+b?c#d", "世界", "/x/", "/", "..", "a/../b"} {
		path := "/v1/sessions/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
		call[store.AppendResult](ts, 201, "POST "+path+"/entries", `{"create":true,"entries":[{"type":"other"}]}`)
		assert.Equal(t, id, call[store.Session](ts, 200, "GET "+path, "").ID)
		assert.Equal(t, id, call[store.Session](ts, 201, "POST "+path+"/fork", "").SourceID)
	}
}

func TestErrorsAreProblems(t *testing.T) {
	ts := newTestServer(t)
	call[store.Session](ts, 201, "POST /v1/sessions", `{"id":"a"}`)
	call[store.BegunTurn](ts, 200, "POST /v1/turns", `{"session_id":"a","prompt":"p"}`)
	const entry = `"entries":[{"type":"other"}]`
	for _, c := range []struct {
		route, body  string
		status       int
		code, detail string
	}{
		{"GET /v1/sessions/b", "", 404, "not_found", `session "b" does not exist`},
		{"POST /v1/sessions", `{"id":"a"}`, 409, "conflict", "already exists"},
		{"POST /v1/sessions", `{"titel":"x"}`, 400, "invalid", `unknown field "titel"`},
		{"POST /v1/sessions", `{"title":1}`, 400, "invalid", `field "title" must be a string`},
		{"POST /v1/sessions", `{`, 400, "invalid", "not valid JSON"},
		{"POST /v1/sessions", strings.Repeat("[", 501), 400, "invalid", "500 deep"},
		{"POST /v1/sessions", `{"id":"` + strings.Repeat("x", 513) + `"}`, 413, "too_large", "the limit is 512"},
		{"GET /v1/sessions?limit=many", "", 400, "invalid", "query.limit"},
		{"GET /v1/sessions?limt=1", "", 400, "invalid", "query.limt"},
		{"GET /v1/sessions/b/history", "", 404, "not_found", "does not exist"},
		{"POST /v1/sessions/a/entries", `{"entries":[{"type":"note"}]}`, 400, "invalid", `type "note"`},
		{"POST /v1/sessions/a/entries", `{` + entry + `}`, 429, "busy", "is running"},
		{"POST /v1/sessions/a/entries", `{"token":"x",` + entry + `}`, 409, "lease_lost", "lease"},
		{"POST /v1/sql", `{"sql":"DELETE FROM sessions"}`, 400, "invalid", "read-only"},
		{"PUT /v1/sessions", "", 405, "method_not_allowed", "POST"},
		{"GET /v1/nothing", "", 404, "no_route", "/openapi.json"},
	} {
		got := call[problem](ts, c.status, c.route, c.body)
		assert.Equal(t, c.code, got.Code, c.route)
		assert.Contains(t, got.Detail, c.detail)
		header := ts.do(c.route, c.body).header
		assert.Equal(t, "application/problem+json", header.Get("Content-Type"))
		assert.Equal(t, c.status == 429, header.Get("Retry-After") != "")
	}
}

func TestATooLargeBodyIsRefusedUnread(t *testing.T) {
	ts := newTestServer(t)
	never, unblock := io.Pipe()
	defer unblock.Close()
	r := ts.request("POST /v1/sessions", never)
	r.ContentLength = MaxRequestBytes + 1
	assert.Equal(t, http.StatusRequestEntityTooLarge, ts.send(r).status)
}

func TestHistoryOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	const payload = `{"z":9007199254740993,"a":"<\u00e9\ud800>"}`
	appended := call[store.AppendResult](ts, 201, "POST /v1/sessions/a/entries", `{"create":true,"entries":[
		{"type":"user_message","content":"a\u0000b","payload":`+payload+`},
		{"type":"agent_message","content":"two"},
		{"type":"user_message","content":"three"}]}`).Entries

	first := call[entryPage](ts, 200, "GET /v1/sessions/a/entries?limit=2", "")
	assert.Equal(t, entryPage{appended[:2], appended[1].ID}, first)
	assert.Equal(t, "a\x00b", first.Entries[0].Content)
	assert.Equal(t, payload, string(first.Entries[0].Payload)) //nolint:testifylint // the bytes, not just the value
	assert.Equal(t, entryPage{Entries: appended[2:]}, call[entryPage](ts, 200, "GET /v1/sessions/a/entries?limit=2&page="+first.Next, ""))
	assert.Equal(t, appended[1:], call[entryPage](ts, 200, "GET /v1/sessions/a/entries?last=2", "").Entries)
	assert.Equal(t, 3, strings.Count(ts.do("GET /v1/sessions/a/history", "").body, "\n"))
	assert.Equal(t, appended[1], call[store.Entry](ts, 200, "GET /v1/sessions/a/entries/"+appended[1].ID, ""))

	call[store.Session](ts, 200, "POST /v1/sessions/a/rewind", fmt.Sprintf(`{"entry_id":%q}`, appended[1].ID))
	assert.True(t, call[entryTree](ts, 200, "GET /v1/sessions/a/tree", "").Entries[1].Head)
	assert.Contains(t, ts.do("POST /v1/sessions/a/context", `{"prompt":"next"}`).body, "[ASSISTANT]: two")
	assert.False(t, call[store.Session](ts, 200, "POST /v1/sessions/a/clear", "").HasHistory())
}

func TestSessionsOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	call[store.Session](ts, 201, "POST /v1/sessions", `{"id":"a","metadata":{"k":"x,y"}}`)
	call[store.Session](ts, 201, "POST /v1/sessions", "")
	assert.Equal(t, "T", call[store.Session](ts, 200, "PATCH /v1/sessions/a", `{"title":"T"}`).Title)
	assert.Len(t, call[store.SessionPage](ts, 200, "GET /v1/sessions?metadata=k%3Dx,y", "").Sessions, 1)
	assert.True(t, call[store.Session](ts, 200, "POST /v1/sessions/a/archive", "").Archived)
	assert.False(t, call[store.Session](ts, 200, "POST /v1/sessions/a/unarchive", "").Archived)
	call[store.Session](ts, 201, "POST /v1/sessions/a/fork", `{"id":"b"}`)
	assert.Equal(t, 204, ts.do("DELETE /v1/sessions/a", "").status)
	assert.Equal(t, 204, ts.do("DELETE /v1/sessions/a?missing_ok=true", "").status)
	assert.True(t, call[lineage](ts, 200, "GET /v1/sessions/b/lineage", "").Sessions[0].Gone)
	assert.JSONEq(t, `{"columns":["source_id"],"rows":[["a"]],"truncated":false}`, ts.do("POST /v1/sql", `{"sql":"SELECT source_id FROM v_lineage"}`).body)
}

func TestChatBridgeOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	const channel, scope = "/v1/channels/%23room", "?scope=bot"
	session := call[store.Binding](ts, 200, "PUT "+channel+"/bindings/claude"+scope, `{"native_id":"n"}`).SessionID
	assert.Equal(t, session, call[store.Channel](ts, 200, "POST "+channel+"/open"+scope, "").SessionID)
	assert.Equal(t, "n", call[store.Binding](ts, 200, "GET /v1/sessions/"+session+"/bindings/claude", "").NativeID)

	const message = `{"scope":"bot","channel":"#room","message_id":"m","prompt":"hi","agent":"claude","lease_seconds":30}`
	turn := call[store.BegunTurn](ts, 200, "POST /v1/turns", message)
	token := `"token":"` + turn.Token + `"`
	assert.Equal(t, "n", turn.Binding.NativeID)
	assert.True(t, call[store.Turn](ts, 200, "POST /v1/turns/renew", `{`+token+`,"lease_seconds":600}`).LeaseExpiresAt.After(turn.LeaseExpiresAt))
	assert.True(t, call[store.ToolCheck](ts, 200, "POST /v1/sessions/"+session+"/tools/check", `{`+token+`,"step":"1","call_id":"c","tool":"t"}`).Run)
	assert.True(t, call[store.ToolCheck](ts, 200, "POST /v1/sessions/"+session+"/tools/result", `{`+token+`,"call_id":"c","result":"r"}`).Finished)
	call[store.Turn](ts, 200, "POST /v1/turns/end", `{`+token+`,"reply":"hello"}`)
	call[store.Cursor](ts, 200, "PUT /v1/cursors/bot", `{"value":"m"}`)

	assert.Equal(t, "hello", call[store.BegunTurn](ts, 200, "POST /v1/turns", message).Reply)
	assert.Len(t, call[store.TurnPage](ts, 200, "GET /v1/sessions/"+session+"/turns", "").Turns, 1)
	assert.Equal(t, "m", call[store.Cursor](ts, 200, "GET /v1/cursors/bot", "").Value)

	assert.Equal(t, 409, ts.do("DELETE "+channel+"/bindings/claude"+scope+"&expect_native=other", "").status)
	assert.Equal(t, 204, ts.do("DELETE "+channel+"/bindings/claude"+scope, "").status)
	assert.NotEqual(t, session, call[store.Channel](ts, 200, "POST "+channel+"/reset"+scope, "").SessionID)
	call[store.Channel](ts, 200, "PUT "+channel+scope, `{"session_id":"`+session+`"}`)
	assert.Len(t, call[store.ChannelPage](ts, 200, "GET /v1/channels?session_id="+session, "").Channels, 1)
	assert.Equal(t, 204, ts.do("DELETE "+channel+scope, "").status)
}
