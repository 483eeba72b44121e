//go:build unix

package faults

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
)

// Run by root, the commands go between root and another user. Run by anyone else, they are all that user's.
func TestRootLeavesAHomeToItsOwner(t *testing.T) {
	t.Parallel()
	root, u := rig.NewScene(t).Take(t)
	owner := unprivileged(t, root)
	require.NoError(t, u.Do(root.Run, u.State.Backup()))
	for backup := range u.Backups {
		for _, lost := range []bool{false, true} {
			if lost {
				require.NoError(t, os.Remove(root.Database()))
				require.NoError(t, os.Remove(root.Database()+".lock"))
			}
			_, err := root.Run(rig.Op{Args: []string{"restore", backup}})
			require.NoError(t, err)
			for _, op := range []rig.Op{u.State.Append("u-full", "after", 1), u.State.Backup(), {Args: []string{"restore", backup}}} {
				_, err = owner.Run(op)
				require.NoError(t, err, op.Args)
			}
		}
	}
}
