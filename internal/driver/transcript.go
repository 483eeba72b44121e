package driver

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"time"

	"github.com/stemma-store/stemma/internal/format"
	"github.com/stemma-store/stemma/internal/instancedir"
	"github.com/stemma-store/stemma/internal/safefs"
	"github.com/stemma-store/stemma/store"
)

// maxTranscriptBytes is several times what any model's context holds.
const maxTranscriptBytes = 32 << 20

// Transcript is a native session that Stemma wrote.
type Transcript struct {
	NativeID string
	// LeftOut is what the agent's format could not carry.
	LeftOut store.LeftOut

	home, name string
}

// WriteTranscript puts a history where the agent, in the instance at home, finds
// it as a session of its own. It follows no link that the agent has left there.
func WriteTranscript(home string, req Request, history format.History) (Transcript, error) {
	t, data, err := composeTranscript(home, req, history)
	if err != nil {
		return t, err
	}
	return t, t.inHome(func(root *os.Root) error { return safefs.Write(root, t.name, data) })
}

// PreviewTranscript is [WriteTranscript], but writes nothing.
func PreviewTranscript(home string, req Request, history format.History) (Transcript, error) {
	t, _, err := composeTranscript(home, req, history)
	return t, err
}

func composeTranscript(home string, req Request, history format.History) (t Transcript, data []byte, err error) {
	d := drivers()[req.Spec.Driver]
	h := format.Header{ID: NewNativeID(), Cwd: req.Dir, Model: req.Model, Created: time.Now()}
	t = Transcript{NativeID: h.ID, home: home, name: path.Join(instancedir.Rel(req.Spec.SessionDir), d.transcriptName(h))}

	var file boundedBuffer
	t.LeftOut, err = format.Rebuild(&file, d.format, h, history)
	return t, file.data.Bytes(), err
}

// FindTranscript returns the path of the file in which the agent keeps a native
// session, or "" if there is none that Stemma can read. Of req it uses Spec,
// HomeEnv and Dir. It reads no transcript, and searches only if the file is not
// where the id and Dir say, so keep the answer.
func FindTranscript(req Request, nativeID string) string {
	d := drivers()[req.Spec.Driver]
	if d.findTranscript == nil || req.Spec.SessionDir == "" || !fileNamePart.MatchString(nativeID) {
		return ""
	}
	state := req.stateDir()
	name := d.findTranscript(os.DirFS(state), req.Dir, nativeID)
	if name == "" {
		return ""
	}
	return filepath.Join(state, filepath.FromSlash(name))
}

// stateDir returns the agent's state directory, in its instance or in the user's home.
func (r Request) stateDir() string {
	return instancedir.Source(r.Spec.Layout, r.Spec.SessionDir, r.getenv("HOME"), r.getenv)
}

// fileNamePart matches an id that is safe in a path and in a pattern.
var fileNamePart = regexp.MustCompile(`^[\w-]+$`)

// firstMatch returns the file that the earliest pattern finds, or "".
func firstMatch(state fs.FS, patterns ...string) string {
	for _, pattern := range patterns {
		if names, _ := fs.Glob(state, pattern); len(names) > 0 {
			return names[len(names)-1]
		}
	}
	return ""
}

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
	root, err := safefs.OpenDir(instances, filepath.Base(t.home))
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root)
}

type boundedBuffer struct{ data bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxTranscriptBytes {
		return 0, fmt.Errorf("it would be larger than %d MiB", maxTranscriptBytes>>20)
	}
	return b.data.Write(p)
}
