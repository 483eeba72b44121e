package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
	"github.com/stemma-store/stemma/store/agent"
	"github.com/stemma-store/stemma/store/runner"
)

// piece is work that any version can do. Its turns are timed in a worker process of each version.
type piece struct {
	Work string
	File string // a transcript
}

// start returns the function that takes one turn at a piece.
func (p piece) start(b *bench) func() time.Duration {
	switch p.Work {
	case "append":
		return appending("", 1, b.turn, b.appendTo(b.newStore())).turn
	case "writers":
		return appending("", writers, 2*b.turn, b.appendTo(b.newStore())).turn
	case "sustained":
		return b.appendingWithSearch().turn
	case "import":
		return b.importing(p.File, func(*store.Store) {}).turn
	case "search":
		return b.importing(p.File, b.firstSearch).turn
	case "size": // a number of bytes, and no time
		return func() time.Duration { return time.Duration(b.sizeAfterImport(p.File)) }
	}
	return b.takingTurns(store.ResumeMode(p.Work))
}

// serveTurns is the worker. It answers each piece on its input with the time of one turn.
func serveTurns(b *bench, in io.Reader, out io.Writer) {
	started := map[piece]func() time.Duration{}
	for pieces := json.NewDecoder(in); pieces.More(); {
		var p piece
		check(pieces.Decode(&p))
		if started[p] == nil {
			started[p] = p.start(b)
		}
		check(json.NewEncoder(out).Encode(b.race(1, contender{"Stemma", started[p]})[0].took))
	}
}

// worker is a process that runs serveTurns.
type worker struct {
	name    string
	pieces  *json.Encoder
	answers *json.Decoder
}

func (w worker) at(p piece) contender {
	return contender{w.name, func() (took time.Duration) {
		check(w.pieces.Encode(p))
		check(w.answers.Decode(&took))
		return took
	}}
}

// startWorker builds this package on the store of a checkout, which it leaves as it is.
func (b *bench) startWorker(name, checkout string) worker {
	dir, source := b.newDir(), strings.TrimSpace(output(exec.CommandContext(b.ctx, "go", "list", "-f", "{{.Dir}}", benchPackage)))
	const placed = "internal/benchworker"
	files := map[string]string{}
	for _, file := range must(os.ReadDir(source)) {
		files[filepath.Join(checkout, placed, file.Name())] = filepath.Join(source, file.Name())
	}
	// That row needs verbs which the first release lacks.
	stub := filepath.Join(dir, "stub.go")
	check(os.WriteFile(stub, []byte("package main\nfunc detachedTurns(*bench) []line { return nil }\n"), 0o600))
	files[filepath.Join(checkout, placed, "rows_queue.go")] = stub
	overlay, command := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "worker")
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": files})), 0o600))
	log.Print("building on ", checkout)
	output(exec.CommandContext(b.ctx, "go", "build", "-C", checkout, "-overlay", overlay, "-o", command, "./"+placed))

	cmd := b.isolated(command, "-worker", "-dir", dir, fmt.Sprint("-quick=", b.scale != fullScale))
	cmd.Stderr = os.Stderr
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	b.onRelease(func() error { return errors.Join(in.Close(), cmd.Wait()) })
	return worker{name, json.NewEncoder(in), json.NewDecoder(out)}
}

const benchPackage = "github.com/stemma-store/stemma/internal/proof/bench"

// againstRelease gives this tree and another checkout turns at the same writes. Its targets are for the first release.
func againstRelease(b *bench) (lines []line) {
	if b.against == "" {
		return nil
	}
	here := strings.TrimSpace(output(exec.CommandContext(b.ctx, "go", "list", "-m", "-f", "{{.Dir}}")))
	ours, theirs := b.startWorker("Stemma", here), b.startWorker("the release", must(filepath.Abs(b.against)))
	race := func(rounds int, p piece) []timing { return b.race(rounds, ours.at(p), theirs.at(p)) }
	file := b.shared.claudeTranscript()
	for _, row := range []struct {
		title  string
		piece  piece
		show   func(time.Duration) string
		rounds int
		target target
	}{
		{"One durable append", piece{Work: "append"}, rate, 3 * b.rounds, atLeast(1.25, 2.75)},
		{"64 writers, durable", piece{Work: "writers"}, rate, 2 * b.rounds, atLeast(1.7, 5.6)},
		{"64 writers, with search keeping up", piece{Work: "sustained"}, rate, b.rounds, atLeast(2, 5.4)},
		{"Import of " + mebibytes(must(os.Stat(file)).Size()), piece{"import", file}, duration, b.rounds, atLeast(1.3, 2.2)},
		{"That import and the first search", piece{"search", file}, duration, b.slowRounds, atLeast(1.5, 3)},
		{"The home's size after both", piece{"size", file}, func(n time.Duration) string { return mebibytes(int64(n)) }, 1, atLeast(1.3, 1.87)},
	} {
		lines = append(lines, speedUps(row.title, row.show, race(row.rounds, row.piece), row.target)...)
	}
	for _, mode := range []store.ResumeMode{store.ResumeNative, store.ResumeInjected} {
		timings := b.race(b.rounds, ours.at(piece{Work: string(mode)}), theirs.at(piece{Work: "append"}))
		timings[1].name = "an append by the release"
		lines = append(lines, slowDown("Stemma's own cost for a turn: `"+string(mode)+"`", timings, atMost(10, 5)))
	}
	return lines
}

func (b *bench) firstSearch(s *store.Store) {
	word := strings.Fields(workload()[0].Content)[1]
	expect("hits", len(must(s.Search(b.ctx, store.SearchParams{Query: word, Limit: 1})).Hits), 1)
}

func (b *bench) sizeAfterImport(file string) int64 {
	s := b.newStore()
	b.importFile(s, file)
	b.firstSearch(s)
	return closedSize(s)
}

// closedSize closes a store, which folds its WAL in, and returns the size of its whole home.
func closedSize(s *store.Store) (size int64) {
	check(s.Close())
	check(filepath.WalkDir(s.Home(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += must(entry.Info()).Size()
		}
		return err
	}))
	return size
}

// takingTurns times turns of an agent that costs nothing, but has a login to copy.
func (b *bench) takingTurns(mode store.ResumeMode) func() time.Duration {
	userHome := b.newDir()
	check(os.Mkdir(filepath.Join(userHome, ".claude"), 0o700))
	check(os.WriteFile(filepath.Join(userHome, ".claude", ".credentials.json"), []byte(`{"claudeAiOauth":{"accessToken":"made-up"}}`), 0o600))
	s := must(store.Open(b.ctx, b.newDir(), store.Options{UserHome: userHome}))
	b.onRelease(s.Close)
	for i := range 100 {
		b.append(s, session, store.UserMessage(fmt.Sprint("message ", i)))
	}
	head := must(s.Session(b.ctx, session)).HeadID

	spec, _ := agent.Preset("claude")
	spec.Driver = agent.DriverEcho
	r := runner.New(s, runner.Options{LookupAgent: func(string) (agent.Spec, error) { return spec, nil }})
	b.onRelease(func() error {
		r.Close()
		return nil
	})
	turn := runner.Params{Target: store.Target{SessionID: session}, Prompt: "hello"}
	must(r.Run(b.ctx, turn))
	return func() (took time.Duration) {
		turns := repeat(1, b.turn, func(int) {
			if mode == store.ResumeInjected {
				must(s.Rewind(b.ctx, store.RewindParams{SessionID: session, EntryID: head}))
			}
			took += timed(func() {
				if got := must(r.Run(b.ctx, turn)).ResumeMode; got != mode {
					check(fmt.Errorf("the turn was %s, not %s", got, mode))
				}
			})
		})
		return took / time.Duration(turns)
	}
}
