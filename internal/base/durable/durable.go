// Package durable replaces files so that a crash leaves either the old content
// or the new.
package durable

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Disk makes every write and sync, so that a test can fail each in turn.
type Disk interface {
	Write(f *os.File, p []byte) (int, error)
	Sync(f *os.File) error
}

// OS is the real Disk.
type OS struct{}

func (OS) Write(f *os.File, p []byte) (int, error) { return f.Write(p) }
func (OS) Sync(f *os.File) error                   { return f.Sync() }

// SyncFolders makes the names in each folder outlast a power cut.
func SyncFolders(d Disk, dirs ...string) error {
	for _, dir := range dirs {
		f, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(d.Sync(f), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Lock waits for the lock file at path, creating it and its folder if need be.
// The lock ends when the result is closed, or with the process.
func Lock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, f.Close())
	}
	return f, nil
}
