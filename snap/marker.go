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

// create makes a window's marker and locks it. The marker must be dropped even after an error.
func (m markers) create(id uint64, detached bool) (*flock.Flock, error) {
	marker := newFlock(m.path(id))
	if detached {
		marker = newFlock(m.path(id) + detachedSuffix)
	}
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
	if err != nil {
		_, err = os.Lstat(m.path(id) + detachedSuffix)
	}
	return err == nil
}

// attach turns a detached window's marker into a locked one, or returns nil if
// it has none. The store's lock keeps others from finding it unlocked meanwhile.
func (m markers) attach(id uint64) (*flock.Flock, error) {
	err := os.Rename(m.path(id)+detachedSuffix, m.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	marker := m.existing(id)
	return marker, marker.Lock()
}

// list returns the windows that have a marker, but for the detached.
func (m markers) list() ([]uint64, error) {
	ids, _, err := m.listAll()
	return ids, err
}

// listAll also returns the detached windows that are open.
func (m markers) listAll() (ids, detached []uint64, err error) {
	entries, err := os.ReadDir(m.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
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

// existing returns the lock on a marker, and never creates the file.
func (m markers) existing(id uint64) *flock.Flock {
	return flock.New(m.path(id), flock.SetFlag(os.O_RDONLY|unix.O_NOFOLLOW))
}

func (m markers) drop(marker *flock.Flock) {
	_ = unix.Rename(marker.Path(), m.objects.path(spareMarker)) // recovery removes one that is left
	_ = marker.Unlock()
}
