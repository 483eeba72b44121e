package sqlite

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNetworkMount(t *testing.T) {
	const mounts = `/dev/sda1 / ext4 rw 0 0
files:/home /home nfs4 rw 0 0
/dev/sdb1 /home/ana/local xfs rw 0 0
//files/team /mnt/team\040share cifs rw 0 0
/dev/sdc1 /vm ext4 rw 0 0
host /vm virtiofs rw 0 0
drvfs /mnt/c 9p rw 0 0
`
	for dir, want := range map[string]string{
		"/var/lib/stemma":         "",
		"/home/ana/.stemma":       "nfs4",
		"/homework":               "",
		"/home/ana/local/.stemma": "",
		"/mnt/team share/s":       "cifs",
		"/vm":                     "virtiofs",
		"/mnt/c/Users":            "9p",
	} {
		assert.Equal(t, want, networkMount(mounts, dir), dir)
	}
}
