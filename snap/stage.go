package snap

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// stagedName follows from the window, so that whoever finds it interrupted can clean up.
func stagedName(window uint64, step int) string {
	return ".grit-" + formatID(window) + "-" + strconv.Itoa(step) + ".tmp"
}

func (re *restoration) stagedPath(st *step) string {
	if top := st.inside; top != nil {
		return re.stagedPath(top) + st.path[len(top.path):]
	}
	return join(parentOf(st.path), stagedName(re.window, st.index))
}

// stageAll writes each new file and folder beside its place, under a temporary
// name. What is in a new folder has its real name there, so one rename brings it all.
func (re *restoration) stageAll() error {
	var folders, copies, links []*step
	var total int64
	tops := map[string]*step{} // for each new folder, the highest on the way to it
	parents := map[string]bool{}
	for _, st := range re.steps {
		st.inside = tops[parentOf(st.path)]
		switch {
		case st.makesFolder():
			tops[st.path] = cmp.Or(st.inside, st)
			folders = append(folders, st)
		case !st.writes() || st.inPlace():
			continue
		case st.link != nil && *st.link != hardLink{}:
			links = append(links, st)
		default:
			copies = append(copies, st)
			total += st.after.size
		}
		if st.inside == nil {
			parents[parentOf(st.path)] = true
		}
	}
	progress := re.progress.meter("restoring files", total)
	if err := re.stageEach(folders, re.stageFolder, func(int64) {}); err != nil {
		return err
	}
	// A few files are spread over all the workers, since syncs that overlap share a journal commit.
	size := min(batchSize, len(copies)/workers+1)
	err := inBatches(copies, size, func(batch []*step) error { return re.stageEach(batch, re.stage, progress) })
	if err == nil {
		err = re.stageEach(links, re.stageLink, func(int64) {})
	}
	if err == nil && re.bulk() {
		err = re.sync(parents)
	}
	return err
}

func (re *restoration) stageFolder(st *step, dir int, name string) error {
	err := unix.Mkdirat(dir, name, 0o700)
	if err == nil {
		re.restoreOwner(st, dir, name)
	}
	return err
}

func (re *restoration) stageEach(steps []*step, stage action, progress func(int64)) error {
	c := cursor{tree: re.tree}
	defer c.close()
	for _, st := range steps {
		err := re.objects.attempt("stage", func() error {
			return c.at(re.stagedPath(st), func(dir int, name string) error { return stage(st, dir, name) })
		})
		if err != nil {
			return fmt.Errorf("%s: %w", re.tree.relative(st.path), err)
		}
		progress(st.after.size)
	}
	return nil
}

func (re *restoration) stage(st *step, dir int, name string) error {
	if st.after.kind == link {
		err := re.objects.readBlob(st.after, func(target []byte) error { return unix.Symlinkat(string(target), dir, name) })
		if err == nil {
			re.restoreOwner(st, dir, name)
		}
		return err
	}
	mode := uint32(0o600)
	if st.inside != nil && !st.after.attributes.present() { // nobody else can enter its folder yet, and this saves a chmod
		mode = st.after.mode & 0o777
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	return re.fill(st, fd, !re.bulk() || st.link != nil)
}

// stageLink makes another name for a file, or failing that a copy.
func (re *restoration) stageLink(st *step, dir int, name string) error {
	source := st.link.source
	if st.link.leader != nil {
		source = re.stagedPath(st.link.leader)
	}
	err := re.tree.at(source, func(from int, old string) error { return unix.Linkat(from, old, dir, name, 0) })
	if err == nil {
		return nil
	}
	re.warnings.add(st.path, "it comes back as a copy, since its hard link could not be made: "+err.Error())
	return re.stage(st, dir, name)
}

// fill gives an empty file all that the step wants of it, and closes it.
func (re *restoration) fill(st *step, fd int, sync bool) error {
	err := re.writeContent(fd, st.after)
	if err == nil {
		err = re.writeMetadata(st, fd)
	}
	if err != nil || !sync {
		return errors.Join(err, unix.Close(fd))
	}
	f := os.NewFile(uintptr(fd), st.path)
	return errors.Join(re.objects.disk.Sync(f), f.Close())
}

func (re *restoration) writeContent(fd int, e entry) error {
	var offset int64
	err := re.objects.readBlob(e, func(chunk []byte) error {
		start := offset
		offset += int64(len(chunk))
		if len(chunk) == chunkSize && bytes.Count(chunk, []byte{0}) == chunkSize { // a sparse file stays sparse
			return nil
		}
		return writeAt(fd, chunk, start)
	})
	if err == nil && e.size >= chunkSize { // it may end in a hole
		err = unix.Ftruncate(fd, e.size)
	}
	return err
}

// writeAt spares each file the system calls that an os.File spends on setting itself up.
func writeAt(fd int, data []byte, offset int64) error {
	for len(data) > 0 {
		n, err := unix.Pwrite(fd, data, offset)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case n == 0:
			return io.ErrShortWrite
		default:
			data, offset = data[n:], offset+int64(n)
		}
	}
	return nil
}

// writeMetadata sets the owner first, as a change of owner clears set-id bits and capabilities.
func (re *restoration) writeMetadata(st *step, fd int) error {
	var now unix.Stat_t
	if err := unix.Fstat(fd, &now); err != nil {
		return err
	}
	mode := st.after.mode
	if now.Uid != st.after.uid || now.Gid != st.after.gid {
		owned := re.chown(st, func(uid, gid int) error { return unix.Fchown(fd, uid, gid) })
		if !owned {
			mode &^= unix.S_ISUID | unix.S_ISGID // they would grant the wrong user's rights
		}
	}
	if st.after.attributes.present() || st.before.kind == file {
		re.warnings.add(st.path, writeAttributes(fd, st.after.attributes)...)
	} else if entryOf(file, &now).mode == mode {
		return nil
	}
	err := unix.Fchmod(fd, mode)
	if err != nil && entryOf(file, &now).mode == mode { // another user's file may be written, and its mode not set
		return nil
	}
	return err
}

// removeStaged removes what a rollback wrote and did not put in place.
func (re *restorer) removeStaged(r *record) {
	c := cursor{tree: re.tree}
	defer c.close()
	for i, planned := range r.overrides {
		if planned.makesFolder() {
			path := join(parentOf(planned.path), stagedName(r.id, i))
			if err := c.moveTo(parentOf(path)); err == nil { // so no link is on the way
				_ = os.RemoveAll(path)
			}
		}
		// An older grit staged a file in the nearest folder above it that existed.
		for dir := planned.path; planned.writes() && dir != "/"; {
			dir = parentOf(dir)
			err := c.at(join(dir, stagedName(r.id, i)), func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) })
			if err == nil {
				break
			}
		}
	}
}
