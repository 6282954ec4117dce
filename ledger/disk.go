package ledger

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A disk makes every write and sync, so that a test can fail each in turn.
type disk interface {
	write(f *os.File, p []byte) (int, error)
	sync(f *os.File) error
}

type realDisk struct{}

func (realDisk) write(f *os.File, p []byte) (int, error) { return f.Write(p) }
func (realDisk) sync(f *os.File) error                   { return f.Sync() }

// replace writes a file atomically. The caller holds a lock, so one temporary
// name will do, and killed writers cannot pile them up.
func replace(d disk, path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temporary := filepath.Join(dir, "."+filepath.Base(path)+".new")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	if _, err = d.write(f, data); err == nil {
		err = d.sync(f)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func syncFolders(d disk, dirs ...string) error {
	for _, dir := range dirs {
		f, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(d.sync(f), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
