package mockmodel

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
)

var anthropic = api{
	stream: messages,
	whole:  wholeMessage,
	errorBody: func(r Reply) string {
		kind := cmp.Or(r.Code, anthropicErrors[r.Status], "api_error")
		return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s}}`, kind, quote(r.Text))
	},
	tooLong: func(tokens, limit int) Reply {
		return Refusal(fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, limit))
	},
	foreignReasoning: Refusal("messages.1.content.0: Invalid `signature` in `thinking` block"),
}

var anthropicErrors = map[int]string{
	http.StatusBadRequest:      "invalid_request_error",
	http.StatusUnauthorized:    "authentication_error",
	http.StatusTooManyRequests: "rate_limit_error",
	529:                        "overloaded_error",
}

func anthropicStop(r Reply) Stop {
	if r.Tool != "" {
		return "tool_use"
	}
	return cmp.Or(r.Stop, "end_turn")
}

func messages(s stream, r Reply) {
	s.event("message_start", `"message":{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[],"usage":{"input_tokens":%d,"output_tokens":0}}`,
		r.id, r.model, r.InputTokens)
	index := 0
	if r.Thinking != "" {
		s.event("content_block_start", `"index":0,"content_block":{"type":"thinking","thinking":"","signature":""}`)
		s.event("content_block_delta", `"index":0,"delta":{"type":"thinking_delta","thinking":%s}`, quote(r.Thinking))
		s.event("content_block_delta", `"index":0,"delta":{"type":"signature_delta","signature":%q}`, r.signature())
		s.event("content_block_stop", `"index":0`)
		index++
	}
	block, delta, text := `{"type":"text","text":""}`, `"type":"text_delta","text"`, r.Text
	if r.Tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, r.callID(), r.Tool)
		delta, text = `"type":"input_json_delta","partial_json"`, r.Arguments
	}
	s.event("content_block_start", `"index":%d,"content_block":%s`, index, block)
	s.pieces(text, func(piece string) { s.event("content_block_delta", `"index":%d,"delta":{%s:%s}`, index, delta, piece) })
	s.event("content_block_stop", `"index":%d`, index)
	s.event("message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, anthropicStop(r), OutputTokens)
	s.event("message_stop", "")
}

func wholeMessage(w io.Writer, r Reply) {
	block := fmt.Sprintf(`{"type":"text","text":%s}`, quote(r.Text))
	if r.Tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, r.callID(), r.Tool, r.Arguments)
	}
	fmt.Fprintf(w, `{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[%s],"stop_reason":%q,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		r.id, r.model, block, anthropicStop(r), r.InputTokens, OutputTokens)
}
