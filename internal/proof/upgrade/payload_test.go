//go:build unix

package upgrade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// The command that packs them is killed at its steps. The next one must finish, with no byte changed.
func TestReleasedPayloadsArePacked(t *testing.T) {
	t.Parallel()
	released := func(t *testing.T) *rig.Home { return homeFrom(t, fixtureDir+"/payloads-8.db.gz") }
	before := map[string]relation{"v_history": readAll(t, released(t).Database())["v_history"]}
	list := rig.Op{Args: []string{"ls"}}
	for _, n := range rig.Sample(rig.Distinct(released(t).Steps(list)), 3) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h := released(t)
			_, err := h.KillAt(n).Run(list)
			require.ErrorIs(t, err, rig.ErrNoAnswer)
			requireUpgrades(t, h, before)

			db := connect(t, h.Database())
			defer db.Close()
			var unpacked int
			require.NoError(t, db.Get(&unpacked, `SELECT count(*) + (SELECT count(*) FROM payload_packing) FROM entries WHERE instr(payload, 'quinces')`))
			require.Zero(t, unpacked)
		})
	}
}
