package acp

import (
	"context"
	"errors"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// The error codes of JSON-RPC and ACP.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeCancelled      = -32800
	codeAuthRequired   = -32000
	codeNotFound       = -32002
)

// errorData is an error's data.
type errorData struct {
	// Code is the error's class, as the HTTP API names them.
	Code string `json:"code"`
	turnSummary
}

// protocolError gives an error its code. The cause is the message, which is what clients show.
func protocolError(err error) *sdk.RequestError {
	if ready, ok := errors.AsType[*sdk.RequestError](err); ok {
		return ready
	}
	return sdk.NewRequestError(codeOf(err), err.Error(), errorData{Code: fault.Of(err).Code})
}

func codeOf(err error) int {
	missing, _ := errors.AsType[fault.Missing](err)
	switch {
	case missing.Kind == "session": // and nothing else that is missing, as a client may answer by starting a new one
		return codeNotFound
	case errors.Is(err, store.ErrInvalid):
		return codeInvalidParams
	case errors.Is(err, context.Canceled):
		return codeCancelled
	}
	return codeInternal
}
