package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/stemma-store/stemma/internal/config"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

// service is unused: its methods have moved to package server.
type service struct {
	store  *store.Store
	config *config.Config
	runner *runner.Runner
	log    *slog.Logger
}

func (*service) every(context.Context, time.Duration, string, func(context.Context) error) {}
