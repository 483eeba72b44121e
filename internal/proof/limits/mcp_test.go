//go:build linux

package limits

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func toolCall(tool, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
}

func TestMCPOverHTTPHasItsTokensGrantAndAnAgentsLimits(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.must("POST /v1/sessions", `{"id":"other"}`)
	var created struct{ ID, Token string }
	require.NoError(t, json.Unmarshal([]byte(s.must("POST /v1/tokens", `{"session_id":"s"}`)), &created))
	call := func(token, tool, arguments string) (int, string) {
		r := s.Request(t.Context(), "POST /mcp", strings.NewReader(toolCall(tool, arguments)))
		r.Header.Set("Authorization", "Bearer "+token)
		r.Header.Set("Content-Type", "application/json")
		reply, err := s.Send(r)
		require.NoError(t, err)
		return reply.Status, string(reply.Body)
	}

	for range 20 {
		_, added := call(created.Token, "cron_add", `{"in":"1h","prompt":"p"}`)
		require.Contains(t, added, "next_at")
	}
	_, refused := call(created.Token, "cron_add", `{"in":"1h","prompt":"p"}`)
	assert.Contains(t, refused, "the limit is 20")
	_, refused = call(created.Token, "history", `{"session_id":"other"}`)
	assert.Contains(t, refused, "does not exist")
	_, read := call(s.Token, "history", `{"session_id":"other"}`)
	assert.Contains(t, read, "entries")
	status, _ := call("made-up", "history", `{}`)
	assert.Equal(t, http.StatusUnauthorized, status)
	status, _ = call(created.Token, "search", `{"query":"`+strings.Repeat("x", 8*mib)+`"}`)
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
}
