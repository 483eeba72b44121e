package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
)

// maxLineBytes is the longest message, with its line ending. It is all that the SDK takes.
const maxLineBytes = 10 << 20

const methodCancelRequest = "$/cancel_request"

// envelope is a JSON-RPC message without its params.
type envelope struct {
	Version string            `json:"jsonrpc"`
	ID      json.RawMessage   `json:"id"`
	Method  string            `json:"method,omitempty"`
	Result  json.RawMessage   `json:"result,omitempty"`
	Error   *sdk.RequestError `json:"error,omitempty"`
}

func (e envelope) hasID() bool {
	return len(e.ID) > 0 && (e.ID[0] == '"' || e.ID[0] == '-' || '0' <= e.ID[0] && e.ID[0] <= '9')
}

func (e envelope) isResponse() bool { return e.Method == "" && (e.Result != nil || e.Error != nil) }

// read passes the client's messages to the SDK, and itself answers each line
// that is none. The SDK would ignore such a line, or hang up if it is long.
func (c *connection) read(in io.Reader, toSDK io.Writer) error {
	lines := bufio.NewReaderSize(textio.NewReader(in), 64<<10)
	for {
		line, tooLong, err := readLine(lines)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case tooLong:
			c.refuse(toSDK, line, codeInvalidRequest, fmt.Sprintf("the message is longer than the limit of %d bytes (send a large file as a resource link)", maxLineBytes))
		case len(line) > 0:
			c.pass(toSDK, line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}

// readLine returns the next line, trimmed. Of one that is too long, it keeps only the outline.
func readLine(r *bufio.Reader) (line []byte, tooLong bool, err error) {
	var short outline
	for {
		var part []byte
		part, err = r.ReadSlice('\n')
		line = append(line, part...)
		if tooLong || len(bytes.TrimSuffix(line, []byte("\n"))) >= maxLineBytes {
			short.add(line)
			line, tooLong = line[:0], true
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	if tooLong {
		return short.text, true, err
	}
	return bytes.TrimSpace(line), false, err
}

// pass gives the SDK a line, if that is a message for it.
func (c *connection) pass(toSDK io.Writer, line []byte) {
	if err := jsonio.Check(line); err != nil {
		c.refuse(toSDK, line, codeParse, "the line is not JSON: "+err.Error())
		return
	}
	var m envelope
	err := json.Unmarshal(line, &m)
	switch {
	case line[0] != '{':
		c.refuse(toSDK, line, codeInvalidRequest, "a message must be a JSON object, one to a line")
	case err != nil:
		c.refuse(toSDK, line, codeInvalidRequest, "the message is not JSON-RPC: "+err.Error())
	case m.Version != "2.0":
		c.refuse(toSDK, line, codeInvalidRequest, `jsonrpc must be "2.0"`)
	case m.isResponse(), m.ID == nil && m.Method == methodCancelRequest:
		_, _ = toSDK.Write(append(line, '\n'))
	case m.Method == "":
		c.refuse(toSDK, line, codeInvalidRequest, "the message has no method")
	case m.ID != nil && !m.hasID():
		c.refuse(toSDK, line, codeInvalidRequest, "a request's id must be a string or a number")
	case m.hasID(), m.Method == sdk.AgentMethodSessionCancel:
		// The SDK starts a goroutine for each, so a cancel could overtake its prompt.
		_, _ = toSDK.Write(append(line, '\n'))
		<-c.admitted
	} // any other notification is ignored, as the protocol asks
}

// refuse answers a line with an error, under its id if that can be read, so that
// nobody is left waiting. If the line is itself an answer, our own request gets the error.
func (c *connection) refuse(toSDK io.Writer, line []byte, code int, cause string) {
	var short outline
	short.add(line)
	var m envelope
	_ = json.Unmarshal(short.text, &m) // what cannot be read stays zero

	answer := envelope{Version: "2.0", Error: sdk.NewRequestError(code, cause, nil)}
	if m.hasID() {
		answer.ID = m.ID
	}
	to := io.Writer(c.out)
	if m.hasID() && m.isResponse() {
		to = toSDK
	}
	text, _ := json.Marshal(answer) // its id was JSON already
	_, _ = to.Write(append(text, '\n'))
}

// output takes a whole message at a time, from the SDK and from refuse.
type output struct {
	mu      sync.Mutex
	w       io.Writer
	onError func()
}

func (o *output) Write(message []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.w.Write(message)
	if err != nil {
		o.onError()
	}
	return n, err
}
