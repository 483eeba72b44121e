package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPageEndsBySizeAndTheNextGoesOn(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	const perPage = MaxPageBytes / MaxFieldBytes
	large := strings.Repeat("x", MaxFieldBytes)
	for i := range perPage + 1 {
		id := fmt.Sprint(i)
		must(s.CreateSession(ctx, CreateSessionParams{ID: id, Title: large}))(t)
		say(t, s, id, "plum")
		must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: "0", Expr: "@daily", Prompt: large}))(t)
		turn := must(s.BeginTurn(ctx, BeginTurnParams{Target: Target{SessionID: "0"}, Prompt: "p"}))(t)
		must(s.EndTurn(ctx, EndTurnParams{Token: turn.Token, Error: large}))(t)
	}
	for name, list := range map[string]func(page string) (int, string){
		"sessions": func(page string) (int, string) {
			got := must(s.ListSessions(ctx, ListSessionsParams{Page: page}))(t)
			return len(got.Sessions), got.Next
		},
		"tasks": func(page string) (int, string) {
			got := must(s.ListCronTasks(ctx, ListCronTasksParams{Page: page}))(t)
			return len(got.Tasks), got.Next
		},
		"turns": func(page string) (int, string) {
			got := must(s.ListTurns(ctx, ListTurnsParams{SessionID: "0", Page: page}))(t)
			return len(got.Turns), got.Next
		},
		"hits": func(page string) (int, string) {
			got := must(s.Search(ctx, SearchParams{Query: "plum", Page: page}))(t)
			return len(got.Hits), got.Next
		},
	} {
		first, next := list("")
		second, end := list(next)
		assert.Equal(t, []any{perPage, 1, ""}, []any{first, second, end}, name)
	}
}
