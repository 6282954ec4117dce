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

// at calls do with a handle on the folder that holds path. It follows no link
// on the way there, so nothing done through the handle can land elsewhere.
func (s *Store) at(path string, do func(dir int, name string) error) error {
	const flags = searchOnly | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if path == "/" {
		return do(unix.AT_FDCWD, path)
	}
	parent := filepath.Dir(path)
	base := s.base(parent)
	dir, err := unix.Open(base, flags, 0)
	if err != nil {
		return err
	}
	for _, name := range components(parent, base) {
		next, err := unix.Openat(dir, name, flags, 0)
		if _ = unix.Close(dir); err != nil {
			return err
		}
		dir = next
	}
	defer unix.Close(dir)
	return do(dir, filepath.Base(path))
}

func (s *Store) lstat(path string, st *unix.Stat_t) error {
	return s.at(path, func(dir int, name string) error { return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) })
}

func (s *Store) movedPath(e entry) string { return s.objects.path("moved", fmt.Sprintf("%x", e.key)) }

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
func (s *Store) apply(r *record, steps []*step) error {
	backward := slices.Clone(steps)
	slices.Reverse(backward)
	if err := s.each(steps, func(st *step) bool { return st.before.isDir() && st.before.mode&0o700 != 0o700 }, unlockFolder); err != nil {
		return err
	}
	if err := s.stageAll(r, steps); err != nil {
		return err
	}
	if err := s.each(backward, (*step).clears, s.clear); err != nil {
		return err
	}
	if err := s.each(steps, func(st *step) bool { return st.after.kind != absent }, s.place); err != nil {
		return err
	}
	return s.each(backward, func(st *step) bool { return st.after.isDir() }, func(st *step, dir int, name string) error {
		return chmodAt(dir, name, st.after.mode)
	})
}

func (s *Store) each(steps []*step, applies func(*step) bool, do func(st *step, dir int, name string) error) error {
	for _, st := range steps {
		if !applies(st) {
			continue
		}
		err := s.objects.attempt("restore", func() error {
			return s.at(st.path, func(dir int, name string) error { return do(st, dir, name) })
		})
		if err != nil {
			return fmt.Errorf("%s: %w", s.relative(st.path), err)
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

func (s *Store) clear(st *step, dir int, name string) error {
	switch {
	case st.before.isDir():
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	case st.before.opaque():
		moved := s.movedPath(st.before)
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

func (s *Store) place(st *step, dir int, name string) error {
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
		return unix.Renameat(unix.AT_FDCWD, s.movedPath(st.after), dir, name)
	case st.modeOnly():
		return chmodAt(dir, name, st.after.mode)
	}
	return s.at(st.staged, func(from int, staged string) error { return unix.Renameat(from, staged, dir, name) })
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
func (s *Store) stageAll(r *record, steps []*step) error {
	var total int64
	missing := map[string]bool{}
	for _, st := range steps {
		if missing[st.path] = !st.before.isDir(); st.writes() {
			total += st.after.size
		}
	}
	progress := s.meter("restoring files", total)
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
			err := s.objects.attempt("stage", func() error {
				return s.at(st.staged, func(dir int, name string) error { return s.stage(dir, name, st.after) })
			})
			if err != nil {
				return fmt.Errorf("%s: %w", s.relative(st.path), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *Store) stage(dir int, name string, e entry) error {
	if e.kind == link {
		err := s.objects.readBlob(e, func(target []byte) error { return unix.Symlinkat(string(target), dir, name) })
		restoreOwner(dir, name, e)
		return err
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	err = s.objects.readBlob(e, func(chunk []byte) (err error) {
		if len(chunk) == chunkSize && bytes.Count(chunk, []byte{0}) == chunkSize { // a sparse file stays sparse
			_, err = f.Seek(chunkSize, io.SeekCurrent)
		} else {
			_, err = f.Write(chunk)
		}
		return err
	})
	if !restoreOwner(dir, name, e) {
		e.mode &^= unix.S_ISUID | unix.S_ISGID // they would grant the wrong user's rights
	}
	if err == nil {
		err = errors.Join(f.Truncate(e.size), unix.Fchmod(fd, e.mode), f.Sync())
	}
	return errors.Join(err, f.Close())
}

// removeStaged removes the files that a rollback wrote and did not put in place.
func (s *Store) removeStaged(r *record) {
	for i, c := range r.overrides {
		for dir := c.path; c.writes() && dir != "/"; {
			dir = filepath.Dir(dir)
			if s.at(join(dir, stagedName(r, i)), func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) }) == nil {
				break
			}
		}
	}
}
