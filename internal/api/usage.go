package api

import (
	"cmp"
	"context"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

func (s *server) usageRoutes() {
	type query struct {
		By      []string  `query:"by" doc:"Any of day, session, channel, agent and model, with commas between. With none, there is one row."`
		Since   time.Time `query:"since" doc:"Only uses from this time on."`
		Until   time.Time `query:"until" doc:"Only uses before this time."`
		Zone    string    `query:"zone" doc:"The IANA zone in which days are counted; UTC by default."`
		Session string    `query:"session" doc:"Only this session's uses. It may be gone."`
		Scope   string    `query:"scope" doc:"Only this scope's uses."`
		Channel string    `query:"channel" doc:"Only the uses of the channel that has this id or label."`
		Agent   string    `query:"agent" doc:"Only this agent's uses."`
		Model   string    `query:"model" doc:"Only this model's uses."`
		Paging
	}
	route(s, op{ID: "get-usage", Route: "GET /v1/usage", Summary: "Sum the tokens and dollars that were spent"},
		func(ctx context.Context, in *query) (store.UsageReport, error) {
			if in.Limit < 0 || in.Limit > store.MaxPageSize {
				return store.UsageReport{}, fault.Invalidf("limit %d is not from 1 to %d", in.Limit, store.MaxPageSize)
			}
			p := store.UsageParams{
				Since: in.Since, Until: in.Until, Zone: in.Zone, Limit: cmp.Or(in.Limit, store.DefaultPageSize), Page: in.Page,
				SessionID: in.Session, Scope: in.Scope, Channel: in.Channel, Agent: in.Agent, Model: in.Model,
			}
			for _, group := range in.By {
				p.By = append(p.By, store.UsageGroup(group))
			}
			return s.Store.Usage(ctx, p)
		})
}
