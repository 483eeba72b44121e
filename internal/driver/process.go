package driver

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stemma-store/stemma/store"
)

const (
	// grace is how long an agent has to stop once asked, before it is killed.
	grace = 2 * time.Second
	// maxLineBytes leaves room for the largest entry, which agents often print twice.
	maxLineBytes = 3 * store.MaxEntryBytes
	// maxStderrBytes is how much of the end of its stderr goes into a program's error.
	maxStderrBytes = 16 << 10
	maxErrorBytes  = 2 * maxStderrBytes
	// causeBytes is how much of that end is searched for the cause. An earlier line of a log may speak of anything.
	causeBytes = 2 << 10
)

// process is a running program. Whatever it starts in its process group ends with it.
type process struct {
	stdin  *os.File
	input  input // writes to stdin
	stdout output
	group  *group

	exited chan struct{}
	err    error // how it exited; set before exited is closed

	stderr     []byte // the end of what it wrote there; set before stderrDone is closed
	stderrDone chan struct{}
	stopOnce   sync.Once
}

func start(req Request, argv []string, dir string) (*process, error) {
	path, err := findProgram(req.Spec, argv[0])
	if err != nil {
		return nil, unavailable(err)
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, argv[1:]...)
	cmd.Dir, cmd.Env = dir, req.Environ()
	if dir != "" {
		cmd.Env = append(cmd.Env, "PWD="+dir)
	}

	// With pipes of our own, Wait returns when the program exits, and not when
	// the last of its children lets go of them.
	inR, inW, errIn := os.Pipe()
	outR, outW, errOut := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
	p := &process{stdin: inW, input: input{to: inW}, exited: make(chan struct{}), stderrDone: make(chan struct{})}
	err = errors.Join(errIn, errOut, errErr)
	if err == nil {
		p.group, err = startInGroup(cmd)
	}
	if err != nil {
		closeAll(inW, outR, errR)
		if errors.Is(err, syscall.E2BIG) {
			return nil, report{class: store.FailureContextFull, text: `the prompt is too long for an argument (leave "{prompt}" out of the command to send it on stdin)`}.classify()
		}
		return nil, unavailable(err)
	}
	p.stdout = output{outR, p.exited}
	go p.keepStderr(output{errR, p.exited}, req.silence)
	go func() {
		p.err = cmd.Wait()
		p.group.close()
		close(p.exited)
		_ = outR.SetReadDeadline(time.Now().Add(grace))
		_ = errR.SetReadDeadline(time.Now().Add(grace))
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// output is a pipe from a program. Once that has exited, the pipe ends when it
// falls silent: a daemon that left the process group may hold it open for ever.
type output struct {
	file   *os.File
	exited <-chan struct{}
}

func (o output) Read(b []byte) (int, error) {
	select {
	case <-o.exited:
		_ = o.file.SetReadDeadline(time.Now().Add(grace))
	default:
	}
	n, err := o.file.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, os.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

func (p *process) keepStderr(from output, silence *silenceTimer) {
	defer close(p.stderrDone)
	defer from.file.Close()
	buf := make([]byte, 4096)
	for {
		n, err := from.Read(buf)
		if n > 0 {
			silence.restart()
		}
		p.stderr = lastWords(append(p.stderr, buf[:n]...), maxStderrBytes)
		if err != nil {
			return
		}
	}
}

// lastWords returns the end of a text, marked as cut if that is not all.
func lastWords(text []byte, limit int) []byte {
	extra := len(text) - limit
	if extra <= 0 {
		return text
	}
	// Cut between words, so that no credential is left in part.
	return append([]byte("…"), text[extra+bytes.IndexAny(text[extra:], " \n")+1:]...)
}

// exitError is a program's failure, with what it wrote to stderr. Its message has only the end of that.
type exitError struct {
	stderr []byte
	status error
}

func (e *exitError) Error() string {
	return fmt.Sprintf("%s (%v)", lastWords(e.stderr, causeBytes), e.status)
}
func (e *exitError) Unwrap() error { return e.status }

// inFull returns the message of err, with all of the stderr that was kept.
func inFull(err error) string {
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), exit.Error(), fmt.Sprintf("%s (%v)", exit.stderr, exit.status), 1)
}

// stop ends the process group, gently at first, and returns once it has gone.
func (p *process) stop() { p.stopWithin(grace) }

func (p *process) stopWithin(limit time.Duration) {
	p.stopOnce.Do(func() {
		p.group.terminate()
		if !p.awaitExit(limit) {
			p.group.close()
			<-p.exited
		}
		p.stdin.Close()
		// Its reader closes stdout at the end of the output, unless a daemon keeps writing there.
		time.AfterFunc(grace, func() { p.stdout.file.Close() })
	})
}

func (p *process) awaitExit(limit time.Duration) (exited bool) {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// failure waits for the program to exit, and describes a status other than 0.
func (p *process) failure() error {
	<-p.exited
	if p.err == nil {
		return nil
	}
	select {
	case <-p.stderrDone:
		if text := bytes.TrimSpace(p.stderr); len(text) > 0 {
			return &exitError{text, p.err}
		}
	case <-time.After(2 * grace):
	}
	return p.err
}

// eachLine returns a reader of output that gives handle one line at a time.
func eachLine(handle func(line []byte) error) func(io.Reader) error {
	return func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, maxLineBytes)
		for lines.Scan() {
			if err := handle(lines.Bytes()); err != nil {
				return err
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return fmt.Errorf("it printed a line of more than %d bytes", maxLineBytes)
		}
		return lines.Err()
	}
}
