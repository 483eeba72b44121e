package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestFindingRelatives(t *testing.T) {
	ts := newTestServer(t)
	call[store.Session](ts, 201, "POST /v1/sessions", `{"id":"a"}`)
	call[store.Session](ts, 201, "POST /v1/sessions/a/fork", `{"id":"b"}`)
	call[store.Session](ts, 201, "POST /v1/sessions/a/fork", `{"id":"sibling"}`)

	assert.Len(t, call[lineage](ts, 200, "GET /v1/sessions/b/lineage", "").Sessions, 2)
	assert.Len(t, call[lineage](ts, 200, "GET /v1/sessions/b/lineage?family=true", "").Sessions, 3)
	assert.Len(t, call[store.SessionPage](ts, 200, "GET /v1/sessions?match=SIB", "").Sessions, 1)
}
