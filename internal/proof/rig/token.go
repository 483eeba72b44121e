//go:build unix

package rig

import "github.com/stemma-store/stemma/store"

// CreateToken makes a token for a session. Making it a second time makes another.
func (st State) CreateToken(id, name string) Op {
	return Op{
		Kind: "create token", Args: []string{"token", "create", "--session", id, "--name", name},
		Route: "POST /v1/tokens", Body: object{"session_id": id, "name": name}.json(),
		After: st.with(id, func(s *Session) { s.Tokens = plus(s.Tokens, name) }),
	}
}

func (o *observer) tokens() error {
	page, err := o.s.ListTokens(o.ctx, store.ListTokensParams{SessionID: o.id, Limit: store.MaxPageSize})
	for _, token := range page.Tokens {
		o.Tokens = append(o.Tokens, token.Name)
	}
	return err
}
