package durable

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Level says how much of a replacement is on disk when it returns.
type Level int

const (
	// SyncAll makes the new content outlast a power cut.
	SyncAll Level = iota
	// SyncContent leaves the folder unsynced, so a power cut can bring the old
	// content back, whole.
	SyncContent
	// SyncNone is for a file that is worth less than a sync. A power cut can leave it torn.
	SyncNone
)

// A File is replaced whole, by a rename, so a reader takes no lock and a writer
// may be killed at any instant. Its folder must exist.
type File struct {
	Path string
	// Perm is the new file's mode before the umask, 0600 by default.
	Perm fs.FileMode
	// KeepPerm gives the new file the permissions of the one that it replaces, if any.
	KeepPerm bool
	// Temp is where the content is written first, by default under a random name
	// beside Path. Writers that hold a lock give a fixed name on the same file
	// system, so that what killed writers leave behind cannot pile up.
	Temp string
	Sync Level
	// Disk is the real one by default.
	Disk Disk
}

// Replace gives the file this content.
func (f File) Replace(data []byte) error {
	return f.ReplaceWith(func(out *os.File) error {
		_, err := f.disk().Write(out, data)
		return err
	})
}

// ReplaceWith lets fill write the new file, and set its owner or mode. If fill
// fails, the old file stays.
func (f File) ReplaceWith(fill func(*os.File) error) error {
	out, err := f.createTemp()
	if err != nil {
		return err
	}
	err = errors.Join(f.write(out, fill), out.Close())
	if err == nil {
		err = os.Rename(out.Name(), f.Path)
	}
	if err != nil {
		_ = os.Remove(out.Name()) // the first error is the cause
		return err
	}
	if f.Sync != SyncAll {
		return nil
	}
	return SyncFolders(f.disk(), filepath.Dir(f.Path))
}

func (f File) disk() Disk { return cmp.Or[Disk](f.Disk, OS{}) }

// createTemp always makes a new file, so it never writes through a link.
func (f File) createTemp() (*os.File, error) {
	name := cmp.Or(f.Temp, filepath.Join(filepath.Dir(f.Path), "."+filepath.Base(f.Path)+"."+rand.Text()[:12]))
	if err := unix.Unlink(name); err != nil && err != unix.ENOENT {
		return nil, &fs.PathError{Op: "remove", Path: name, Err: err}
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(f.Perm, 0o600))
}

func (f File) write(out *os.File, fill func(*os.File) error) error {
	if f.KeepPerm {
		if old, err := os.Stat(f.Path); err == nil {
			if err := out.Chmod(old.Mode().Perm()); err != nil {
				return err
			}
		}
	}
	if err := fill(out); err != nil || f.Sync == SyncNone {
		return err
	}
	return f.disk().Sync(out)
}

// Replace is File.Replace for a private file whose writers hold a lock. It makes
// the folder if need be, and leaves syncing it to the caller.
func Replace(d Disk, path string, data []byte) error {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return File{Path: path, Temp: filepath.Join(dir, "."+name+".new"), Sync: SyncContent, Disk: d}.Replace(data)
}
