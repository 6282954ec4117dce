//go:build !linux

package confine

import (
	"os/exec"
	"runtime"
)

// Probe finds nothing to confine a process with.
func Probe(bool) Host {
	const why = "there is no sandbox on " + runtime.GOOS
	return Host{NoNamespaces: why, NoNetNamespace: why}
}

// Apply leaves cmd as it is.
func (*Plan) Apply(*exec.Cmd) {}
