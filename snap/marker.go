package snap

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// markers is the folder with a file for each window that is not closed yet. The
// window's process locks the file, so a marker that is free shows that it died.
type markers struct{ objects *objects }

// spareMarker serves as the marker of call after call, because a rename costs a fraction of a new inode.
const spareMarker = "spare"

func (m markers) dir() string { return m.objects.path("open") }

func (m markers) path(id uint64) string { return m.objects.path("open", formatID(id)) }

// create makes a window's marker and locks it. The marker must be dropped even after an error.
func (m markers) create(id uint64) (*flock.Flock, error) {
	marker := newFlock(m.path(id))
	_ = unix.Rename(m.objects.path(spareMarker), marker.Path()) // failing that, Lock makes a file
	return marker, m.objects.attempt("create", marker.Lock)
}

// replaceLost makes an unlocked marker for a window whose own was lost in a power cut.
func (m markers) replaceLost(id uint64) error {
	if m.exists(id) {
		return nil
	}
	if err := os.MkdirAll(m.dir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(m.path(id), nil, 0o600)
}

func (m markers) exists(id uint64) bool {
	_, err := os.Lstat(m.path(id))
	return err == nil
}

// list returns the windows that have a marker.
func (m markers) list() (ids []uint64, err error) {
	entries, err := os.ReadDir(m.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if id, err := parseID(e.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// existing returns the lock on a marker, and never creates the file.
func (m markers) existing(id uint64) *flock.Flock {
	return flock.New(m.path(id), flock.SetFlag(os.O_RDONLY|unix.O_NOFOLLOW))
}

func (m markers) drop(marker *flock.Flock) {
	_ = unix.Rename(marker.Path(), m.objects.path(spareMarker)) // recovery removes one that is left
	_ = marker.Unlock()
}
