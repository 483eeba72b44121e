package api

import (
	"context"

	"github.com/stemma-store/stemma/store"
)

type bindingList struct {
	Bindings []store.Binding `json:"bindings"`
}

// AgentPath is the {agent} of a binding's route.
type AgentPath struct {
	Agent string `path:"agent"`
}

// UnbindQuery is the conditions for dropping a binding.
type UnbindQuery struct {
	AgentPath
	ExpectNative string `query:"expect_native"`
	Token        string `query:"token" doc:"The token of the running turn, if there is one."`
	Reason       string `query:"reason"`
}

func (p SessionPath) target() store.Target { return store.Target{SessionID: p.ID} }
func (p ChannelPath) target() store.Target { return store.Target{Scope: p.Scope, Channel: p.Channel} }

// bindingRoutes are the same under a session and under a channel.
func (s *server) bindingRoutes() {
	const ofSession, ofChannel = "/v1/sessions/{id}/bindings", "/v1/channels/{channel}/bindings"

	route(s, op{ID: "list-session-bindings", Route: "GET " + ofSession, Summary: "List a session's native ids"},
		func(ctx context.Context, in *SessionPath) (bindingList, error) {
			return s.listBindings(ctx, in.target())
		})
	route(s, op{ID: "list-channel-bindings", Route: "GET " + ofChannel, Summary: "List the native ids of a channel's session"},
		func(ctx context.Context, in *ChannelPath) (bindingList, error) {
			return s.listBindings(ctx, in.target())
		})

	route(s, op{ID: "get-session-binding", Route: "GET " + ofSession + "/{agent}", Summary: "Get an agent's native id for a session"},
		func(ctx context.Context, in *struct {
			SessionPath
			AgentPath
		}) (store.Binding, error) {
			return s.Store.Binding(ctx, in.target(), in.Agent)
		})
	route(s, op{ID: "get-channel-binding", Route: "GET " + ofChannel + "/{agent}", Summary: "Get an agent's native id for a channel"},
		func(ctx context.Context, in *struct {
			ChannelPath
			AgentPath
		}) (store.Binding, error) {
			return s.Store.Binding(ctx, in.target(), in.Agent)
		})

	route(s, op{ID: "set-session-binding", Route: "PUT " + ofSession + "/{agent}", Summary: "Bind an agent's native id to a session"},
		func(ctx context.Context, in *struct {
			SessionPath
			AgentPath
			Body store.SetBindingParams
		}) (store.Binding, error) {
			in.Body.Target, in.Body.Agent = in.target(), in.Agent
			return s.Store.SetBinding(ctx, in.Body)
		})
	route(s, op{ID: "set-channel-binding", Route: "PUT " + ofChannel + "/{agent}", Summary: "Bind an agent's native id to a channel, opening it if need be"},
		func(ctx context.Context, in *struct {
			ChannelPath
			AgentPath
			Body store.SetBindingParams
		}) (store.Binding, error) {
			in.Body.Target, in.Body.Agent = in.target(), in.Agent
			return s.Store.SetBinding(ctx, in.Body)
		})

	action(s, op{ID: "delete-session-binding", Route: "DELETE " + ofSession + "/{agent}", Summary: "Unbind an agent's native id from a session"},
		func(ctx context.Context, in *struct {
			SessionPath
			UnbindQuery
		}) error {
			return s.Store.DeleteBinding(ctx, in.params(in.target()))
		})
	action(s, op{ID: "delete-channel-binding", Route: "DELETE " + ofChannel + "/{agent}", Summary: "Unbind an agent's native id from a channel"},
		func(ctx context.Context, in *struct {
			ChannelPath
			UnbindQuery
		}) error {
			return s.Store.DeleteBinding(ctx, in.params(in.target()))
		})
}

func (s *server) listBindings(ctx context.Context, target store.Target) (bindingList, error) {
	bindings, err := s.Store.Bindings(ctx, target)
	return bindingList{bindings}, err
}

func (q *UnbindQuery) params(target store.Target) store.DeleteBindingParams {
	p := store.DeleteBindingParams{Target: target, Agent: q.Agent, Token: q.Token, Reason: q.Reason}
	if q.ExpectNative != "" {
		p.ExpectNative = &q.ExpectNative
	}
	return p
}
