package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The bytes of audit/lock. Whoever needs both of the first two takes headByte first.
const (
	appendByte  = 0
	headByte    = 2
	firstWriter = 4 // a writer holds the byte at its own number for as long as it lives
)

// A lockFile takes locks that belong to the open file and not to the process,
// so two of them exclude each other within one process too.
type lockFile struct {
	*os.File
	fd uintptr
}

func openLock(dir string, flag int) (*lockFile, error) {
	f, err := os.OpenFile(filepath.Join(dir, "lock"), flag|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	return &lockFile{f, f.Fd()}, nil
}

// lockFolder holds one byte until Close. create is os.O_CREATE, or 0.
func lockFolder(dir string, at uint64, create int) (*lockFile, error) {
	f, err := openLock(dir, os.O_RDWR|create)
	if err != nil {
		return nil, err
	}
	if err := f.lock(at); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *lockFile) control(command int, kind int16, at uint64) (int16, error) {
	for {
		request := unix.Flock_t{Type: kind, Start: int64(at), Len: 1}
		switch err := unix.FcntlFlock(f.fd, command, &request); err {
		case nil:
			return request.Type, nil
		case unix.EINTR:
		default:
			return 0, &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
		}
	}
}

func (f *lockFile) lock(at uint64) error {
	_, err := f.control(setLockWait, unix.F_WRLCK, at)
	return err
}

func (f *lockFile) unlock(at uint64) {
	_, _ = f.control(setLockWait, unix.F_UNLCK, at) // fails only on a closed file, which holds nothing
}

// alive reports whether some other open file holds the writer's byte.
func (f *lockFile) alive(writer uint64) bool {
	if f == nil || writer < firstWriter {
		return false
	}
	kind, err := f.control(getLock, unix.F_WRLCK, writer)
	return err == nil && kind != unix.F_UNLCK
}

// current reports whether f is still the file that other processes would open.
func (f *lockFile) current() bool {
	mine, err1 := f.Stat()
	theirs, err2 := os.Stat(f.Name())
	return err1 == nil && err2 == nil && os.SameFile(mine, theirs)
}
