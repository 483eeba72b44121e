package claudedir

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The hashes were worked out in Node.
func TestProjectCountsAndHashesAsJavaScriptDoes(t *testing.T) {
	longest := strings.Repeat("a", 196)
	for dir, want := range map[string]string{
		"/no/such/my_app.v2":              "-no-such-my-app-v2",
		"/no/such/é/🍐":                    "-no-such-----",
		"/no/" + longest:                  "-no-" + longest,
		"/no/" + longest + "a":            "-no-" + longest + "-pyqrgi",
		"/no/" + strings.Repeat("🍐b", 80): "-no-" + strings.Repeat("--b", 65) + "--xij5dr",
	} {
		assert.Equal(t, want, Project(dir), dir)
	}
}
