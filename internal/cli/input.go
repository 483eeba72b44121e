package cli

import (
	"context"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/store"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// textArg returns args[i], or all of stdin, exactly, if that is "-" or was not given.
func (a *app) textArg(args []string, i int, name string) (string, error) {
	return a.textArgUpTo(store.MaxEntryBytes, args, i, name)
}

// promptArg is textArg, but a prompt that comes with files may be left out.
func (a *app) promptArg(args []string, hasFiles bool) (string, error) {
	if len(args) > 0 || !hasFiles {
		return a.textArg(args, 0, "PROMPT")
	}
	if a.stdinTTY {
		return "", nil
	}
	return a.textArg([]string{"-"}, 0, "PROMPT")
}

// textArgUpTo stops reading stdin as soon as it is over limit.
func (a *app) textArgUpTo(limit int, args []string, i int, name string) (string, error) {
	switch {
	case i < len(args) && args[i] != "-":
		return args[i], nil
	case i >= len(args) && a.stdinTTY:
		return "", fault.Invalidf("give %s as an argument, or on stdin", name)
	}
	text, err := io.ReadAll(io.LimitReader(a.stdin, int64(limit)+1))
	switch {
	case len(text) > limit:
		return "", fault.TooLargef("%s on stdin is over the limit of %d bytes", name, limit)
	case err == nil && len(text) == 0 && i >= len(args):
		return "", fault.Invalidf("give %s as an argument, or on stdin", name)
	}
	return string(text), err
}

// stdinSize returns how much is left of stdin if it is a file, and otherwise 0.
func stdinSize() int64 {
	info, errStat := os.Stdin.Stat()
	at, errSeek := os.Stdin.Seek(0, io.SeekCurrent)
	if errStat != nil || errSeek != nil || !info.Mode().IsRegular() {
		return 0
	}
	return info.Size() - at
}

// interruptible is a reader that Ctrl-C ends, even while it is blocked.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

type readBuffer [256 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

func (r interruptible) Read(p []byte) (int, error) {
	type result struct {
		n   int
		err error
	}
	// An abandoned read may still write to its buffer, so that cannot be p.
	buffer, done := readBuffers.Get().(*readBuffer), make(chan result, 1)
	go func() {
		n, err := r.r.Read(buffer[:min(len(p), len(buffer))])
		done <- result{n, err}
	}()
	select {
	case got := <-done:
		defer readBuffers.Put(buffer)
		return copy(p, buffer[:got.n]), got.err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
