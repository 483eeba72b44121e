package api

import (
	"cmp"
	"context"

	"github.com/stemma-store/stemma/store"
)

// maxWaitSeconds ends a long poll before bodyTimeout would.
const maxWaitSeconds = 90

type claimFiresParams struct {
	store.ClaimFiresParams
	LeaseSeconds float64 `json:"lease_seconds,omitempty" doc:"How long the claim holds from now without a renewal, up to 24 hours; 60 by default."`
	WaitSeconds  float64 `json:"wait_seconds,omitempty" doc:"How long to wait if none is due. The answer comes after 90 at the latest."`
}

type claimedFires struct {
	Fires []store.ClaimedFire `json:"fires"`
}

type renewFireParams struct {
	Token        string  `json:"token"`
	LeaseSeconds float64 `json:"lease_seconds,omitempty" doc:"How long the claim holds from now without a renewal, up to 24 hours; 60 by default."`
}

func (s *server) fireRoutes() {
	route(s, op{ID: "claim-fires", Route: "POST /v1/cron/claim", Summary: "Lease due fires; delivery is at least once"},
		func(ctx context.Context, in *struct{ Body *claimFiresParams }) (claimedFires, error) {
			ctx, stop := s.Draining.Context(ctx)
			defer stop()
			p := cmp.Or(in.Body, &claimFiresParams{})
			p.Lease, p.Wait = seconds(p.LeaseSeconds), seconds(min(p.WaitSeconds, maxWaitSeconds))
			fires, err := s.Store.ClaimFires(ctx, p.ClaimFiresParams)
			return claimedFires{fires}, err
		})
	route(s, op{ID: "renew-fire", Route: "POST /v1/cron/renew", Summary: "Extend a claim's lease"},
		func(ctx context.Context, in *struct{ Body renewFireParams }) (store.Fire, error) {
			return s.Store.RenewFire(ctx, store.RenewFireParams{Token: in.Body.Token, Lease: seconds(in.Body.LeaseSeconds)})
		})
	route(s, op{ID: "ack-fire", Route: "POST /v1/cron/ack", Summary: "Acknowledge a claimed fire"},
		func(ctx context.Context, in *struct{ Body store.AckFireParams }) (store.Fire, error) {
			return s.Store.AckFire(ctx, in.Body)
		})
	type list struct {
		TaskPath
		Paging
	}
	route(s, op{ID: "list-fires", Route: "GET /v1/cron/tasks/{id}/fires", Summary: "List a task's fires and their outcomes, newest first"},
		func(ctx context.Context, in *list) (store.FirePage, error) {
			return s.Store.ListFires(ctx, store.ListFiresParams{TaskID: in.ID, Limit: in.Limit, Page: in.Page})
		})
}
