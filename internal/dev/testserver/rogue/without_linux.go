package main

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// without gives up a feature for this process and its descendants, by a seccomp
// filter, as container runtimes do, and then becomes argv.
func without(feature string, argv []string) error {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAny   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K

		callAt, flagsAt = 0, 16
	)
	refuse := func(call uint32, errno unix.Errno) []unix.SockFilter {
		return []unix.SockFilter{{Code: load, K: callAt}, {Code: ifEqual, K: call, Jf: 1}, {Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
	}
	filter := append(map[string][]unix.SockFilter{
		"landlock": refuse(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS),
		"mounts":   refuse(unix.SYS_MOUNT, unix.EACCES), // a namespace with no rights in it, as under AppArmor
		"syncs":    append(refuse(unix.SYS_FSYNC, unix.EIO), refuse(unix.SYS_FDATASYNC, unix.EIO)...),
		"namespaces": {
			{Code: load, K: callAt}, {Code: ifEqual, K: unix.SYS_CLONE, Jf: 3},
			{Code: load, K: flagsAt}, {Code: ifAny, K: unix.CLONE_NEWUSER, Jf: 1},
			{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		},
	}[feature], unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})

	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return syscall.Exec(path, argv, os.Environ())
}
