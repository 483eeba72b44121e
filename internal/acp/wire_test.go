package acp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestALineThatIsNoMessageGetsAnError(t *testing.T) {
	c := newHost(t, "echo").connect()
	long := strings.Repeat(`x\"}`, 3<<20)
	for _, bad := range []struct {
		line, id string
		code     int
		says     string
	}{
		{`hello`, "null", -32700, "not JSON"},
		{`{"jsonrpc":"2.0","id":7,"method":`, "null", -32700, "not JSON"},
		{`{"jsonrpc":"2.0","id":7,"method":"session/list","params":{"cwd":"` + "\xff" + `"}}`, "7", -32700, "UTF-8"},
		{`{"jsonrpc":"2.0","id":7,"method":"m","params":` + strings.Repeat("[", 501) + strings.Repeat("]", 501) + `}`, "7", -32700, "500"},
		{`[{"jsonrpc":"2.0","id":7,"method":"session/list"}]`, "null", -32600, "object"},
		{`null`, "null", -32600, "object"},
		{`{"id":"a b","method":"session/list"}`, `"a b"`, -32600, "2.0"},
		{`{"jsonrpc":"2.0","id":7}`, "7", -32600, "no method"},
		{`{"jsonrpc":"2.0","id":7,"method":3}`, "7", -32600, "method"},
		{`{"jsonrpc":"2.0","id":null,"method":"session/list"}`, "null", -32600, "id must be"},
		{`{"jsonrpc":"2.0","id":{},"method":"session/list"}`, "null", -32600, "id must be"},
		{`{"jsonrpc":"2.0","id":7,"method":"session/delete"}`, "7", -32601, "session/delete"},
		{`{"jsonrpc":"2.0","id":7,"method":"$/cancel_request"}`, "7", -32601, "not supported"},
		{`{"jsonrpc":"2.0","id":7,"method":"session/prompt","params":{"id":8,"text":"` + long + `"}}`, "7", -32600, "10485760 bytes"},
		{`{"params":{"id":8,"text":"` + long + `"},"method":"session/prompt","id":"last"}`, `"last"`, -32600, "10485760 bytes"},
		{`{"params":"` + long + `","method":"session/prompt","id":7}`, "7", -32600, "10485760 bytes"},
		{long, "null", -32600, "10485760 bytes"},
	} {
		c.write(bad.line)
		got := c.answer(bad.id).Error
		assert.Equal(t, bad.code, got.Code, "%.80s", bad.line)
		assert.Contains(t, got.Message, bad.says, "%.80s", bad.line)
		c.ok("session/list", `{}`)
	}
}

func TestTheLongestLineIsTaken(t *testing.T) {
	c := newHost(t, "echo").connect()
	const start, end = `{"jsonrpc":"2.0","id":7,"method":"session/list","params":{"x":"`, `"}}`
	padding := strings.Repeat("x", 10<<20-len(start+end+"\n"))
	c.write(start + padding + end)
	assert.Zero(t, c.answer("7").Error)
	c.write(start + padding + "x" + end)
	assert.Equal(t, -32600, c.answer("7").Error.Code)
}

func TestWhatNeedsNoAnswerGetsNone(t *testing.T) {
	c := newHost(t, "echo").connect()
	for _, line := range []string{
		"", " \r", `{"jsonrpc":"2.0","method":"_mine"}`, `{"jsonrpc":"2.0","method":"session/new","params":{"cwd":"/","mcpServers":[]}}`,
		`{"jsonrpc":"2.0","method":"session/cancel","params":3}`, `{"jsonrpc":"2.0","method":"$/cancel_request"}`,
		`{"jsonrpc":"2.0","id":99,"result":{}}`, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}`,
	} {
		c.write(line)
	}
	for range 3000 { // more than the SDK's queue holds
		c.cancel("nope")
	}
	assert.Empty(t, c.ok("session/list", `null`).Result.Sessions)
}

func TestBadParamsAreRefusedAndChangeNothing(t *testing.T) {
	c := newHost(t, "echo").connect()
	id := c.newSession()
	prompt := func(blocks string) string { return fmt.Sprintf(`{"sessionId":%q,"prompt":[%s]}`, id, blocks) }
	servers := func(list string) string { return `{"cwd":"/","mcpServers":[` + list + `]}` }
	const server, image = `{"name":"a","command":"x","args":[],"env":[]}`, `{"type":"image","mimeType":"image/png","data":"AAAA"}`
	for _, bad := range []struct{ verb, params, says string }{
		{"new", `3`, "params"},
		{"new", `{"cwd":3}`, "cwd"},
		{"new", `{}`, "not an absolute path"},
		{"new", `{"cwd":"here"}`, "not an absolute path"},
		{"new", fmt.Sprintf(`{"cwd":%q}`, c.cwd+"/gone"), "not a directory"},
		{"new", servers(`{"name":"a"}`), "mcpServers[0] is not a server"},
		{"new", servers(`{"type":"sse","name":"a","url":"http://example.invalid","headers":[]}`), "stdio and http"},
		{"new", servers(`{"type":"http","name":"a","url":"ftp://example.invalid","headers":[]}`), "http or https"},
		{"new", servers(server + "," + server), "two MCP servers"},
		{"load", `{"cwd":"/"}`, "session"},
		{"fork", fmt.Sprintf(`{"sessionId":%q,"cwd":"."}`, id), "not an absolute path"},
		{"list", `{"cwd":"."}`, "not an absolute path"},
		{"list", `{"cursor":"?"}`, "page"},
		{"prompt", prompt(``), "empty"},
		{"prompt", prompt(`{"type":"video"}`), "prompt[0] is not a content block"},
		{"prompt", prompt(`{"type":"audio","mimeType":"audio/wav","data":"AAAA"}`), "prompt[0]: only text"},
		{"prompt", prompt(image + `,{"type":"image","mimeType":"image/png","data":"!"}`), "prompt[1]: its data is not base64"},
		{"prompt", prompt(strings.Repeat(image+",", 32) + image), "32 attachments"},
	} {
		got := c.call("session/"+bad.verb, "%s", bad.params).Error
		assert.Equal(t, -32602, got.Code, bad.params)
		assert.Contains(t, got.Message, bad.says, bad.params)
	}
	page, err := c.ListSessions(t.Context(), store.ListSessionsParams{})
	require.NoError(t, err)
	require.Len(t, page.Sessions, 1)
	assert.Zero(t, page.Sessions[0].Entries)
}
