// Package faulty is a disk for tests, which fails where it is told to.
package faulty

import (
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
)

// A Disk counts writes and syncs together. It does not really sync.
type Disk struct{ left atomic.Int64 }

// FailAt makes the nth operation from now fail, once. 0 mends the disk.
func (d *Disk) FailAt(n int) { d.left.Store(int64(n)) }

// Failed reports whether the operation given to FailAt was reached.
func (d *Disk) Failed() bool { return d.left.Load() <= 0 }

// Write fails as a full disk does, after half of the bytes.
func (d *Disk) Write(f *os.File, p []byte) (int, error) {
	if d.left.Add(-1) != 0 {
		return f.Write(p)
	}
	n, _ := f.Write(p[:len(p)/2])
	return n, &fs.PathError{Op: "write", Path: f.Name(), Err: syscall.ENOSPC}
}

// Sync fails with an input/output error.
func (d *Disk) Sync(f *os.File) error {
	if d.left.Add(-1) != 0 {
		return nil
	}
	return &fs.PathError{Op: "sync", Path: f.Name(), Err: syscall.EIO}
}
