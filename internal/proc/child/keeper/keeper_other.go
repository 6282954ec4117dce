//go:build !linux

package keeper

import (
	"os"
	"syscall"
	"time"
)

// Self names the running program.
func Self() (string, error) { return os.Executable() }

// adopt gives the server a process group. These systems hand orphans to init,
// so the group is all of the tree that can be found again.
func adopt() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// awaitOrphans waits for the members of the group, which are not children.
func awaitOrphans(server int) {
	for syscall.Kill(-server, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

func signalTree(server int, sig syscall.Signal) { _ = syscall.Kill(-server, sig) }
