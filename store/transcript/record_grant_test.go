package transcript_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// A record with the uuid and time of an entry that was redacted takes that entry's clean text.
func TestARecordTakesNoTextFromOutsideTheGrant(t *testing.T) {
	for name, next := range map[string]string{"small": "more", "staged": strings.Repeat("more ", 500_000)} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.send(mainLog, sdkPrompt("u1", "", "their quince, and hunter2-hunter2"))
			h.redact("hunter2-hunter2")
			_, err := h.CreateSession(h.ctx, store.CreateSessionParams{ID: "mine"})
			require.NoError(t, err)
			grant, err := h.NewGrant(h.ctx, store.GrantParams{SessionID: "mine"})
			require.NoError(t, err)
			h.ctx, err = grant.Admit(h.ctx, store.AccessWrite)
			require.NoError(t, err)

			mine := store.RecordKey{Project: "p", NativeID: "mine"}
			h.send(mine, sdkPrompt("u1", "", "my own words"), sdkPrompt("u2", "u1", next))
			entry, err := h.Entry(h.ctx, "mine", "u1")
			require.NoError(t, err)
			assert.Equal(t, store.RedactedMark, entry.Content)
			assert.NotContains(t, string(entry.Payload), "quince")
		})
	}
}

func TestALogKeepsTheTitleOfTheSessionThatWasMadeForIt(t *testing.T) {
	for given, want := range map[string]string{"": "Pears", "Ana's chat": "Ana's chat"} {
		h := newHost(t)
		_, err := h.CreateSession(h.ctx, store.CreateSessionParams{ID: sdkID, Title: given})
		require.NoError(t, err)
		grant, err := h.NewGrant(h.ctx, store.GrantParams{SessionID: sdkID})
		require.NoError(t, err)
		h.ctx, err = grant.Admit(h.ctx, store.AccessWrite)
		require.NoError(t, err)

		h.send(mainLog, `{"type":"ai-title","aiTitle":"Pears"}`)
		assert.Equal(t, want, h.session(sdkID).Title)
	}
}
