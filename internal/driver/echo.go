package driver

import (
	"context"

	"github.com/stemma-store/stemma/store"
)

// echoDriver replies with exactly what an agent would have been given.
func echoDriver() driver {
	return driver{run: runEcho, inProcess: true, choosesModel: true}
}

func runEcho(_ context.Context, _ *Pool, req Request, sink Sink) (Result, error) {
	if req.Resume == "" {
		sink.Bound(NewNativeID())
	}
	sink.Accepted()
	sink.Text(req.Prompt)
	sink.Entry(store.AgentMessage(req.Prompt))
	return Result{}, nil
}
