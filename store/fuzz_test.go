package store

import (
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzID checks that an id is either refused, or kept exactly and apart from its near relations.
func FuzzID(f *testing.F) {
	for _, id := range []string{"a", "A", "", " a", "a\x00b", "\xff", "e\u0301", "../x", "%_", `'";--`, "1e3", "null", "\u2028", strings.Repeat("é", 257)} {
		f.Add(id)
	}
	s := newStore(f)
	f.Fuzz(func(t *testing.T, id string) {
		ctx := t.Context()
		_, err := s.Append(ctx, AppendParams{SessionID: id, Create: true, Entries: []Entry{{Type: EntryOther, ID: id, Key: id}}})
		if id == "" || len(id) > MaxIDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
			require.ErrorIs(t, err, ErrInvalid)
			return
		}
		require.NoError(t, err)
		defer func() { require.NoError(t, s.DeleteSession(ctx, DeleteSessionParams{SessionID: id})) }()

		must(s.SetChannel(ctx, SetChannelParams{Scope: id, Channel: id, SessionID: id}))(t)
		must(s.SetBinding(ctx, SetBindingParams{Target: Target{Scope: id, Channel: id}, Agent: id, NativeID: id}))(t)
		must(s.AddCronTask(ctx, AddCronTaskParams{SessionID: id, Expr: "@daily", Prompt: "p", Tags: map[string]string{id: id}}))(t)
		entry, binding := must(s.Entry(ctx, id, id))(t), must(s.Binding(ctx, Target{SessionID: id}, id))(t)
		tasks := must(s.ListCronTasks(ctx, ListCronTasksParams{Tags: map[string]string{id: id}}))(t).Tasks
		require.Len(t, tasks, 1)
		for _, got := range []string{entry.ID, entry.Key, binding.SessionID, binding.NativeID, tasks[0].SessionID, tasks[0].Tags[id]} {
			require.Equal(t, id, got)
		}
		for _, near := range []string{strings.ToUpper(id), strings.ToLower(id), strings.TrimSpace(id), id[:len(id)-1], id + " "} {
			if err := errOf(s.Session(ctx, near)); near != id && !errors.Is(err, ErrInvalid) {
				require.ErrorIs(t, err, ErrNotFound, "%q", near)
			}
		}
	})
}

// FuzzSearch checks that nothing typed reaches the index as syntax, and that a
// text is found by a search for itself.
func FuzzSearch(f *testing.F) {
	for _, typed := range []string{"plain words", `"a b"* c*`, `a AND NOT b OR (c`, `NEAR(a b, 2)`, `words: ^a -b +c {d}`, `"`, "*", "a\x00b", "“世界” 🙂", "e\u0301 É", "\xff"} {
		f.Add(typed)
	}
	s := newStore(f)
	f.Fuzz(func(t *testing.T, typed string) {
		if !utf8.ValidString(typed) {
			require.ErrorIs(t, errOf(s.Search(t.Context(), SearchParams{Query: typed})), ErrInvalid)
			return
		}
		say(t, s, "s", typed)
		defer func() { require.NoError(t, s.DeleteSession(t.Context(), DeleteSessionParams{SessionID: "s"})) }()
		page, err := s.Search(t.Context(), SearchParams{Query: typed})
		if errors.Is(err, ErrInvalid) {
			require.True(t, len(typed) > maxSearchBytes || !strings.ContainsFunc(typed, unicode.IsLetter), "%v", err)
			return
		}
		require.NoError(t, err)
		// SQLite's tables of letters are older than Go's, and a terminal's codes are not indexed.
		if !strings.ContainsFunc(typed, func(r rune) bool { return r > unicode.MaxASCII || r == '\x1b' }) {
			require.Len(t, page.Hits, 1)
		}
		for _, hit := range page.Hits {
			require.True(t, utf8.ValidString(hit.Snippet))
			for _, h := range hit.Highlights {
				require.True(t, utf8.ValidString(hit.Snippet[h.Start:h.End]))
			}
		}
	})
}
