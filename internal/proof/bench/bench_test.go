package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"stemma": func() { os.Exit(cli.Main()) }})
}

func TestEveryRowRuns(t *testing.T) {
	command, err := exec.LookPath("stemma")
	require.NoError(t, err)
	tiny := scale{long: 200, huge: 300, sessions: 100, forks: 10, rounds: 1, slowRounds: 1, turn: time.Microsecond}
	var table strings.Builder
	dir := t.TempDir()
	require.NoError(t, run(t.Context(), &table, options{scale: tiny, dir: dir, stemma: command}))

	lines := strings.Split(strings.TrimSpace(strings.TrimPrefix(table.String(), tableHead)), "\n")
	assert.Greater(t, len(lines), len(rows))
	for _, l := range lines {
		assert.Regexp(t, `^(\|[^|]+){3}\| [\d.,]+× (\|[^|]+){3}\|$`, l)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestUnknownRowIsRefused(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), nil, options{only: []string{"frok"}}), `no row "frok" (choose from append,`)
}

func TestRatiosAreJudgedTheRightWayRound(t *testing.T) {
	fast, slow := timing{"fast", 250 * time.Microsecond}, timing{"slow", 3 * time.Second}
	assert.Equal(t, `| a | 0.25 ms | slow: 3 s | 12,000× | ≥ 1,000 | ≥ 10,000 | goal met |
|  |  | fast: 0.25 ms | 1× |  |  |  |
| b | 0.333/s | fast: 4,000/s | 0.0000833× | ≥ 0.8 | ≥ 1.2 | **missed** |
| c | 3 s | fast: 0.25 ms | 12,000× | ≤ 20,000 | ≤ 2 | must met |
`, markdown(append(append(
		speedUps("a", duration, []timing{fast, slow, fast}, atLeast(1000, 10_000)),
		speedUps("b", rate, []timing{slow, fast}, atLeast(0.8, 1.2))...),
		slowDown("c", []timing{slow, fast}, atMost(20_000, 2)))))
}
