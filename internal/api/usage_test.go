package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestUsageByDayAndModel(t *testing.T) {
	ts := newTestServer(t)
	call[store.AppendResult](ts, http.StatusCreated, "POST /v1/sessions/a/entries", `{"create":true,"model":"large","entries":[
		{"type":"agent_message","time":"2026-03-01T14:00:00Z","usage":{"output_tokens":10,"cost_usd":2}},
		{"type":"agent_message","time":"2026-03-01T16:00:00Z","usage":{"output_tokens":20}}]}`)
	assert.Equal(t, http.StatusNoContent, ts.do("DELETE /v1/sessions/a", "").status)

	const route = "GET /v1/usage?by=day,model&zone=Asia/Tokyo&since=2026-03-01T00:00:00Z&limit=1"
	first := call[store.UsageReport](ts, http.StatusOK, route, "")
	assert.Equal(t, []store.UsageRow{{Day: "2026-03-01", Model: "large", Uses: 1, Usage: store.Usage{OutputTokens: 10, CostUSD: 2}}}, first.Rows)
	assert.Equal(t, store.UsageRow{Uses: 2, Unpriced: 1, Usage: store.Usage{OutputTokens: 30, CostUSD: 2}}, first.Total)
	second := call[store.UsageReport](ts, http.StatusOK, route+"&page="+first.Next, "")
	assert.Equal(t, []store.UsageRow{{Day: "2026-03-02", Model: "large", Uses: 1, Unpriced: 1, Usage: store.Usage{OutputTokens: 20}}}, second.Rows)
	assert.Empty(t, second.Next)
	assert.Equal(t, http.StatusBadRequest, ts.do("GET /v1/usage?by=week", "").status)
}
