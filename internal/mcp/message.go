package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxMessageSize holds the largest file_put, however it is escaped.
const maxMessageSize = 8 << 20

// refusal answers input that cannot be handled. Unlike the SDK's response, it can have a null id.
type refusal struct {
	Version string        `json:"jsonrpc"`
	ID      any           `json:"id"` // a string, a number or nil
	Error   jsonrpc.Error `json:"error"`
}

func refuse(id jsonrpc.ID, code int64, cause string) *refusal {
	return &refusal{"2.0", id.Raw(), jsonrpc.Error{Code: code, Message: shorten(cause, maxErrorBytes)}}
}

func refuseTooLarge() *refusal {
	return refuse(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is longer than the limit of %d bytes", maxMessageSize))
}

// decode returns a message, or else the answer to it. The SDK would end the connection, or answer in plain text.
func decode(data []byte) (jsonrpc.Message, *refusal) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, refuse(jsonrpc.ID{}, jsonrpc.CodeParseError, "the message is not JSON: "+err.Error())
	}
	if bytes.TrimSpace(data)[0] != '{' {
		return nil, refuse(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, "a message is one JSON object (there are no batches)")
	}
	message, err := jsonrpc.DecodeMessage(data)
	if err != nil {
		return nil, refuse(idOf(data), jsonrpc.CodeInvalidRequest, "the message is not one of JSON-RPC 2.0: "+err.Error())
	}
	if _, isResponse := message.(*jsonrpc.Response); isResponse { // the server asks nothing
		return nil, refuse(idOf(data), jsonrpc.CodeInvalidRequest, "the message has no method")
	}
	return message, nil
}

// idOf returns the id of a malformed message, or the zero ID if it has no good one.
func idOf(data []byte) jsonrpc.ID {
	var message struct{ ID any }
	_ = json.Unmarshal(data, &message)
	id, _ := jsonrpc.MakeID(message.ID)
	return id
}

// callID returns the id of a request that wants an answer, or else the zero ID.
func callID(message jsonrpc.Message) jsonrpc.ID {
	if request, ok := message.(*jsonrpc.Request); ok {
		return request.ID
	}
	return jsonrpc.ID{}
}
