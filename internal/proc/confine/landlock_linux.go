package confine

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	readAccess   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	deviceAccess = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// fileAccess is all that a rule on something other than a folder may hold.
	fileAccess = deviceAccess | unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

func (r Right) access() uint64 {
	switch r {
	case List:
		return unix.LANDLOCK_ACCESS_FS_READ_DIR
	case Device:
		return deviceAccess
	case Write:
		return ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	}
	return readAccess
}

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// handled is everything that this version of Landlock can forbid.
func handled(abi int, network bool) (a unix.LandlockRulesetAttr) {
	for _, added := range []struct {
		abi             int
		fs, net, scoped uint64
	}{
		{abi: 1, fs: unix.LANDLOCK_ACCESS_FS_REFER - 1},
		{abi: 2, fs: unix.LANDLOCK_ACCESS_FS_REFER},
		{abi: ABITruncate, fs: unix.LANDLOCK_ACCESS_FS_TRUNCATE},
		{abi: 4, net: unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP},
		{abi: 5, fs: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV},
		{abi: ABISignals, scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET},
		{abi: ABISockets, fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX},
		{abi: 10, net: unix.LANDLOCK_ACCESS_NET_BIND_UDP | unix.LANDLOCK_ACCESS_NET_CONNECT_SEND_UDP},
	} {
		if abi >= added.abi {
			a.Handled_access_fs |= added.fs
			a.Handled_access_net |= added.net
			a.Scoped |= added.scoped
		}
	}
	if network {
		a.Handled_access_net = 0
	}
	return a
}

// landlock applies all rights as one ruleset: a second would forbid moves
// between folders, whatever the first allowed.
func (p *Plan) landlock() error {
	abi := landlockABI()
	if abi == 0 {
		return nil
	}
	attr := handled(abi, p.Network)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	if term.IsTerminal(unix.Stderr) {
		p.Rights[Device] = append(p.Rights[Device], "/proc/self/fd/2") // scripts open it as /dev/stderr
	}
	for right, paths := range p.Rights {
		for _, path := range paths {
			if err := allow(ruleset, path, right.access()&attr.Handled_access_fs); err != nil && !unreachable(err) {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allow(ruleset uintptr, path string, access uint64) error {
	f, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() {
		access &= fileAccess
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(f.Fd())}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
