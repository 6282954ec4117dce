package hook

import "syscall"

// ownGroup also has the kernel end the hook if grit is killed, since its time-out dies with grit.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
