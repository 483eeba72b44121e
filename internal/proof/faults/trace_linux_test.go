//go:build e2e

package faults

import (
	"bufio"
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// call is a system call that succeeded. Its start and end are lines of the trace, so they order calls across threads.
type call struct {
	name, file string // file is its first descriptor's
	texts      []string
	start, end int
}

func (c call) data() string { return strings.Join(c.texts, "") }

// traced runs fn with the home's processes under strace, and returns the calls of the last, in the order that they ended.
func traced(t *testing.T, h *rig.Home, fn func()) []call {
	trace := filepath.Join(h.User, "trace")
	h.Under = []string{"strace", "-f", "--seccomp-bpf", "-qq", "-y", "-xx", "-s", "131072", "-o", trace,
		"-e", "trace=write,pwrite64,fsync,fdatasync,ftruncate,?unlink,unlinkat,?renameat,renameat2,mkdirat"}
	fn()
	h.Under = nil
	return readTrace(t, trace)
}

var (
	// With -xx, every byte of a text or a descriptor's path is in hexadecimal.
	descPath  = regexp.MustCompile(`<(\\x[^>]*)>`)
	succeeded = regexp.MustCompile(`\) += \d+$`)
)

func readTrace(t *testing.T, path string) (calls []call) {
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	unhex := func(s string) string {
		decoded, err := hex.DecodeString(strings.ReplaceAll(s, `\x`, ""))
		require.NoError(t, err)
		return string(decoded)
	}
	unfinished := map[string]call{} // by thread
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, 1<<20)
	for n := 1; lines.Scan(); n++ {
		thread, line, _ := strings.Cut(lines.Text(), " ")
		line = strings.TrimSpace(line)
		c := unfinished[thread]
		if !strings.HasPrefix(line, "<...") {
			c = call{start: n}
			c.name, _, _ = strings.Cut(line, "(")
			if m := descPath.FindStringSubmatch(line[:min(len(line), 2048)]); m != nil {
				c.file = unhex(m[1])
			}
			for i, part := range strings.Split(line, `"`) {
				if i%2 == 1 {
					c.texts = append(c.texts, unhex(part))
				}
			}
		}
		c.end = n
		if strings.HasSuffix(line, "<unfinished ...>") {
			unfinished[thread] = c
		} else if succeeded.MatchString(line[max(0, len(line)-60):]) {
			calls = append(calls, c)
		}
	}
	require.NoError(t, lines.Err())
	return calls
}
