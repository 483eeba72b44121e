package api

import (
	"github.com/stemma-store/stemma/store"
)

type compactParams struct {
	store.Target
	Focus          string  `json:"focus,omitempty" doc:"What the summary must be sure to keep."`
	Agent          string  `json:"agent,omitempty" doc:"Who summarises. The default is the session's last agent."`
	Model          string  `json:"model,omitempty" doc:"The model that summarises."`
	NoWait         bool    `json:"no_wait,omitempty" doc:"Answer busy in place of waiting behind another turn."`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" doc:"Give up after this long."`
}
