//go:build linux

package limits

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// inCommands gives each command an input without end, or a file far past the memory cap.
var inCommands = []struct {
	row   string
	args  []string
	stdin io.Reader
	file  func(*rig.Home) string
	start string // of the file
	says  string
	heavy bool // it reads 64 MiB or more, so it waits for the long form
}{
	{row: "Entry", args: []string{"append", "s", "--create", "-"}, stdin: repeated('x'), says: "limit", heavy: true},
	{row: "Batch", args: []string{"append", "s", "--create", "--jsonl"}, stdin: &lines{text: `{"type":"other"}` + "\n"}, says: "limit of 100000 entries"},
	{row: "JSON body", args: []string{"append", "s", "--create", "--jsonl"}, stdin: repeated('x'), says: "longer than", heavy: true},
	{row: "File", args: []string{"file", "put", "s", "large"}, stdin: repeated(0), says: "limit of 1 GiB", heavy: true},
	{row: "Secret to redact", args: []string{"redact"}, stdin: repeated('x'), says: "limit"},
	{row: "SQL statement", args: []string{"sql", "-"}, stdin: repeated('x'), says: "limit of 102400 bytes"},
	{row: "`config.toml`", args: []string{"ls"}, says: "limit",
		file: func(h *rig.Home) string { return filepath.Join(h.Dir, "config.toml") }},
	{row: "Session that is one JSON document", args: []string{"import"}, says: "larger than 268435456", start: `{"sessionId":"s","projectHash":"p","messages":[`,
		file: func(h *rig.Home) string {
			return filepath.Join(h.User, ".gemini", "tmp", "p", "chats", "session-1.json")
		}},
	{row: "Auth file", args: []string{"instance", "prepare", "--agent", "codex"}, says: "larger than 16 MiB",
		file: func(h *rig.Home) string { return filepath.Join(h.User, ".codex", "auth.json") }},
}

// lines reads as one line without end.
type lines struct {
	text string
	at   int
}

func (l *lines) Read(p []byte) (int, error) {
	for i := range p {
		p[i], l.at = l.text[l.at], (l.at+1)%len(l.text)
	}
	return len(p), nil
}

func TestCommandsStopReadingAtTheLimit(t *testing.T) {
	t.Parallel()
	for _, c := range inCommands {
		if rig.Size(c.heavy, false) {
			continue
		}
		home := rig.NewHome(t)
		_, err := home.Run(rig.Op{Args: []string{"new", "--id", "s"}})
		require.NoError(t, err)
		if !rig.Racing() {
			home.Under = []string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap()/kib), "sh"}
		}
		if c.file != nil {
			require.NoError(t, os.MkdirAll(filepath.Dir(c.file(home)), 0o700))
			require.NoError(t, os.WriteFile(c.file(home), []byte(c.start), 0o600))
			require.NoError(t, os.Truncate(c.file(home), 8*gib)) // sparse
		}
		var stderr strings.Builder
		cmd := home.Command(c.args...)
		cmd.Stdin, cmd.Stderr = c.stdin, &stderr
		require.Error(t, cmd.Run(), c.row)
		assert.Contains(t, fmt.Sprintf("%.500s", &stderr), c.says, c.row)
	}
}
