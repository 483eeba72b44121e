//go:build unix

package rig

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// Runner makes a call, as a command or over HTTP.
type Runner func(Op) ([]byte, error)

// User makes one call after another on sessions of its own, so it knows exactly
// what the store must hold: all that was acknowledged, and the one call that
// was not, wholly or not at all.
type User struct {
	Name  string
	State State
	// InDoubt is the last call, if that was not acknowledged.
	InDoubt *Op
	// Backups are the paths of the backups acknowledged, with the state that each must hold.
	Backups map[string]State

	rand     *rand.Rand
	names    int
	token    string // of the open turn
	approval string // that it has asked for, and nobody has tried to answer
}

// NewUser returns a user with no sessions.
func NewUser(name string, r *rand.Rand) *User {
	return &User{Name: name, State: State{}, Backups: map[string]State{}, rand: r}
}

// Next returns the call to make now: one that was not acknowledged, the rest of a turn, or a random one.
func (u *User) Next() Op {
	if u.InDoubt != nil && !slices.Contains([]string{"end turn", "ask approval", "allow", "create token"}, u.InDoubt.Kind) {
		return *u.InDoubt
	}
	u.names++
	st, name := u.State, fmt.Sprintf("%s-%d", u.Name, u.names)
	ids := slices.Sorted(maps.Keys(st))
	for _, id := range ids {
		if turns := st[id].Turns; len(turns) > 0 && !strings.Contains(turns[len(turns)-1], answered) {
			if u.token == "" {
				return st.BeginTurn(id, turns[len(turns)-1])
			}
			switch n := u.rand.IntN(4); {
			case u.approval != "" && n > 0:
				return st.Allow(id, u.approval, name)
			case u.approval == "" && n == 0:
				return st.Ask(id, u.token, name)
			}
			return st.EndTurn(id, u.token, name)
		}
	}
	if len(ids) == 0 {
		return st.Import(name, 3)
	}
	id := ids[u.rand.IntN(len(ids))]
	switch n := u.rand.IntN(100); {
	case len(ids) > 3 || n < 8 || len(st[id].History) >= largeBatch && n < 50:
		return st.Delete(id)
	case n < 12:
		return st.Snapshot(id, name)
	case n < 17:
		return st.CheckTool(id, name)
	case n < 20:
		if i := slices.IndexFunc(st[id].History, func(text string) bool { return strings.HasPrefix(text, secretPrefix) }); i >= 0 {
			return st.Redact(st[id].History[i])
		}
		return st.Leak(id, name)
	case n < 22:
		return st.CreateToken(id, name)
	case n < 26:
		return st.Search(id)
	case n < 38:
		return st.Append(id, name, u.size(4, largeBatch))
	case n < 50:
		return st.BeginTurn(id, name)
	case n < 65:
		return st.Fork(id, name, u.Name)
	case n < 72:
		return st.AddCron(id, name)
	case n < 82:
		return st.PutFile(id, fmt.Sprint("file", u.rand.IntN(2)), name, u.size(20_000, largeFile))
	case n < 90:
		return st.Prepare(id)
	case n < 98:
		return st.Import(name, u.size(4, largeBatch))
	}
	return st.Backup()
}

func (u *User) size(small, large int) int {
	if u.rand.IntN(100) == 0 {
		return large
	}
	return 1 + u.rand.IntN(small)
}

// Do makes a call, and believes it if it is acknowledged.
func (u *User) Do(run Runner, op Op) error {
	u.InDoubt, u.approval = &op, ""
	output, err := run(op)
	if err != nil {
		return err
	}
	u.State, u.InDoubt = op.After, nil
	var answer struct{ ID, Token, Path string }
	switch op.Kind {
	case "begin turn":
		err = json.Unmarshal(output, &answer)
		u.token = answer.Token
	case "ask approval":
		err = json.Unmarshal(output, &answer)
		u.approval = answer.ID
	case "end turn":
		u.token = ""
	case "backup":
		err = json.Unmarshal(output, &answer)
		u.Backups[answer.Path] = u.State
	}
	return err
}

// Check requires the store to hold what the user was told, and reports whether
// the call in doubt took effect. The user goes on from what is there.
func (u *User) Check(t *testing.T, s *store.Store) (tookEffect bool) {
	t.Helper()
	got, err := Observe(t.Context(), s, u.Name)
	require.NoError(t, err)
	if u.InDoubt != nil && !reflect.DeepEqual(got, u.State) {
		require.Equal(t, u.InDoubt.After, got, "%s: %s is neither whole nor absent, or an earlier call is lost", u.Name, u.InDoubt.Kind)
		u.State = got
		return true
	}
	require.Equal(t, u.State, got, "%s: the store differs from what was acknowledged", u.Name)
	return false
}

// LoseLease tells the user that its turn's lease has run out.
func (u *User) LoseLease() { u.token, u.approval = "", "" }

// LoseTokens tells the user that a restore has revoked its tokens.
func (u *User) LoseTokens() {
	for id := range u.State {
		u.State = u.State.with(id, func(s *Session) { s.Tokens = nil })
	}
}

// Scene is a closed home, its one user, and a call of each kind that could come next.
type Scene struct {
	Home *Home
	Ops  []Op

	user User
}

// NewScene furnishes a home with a session that has one of everything, and another in the middle of a turn.
func NewScene(t *testing.T) Scene {
	h, u := NewHome(t), NewUser("u", nil)
	s := h.Open()
	run := h.InProcess(s)
	require.NoError(t, u.Do(run, u.State.Import("u-full", 3)))
	require.NoError(t, u.Do(run, u.State.Prepare("u-full")))
	require.NoError(t, u.Do(run, u.State.Fork("u-full", "u-fork", "channel")))
	require.NoError(t, u.Do(run, u.State.AddCron("u-fork", "digest")))
	require.NoError(t, u.Do(run, u.State.Leak("u-fork", "leak")))
	require.NoError(t, u.Do(run, u.State.CheckTool("u-fork", "call")))
	require.NoError(t, u.Do(run, u.State.PutFile("u-fork", "notes", "notes", 100)))
	require.NoError(t, u.Do(run, u.State.Append("u-fork", "own", 2)))
	require.NoError(t, u.Do(run, u.State.CreateToken("u-fork", "sandbox")))
	require.NoError(t, u.Do(run, u.State.Append("u-bare", "first", 1)))
	require.NoError(t, u.Do(run, u.State.Append("u-busy", "first", 1)))
	require.NoError(t, u.Do(run, u.State.BeginTurn("u-busy", "question")))
	require.NoError(t, u.Do(run, u.State.Ask("u-busy", u.token, "order")))
	require.NoError(t, s.Close())
	st := u.State
	return Scene{Home: h, user: *u, Ops: []Op{
		st.Append("u-full", "new", 3), st.Append("u-full", "new", largeBatch),
		st.BeginTurn("u-full", "new"), st.EndTurn("u-busy", u.token, "new"),
		st.Ask("u-busy", u.token, "new"), st.Allow("u-busy", u.approval, "ann"),
		st.Fork("u-full", "u-new", "channel"), st.AddCron("u-full", "new"),
		st.PutFile("u-fork", "notes", "new", 100), st.PutFile("u-fork", "notes", "new", largeFile),
		st.Prepare("u-bare"), st.Delete("u-fork"),
		st.Import("u-new", 3), st.Import("u-new", largeBatch), st.Backup(),
		st.Snapshot("u-fork", "new"), st.CheckTool("u-full", "new"), st.CheckTool("u-fork", "new"), st.Redact(secretPrefix + "leak."),
	}}
}

// Take returns a copy of the scene to play out.
func (s Scene) Take(t *testing.T) (*Home, *User) {
	u := s.user
	u.Backups, u.rand = map[string]State{}, Rand(0)
	return s.Home.Clone(t), &u
}
