package snap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A restorer carries out the steps of a rollback on the work tree.
type restorer struct {
	tree     *workTree
	objects  *objects
	progress *progress
}

// A restoration is one run of a restorer.
type restoration struct {
	*restorer
	window   uint64
	steps    []*step // each folder before what is in it
	warnings *warnings
}

// warnings are what a rollback could not do, and went on without.
type warnings struct {
	mu    sync.Mutex
	notes []Note // with absolute paths
}

func (w *warnings) add(path string, reasons ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, reason := range reasons {
		w.notes = append(w.notes, Note{path, reason})
	}
}

func (w *warnings) export(tree *workTree) (notes []Note) {
	for _, n := range w.notes {
		notes = append(notes, Note{tree.relative(n.Path), n.Reason})
	}
	slices.SortStableFunc(notes, func(a, b Note) int { return strings.Compare(a.Path, b.Path) })
	return notes
}

// modeOnly reports whether c leaves the content alone.
func (c change) modeOnly() bool {
	return c.before.isDir() && c.after.isDir() || c.before.kind == file && c.after.kind == file && c.before.key == c.after.key
}

// writes reports whether c needs content from the store.
func (c change) writes() bool { return c.after.stored() && !c.modeOnly() }

// clears reports whether what is there must go first, and cannot simply be renamed over.
func (c change) clears() bool {
	return c.before.kind != absent && (c.after.kind == absent || c.before.opaque() || c.before.isDir() != c.after.isDir() || c.writesSideFile())
}

// writesSideFile picks out a database's log by its name. That goes before the main file is
// replaced and comes back after, so not even a kill leaves it beside the wrong one.
func (c change) writesSideFile() bool {
	_, suffix := splitSideFile(c.path)
	return suffix != "" && c.writes() && c.after.attributes.unpack().links == 0
}

func (c change) makesFolder() bool { return c.after.isDir() && !c.before.isDir() }

func (st *step) inPlace() bool { return st.link != nil && st.link.inPlace }

// apply carries out the steps, and returns once their result is on disk. Every
// new file is written in full before anything is replaced, so a full disk stops
// it while nothing has changed. lastCheck comes between the two, and may stop it too.
func (re *restoration) apply(lastCheck func() error) error {
	for _, phase := range []func() error{re.unlockFolders, re.stageAll, lastCheck, re.clearAll, re.installAll, re.finishFolders, re.syncAll} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

// An action does part of a step, given the folder that holds its path.
type action func(st *step, dir int, name string) error

func (re *restoration) where(applies func(*step) bool) (steps []*step) {
	for _, st := range re.steps {
		if applies(st) {
			steps = append(steps, st)
		}
	}
	return steps
}

func backward(steps []*step) []*step {
	slices.Reverse(steps)
	return steps
}

// inOrder does one part of each step, one step after another.
func (re *restoration) inOrder(steps []*step, do action) error {
	c := cursor{tree: re.tree}
	defer c.close()
	for _, st := range steps {
		err := re.objects.attempt("restore", func() error {
			return c.at(st.path, func(dir int, name string) error { return do(st, dir, name) })
		})
		if err != nil {
			return fmt.Errorf("%s: %w", re.tree.relative(st.path), err)
		}
		st.begun = true
	}
	return nil
}

// batchSize is enough neighbouring paths that workers seldom wait for the same folder.
const batchSize = 256

// inAnyOrder is inOrder for steps that do not depend on each other.
func (re *restoration) inAnyOrder(steps []*step, do action) error {
	return inBatches(steps, batchSize, func(batch []*step) error { return re.inOrder(batch, do) })
}

// inBatches works on several batches at once, and starts no more after a failure.
func inBatches[T any](items []T, size int, do func([]T) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(workers)
	for batch := range slices.Chunk(items, size) {
		group.Go(func() error {
			if failed.Load() {
				return nil
			}
			err := do(batch)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	return group.Wait()
}

// unlockFolders opens up the folders that are to change.
func (re *restoration) unlockFolders() error {
	closed := re.where(func(st *step) bool { return st.before.isDir() && st.before.mode&0o700 != 0o700 })
	return re.inOrder(closed, func(st *step, dir int, name string) error { return chmodAt(dir, name, st.before.mode|0o700) })
}

func (re *restoration) clearAll() error {
	err := re.inAnyOrder(re.where(func(st *step) bool { return st.clears() && !st.before.isDir() }), re.clear)
	if err != nil {
		return err
	}
	folders := re.where(func(st *step) bool { return st.clears() && st.before.isDir() })
	return re.inOrder(backward(folders), func(_ *step, dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
}

func (re *restoration) clear(st *step, dir int, name string) error {
	if st.before.opaque() {
		return re.objects.moveIn(st, dir, name)
	}
	if err := st.unchanged(dir, name); err != nil {
		return err
	}
	return unix.Unlinkat(dir, name, 0)
}

func (re *restoration) installAll() error {
	var files, inPlace, last []*step
	for _, st := range re.steps {
		switch {
		case st.after.opaque(): // its folder may be a new one
			last = append(last, st)
		case st.after.kind == absent, st.before.isDir() && st.after.isDir(), st.inside != nil:
		case st.inPlace(): // after the files, one of which may be another name of the same
			inPlace = append(inPlace, st)
		case st.writesSideFile():
			last = append(last, st)
		default:
			files = append(files, st)
		}
	}
	if err := re.inAnyOrder(files, re.install); err != nil {
		return err
	}
	if err := re.inOrder(inPlace, re.overwrite); err != nil {
		return err
	}
	return re.inOrder(last, re.install)
}

func (re *restoration) install(st *step, dir int, name string) error {
	if err := st.unchanged(dir, name); err != nil {
		return err
	}
	switch {
	case st.after.opaque():
		return re.objects.moveOut(st, dir, name)
	case st.modeOnly():
		return re.restoreMode(st, dir, name)
	}
	return unix.Renameat(dir, stagedName(re.window, st.index), dir, name)
}

// overwrite puts the content back into the very file that is there, so that its other names have it too.
func (re *restoration) overwrite(st *step, dir int, name string) error {
	if st.link.leader != nil {
		return nil
	}
	if err := st.unchanged(dir, name); err != nil {
		return err
	}
	st.begun = true
	if st.before.mode&0o200 == 0 {
		_ = chmodAt(dir, name, st.before.mode|0o200) // if it was needed, the open fails
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	var opened unix.Stat_t
	if err := unix.Fstat(fd, &opened); err != nil || opened.Ino != st.stamp.inode {
		return errors.Join(errChanged, err, unix.Close(fd))
	}
	if err := unix.Ftruncate(fd, 0); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	return re.fill(st, fd, true)
}

// finishFolders goes from the bottom up, as a mode may close the way to what is below.
func (re *restoration) finishFolders() error {
	return re.inOrder(backward(re.where(func(st *step) bool { return st.after.isDir() })), re.restoreMode)
}

func (re *restoration) restoreMode(st *step, dir int, name string) error {
	if st.before.attributes.present() || st.after.attributes.present() {
		err := withOpen(dir, name, func(fd int) error {
			re.warnings.add(st.path, writeAttributes(fd, st.after.attributes)...)
			return nil
		})
		if err != nil {
			re.warnings.add(st.path, "its extended attributes could not be put back: "+err.Error())
		}
	}
	return chmodAt(dir, name, st.after.mode)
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

// restoreOwner gives a folder or a link its owner.
func (re *restoration) restoreOwner(st *step, dir int, name string) {
	re.chown(st, func(uid, gid int) error { return unix.Fchownat(dir, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) })
}

// chown reports whether the owner and the group are as they were. Only root can give a file away.
func (re *restoration) chown(st *step, set func(uid, gid int) error) bool {
	uid, gid := int(st.after.uid), int(st.after.gid)
	if err := set(uid, gid); err == nil {
		return true
	}
	if err := set(uid, -1); err != nil && uid != os.Geteuid() {
		re.warnings.add(st.path, fmt.Sprintf("its owner was user %d, which only root can put back", uid))
	}
	if err := set(-1, gid); err != nil && gid != os.Getegid() {
		re.warnings.add(st.path, fmt.Sprintf("its group was %d, which could not be put back", gid))
	}
	return false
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

// bulk reports whether one sync of the file system is quicker than one for each file.
func (re *restoration) bulk() bool { return canSyncFileSystem && len(re.steps) > 128 }

// syncAll makes the new names and modes durable. The content is so already.
func (re *restoration) syncAll() error {
	paths := map[string]bool{}
	for _, st := range re.steps {
		paths[parentOf(st.path)] = true
		if st.after.isDir() || st.modeOnly() {
			paths[st.path] = true
		}
		if st.before.opaque() || st.after.opaque() {
			paths[re.objects.dir], paths[re.objects.path("moved")] = true, true
		}
	}
	return re.sync(paths)
}

// sync makes the files and folders at paths durable, and in bulk all else on their file systems.
func (re *restoration) sync(paths map[string]bool) error {
	c := cursor{tree: re.tree}
	defer c.close()
	synced := map[uint64]bool{}
	for _, path := range sortedKeys(paths) {
		err := c.at(path, func(dir int, name string) error {
			var st unix.Stat_t
			if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
				return err
			}
			device := uint64(st.Dev) //nolint:unconvert // it is 32 bits on macOS
			if synced[device] || !isDir(&st) && kindOf(&st) != file {
				return nil
			}
			synced[device] = re.bulk()
			return re.objects.attempt("sync", func() error { return re.syncAt(dir, name) })
		})
		switch {
		case denied(err): // what may not be opened cannot be synced by itself
			return syncEverything()
		case err != nil && !gone(err): // a folder that the rollback removed is no longer there
			return fmt.Errorf("%s: %w", re.tree.relative(path), err)
		}
	}
	return nil
}

func (re *restoration) syncAt(dir int, name string) error {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	defer f.Close()
	if re.bulk() {
		return syncFileSystem(fd)
	}
	return re.objects.disk.Sync(f)
}

// sortedKeys sizes its result first, which halves the peak for a large map.
func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K {
	keys := make([]K, 0, len(m))
	for k := range m {
		keys = append(keys, k)
	}
	slices.Sort(keys)
	return keys
}
