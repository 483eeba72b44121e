package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in a release build.
var release string

func version() string {
	built := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		built = cmp.Or(info.Main.Version, built) // from the tag or commit that was checked out
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(release, built), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
