package sqlite

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var networkTypes = []string{"nfs", "nfs4", "cifs", "smb3", "smbfs", "9p", "virtiofs", "fuse.virtiofs", "fuse.sshfs", "fuse.grpcfuse", "fakeowner", "vboxsf", "ceph", "afs"}

// NetworkFilesystem returns the type of the file system that holds dir, if it
// is one on which WAL's shared memory is not coherent. It goes by the mount
// table, as statfs reports virtiofs only as FUSE.
func NetworkFilesystem(dir string) string {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return ""
	}
	mounts, _ := os.ReadFile("/proc/self/mounts") // with no /proc there is nothing to go by
	return networkMount(string(mounts), resolved)
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func networkMount(mounts, dir string) string {
	var kind string
	longest := -1
	for line := range strings.Lines(mounts) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		// Of two mounts on one directory, the later hides the earlier.
		point := strings.TrimSuffix(mountEscapes.Replace(fields[1]), "/")
		if len(point) >= longest && strings.HasPrefix(dir+"/", point+"/") {
			longest, kind = len(point), fields[2]
		}
	}
	if slices.Contains(networkTypes, kind) {
		return kind
	}
	return ""
}
