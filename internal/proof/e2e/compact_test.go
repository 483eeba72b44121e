//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/runner"
)

func TestASummaryStandsInForTheConversation(t *testing.T) {
	eachAgent(t, []string{"claude", "codex"}, func(t *testing.T, h *host, agent string) {
		const summary = "They spoke of MARK_pears."
		h.newTalk()
		h.run(agent, "MARK_1", talk)
		h.model.Script("2", mockmodel.Reply{Text: summary})
		assert.Equal(t, summary, decode[runner.Result](t, h.stemma("compact", "talk", "--focus", "MARK_2")).Text)
		assert.Equal(t, []string{"1", "2"}, h.seen("2"))

		h.run(agent, "MARK_3", talk)
		assert.Equal(t, []string{"pears", "3"}, h.seen("3"))
		h.expect(h.run(agent, "MARK_4", talk), store.ResumeNative, "pears 3 4")
		assert.Equal(t, "MARK_1", h.history("talk")[0].Content)
	})
}
