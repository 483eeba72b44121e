package api

import (
	"context"
	"net/http"

	"github.com/stemma-store/stemma/store"
)

type backupParams struct {
	AllowDamage bool `json:"allow_damage,omitempty"`
}

type pruneParams struct {
	OlderThanSeconds float64 `json:"older_than_seconds,omitempty"`
	Keep             int     `json:"keep,omitempty"`
	MaxBytes         int64   `json:"max_bytes,omitempty"`
	ArchivedOnly     bool    `json:"archived_only,omitempty"`
	DryRun           bool    `json:"dry_run,omitempty"`
	Force            bool    `json:"force,omitempty"`
}

// opsRoutes has no restore, which needs the server to be stopped.
func (s *server) opsRoutes() {
	s.searchRoutes()
	route(s, op{ID: "doctor", Route: "POST /v1/doctor", Summary: "Check the store, and repair what is safe if asked"},
		func(ctx context.Context, in *struct{ Body store.DoctorParams }) (store.Checkup, error) {
			return s.Store.Doctor(ctx, in.Body)
		})
	route(s, op{ID: "backup", Route: "POST /v1/backups", Summary: "Write a verified copy of the database into the home's backups directory", Status: http.StatusCreated},
		func(ctx context.Context, in *struct{ Body backupParams }) (store.Backup, error) {
			return s.Store.Backup(ctx, store.BackupParams{AllowDamage: in.Body.AllowDamage})
		})
	route(s, op{ID: "prune", Route: "POST /v1/prune", Summary: "Delete the sessions that are past a limit on age, count or size"},
		func(ctx context.Context, in *struct{ Body pruneParams }) (store.Pruned, error) {
			p := in.Body
			return s.Store.Prune(ctx, store.PruneParams{
				OlderThan: seconds(p.OlderThanSeconds), Keep: p.Keep, MaxBytes: p.MaxBytes, ArchivedOnly: p.ArchivedOnly, DryRun: p.DryRun, Force: p.Force,
			})
		})
	route(s, op{ID: "redact", Route: "POST /v1/redact", Summary: "Remove a secret from all history"},
		func(ctx context.Context, in *struct{ Body store.RedactParams }) (store.Redaction, error) {
			return s.Store.Redact(ctx, in.Body)
		})
}
