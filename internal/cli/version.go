package cli

import "runtime/debug"

// release is set by the linker.
var release string

// version falls back on what `go install` and `go build` record.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
