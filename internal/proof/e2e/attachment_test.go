//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
	"github.com/stemma-store/stemma/store"
)

// readCall is how each agent's model reads a file.
func readCall(agent, path string) mockmodel.Reply {
	call := map[string]struct{ tool, key string }{
		"claude": {"Read", "file_path"}, "claude-acp": {"Read", "file_path"},
		"copilot": {"view", "path"}, "opencode": {"read", "filePath"}, "gemini": {"read_file", "file_path"},
	}[agent]
	if agent == "codex" {
		return mockmodel.Reply{Shell: "cat " + path}
	}
	return mockmodel.Reply{Tool: call.tool, Arguments: fmt.Sprintf(`{%q:%q}`, call.key, path)}
}

// photo writes an image, with a name that a program might take for a list.
func (h *host) photo() (path string) {
	const name = "row 4, north.png"
	var photo bytes.Buffer
	require.NoError(h.t, png.Encode(&photo, image.NewGray(image.Rect(0, 0, 64, 64))))
	h.write(name, photo.String())
	return filepath.Join(h.user, name)
}

func (h *host) sawImage(name string) bool {
	return slices.ContainsFunc(h.request(name).Items, func(item mockmodel.Item) bool { return item.Kind == mockmodel.Image })
}

func TestAGroupsMessagesAndAttachmentsReachTheModel(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		h.write("notes.txt", "Pick the Bramleys first.\n")
		h.agents[agent].AllowKinds = nil

		h.run(agent, "MARK_1", "--channel", "a")
		h.stemma("append", "--channel", "a", "--author", "Ann", "MARK_aside")
		attached := h.run(agent, "MARK_2", "--channel", "a", "--attach", h.photo(), "--attach", filepath.Join(h.user, "notes.txt"))
		h.expect(attached, store.ResumeNative, "1 aside 2")
		assert.Contains(t, allText(h.request("2")), "Ann")
		assert.True(t, h.sawImage("2"))

		path := regexp.MustCompile(`/[\w./-]+/notes\.txt`).FindString(allText(h.request("2")))
		h.model.Script("3", readCall(agent, path))
		h.expect(h.run(agent, "MARK_3", "--channel", "a"), store.ResumeNative, "1 aside 2 3")
		items := h.request("3").Items
		read := slices.IndexFunc(items, func(item mockmodel.Item) bool { return item.Kind == mockmodel.Result })
		require.Positive(t, read)
		assert.Contains(t, items[read].Text, "Bramleys", "the file is read under deny")
	})
}
