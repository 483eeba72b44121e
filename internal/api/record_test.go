package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/transcript"
)

func TestRecordsOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	const log, record = "?project=a%2Fb&native_id=s", `{"type":"user","n":12345678901234567890,"message":{"content":"<cut> \ud83d"}}`
	require.Equal(t, "not_found", call[problem](ts, http.StatusNotFound, "GET /v1/records"+log, "").Code)
	added := call[store.AppendedRecords](ts, http.StatusOK, "POST /v1/records", `{"project":"a/b","native_id":"s","key":"k","records":[`+record+`,null]}`)
	require.Equal(t, store.AppendedRecords{SessionID: "s", Added: 2}, added)

	first := call[transcript.RecordPage](ts, http.StatusOK, "GET /v1/records"+log+"&limit=1", "")
	require.Equal(t, record, string(first.Records[0])) //nolint:testifylint // JSONEq would lose the number's digits and the half pair
	rest := call[transcript.RecordPage](ts, http.StatusOK, "GET /v1/records"+log+"&page="+first.Next, "")
	require.Equal(t, "null", string(rest.Records[0]))

	ts.do("PUT /v1/records/summary", `{"project":"a/b","native_id":"s","name":"n","cursor":"`+rest.Cursor+`","data":{"k":1}}`)
	logs := call[store.RecordLogPage](ts, http.StatusOK, "GET /v1/records/logs?project=a%2Fb&summary=n", "").Logs
	require.JSONEq(t, `{"k":1}`, string(logs[0].Summary.Data))

	ts.do("DELETE /v1/records"+log, "")
	require.Empty(t, call[store.RecordLogPage](ts, http.StatusOK, "GET /v1/records/logs", "").Logs)
}

func TestItemsAndSpliceOverHTTP(t *testing.T) {
	ts := newTestServer(t)
	call[transcript.ItemChange](ts, http.StatusOK, "POST /v1/sessions/a%2Fb/items", `{"action":"add","items":[{"n":1},{"n":2},{"n":3},{"n":"\ud83d"}]}`)
	popped := call[transcript.ItemChange](ts, http.StatusOK, "POST /v1/sessions/a%2Fb/items", `{"action":"pop","key":"k"}`).Popped
	require.Equal(t, `{"n":"\ud83d"}`, string(popped)) //nolint:testifylint // JSONEq would lose the half pair
	require.Equal(t, "conflict", call[problem](ts, http.StatusConflict, "POST /v1/sessions/a%2Fb/splice", `{"drop":1,"expect_head":""}`).Code)
	require.Equal(t, 1, call[store.SpliceResult](ts, http.StatusOK, "POST /v1/sessions/a%2Fb/splice", `{"drop":1}`).Dropped)
	items := call[transcript.ItemPage](ts, http.StatusOK, "GET /v1/sessions/a%2Fb/items?last=1", "").Items
	require.Len(t, items, 1)
	require.JSONEq(t, `{"n":2}`, string(items[0]))
}
