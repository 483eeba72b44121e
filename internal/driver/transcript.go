package driver

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/stemma-store/stemma/internal/agenthome"
	"github.com/stemma-store/stemma/internal/authfiles"
	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
)

// maxTranscriptBytes is several times what any model's context holds.
const maxTranscriptBytes = 32 << 20

// Transcript is a native session that Stemma wrote.
type Transcript struct {
	NativeID string

	home, name string
}

// WriteTranscript puts a history where the agent, in the instance at home, finds
// it as a session of its own. It follows no link that the agent has left there.
func WriteTranscript(home string, req Request, history iter.Seq2[store.Entry, error]) (Transcript, error) {
	h := format.Header{ID: NewNativeID(), Cwd: req.Dir, Model: req.Model, Created: time.Now()}
	kind, name := format.Claude, path.Join("projects", claudeProject(req.Dir), h.ID+".jsonl")
	if req.Spec.Driver == agent.DriverCodex {
		kind, name = format.Codex, h.Created.Format("sessions/2006/01/02/rollout-2006-01-02T15-04-05-")+h.ID+".jsonl"
	}
	t := Transcript{NativeID: h.ID, home: home, name: path.Join(agenthome.Rel(req.Spec.SessionDir), name)}

	var file boundedBuffer
	if err := format.Write(&file, kind, h, withoutUsage(history)); err != nil {
		return t, err
	}
	return t, t.inHome(func(root *os.Root) error { return authfiles.Write(root, t.name, file.data.Bytes()) })
}

var refusalText = regexp.MustCompile(`(?i)\b(400|413|422)\b|invalid_request|too (long|large)|context.(window|length)`)

// IsRefusal reports whether a turn failed because the model would not take what
// it was sent, and not because of an outage, a rate limit or a login.
func IsRefusal(err error) bool { return refusalText.MatchString(err.Error()) }

// Remove deletes a transcript that came to nothing.
func (t Transcript) Remove() error {
	return t.inHome(func(root *os.Root) error { return root.Remove(t.name) })
}

func (t Transcript) inHome(do func(*os.Root) error) error {
	instances, err := os.OpenRoot(filepath.Dir(t.home))
	if err != nil {
		return err
	}
	defer instances.Close()
	root, err := authfiles.OpenDir(instances, filepath.Base(t.home))
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root)
}

// withoutUsage drops token counts. They are those of whole turns, and Claude
// Code would take the last for the size of its context, and compact it.
func withoutUsage(history iter.Seq2[store.Entry, error]) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for e, err := range history {
			if e.Usage = (store.Usage{}); !yield(e, err) {
				return
			}
		}
	}
}

type boundedBuffer struct{ data bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxTranscriptBytes {
		return 0, fmt.Errorf("it would be larger than %d MiB", maxTranscriptBytes>>20)
	}
	return b.data.Write(p)
}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// claudeProject names the folder in which Claude Code keeps a directory's
// sessions. It counts and hashes as JavaScript does, in UTF-16.
func claudeProject(dir string) string {
	const maxName = 200
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	name := notAlphanumeric.ReplaceAllStringFunc(dir, func(char string) string {
		return strings.Repeat("-", utf16.RuneLen([]rune(char)[0]))
	})
	if len(name) <= maxName {
		return name
	}
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = 31*hash + int32(unit)
	}
	return name[:maxName] + "-" + strings.TrimPrefix(strconv.FormatInt(int64(hash), 36), "-")
}
