package driver

import (
	"context"
	"path/filepath"
)

// Verdict answers an agent that asks to make a call.
type Verdict struct {
	Allowed bool
	// Message tells the model why it may not.
	Message string
	// Explained says that Message has a person's own reason, which must reach
	// the model even if the agent's protocol has no place for it.
	Explained bool
}

// ask waits for the sink's verdict for as long as the agent is there to take it.
func (r Request) ask(ctx context.Context, sink Sink, p *process, call Call) Verdict {
	defer r.silence.suspend()()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	call.Asks = true
	return sink.Tool(ctx, call)
}

// isAttachment reports whether path is FilesDir or lies in it, once links are followed.
func (r Request) isAttachment(path string) bool {
	if r.FilesDir == "" || !filepath.IsAbs(path) {
		return false
	}
	dir, dirErr := filepath.EvalSymlinks(r.FilesDir)
	path, pathErr := filepath.EvalSymlinks(path)
	inside, err := filepath.Rel(dir, path)
	return dirErr == nil && pathErr == nil && err == nil && filepath.IsLocal(inside)
}
