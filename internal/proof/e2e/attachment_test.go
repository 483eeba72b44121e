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

func TestAGroupsMessagesAndAttachmentsReachTheModel(t *testing.T) {
	eachAgent(t, everyAgent, func(t *testing.T, h *host, agent string) {
		var photo bytes.Buffer
		require.NoError(t, png.Encode(&photo, image.NewGray(image.Rect(0, 0, 64, 64))))
		h.write("row 4, north.png", photo.String())
		h.write("notes.txt", "Pick the Bramleys first.\n")
		h.agents[agent].AllowKinds = nil

		h.run(agent, "MARK_1", "--channel", "a")
		h.stemma("append", "--channel", "a", "--author", "Ann", "MARK_aside")
		attached := h.run(agent, "MARK_2", "--channel", "a", "--attach", filepath.Join(h.user, "row 4, north.png"), "--attach", filepath.Join(h.user, "notes.txt"))
		h.expect(attached, store.ResumeNative, "1 aside 2")
		assert.Contains(t, allText(h.request("2")), "Ann")
		assert.True(t, slices.ContainsFunc(h.request("2").Items, func(item mockmodel.Item) bool { return item.Kind == mockmodel.Image }), "the model got an image")

		path := regexp.MustCompile(`/[\w./-]+/notes\.txt`).FindString(allText(h.request("2")))
		h.model.Script("3", readCall(agent, path))
		h.expect(h.run(agent, "MARK_3", "--channel", "a"), store.ResumeNative, "1 aside 2 3")
		items := h.request("3").Items
		read := slices.IndexFunc(items, func(item mockmodel.Item) bool { return item.Kind == mockmodel.Result })
		require.Positive(t, read)
		assert.Contains(t, items[read].Text, "Bramleys", "the file is read under deny")
	})
}
