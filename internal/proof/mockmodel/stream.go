package mockmodel

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

// api is how one provider spells its answers.
type api struct {
	stream func(stream, Reply)
	whole  func(io.Writer, Reply)
	// errorBody is for a reply with a Status.
	errorBody        func(Reply) string
	tooLong          func(tokens, limit int) Reply
	foreignReasoning Reply
}

// apis holds each API by the end of its route.
var apis = map[string]api{
	"/v1/messages":           anthropic,
	"/v1/responses":          openAI(responses),
	"/v1/chat/completions":   openAI(chatCompletions),
	":generateContent":       google,
	":streamGenerateContent": google,
}

func apiOf(r *http.Request) (api, bool) {
	for route, api := range apis {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, route) {
			return api, true
		}
	}
	return api{}, false
}

func (a api) refuse(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.Status)
	reply.Text = cmp.Or(reply.Text, http.StatusText(reply.Status))
	fmt.Fprint(w, cmp.Or(reply.Body, a.errorBody(reply)))
}

// stream writes server-sent events.
type stream struct {
	http.ResponseWriter
	broken bool
}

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

// pieces sends text as two JSON strings, so that agents must join them. A broken stream ends between the two.
func (s stream) pieces(text string, send func(quoted string)) {
	letters := []rune(text)
	cut := min(3, len(letters))
	send(quote(string(letters[:cut])))
	if s.broken {
		time.Sleep(300 * time.Millisecond) // for the agent to take in the first piece
		panic(http.ErrAbortHandler)
	}
	send(quote(string(letters[cut:])))
}
