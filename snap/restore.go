package snap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A restorer carries out the steps of a rollback on the work tree.
type restorer struct {
	tree     *workTree
	objects  *objects
	progress *progress
}

// modeOnly reports whether c needs no more than a chmod.
func (c change) modeOnly() bool {
	return c.before.isDir() && c.after.isDir() || c.before.kind == file && c.after.kind == file && c.before.key == c.after.key
}

// writes reports whether c needs content from the store.
func (c change) writes() bool { return c.after.stored() && !c.modeOnly() }

// clears reports whether what is there must go first, and cannot simply be renamed over.
func (c change) clears() bool {
	return c.before.kind != absent && (c.after.kind == absent || c.before.opaque() || c.before.isDir() != c.after.isDir())
}

// apply carries out steps, which are in order. Every new file is written in full
// before anything is replaced, so a full disk stops it while nothing has changed.
func (re *restorer) apply(r *record, steps []*step) error {
	backward := slices.Clone(steps)
	slices.Reverse(backward)
	if err := re.each(steps, func(st *step) bool { return st.before.isDir() && st.before.mode&0o700 != 0o700 }, unlockFolder); err != nil {
		return err
	}
	if err := re.stageAll(r, steps); err != nil {
		return err
	}
	if err := re.each(backward, (*step).clears, re.clear); err != nil {
		return err
	}
	if err := re.each(steps, func(st *step) bool { return st.after.kind != absent }, re.install); err != nil {
		return err
	}
	return re.each(backward, func(st *step) bool { return st.after.isDir() }, func(st *step, dir int, name string) error {
		return chmodAt(dir, name, st.after.mode)
	})
}

func (re *restorer) each(steps []*step, applies func(*step) bool, do func(st *step, dir int, name string) error) error {
	for _, st := range steps {
		if !applies(st) {
			continue
		}
		err := re.objects.attempt("restore", func() error {
			return re.tree.at(st.path, func(dir int, name string) error { return do(st, dir, name) })
		})
		if err != nil {
			return fmt.Errorf("%s: %w", re.tree.relative(st.path), err)
		}
		st.begun = true
	}
	return nil
}

func unlockFolder(st *step, dir int, name string) error {
	return chmodAt(dir, name, st.before.mode|0o700)
}

func chmodAt(dir int, name string, mode uint32) error {
	err := unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW)
	if !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}
	// Linux before 6.6 has no such flag.
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil || kindOf(&st) == link {
		return errors.Join(errChanged, err)
	}
	return unix.Fchmodat(dir, name, mode, 0)
}

var errChanged = errors.New("it changed during the rollback")

// unchanged is the last look before bytes are replaced: they must be the ones that were stored.
func (st *step) unchanged(dir int, name string) error {
	var now unix.Stat_t
	err := unix.Fstatat(dir, name, &now, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	at := stampOf(&now)
	at.ctime = st.stamp.ctime // replacing another name of the same file moves it
	if at != st.stamp {
		return errChanged
	}
	return nil
}

func (re *restorer) clear(st *step, dir int, name string) error {
	switch {
	case st.before.isDir():
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	case st.before.opaque():
		moved := re.objects.movedPath(st.before)
		if err := os.MkdirAll(filepath.Dir(moved), 0o700); err != nil {
			return err
		}
		return unix.Renameat(dir, name, unix.AT_FDCWD, moved)
	}
	if err := st.unchanged(dir, name); err != nil {
		return err
	}
	return unix.Unlinkat(dir, name, 0)
}

func (re *restorer) install(st *step, dir int, name string) error {
	if st.after.isDir() {
		if st.before.isDir() {
			return nil
		}
		err := unix.Mkdirat(dir, name, 0o700)
		if err == nil {
			restoreOwner(dir, name, st.after)
		}
		return err
	}
	if err := st.unchanged(dir, name); err != nil {
		return err
	}
	switch {
	case st.after.opaque():
		return unix.Renameat(unix.AT_FDCWD, re.objects.movedPath(st.after), dir, name)
	case st.modeOnly():
		return chmodAt(dir, name, st.after.mode)
	}
	return re.tree.at(st.staged, func(from int, staged string) error { return unix.Renameat(from, staged, dir, name) })
}

// restoreOwner reports whether it could; only root can give a file away.
func restoreOwner(dir int, name string, e entry) bool {
	return unix.Fchownat(dir, name, int(e.uid), int(e.gid), unix.AT_SYMLINK_NOFOLLOW) == nil
}

// stagedName follows from the window, so that whoever finds it interrupted can clean up.
func stagedName(r *record, step int) string {
	return fmt.Sprintf(".grit-%s-%d.tmp", formatID(r.id), step)
}

// stageAll writes each new file in the nearest folder above it that exists
// already, which is on the right file system and outlasts the rollback.
func (re *restorer) stageAll(r *record, steps []*step) error {
	var total int64
	missing := map[string]bool{}
	for _, st := range steps {
		missing[st.path] = !st.before.isDir()
		if st.writes() {
			total += st.after.size
		}
	}
	progress := re.progress.meter("restoring files", total)
	var group errgroup.Group
	group.SetLimit(workers) // syncs that overlap share a journal commit
	for i, st := range steps {
		if !st.writes() {
			continue
		}
		dir := filepath.Dir(st.path)
		for missing[dir] {
			dir = filepath.Dir(dir)
		}
		st.staged = join(dir, stagedName(r, i))
		group.Go(func() error {
			defer progress(st.after.size)
			err := re.objects.attempt("stage", func() error {
				return re.tree.at(st.staged, func(dir int, name string) error { return re.stage(dir, name, st.after) })
			})
			if err != nil {
				return fmt.Errorf("%s: %w", re.tree.relative(st.path), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (re *restorer) stage(dir int, name string, e entry) error {
	if e.kind == link {
		err := re.objects.readBlob(e, func(target []byte) error { return unix.Symlinkat(string(target), dir, name) })
		restoreOwner(dir, name, e)
		return err
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	err = re.objects.readBlob(e, func(chunk []byte) (err error) {
		if len(chunk) == chunkSize && bytes.Count(chunk, []byte{0}) == chunkSize { // a sparse file stays sparse
			_, err = f.Seek(chunkSize, io.SeekCurrent)
		} else {
			_, err = f.Write(chunk)
		}
		return err
	})
	owned := restoreOwner(dir, name, e)
	if !owned {
		e.mode &^= unix.S_ISUID | unix.S_ISGID // they would grant the wrong user's rights
	}
	if err == nil {
		err = errors.Join(f.Truncate(e.size), unix.Fchmod(fd, e.mode), re.objects.disk.Sync(f))
	}
	return errors.Join(err, f.Close())
}

// removeStaged removes the files that a rollback wrote and did not put in place.
func (re *restorer) removeStaged(r *record) {
	for i, c := range r.overrides {
		for dir := c.path; c.writes() && dir != "/"; {
			dir = filepath.Dir(dir)
			err := re.tree.at(join(dir, stagedName(r, i)), func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
			if err == nil {
				break
			}
		}
	}
}
