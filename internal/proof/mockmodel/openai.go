package mockmodel

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
)

func openAI(send func(stream, Reply)) api {
	return api{
		stream: send,
		whole:  wholeCompletion,
		errorBody: func(r Reply) string {
			kind := "invalid_request_error"
			if r.Status >= http.StatusInternalServerError {
				kind = "server_error"
			}
			return fmt.Sprintf(`{"error":{"message":%s,"type":%q,"code":%q}}`, quote(r.Text), kind, cmp.Or(r.Code, openAICodes[r.Status]))
		},
		tooLong: func(int, int) Reply {
			return Reply{Status: http.StatusBadRequest, Code: "context_length_exceeded", Text: "Your input exceeds the context window of this model."}
		},
		foreignReasoning: Reply{Status: http.StatusBadRequest, Code: "invalid_encrypted_content", Text: "The encrypted content could not be verified."},
	}
}

var openAICodes = map[int]string{http.StatusUnauthorized: "invalid_api_key", http.StatusTooManyRequests: "rate_limit_exceeded"}

func responses(s stream, r Reply) {
	s.event("response.created", `"response":{"id":%q}`, r.id)
	if r.Thinking != "" {
		s.event("response.output_item.done", `"item":{"type":"reasoning","id":"rs_%s","summary":[{"type":"summary_text","text":%s}],"encrypted_content":%q}`,
			r.id, quote(r.Thinking), r.signature())
	}
	item := fmt.Sprintf(`"type":"function_call","call_id":%q,"name":%q,"arguments":%s`, r.callID(), r.Tool, quote(r.Arguments))
	switch r.Tool {
	case scriptTool:
		item = fmt.Sprintf(`"type":"custom_tool_call","call_id":%q,"name":%q,"input":%s`, r.callID(), r.Tool, quote(r.Arguments))
	case "":
		item = fmt.Sprintf(`"type":"message","id":"msg_%s","role":"assistant","phase":"final_answer"`, r.id)
		s.event("response.output_item.added", `"item":{%s,"content":[]}`, item)
		s.pieces(r.Text, func(piece string) { s.event("response.output_text.delta", `"delta":%s`, piece) })
		item += fmt.Sprintf(`,"content":[{"type":"output_text","text":%s}]`, quote(r.Text))
	}
	if r.Namespace != "" {
		item += `,"namespace":` + quote(r.Namespace)
	}
	s.event("response.output_item.done", `"item":{%s}`, item)

	end, details := "response.completed", ""
	if reason := map[Stop]string{MaxTokens: "max_output_tokens", Declined: "content_filter"}[r.Stop]; reason != "" {
		end, details = "response.incomplete", fmt.Sprintf(`,"incomplete_details":{"reason":%q}`, reason)
	}
	s.event(end, `"response":{"id":%q,"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}%s}`,
		r.id, r.InputTokens, OutputTokens, r.InputTokens+OutputTokens, details)
}

func chatCompletions(s stream, r Reply) {
	chunk := func(choice, usage string) {
		s.data(`{"id":%q,"object":"chat.completion.chunk","created":0,"model":%q,"choices":[{"index":0,%s}],"usage":%s}`, r.id, r.model, choice, usage)
	}
	stop := cmp.Or(map[Stop]string{MaxTokens: "length", Declined: "content_filter"}[r.Stop], "stop")
	if r.Tool != "" {
		stop = "tool_calls"
		chunk(fmt.Sprintf(`"delta":{"role":"assistant","tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`,
			r.callID(), r.Tool, quote(r.Arguments)), "null")
	} else {
		s.pieces(r.Text, func(piece string) { chunk(`"delta":{"role":"assistant","content":`+piece+`}`, "null") })
	}
	chunk(fmt.Sprintf(`"delta":{},"finish_reason":%q`, stop), chatUsage(r))
	s.data("[DONE]")
}

func wholeCompletion(w io.Writer, r Reply) {
	fmt.Fprintf(w, `{"id":%q,"object":"chat.completion","model":%q,"choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}],"usage":%s}`,
		r.id, r.model, quote(r.Text), chatUsage(r))
}

func chatUsage(r Reply) string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, r.InputTokens, OutputTokens, r.InputTokens+OutputTokens)
}
