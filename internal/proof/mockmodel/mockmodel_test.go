package mockmodel_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
)

// dialect is how one API spells a conversation.
type dialect struct {
	route, list                    string
	user, call, result, reasoning  string
	wordsForTooLong, endOfAnAnswer string
}

var dialects = map[string]dialect{
	"messages": {
		"/v1/messages", "messages", `{"role":"user","content":%q}`,
		`{"role":"assistant","content":[{"type":"tool_use","id":%q,"name":"bash","input":{}}]}`,
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":"ok"}]}`,
		`{"role":"assistant","content":[{"type":"thinking","thinking":"thinking of a","signature":%q}]}`,
		"prompt is too long", "message_stop",
	},
	"responses": {
		"/v1/responses", "input", `{"type":"message","role":"user","content":[{"type":"input_text","text":%q}]}`,
		`{"type":"function_call","call_id":%q,"name":"bash","arguments":"{}"}`,
		`{"type":"function_call_output","call_id":%q,"output":"ok"}`,
		`{"type":"reasoning","summary":[],"encrypted_content":%q}`,
		"context_length_exceeded", "response.completed",
	},
	"chat": {
		"/v1/chat/completions", "messages", `{"role":"user","content":%q}`,
		`{"role":"assistant","content":"","tool_calls":[{"id":%q,"function":{"name":"bash","arguments":"{}"}}]}`,
		`{"role":"tool","tool_call_id":%q,"content":"ok"}`, "",
		"context_length_exceeded", "[DONE]",
	},
	"generateContent": {
		"/v1beta/models/m:streamGenerateContent", "contents", `{"role":"user","parts":[{"text":%q}]}`,
		`{"role":"model","parts":[{"functionCall":{"id":%q,"name":"bash","args":{}}}]}`,
		`{"role":"user","parts":[{"functionResponse":{"id":%q,"name":"bash","response":{}}}]}`,
		`{"role":"model","parts":[{"text":"Yes.","thoughtSignature":%q}]}`,
		"exceeds the maximum number of tokens", "STOP",
	},
}

type client struct {
	*mockmodel.Server
	dialect
	t   *testing.T
	url string
}

type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func eachAPI(t *testing.T, test func(*testing.T, client)) {
	for name, d := range dialects {
		t.Run(name, func(t *testing.T) {
			model := new(mockmodel.Server)
			server := httptest.NewServer(model)
			defer server.Close()
			test(t, client{model, d, t, server.URL})
		})
	}
}

// send takes pairs: how an item is spelt, and its text or id.
func (c client) send(pairs ...string) answer {
	var items []string
	for i := 0; i < len(pairs); i += 2 {
		items = append(items, fmt.Sprintf(pairs[i], pairs[i+1]))
	}
	body := fmt.Sprintf(`{"stream":true,"tools":[{"name":"bash"}],%q:[%s]}`, c.list, strings.Join(items, ","))
	resp, err := http.Post(c.url+c.route, "application/json", strings.NewReader(body))
	require.NoError(c.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text), err}
}

func TestASoundConversationIsAnsweredAndRecorded(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		assert.Contains(t, c.send(c.user, "MARK_a TOOL").body, "output of a")
		got := c.send(c.user, "MARK_a TOOL", c.call, "1", c.result, "1", c.user, "MARK_b")
		assert.Contains(t, got.body, "ly to b")
		assert.Contains(t, got.body, c.endOfAnAnswer)
		require.Len(t, c.Requests("b"), 1)
		assert.Equal(t, []string{"a", "b"}, c.Requests("b")[0].Seen())
	})
}

func TestAMalformedConversationIsRefused(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		for _, bad := range []struct {
			words string
			items []string
		}{
			{"without `tool_result`", []string{c.user, "hi", c.call, "1"}},
			{"without `tool_result`", []string{c.call, "1", c.user, "hi", c.result, "1"}},
			{"unexpected `tool_use_id`", []string{c.user, "hi", c.result, "1"}},
			{"unexpected `tool_use_id`", []string{c.call, "1", c.result, "1", c.result, "1"}},
			{"must be unique", []string{c.call, "1", c.result, "1", c.call, "1", c.result, "1"}},
			{"non-whitespace", []string{c.user, " \n"}},
			{"non-whitespace", []string{`{"role":%q,"content":[]}`, "assistant", c.user, "hi"}},
		} {
			got := c.send(bad.items...)
			assert.Equal(t, http.StatusBadRequest, got.status, bad.items)
			assert.Contains(t, got.body, bad.words)
			assert.Contains(t, c.All()[len(c.All())-1].Invalid, bad.words)
		}
	})
}

func TestOnlyItsOwnReasoningIsTakenBack(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		if c.reasoning == "" {
			return // chat completions carry none
		}
		signature := regexp.MustCompile(`sig[A-Z0-9]{20,}`).FindString(c.send(c.user, "MARK_a THINK").body)
		assert.Equal(t, http.StatusOK, c.send(c.reasoning, signature, c.user, "hi").status)
		assert.Equal(t, http.StatusBadRequest, c.send(c.reasoning, "forged", c.user, "hi").status)
		c.RevokeReasoning()
		assert.Equal(t, http.StatusBadRequest, c.send(c.reasoning, signature, c.user, "hi").status)
	})
}

func TestARequestOverTheContextIsRefused(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		c.LimitContext(10)
		assert.Equal(t, http.StatusOK, c.send(c.user, strings.Repeat("four", 10)).status)
		assert.Contains(t, c.send(c.user, strings.Repeat("four", 11)).body, c.wordsForTooLong)
	})
}

func TestAScriptIsFollowedAndThenEnds(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		c.Script("a",
			mockmodel.Reply{Status: http.StatusTooManyRequests, Text: "slow down", Header: http.Header{"Retry-After": {"7"}}},
			mockmodel.Reply{Status: http.StatusBadGateway, Body: "<html>"},
			mockmodel.Reply{Broken: true})
		assert.Equal(t, http.StatusOK, c.send(c.user, "MARK_other").status)

		limited := c.send(c.user, "MARK_a")
		assert.Equal(t, http.StatusTooManyRequests, limited.status)
		assert.Equal(t, "7", limited.header.Get("Retry-After"))
		assert.Contains(t, limited.body, `"message":"slow down"`)
		assert.Equal(t, "<html>", c.send(c.user, "MARK_a").body)

		broken := c.send(c.user, "MARK_a")
		assert.ErrorIs(t, broken.err, io.ErrUnexpectedEOF)
		assert.Contains(t, broken.body, `"rep"`)
		assert.NotContains(t, broken.body, c.endOfAnAnswer)
		assert.Contains(t, c.send(c.user, "MARK_a").body, c.endOfAnAnswer)
	})
}

func TestAnOutageLastsUntilItIsStopped(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		stop := c.Always(mockmodel.Reply{Status: http.StatusServiceUnavailable})
		for range 2 {
			assert.Equal(t, http.StatusServiceUnavailable, c.send(c.user, "MARK_a").status)
		}
		stop()
		assert.Equal(t, http.StatusOK, c.send(c.user, "MARK_a").status)
	})
}

func TestASummaryKeepsTheMarkers(t *testing.T) {
	eachAPI(t, func(t *testing.T, c client) {
		got := c.send(c.user, "MARK_a", c.user, "MARK_b FAIL", c.user, "Create a detailed summary of this.")
		assert.Contains(t, got.body, "MARK_a, MARK_b.")
		assert.Empty(t, c.Requests("b"))
	})
}
