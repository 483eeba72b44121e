package main

import (
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const piPackage, piVersion = "@mariozechner/pi-coding-agent", "0.73.1"

//go:embed baseline_pi.mjs
var piScript string

// pi is the SessionManager of the pi coding agent, which keeps a tree in a JSONL file and does not sync it.
type pi struct{ module string }

func (b *bench) installPi() *pi {
	if b.piCache == "" {
		return nil
	}
	if _, err := exec.LookPath("npm"); err != nil {
		log.Print("leaving pi out: it needs Node and npm")
		return nil
	}
	dir := must(filepath.Abs(filepath.Join(b.piCache, "pi-"+piVersion)))
	module := filepath.Join(dir, "node_modules", piPackage, "dist", "core", "session-manager.js")
	if _, err := os.Stat(module); err != nil {
		log.Print("installing pi in ", dir)
		check(os.MkdirAll(dir, 0o755))
		output(exec.CommandContext(b.ctx, "npm", "install", "--prefix", dir, "--ignore-scripts", "--omit=optional", "--no-audit", piPackage+"@"+piVersion))
	}
	return &pi{module}
}

// withPi adds pi to the contenders, if it is installed. Each turn is a new
// process, which times one of the script's operations on a session file.
func (b *bench) withPi(contenders []contender, operation string, file func() string) []contender {
	p := b.shared.pi()
	if p == nil {
		return contenders
	}
	path, scratch := file(), b.newDir()
	return append(contenders, contender{"pi, no fsync", func() time.Duration {
		cmd := b.isolated("node", "--max-old-space-size=4096", "--input-type=module", "--eval", piScript, p.module, operation, path, scratch)
		var took time.Duration
		var entries int
		must(fmt.Sscan(output(cmd), &took, &entries))
		if entries == 0 {
			check(fmt.Errorf("pi found no entries in %s", path))
		}
		return took
	}})
}
