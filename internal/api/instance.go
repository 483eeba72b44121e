package api

import (
	"context"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

// prepareInstanceParams names a configured agent: a request cannot name a host path.
type prepareInstanceParams struct {
	Agent      string `json:"agent"`
	ID         string `json:"id,omitempty"`
	SessionID  string `json:"session_id,omitempty"`
	Shared     bool   `json:"shared,omitempty" doc:"In place of id and session_id: the agent's one instance for all sessions."`
	CopyConfig bool   `json:"copy_config,omitempty" doc:"Also copy the user's own settings for the agent."`
}

func (s *server) instanceRoutes() {
	route(s, op{ID: "prepare-instance", Route: "POST /v1/instances", Summary: "Make an agent's private home, or refresh its auth files"},
		func(ctx context.Context, in *struct{ Body prepareInstanceParams }) (store.PreparedInstance, error) {
			if in.Body.Agent == "" {
				return store.PreparedInstance{}, fault.Invalidf("agent is empty")
			}
			spec, err := s.Config.Agent(in.Body.Agent)
			if err != nil {
				return store.PreparedInstance{}, err
			}
			spec.CopyConfig = spec.CopyConfig || in.Body.CopyConfig
			return s.Store.PrepareInstance(ctx, store.PrepareInstanceParams{Agent: spec, ID: in.Body.ID, SessionID: in.Body.SessionID, Shared: in.Body.Shared})
		})
	type filter struct {
		SessionID string `query:"session_id"`
		Agent     string `query:"agent"`
		Paging
	}
	route(s, op{ID: "list-instances", Route: "GET /v1/instances", Summary: "List instances"},
		func(ctx context.Context, in *filter) (store.InstancePage, error) {
			return s.Store.ListInstances(ctx, store.ListInstancesParams{SessionID: in.SessionID, Agent: in.Agent, Limit: in.Limit, Page: in.Page})
		})
	type InstancePath struct {
		ID string `path:"id"`
	}
	route(s, op{ID: "get-instance", Route: "GET /v1/instances/{id}", Summary: "Get an instance"},
		func(ctx context.Context, in *InstancePath) (store.Instance, error) {
			return s.Store.Instance(ctx, in.ID)
		})
	type stopBody struct {
		InstancePath
		Body store.StopInstanceParams
	}
	route(s, op{ID: "stop-instance", Route: "POST /v1/instances/{id}/stop", Summary: "Record that an instance has stopped, and perhaps destroy it"},
		func(ctx context.Context, in *stopBody) (store.Instance, error) {
			in.Body.ID = in.ID
			return s.Store.StopInstance(ctx, in.Body)
		})
}
