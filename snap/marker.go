package snap

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// markers is the folder with a file for each window that is not closed yet. The
// window's process locks the file, so a marker that is free shows that it died.
type markers struct{ objects *objects }

// spareMarker serves as the marker of call after call, because a rename costs a fraction of a new inode.
const spareMarker = "spare"

// detachedSuffix ends the name of a marker that no process locks. An older grit
// cannot read an id from such a name, and so does not take the window for an orphan.
const detachedSuffix = ".detached"

func (m markers) dir() string { return m.objects.path("open") }

func (m markers) path(id uint64) string { return m.objects.path("open", formatID(id)) }

// makeDir creates the store too.
func (m markers) makeDir() error {
	err := os.MkdirAll(m.dir(), 0o700)
	if err != nil {
		err = m.objects.backup.Retry(func() error { return os.MkdirAll(m.dir(), 0o700) })
	}
	return err
}

// create makes a window's marker and locks it. The marker must be dropped even after an error.
func (m markers) create(id uint64, detached bool) (*flock.Flock, error) {
	marker := newFlock(m.path(id))
	if detached {
		marker = newFlock(m.path(id) + detachedSuffix)
	}
	_ = unix.Rename(m.objects.path(spareMarker), marker.Path()) // failing that, claim makes a file
	return marker, m.objects.attempt("create", func() error {
		return m.objects.backup.Save(marker.Path(), func() error { return m.claim(marker) })
	})
}

// claim locks a marker, and makes its file if need be. It never waits: a marker
// that came back after a deletion can be another name of this very file, and
// whoever has locked that may need the store's lock in order to let go.
func (m markers) claim(marker *flock.Flock) error {
	_ = marker.Unlock() // the file of an earlier run may have lost its name
	locked, err := marker.TryLock()
	switch {
	case locked:
		return nil
	case err == nil:
		err = os.Remove(marker.Path())
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(m.dir(), 0o700)
	}
	if err != nil {
		return err
	}
	return marker.Lock()
}

// replaceLost makes an unlocked marker for a window whose own was lost in a power cut.
func (m markers) replaceLost(id uint64) error {
	var exists bool
	err := m.objects.backup.Steady(func() error {
		exists = m.exists(id)
		return nil
	})
	if exists || err != nil {
		return err
	}
	return m.objects.backup.Retry(func() error {
		if err := os.MkdirAll(m.dir(), 0o700); err != nil {
			return err
		}
		return os.WriteFile(m.path(id), nil, 0o600)
	})
}

func (m markers) exists(id uint64) bool {
	_, err := os.Lstat(m.path(id))
	if err != nil {
		_, err = os.Lstat(m.path(id) + detachedSuffix)
	}
	return err == nil
}

// attach turns a detached window's marker into a locked one, or returns nil if
// it has none. The store's lock keeps others from finding it unlocked meanwhile.
func (m markers) attach(id uint64) (*flock.Flock, error) {
	found, err := m.undetach(id)
	if !found || err != nil {
		return nil, err
	}
	marker := newFlock(m.path(id))
	return marker, m.objects.backup.Retry(func() error { return m.claim(marker) })
}

// undetach gives a detached window's marker the name of any other, if it has one.
func (m markers) undetach(id uint64) (found bool, _ error) {
	from := m.path(id) + detachedSuffix
	err := m.objects.backup.Remove(from, func() error {
		err := renameAway(from, m.path(id))
		found = found || err == nil
		return ignoreMissing(err)
	})
	return found, err
}

// renameAway is a rename that also frees the old name if the new is one of the same file, as it can be after a deletion.
func renameAway(from, to string) error {
	if err := unix.Rename(from, to); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	_ = unix.Unlink(from) // most often it is gone
	return nil
}

// list returns the windows that have a marker, but for the detached.
func (m markers) list() ([]uint64, error) {
	ids, _, err := m.listAll()
	return ids, err
}

// listAll also returns the detached windows that are open.
func (m markers) listAll() (ids, detached []uint64, err error) {
	var entries []os.DirEntry
	err = m.objects.backup.Steady(func() (err error) {
		entries, err = os.ReadDir(m.dir())
		return ignoreMissing(err)
	})
	if err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		name, isDetached := strings.CutSuffix(e.Name(), detachedSuffix)
		if id, err := parseID(name); err == nil && isDetached {
			detached = append(detached, id)
		} else if err == nil {
			ids = append(ids, id)
		}
	}
	return ids, detached, nil
}

// tryLock locks a marker if it is free, and never creates the file. It returns nil for one that is gone.
func (m markers) tryLock(id uint64) (*flock.Flock, error) {
	marker := flock.New(m.path(id), flock.SetFlag(os.O_RDONLY|unix.O_NOFOLLOW))
	err := m.objects.backup.Steady(func() error {
		if _, err := marker.TryLock(); err != nil {
			return err
		}
		_, err := os.Lstat(marker.Path()) // its holder needs no lock to drop it
		return err
	})
	if err != nil {
		_ = marker.Unlock()
		return nil, ignoreMissing(err)
	}
	return marker, nil
}

func (m markers) drop(marker *flock.Flock) {
	// Recovery removes one that is left.
	_ = m.objects.backup.Remove(marker.Path(), func() error {
		return ignoreMissing(renameAway(marker.Path(), m.objects.path(spareMarker)))
	})
	_ = marker.Unlock()
}
