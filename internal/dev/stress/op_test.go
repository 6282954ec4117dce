//go:build stress && linux

package stress

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

type verb string

const (
	creates verb = "create"
	opens   verb = "open" // for writing, a file that exists
	writes  verb = "write"
	syncs   verb = "sync"
	alters  verb = "alter" // in a way that needs no room: renames, removes, truncates, sets a mode or a time
)

// An op is a system call that is about to change a file.
type op struct {
	verb     verb
	path     string
	byServer bool
}

func (o op) String() string { return string(o.verb) + " " + o.path }

func (o op) under(dir string) bool { return strings.HasPrefix(o.path+"/", dir+"/") }

// A notice is the kernel's struct seccomp_notif.
type notice struct {
	id        uint64
	thread, _ uint32
	call, _   uint32
	_         uint64
	args      [6]uint64
}

// A verdict is the kernel's struct seccomp_notif_resp.
type verdict struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

func ioctl[T notice | verdict](fd int, request uintptr, arg *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// answer fails the call with errno, or lets it go ahead if that is 0.
func (n *notice) answer(listener int, errno unix.Errno) {
	v := verdict{id: n.id, errno: -int32(errno)}
	if errno == 0 {
		v.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &v) // the caller may have been killed
}

// op describes the call. Its path is not absolute if it is on a pipe or a socket, or if the caller has gone.
func (n *notice) op() op {
	switch n.call {
	case unix.SYS_WRITE, unix.SYS_PWRITE64:
		return op{verb: writes, path: n.file(0)}
	case unix.SYS_FSYNC, unix.SYS_FDATASYNC:
		return op{verb: syncs, path: n.file(0)}
	case unix.SYS_FTRUNCATE, unix.SYS_FCHMOD:
		return op{verb: alters, path: n.file(0)}
	case unix.SYS_SYMLINKAT:
		return op{verb: creates, path: n.name(1)}
	case unix.SYS_OPENAT, unix.SYS_MKDIRAT:
		path := n.name(0)
		if _, err := os.Lstat(path); err != nil {
			return op{verb: creates, path: path}
		} else if n.call == unix.SYS_MKDIRAT || n.args[2]&unix.O_ACCMODE == unix.O_RDONLY {
			return op{}
		}
		return op{verb: opens, path: path}
	}
	return op{verb: alters, path: n.name(0)}
}

// writeHalf stores the first half of a write in its caller's place. grit's plain writes all go at a file's end.
func (n *notice) writeHalf() error {
	half, err := n.memory(1, n.args[2]/2)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.args[0])), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	offset, err := f.Seek(0, io.SeekEnd)
	if n.call == unix.SYS_PWRITE64 {
		offset = int64(n.args[3])
	}
	if err == nil {
		_, err = f.WriteAt(half, offset)
	}
	return err
}

// memory reads up to size bytes from the address in an argument.
func (n *notice) memory(arg int, size uint64) ([]byte, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.thread))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	buf := make([]byte, size)
	got, err := memory.ReadAt(buf, int64(n.args[arg]))
	return buf[:got], err
}

// file returns the path of the descriptor in an argument.
func (n *notice) file(arg int) string {
	link := fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.args[arg]))
	if int32(n.args[arg]) == unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/cwd", n.thread)
	}
	path, _ := os.Readlink(link)
	return path
}

// name returns the path given by a folder's descriptor in an argument, and a string in the next.
func (n *notice) name(arg int) string {
	buf, _ := n.memory(arg+1, 1024) // short at the end of a mapping
	name := unix.ByteSliceToString(buf)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(n.file(arg), name)
}
