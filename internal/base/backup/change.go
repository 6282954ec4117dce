package backup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Save runs write, which makes or replaces the file at path, until an open call's
// backup has the result. Otherwise a deletion would take the new file, and bring
// back the old. write makes any folder that it needs, and is bound as Steady's read is.
func (b *Backup) Save(path string, write func() error) error {
	return b.change(path, write, func(x *index, name string) error {
		if x.Copied && inStore(name) {
			return nil
		}
		return b.keepFile(x, name)
	})
}

// Remove runs remove, which takes away the file at path, so that no open call's backup
// brings it back. remove must succeed if the file is gone, and is bound as Steady's read is.
func (b *Backup) Remove(path string, remove func() error) error {
	return b.change(path, remove, func(_ *index, name string) error {
		delete(b.kept, name)
		return ignoreMissing(os.Remove(b.second(name)))
	})
}

// change runs do, and if a call is open, has mirror make the same change in the backup.
func (b *Backup) change(path string, do func() error, mirror func(x *index, name string) error) error {
	if quiet, err := b.quietly(do); quiet {
		return err
	}
	name, inside := b.nameOf(path)

	// Under the lock nobody puts the old file back, so the one that mirror finds is the new one.
	var doErr error
	err := b.locked(func(x *index) error {
		if len(x.Calls) == 0 || !inside {
			doErr = do()
			return nil
		}
		for range tries {
			if err := errors.Join(b.load(), b.restore(x, nil)); err != nil {
				return err
			}
			doErr = do()
			if raced(doErr) {
				continue
			}
			if doErr != nil {
				return nil
			}
			x.changed = true
			if err := mirror(x, name); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if doErr != nil {
			return nil
		}
		return errKeepsDeleting
	})
	if err != nil {
		return err
	}
	return doErr
}

// nameOf returns a path as it is from .grit/, if it is in there.
func (b *Backup) nameOf(path string) (name string, inside bool) {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return strings.CutPrefix(path, b.own+"/")
}
