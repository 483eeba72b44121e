package mockmodel

import (
	"fmt"
	"net/http"
)

// What every reply is said to have cost.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// apis holds, by route, how each API streams a reply.
var apis = map[string]func(s stream, id, model string, reply Item){
	"/v1/messages":         messages,
	"/v1/responses":        responses,
	"/v1/chat/completions": chatCompletions,
}

// stream writes server-sent events.
type stream struct{ http.ResponseWriter }

func (s stream) data(format string, args ...any) {
	fmt.Fprintf(s, "data: "+format+"\n\n", args...)
	_ = http.NewResponseController(s.ResponseWriter).Flush() // the agent may have gone
}

// event sends an object with a type, and the members that format gives.
func (s stream) event(kind, format string, args ...any) {
	if format != "" {
		format = "," + format
	}
	fmt.Fprintf(s, "event: %s\n", kind)
	s.data(`{"type":%q%s}`, kind, fmt.Sprintf(format, args...))
}

// pieces returns text as JSON strings, more than one so that agents must join them.
func pieces(text string) []string { return []string{quote(text[:3]), quote(text[3:])} }

func messages(s stream, id, model string, reply Item) {
	block, delta, stop := `{"type":"text","text":""}`, `"type":"text_delta","text"`, "end_turn"
	if reply.Kind == Call {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, reply.CallID, reply.Tool)
		delta, stop = `"type":"input_json_delta","partial_json"`, "tool_use"
	}
	s.event("message_start", `"message":{"id":"msg_%s","type":"message","role":"assistant","model":%q,"content":[],"usage":{"input_tokens":%d,"output_tokens":0}}`,
		id, model, InputTokens)
	s.event("content_block_start", `"index":0,"content_block":%s`, block)
	for _, piece := range pieces(reply.Text) {
		s.event("content_block_delta", `"index":0,"delta":{%s:%s}`, delta, piece)
	}
	s.event("content_block_stop", `"index":0`)
	s.event("message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, OutputTokens)
	s.event("message_stop", "")
}

func responses(s stream, id, _ string, reply Item) {
	item := fmt.Sprintf(`"type":"message","id":"msg_%s","role":"assistant","content":[{"type":"output_text","text":%s}]`, id, quote(reply.Text))
	if reply.Kind == Call {
		item = fmt.Sprintf(`"type":"function_call","call_id":%q,"name":%q,"arguments":%s`, reply.CallID, reply.Tool, quote(reply.Text))
	}
	s.event("response.created", `"response":{"id":%q}`, id)
	s.event("response.output_item.done", `"output_index":0,"item":{%s}`, item)
	s.event("response.completed", `"response":{"id":%q,"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}`,
		id, InputTokens, OutputTokens, InputTokens+OutputTokens)
}

func chatCompletions(s stream, id, model string, reply Item) {
	chunk := func(choice, usage string) {
		s.data(`{"id":%q,"object":"chat.completion.chunk","created":0,"model":%q,"choices":[{"index":0,%s}],"usage":%s}`, id, model, choice, usage)
	}
	stop := "stop"
	if reply.Kind == Call {
		stop = "tool_calls"
		chunk(fmt.Sprintf(`"delta":{"role":"assistant","tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`,
			reply.CallID, reply.Tool, quote(reply.Text)), "null")
	} else {
		for _, piece := range pieces(reply.Text) {
			chunk(`"delta":{"role":"assistant","content":`+piece+`}`, "null")
		}
	}
	chunk(fmt.Sprintf(`"delta":{},"finish_reason":%q`, stop),
		fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, InputTokens, OutputTokens, InputTokens+OutputTokens))
	s.data("[DONE]")
}
