package store

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/failpoint"
)

// Four processes claim at once, and each is killed at some step of a write.
// Each newcomer's clock is later, so it also takes over the claims of the living.
func TestKilledClaimersLoseNoFireAndAcknowledgeNoneTwice(t *testing.T) {
	if home := os.Getenv("STEMMA_TEST_CLAIMER_HOME"); home != "" {
		claimUntilKilled(t, home, must(strconv.Atoi(os.Getenv("STEMMA_TEST_CLAIMER")))(t))
		return
	}
	const tasks, atOnce, rounds = 200, 4, 4
	f := newFiring(t)
	for range tasks {
		f.task(AddCronTaskParams{Once: true, FirePolicy: FirePolicy{MaxAttempts: maxAttempts}})
	}
	outputs := make([]string, atOnce*rounds+1)
	run := func(n int) error {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{"STEMMA_TEST_CLAIMER_HOME=" + f.Home(), fmt.Sprint("STEMMA_TEST_CLAIMER=", n)}
		out, err := cmd.Output()
		outputs[n] = string(out)
		return err
	}
	var hosts sync.WaitGroup
	for host := range atOnce {
		hosts.Go(func() {
			for round := range rounds {
				n := 1 + round*atOnce + host
				assert.Error(t, run(n))
				assert.True(t, strings.HasSuffix(outputs[n], "killed\n"), outputs[n])
			}
		})
	}
	hosts.Wait()
	require.NoError(t, run(0), outputs[0])

	lines := map[string]int{}
	for line := range strings.Lines(strings.Join(outputs, "")) {
		lines[strings.TrimSpace(line)]++
	}
	done := queryRows(t, f.Store, `SELECT key FROM v_cron_fires WHERE state = 'done'`)
	require.Len(t, done, tasks)
	for _, row := range done {
		assert.Positive(t, lines[fmt.Sprint("delivered ", row[0])])
		assert.LessOrEqual(t, lines[fmt.Sprint("acknowledged ", row[0])], 1)
	}
	assert.Equal(t, tasks, countRows(t, f.Store, `v_events WHERE kind = 'fire_ended'`))
	assert.Positive(t, countRows(t, f.Store, `v_cron_fires WHERE attempts > 1`), "some claims must have been cut short")
}

// claimUntilKilled is the nth process. Number 0 comes last, and is left to finish.
func claimUntilKilled(t *testing.T, home string, n int) {
	now := newClock().Now().Add(time.Duration(n) * 2 * time.Hour)
	if n == 0 {
		now = now.Add(5 * 24 * time.Hour)
	}
	s := openAt(t, home, Options{SyncNormal: true, Now: func() time.Time { return now }})
	if steps := 20 + rand.New(rand.NewPCG(uint64(n), 1)).IntN(80); n > 0 {
		failpoint.Set(func(step string) error {
			// Half die inside a write, and half just after its commit.
			steps--
			if steps <= 0 && (n%2 == 0 || step == failpoint.Committed) {
				fmt.Println("killed")
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Kill()
				select {}
			}
			return nil
		})
	}
	for {
		fires := must(s.ClaimFires(t.Context(), ClaimFiresParams{Limit: 3}))(t)
		if len(fires) == 0 {
			return
		}
		for _, fire := range fires {
			fmt.Println("delivered", fire.Key)
			if _, err := s.AckFire(t.Context(), AckFireParams{Token: fire.Token}); err != nil {
				require.ErrorIs(t, err, ErrLeaseLost)
				continue
			}
			fmt.Println("acknowledged", fire.Key)
		}
	}
}
