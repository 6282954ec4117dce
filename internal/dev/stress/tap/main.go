//go:build stress && linux

// Tap becomes the command in its arguments, under a seccomp filter that makes
// each system call that could change a disk wait for a verdict. The descriptor
// on which verdicts are given is sent over the socket at descriptor 3.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const socket = 3

func main() {
	fmt.Fprintln(os.Stderr, "tap:", become(os.Args[1:]))
	os.Exit(1)
}

func filter() []unix.SockFilter {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAny   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K

		callAt, openFlagsAt = 0, 32
	)
	ask := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}
	program := []unix.SockFilter{{Code: load, K: callAt}}
	for _, call := range []uint32{
		unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FTRUNCATE, unix.SYS_FCHMOD,
		unix.SYS_MKDIRAT, unix.SYS_SYMLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT,
		unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT,
	} {
		program = append(program, unix.SockFilter{Code: ifEqual, K: call, Jf: 1}, ask)
	}
	return append(program,
		unix.SockFilter{Code: ifEqual, K: unix.SYS_OPENAT, Jf: 3},
		unix.SockFilter{Code: load, K: openFlagsAt},
		unix.SockFilter{Code: ifAny, K: unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT, Jf: 1}, ask,
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
}

func become(argv []string) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := filter()
	// Without the second flag, the runtime's own signals would make one call ask twice.
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	unix.CloseOnExec(socket)
	if err := unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(listener)), nil, 0); err != nil {
		_ = unix.Close(int(listener)) // or the report of this would wait for a verdict
		return err
	}
	return unix.Exec(path, argv, os.Environ())
}
