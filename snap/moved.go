package snap

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// movedPath is where a rollback puts a file that it does not copy, and which so exists nowhere else.
func (o *objects) movedPath(e entry) string { return o.path("moved", fmt.Sprintf("%x", e.key)) }

func (o *objects) onStoreDevice(st *unix.Stat_t) bool {
	var own unix.Stat_t
	err := o.backup.Steady(func() error { return unix.Stat(o.dir, &own) })
	return err == nil && own.Dev == st.Dev
}

// moveIn takes a step's file into the store. While a call is open, which may
// delete the store, the file keeps its old name until that call's backup has it.
func (o *objects) moveIn(st *step, dir int, name string) error {
	path := o.movedPath(st.before)
	if o.backup.Exists() {
		err := o.backup.Save(path, func() error { return o.linkIn(dir, name, path) })
		if err == nil {
			err = st.unchanged(dir, name)
		}
		if err == nil {
			return unix.Unlinkat(dir, name, 0)
		}
		// The kernel refuses a link to another user's file, which can then only be renamed.
		if err := o.remove(path); err != nil {
			return err
		}
	}
	err := o.backup.Retry(func() error {
		if err := os.MkdirAll(o.path("moved"), 0o700); err != nil {
			return err
		}
		return unix.Renameat(dir, name, unix.AT_FDCWD, path)
	})
	if err != nil {
		return err
	}
	// A rename does nothing if a killed rollback has left the file with both names.
	var left, moved unix.Stat_t
	if unix.Fstatat(dir, name, &left, unix.AT_SYMLINK_NOFOLLOW) == nil && unix.Lstat(path, &moved) == nil && left.Ino == moved.Ino {
		return unix.Unlinkat(dir, name, 0)
	}
	return nil
}

func (o *objects) linkIn(dir int, name, path string) error {
	if err := os.MkdirAll(o.path("moved"), 0o700); err != nil {
		return err
	}
	if err := ignoreMissing(os.Remove(path)); err != nil {
		return err
	}
	return unix.Linkat(dir, name, unix.AT_FDCWD, path, 0)
}

// moveOut puts a step's file back from the store.
func (o *objects) moveOut(st *step, dir int, name string) error {
	path := o.movedPath(st.after)
	err := o.backup.Retry(func() error { return unix.Renameat(unix.AT_FDCWD, path, dir, name) })
	if err != nil {
		return err
	}
	return o.remove(path)
}
