//go:build unix

package upgrade

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

func TestAReleasedBindingIsResumedAndAReleasedFailureHasAClass(t *testing.T) {
	t.Parallel()
	s := homeAt(t, 8).Open()
	rows := func(query string) [][]any {
		result, err := s.Query(t.Context(), store.QueryParams{SQL: query})
		require.NoError(t, err)
		return result.Rows
	}
	assert.Equal(t, [][]any{{"failed", "agent_failed"}}, rows(`SELECT outcome, failure FROM v_turns WHERE failure IS NOT NULL`))
	assert.Equal(t, [][]any{{"native-1"}}, rows(`SELECT native_id FROM native_sessions`))

	stories, err := s.Why(t.Context(), store.WhyParams{SessionID: "harvest", Agent: "codex"})
	require.NoError(t, err)
	assert.Equal(t, store.ResumeNative, stories[0].NextMode, stories[0].Next)
}
