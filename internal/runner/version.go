package runner

import (
	"cmp"
	"runtime/debug"
)

// version is set by the Makefile, through the linker.
var version string

// Version is the version of this build.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "(devel)" {
		return cmp.Or(version, "devel")
	}
	return cmp.Or(version, info.Main.Version, "devel")
}
