package cli

import (
	"time"

	"github.com/stemma-store/stemma/internal/home"
	"github.com/stemma-store/stemma/store"
)

// quietUpgradeBytes is the largest database whose upgrade is over too soon to be worth a word.
const quietUpgradeBytes = 32 << 20

// upgradeReporter writes a line to stderr for each step of an upgrade, and every two seconds within one.
func (a *app) upgradeReporter() func(store.UpgradeProgress) {
	var (
		step string
		told time.Time
	)
	return func(p store.UpgradeProgress) {
		if p.Step == step && time.Since(told) < 2*time.Second || home.FileSize(home.Dir(a.home).Database()) <= quietUpgradeBytes {
			return
		}
		if step == "" {
			a.notef("upgrading the store; it is safe to stop this, and the next start goes on with it")
		}
		step, told = p.Step, time.Now()
		if p.Total == 0 {
			a.notef("upgrade: %s", p.Step)
			return
		}
		a.notef("upgrade: %s, %d%%", p.Step, 100*p.Done/p.Total)
	}
}
