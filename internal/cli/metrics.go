package cli

import (
	"context"
	"net/http"
	"time"

	"github.com/stemma-store/stemma/store"
)

type metrics struct{}

func newMetrics() *metrics { return &metrics{} }

func (m *metrics) observeCommit(int) {}

func (m *metrics) observeRequest(string, int, time.Duration) {}

func (m *metrics) handler(*store.Store) http.Handler { return nil }

// watchMetrics runs in the background of serve until ctx ends.
func (svc *service) watchMetrics(context.Context) {}
