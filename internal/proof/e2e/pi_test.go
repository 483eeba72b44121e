//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

const piModels = ".pi/agent/models.json"

func newPiHost(t *testing.T) *host {
	h := newHost(t)
	h.usePiModels()
	return h
}

// usePiModels points pi at the model, which it takes only from a file.
func (h *host) usePiModels() {
	h.agents["pi"].CopyConfig = true
	h.write(piModels, fmt.Sprintf(
		`{"providers":{"mock":{"baseUrl":%q,"api":"anthropic-messages","apiKey":%q,"models":[{"id":"mock-model"}]}}}`, h.modelURL, dummyKey))
}

func TestPiResumesAnExport(t *testing.T) {
	t.Parallel()
	h := newPiHost(t)
	h.seedLong()
	file := filepath.Join(h.user, "long.jsonl")
	h.stemma("export", long, "--format", "pi", "--out", file)

	pi := h.agents["pi"]
	cmd := h.command(append(pi.Command, "--model", pi.Model, "--session", file, "MARK_next")...)
	for name, value := range pi.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	assert.Equal(t, "reply to next\n", string(h.output(cmd)))
	assert.Equal(t, append(outline(itemsOf(longHistory(200))), "user MARK_next"), outline(h.request("next").Items))
}

func TestPiRunsAsACommand(t *testing.T) {
	t.Parallel()
	h := newPiHost(t)
	h.expect(h.run("pi", "MARK_1 TOUCH"), store.ResumeNew, "1")
	assert.NoFileExists(t, filepath.Join(h.work, "1"))
	h.expect(h.run("pi", "MARK_2", "--continue"), store.ResumeInjected, "1 2")
	assert.Contains(t, h.fail("pi", "MARK_3 FAIL", "--continue").Error, "the mock was asked to fail")
}
