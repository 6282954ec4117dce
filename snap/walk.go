package snap

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const cacheTag = "CACHEDIR.TAG"

var errOverrun = errors.New("too many files to walk")

// A walk brings a tracker's metadata up to date. It reads no content. Each node
// is right as soon as it has been visited, so a walk may be stopped anywhere.
type walk struct {
	*tracker
	ctx      context.Context
	group    errgroup.Group
	maxFiles int  // give up past this many; 0 for never
	polling  bool // the files with other names are few enough to look at in every capture
}

func gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func denied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENAMETOOLONG)
}

func isDir(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFDIR }

// kindOf returns the kind of what is not a folder.
func kindOf(st *unix.Stat_t) kind {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return file
	case unix.S_IFLNK:
		return link
	}
	return special
}

// visit updates n, and all below it, from the result of an lstat.
func (w *walk) visit(n *node, path string, st *unix.Stat_t, err error) error {
	switch {
	case gone(err):
		w.set(n, entry{})
		return nil
	case denied(err):
		w.set(n, entry{kind: unreadable})
		return nil
	case err != nil:
		return &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	exclude, explicit := false, true
	if !w.unfiltered && n != w.top {
		exclude, explicit = w.rules.judge(path)
	}
	switch {
	case isDir(st):
		w.watch(n, path) // before the listing, so that nothing falls between the two
		if !exclude {
			return w.enter(n, path, st, !explicit)
		}
	case !exclude:
		w.visitFile(n, path, st)
		return nil
	}
	w.exclude(n, path, st)
	return nil
}

// exclude keeps a fingerprint, so that a window can say what it missed.
func (w *walk) exclude(n *node, path string, st *unix.Stat_t) {
	w.set(n, w.scanner.tree.fingerprint(entryOf(excluded, st), path, stampOf(st)))
}

func (w *walk) visitFile(n *node, path string, st *unix.Stat_t) {
	e, now := entryOf(kindOf(st), st), stampOf(st)
	if e.kind == special {
		w.set(n, w.scanner.tree.fingerprint(e, path, now))
		return
	}
	events := w.events[dirent{n.parent, n.name}]
	polled := w.polling && n.linked
	if linked := st.Nlink > 1; linked != n.linked {
		w.mu.Lock()
		n.linked = linked
		setMember(w.linked, n, linked)
		w.mu.Unlock()
	}
	known := n.kind == e.kind || e.kind == file && (n.kind == large || n.kind == unreadable)
	if known && now == n.stamp && !n.racy && !n.mapped && events&(written|writerClosed) == 0 {
		return
	}
	inPlace := n.kind == file && e.kind == file && now.inode == n.stamp.inode
	if inPlace && events&^writerClosed == 0 && !polled && len(w.unverified) > 0 && !w.lossy && n.key != (key{}) {
		w.mu.Lock()
		w.unannounced[n] = n.entry
		w.mu.Unlock()
	}
	// A write to a page that is dirty already leaves the stamp alone, so a file
	// whose writer has not closed it is read again until writeback must have run.
	open := n.mapped || events&written != 0 || inPlace && now.mtime != n.stamp.mtime
	n.mapped = open && events&writerClosed == 0 && now.size <= 64<<20 && time.Since(time.Unix(0, now.ctime)) < time.Minute
	n.stamp = now
	w.set(n, e)
}

func (w *walk) enter(n *node, path string, st *unix.Stat_t, obeyTag bool) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	var tag unix.Stat_t
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	var subdirs []subdir
	if err == nil {
		f := os.NewFile(uintptr(fd), path)
		// This also finds out a folder that can be listed and not searched.
		err = unix.Fstatat(fd, cacheTag, &tag, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil && obeyTag {
			w.exclude(n, path, st)
		} else if !denied(err) {
			n.stamp = stampOf(st)
			e := entryOf(folder, st)
			e.attributes = readAttributes(fd, st)
			w.set(n, e)
			subdirs, err = w.list(n, f, fd)
		}
		_ = f.Close() // read-only
	}
	switch {
	case gone(err) && n != w.top: // it stays in its folder, as empty, until the next look
		w.set(n, entry{})
		w.set(n, entryOf(folder, st))
	case denied(err):
		w.set(n, entryOf(unlistable, st))
	case err != nil:
		return &fs.PathError{Op: "list", Path: path, Err: err}
	}
	for i := range subdirs {
		d := &subdirs[i]
		descend := func() error { return w.visit(d.node, join(path, d.node.name), &d.stat, nil) }
		if !w.group.TryGo(descend) {
			if err := descend(); err != nil {
				return err
			}
		}
	}
	return w.overrun()
}

type subdir struct {
	node *node
	stat unix.Stat_t
}

// list updates the files of an open folder, and returns the folders in it.
func (w *walk) list(n *node, f *os.File, fd int) (subdirs []subdir, err error) {
	names, err := f.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	hashed := make([]hashedName, len(names))
	for i, name := range names {
		hashed[i] = hashName(name)
	}
	slices.SortFunc(hashed, hashedName.compare)
	old, children := n.dir.children, make([]*node, 0, len(hashed))
	defer func() { n.dir.children = append(children, old...) }()
	for _, l := range slices.Compact(hashed) { // a listing may repeat a name that is being renamed
		for ; len(old) > 0 && old[0].compare(l) < 0; old = old[1:] {
			w.set(old[0], entry{})
		}
		path := join(f.Name(), l.name)
		if isOwn(l.name) || slices.Contains(w.scanner.tree.private, path) {
			continue
		}
		var c *node
		if len(old) > 0 && old[0].hashedName == l {
			c, old = old[0], old[1:]
		} else {
			c = &node{hashedName: l, parent: n}
		}
		var st unix.Stat_t
		err = unix.Fstatat(fd, l.name, &st, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil && isDir(&st) {
			if c.kind == absent {
				w.set(c, entryOf(folder, &st))
			}
			subdirs = append(subdirs, subdir{c, st})
		} else {
			err = w.visit(c, path, &st, err)
		}
		if c.kind != absent {
			children = append(children, c)
		}
		if err != nil {
			return nil, err
		}
	}
	for ; len(old) > 0; old = old[1:] {
		w.set(old[0], entry{})
	}
	return subdirs, nil
}

func (w *walk) overrun() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.maxFiles > 0 && len(w.unread) > w.maxFiles {
		return errOverrun
	}
	return nil
}

// recheck visits one name in a folder, and waits for all that is below it.
func (w *walk) recheck(at dirent) error {
	if at.dir.dir == nil {
		return nil // the folder itself has gone
	}
	path := join(at.dir.path(), at.name)
	if isOwn(at.name) || slices.Contains(w.scanner.tree.private, path) {
		return nil
	}
	d, l := at.dir.dir, hashName(at.name)
	i, found := d.search(l)
	if !found {
		d.children = slices.Insert(d.children, i, &node{hashedName: l, parent: at.dir})
	}
	var st unix.Stat_t
	err := errors.Join(w.visit(d.children[i], path, &st, unix.Lstat(path, &st)), w.group.Wait())
	if d.children[i].kind == absent {
		d.children = slices.Delete(d.children, i, i+1)
	}
	return err
}

// refresh brings the tracker up to date: from events where they can be relied
// on and full is false, else by walking it all. It reports which it did. The named
// paths are looked at in any case.
func (t *tracker) refresh(ctx context.Context, full bool, named pathSet, maxFiles int) (walked bool, err error) {
	w := &walk{tracker: t, ctx: ctx, maxFiles: maxFiles, polling: len(t.linked) <= 64}
	w.group.SetLimit(workers)
	t.drain()
	var st unix.Stat_t
	statErr := t.scanner.tree.lstat(t.top.name, &st)
	if statErr != nil || t.top.kind != folder || st.Ino != t.top.stamp.inode {
		t.stale = true
	}
	allNamed := named.covers(t.top.name)
	walked = full || t.stale || t.watcher == nil || t.nodes <= t.scanner.smallTree || allNamed
	if walked {
		err = errors.Join(w.visit(t.top, t.top.name, &st, statErr), w.group.Wait())
	} else {
		dirents, linked := w.dirents(named), false
		for i := 0; i < len(dirents) && err == nil; i++ {
			err = w.recheck(dirents[i])
			linked = linked || t.hardLinked(dirents[i])
		}
		if err == nil && linked { // its other names have changed too, and no event says where they are
			return t.refresh(ctx, true, nil, maxFiles)
		}
	}
	if err == nil {
		clear(t.events)
		t.stale, t.lossy = false, false
	}
	return walked, err
}

func (t *tracker) hardLinked(at dirent) bool {
	var st unix.Stat_t
	return t.events[at] != 0 && at.dir.dir != nil && unix.Lstat(join(at.dir.path(), at.name), &st) == nil && !isDir(&st) && st.Nlink > 1
}
