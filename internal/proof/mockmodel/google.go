package mockmodel

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
)

var google = api{
	stream: generateContent,
	whole:  func(w io.Writer, r Reply) { fmt.Fprint(w, lastCandidate(r, `{"text":`+quote(r.Text)+`}`)) },
	errorBody: func(r Reply) string {
		return fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":%q}}`, r.Status, quote(r.Text), cmp.Or(r.Code, googleErrors[r.Status], "INTERNAL"))
	},
	tooLong: func(tokens, limit int) Reply {
		return Refusal(fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, limit))
	},
	foreignReasoning: Refusal("Corrupted thought signature."),
}

var googleErrors = map[int]string{
	http.StatusBadRequest:      "INVALID_ARGUMENT",
	http.StatusUnauthorized:    "UNAUTHENTICATED",
	http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
}

func generateContent(s stream, r Reply) {
	send := func(part string) { s.data(`{"candidates":[{"content":{"role":"model","parts":[%s]}}]}`, part) }
	var signature string
	if r.Thinking != "" {
		send(`{"thought":true,"text":` + quote(r.Thinking) + `}`)
		signature = `,"thoughtSignature":` + quote(r.signature())
	}
	if r.Tool != "" {
		send(fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}%s}`, r.callID(), r.Tool, r.Arguments, signature))
	} else {
		s.pieces(r.Text, func(piece string) { send(`{"text":` + piece + signature + `}`) })
	}
	s.data("%s", lastCandidate(r, ""))
}

func lastCandidate(r Reply, parts string) string {
	stop := cmp.Or(map[Stop]string{MaxTokens: "MAX_TOKENS", Declined: "SAFETY"}[r.Stop], "STOP")
	return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":%q}],"modelVersion":%q,`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		parts, stop, r.model, r.InputTokens, OutputTokens, r.InputTokens+OutputTokens)
}
