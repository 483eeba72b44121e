package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestAHostAsksForApproval(t *testing.T) {
	ts := newTestServer(t)
	turn := call[store.BegunTurn](ts, 200, "POST /v1/turns", `{"channel":"C1","prompt":"Order the crates."}`)
	a := call[store.Approval](ts, 200, "POST /v1/approvals", `{"token":"`+turn.Token+`","tool":"order","timeout_seconds":3600}`)
	assert.Equal(t, []store.Approval{a}, call[store.ApprovalPage](ts, 200, "GET /v1/approvals?channel=C1&turn_id="+turn.ID, "").Approvals)
	assert.Equal(t, a, call[store.Approval](ts, 200, "GET /v1/approvals/"+a.ID+"?wait_seconds=0.01", ""))

	call[any](ts, 400, "POST /v1/approvals/"+a.ID, `{"decision":"maybe"}`)
	allowed := call[store.Approval](ts, 200, "POST /v1/approvals/"+a.ID, `{"decision":"allow","by":"ann"}`)
	assert.Equal(t, store.ApprovalAllowed, allowed.State)
	assert.Equal(t, allowed, call[store.Approval](ts, 200, "GET /v1/approvals/"+a.ID+"?wait_seconds=60", ""))
	call[any](ts, 409, "POST /v1/approvals/"+a.ID, `{"decision":"deny"}`)
	call[any](ts, 404, "GET /v1/approvals/none", "")
}
