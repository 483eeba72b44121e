package driver

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"
)

// A cancelled turn ends within two seconds. The agent has interruptGrace to obey
// its own interrupt, and then terminateGrace to obey the system's.
const (
	interruptGrace = time.Second
	terminateGrace = 500 * time.Millisecond
)

// dialog is what passes between Stemma and a program that runs for one turn.
type dialog struct {
	// begin gives the program its first input. It must not block.
	begin func(*process)
	read  func(io.Reader) error
	// interrupt, if not nil, asks the program to stop in its own way. It is called on another goroutine.
	interrupt func(*process)
}

// runOnce runs a program that takes all its input at the start.
func runOnce(ctx context.Context, req Request, argv []string, input string, read func(io.Reader) error) error {
	return dialog{begin: sendAll(input), read: read}.run(ctx, req, argv)
}

func sendAll(input string) func(*process) {
	return func(p *process) {
		p.input.write([]byte(input))
		p.input.close()
	}
}

// run fails if read does, or else if the program does.
func (d dialog) run(ctx context.Context, req Request, argv []string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p, err := start(req, argv, req.Dir)
	if err != nil {
		return err
	}
	defer p.stdout.file.Close()
	defer p.stop()
	d.begin(p)
	defer context.AfterFunc(ctx, func() { d.cancel(p) })()
	if err := d.read(timedReader{p.stdout, req.silence}); err != nil {
		return err
	}
	req.silence.restart()
	<-p.exited
	if err := ctx.Err(); err != nil { // how a program exits when it is stopped says nothing
		return err
	}
	return p.failure()
}

func (d dialog) cancel(p *process) {
	left := interruptGrace + terminateGrace
	if d.interrupt != nil {
		d.interrupt(p)
		p.awaitExit(interruptGrace)
		left = terminateGrace
	}
	p.stopWithin(left)
}

// input writes to a program in order, and never makes its caller wait for the program to read.
type input struct {
	to io.WriteCloser

	mu   sync.Mutex
	last chan struct{} // closed once all that came before is done
}

// write drops an error: a program need not read its input, and its exit says the rest.
func (in *input) write(data []byte) { in.then(func() { _, _ = in.to.Write(data) }) }

func (in *input) close() { in.then(func() { in.to.Close() }) }

// send writes a message as a line of JSON.
func (in *input) send(message any) {
	line, _ := json.Marshal(message) // messages are plain structs
	in.write(append(line, '\n'))
}

func (in *input) then(do func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	before, done := in.last, make(chan struct{})
	in.last = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		do()
	}()
}
