// Package stamp tells, in one system call, that a file is as it was last read.
package stamp

import (
	"io/fs"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Racy reports whether a file that was read at some time could be edited again
// and keep its change time. Both are in nanoseconds since 1970.
func Racy(ctime, read int64) bool {
	tick := 100 * time.Millisecond // the kernel's clock ticks every 10 ms at most, but may lag on a busy host
	if ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second // the coarsest file times are FAT's two seconds
	}
	return ctime > read-int64(tick)
}

type metadata struct {
	inode        uint64
	size         int64
	mtime, ctime int64
}

// A Proof is the metadata of a file that has been read. It is empty while an
// edit could yet fall in the same clock tick as the last one, and so not show.
type Proof struct{ settled atomic.Pointer[metadata] }

// Check calls read, unless the file has surely not changed since read last succeeded.
func (p *Proof) Check(path string, read func() error) error {
	// The time and the metadata come first, so they are never newer than what is read.
	now := time.Now()
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	current := metadata{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
	if settled := p.settled.Load(); settled != nil && *settled == current {
		return nil
	}
	p.settled.Store(nil)
	err := read()
	if err == nil && !Racy(current.ctime, now.UnixNano()) {
		p.settled.Store(new(current))
	}
	return err
}
