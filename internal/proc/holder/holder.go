// Package holder finds the processes that hold a file open for writing, or locked.
//
// Only Linux shows this in full. There the kernel says whether any process at
// all is writing a file that the caller owns, and /proc gives the names of the
// processes that the caller may inspect. Elsewhere the answer is [Use.Unknown].
package holder

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// A Process is one that holds a file. It is zero if it cannot be seen.
type Process struct {
	PID     int
	Name    string // chosen by the process itself, so it may hold any byte
	Stopped bool   // by a signal or a debugger
	CPU     uint64 // the time that it has run for, in clock ticks
}

// String names the process for a person.
func (p Process) String() string {
	switch {
	case p.PID <= 0:
		return "a process that grit cannot see"
	case p.Name == "":
		return fmt.Sprintf("process %d", p.PID)
	}
	return fmt.Sprintf("%s, process %d", p.Name, p.PID)
}

// A Use says whether a file is open for writing. It is zero if the file is not.
type Use struct {
	Open    bool
	Unknown bool // no writer was found, but one could be out of sight
	Process      // one of the writers
}

const readFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC

// RecordLock reports whether another process has an fcntl lock on any part of a
// file, as SQLite takes them. This works on every system, and across users.
func RecordLock(path string) (Process, bool) {
	fd, err := unix.Open(path, readFlags, 0)
	if err != nil {
		return Process{}, false
	}
	defer unix.Close(fd)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return Process{}, false
	}
	return describe(int(lock.Pid)), true
}
