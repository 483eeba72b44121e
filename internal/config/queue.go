package config

import (
	"time"

	"github.com/stemma-store/stemma/store/agent"
)

// Queue is the [queue] table: the limits on the turns that serve runs by itself.
type Queue struct {
	// MaxAgents is how many detached turns and cron fires run at once. 0 is the runner's default.
	MaxAgents uint `toml:"max_agents"`
	// MaxLength is how many detached turns may wait. 0 is the store's default.
	MaxLength uint `toml:"max_length"`
	// Grace is how long running turns may go on once serve is told to stop.
	Grace agent.Duration `toml:"grace"`
}

var defaultQueue = Queue{Grace: agent.Duration{Duration: 30 * time.Second}}
