package snap

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	stamps "github.com/grit-mcp/grit/internal/base/stamp"
)

// A capture stores the present state of some roots. It first scans them all,
// from metadata, so that bounds are checked before anything is copied.
type capture struct {
	scanner     *scanner
	ctx         context.Context
	rules       rules
	named       pathSet
	watch       bool // more captures will follow
	maxFiles    int  // see walk
	trackers    []*tracker
	frozen      map[string]frozenFile
	overBounds  bool
	overrun     bool       // the walk gave up
	incremental []*tracker // those that went by events alone
}

// scan looks at one root.
func (c *capture) scan(r root) error {
	t := c.scanner.tracker(r)
	if !slices.Equal(t.rules.globs, c.rules.globs) {
		t.stale = true
	}
	t.rules = c.rules
	if c.watch && t.persistent {
		t.startWatching()
	}
	walked, err := t.refresh(c.ctx, false, c.named, c.maxFiles)
	c.trackers = append(c.trackers, t)
	if !walked {
		c.incremental = append(c.incremental, t)
	}
	return err
}

// scanScope looks at the roots, and then at each other path that they do not cover.
func (c *capture) scanScope(roots []string) error {
	var trees []string
	for _, path := range roots {
		trees = append(trees, resolve(c.scanner.tree.absolute(path)))
	}
	for _, path := range c.rules.reincluded() {
		if withinAny(path, trees) {
			trees = append(trees, resolveParent(path))
		}
	}
	slices.Sort(trees) // a folder before what is in it
	scanned := map[string][]*tracker{}
	covered := func(path string) bool {
		for above := range upFrom(path) {
			if slices.ContainsFunc(scanned[above], func(t *tracker) bool { return t.covers(path) }) {
				return true
			}
		}
		return false
	}
	for i, path := range slices.Concat(trees, c.named) {
		if c.scanner.tree.forbidden(path) || covered(path) {
			continue
		}
		r := root{path: anchor(path), persistent: i < len(trees)}
		r.unfiltered = !r.persistent && c.rules.excludedOnTheWay(path)
		if err := c.scan(r); err != nil {
			return err
		}
		scanned[r.path] = append(scanned[r.path], c.trackers[len(c.trackers)-1])
	}
	// The roots that commit returns are then in the order of the trackers.
	slices.SortStableFunc(c.trackers, func(a, b *tracker) int { return cmp.Compare(a.top.name, b.top.name) })
	return nil
}

// commit stores what the scan found. Past budget bytes, the largest files are only fingerprinted.
func (c *capture) commit(budget int64) ([]root, error) {
	var roots []root
	for _, t := range c.trackers {
		t.frozen = c.frozen
		if err := t.commit(c.ctx, &budget); err != nil {
			return nil, err
		}
		roots = append(roots, root{t.top.name, t.unfiltered, t.persistent, t.top.entry})
	}
	return sortRoots(roots), nil
}

func (t *tracker) commit(ctx context.Context, budget *int64) error {
	o := t.scanner.objects
	t.reconcile(o)
	frozen := t.freeze()
	nodes := slices.SortedFunc(maps.Keys(t.unread), func(a, b *node) int { return cmp.Compare(a.size, b.size) })
	var total int64
	nodes = slices.DeleteFunc(nodes, func(n *node) bool {
		if frozen[n] {
			return true
		}
		if e := n.entry; e.size > *budget-total && e.kind != link {
			e.kind = large
			t.set(n, t.scanner.tree.fingerprint(e, n.path(), n.stamp))
			return true
		}
		total += n.size
		return false
	})
	*budget -= total
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.stamp.inode, b.stamp.inode) }) // roughly the order on disk
	if err := t.readAll(ctx, nodes, total); err != nil {
		return err
	}
	if len(t.unread) == 0 && len(nodes) > 64 {
		t.unread = map[*node]bool{} // an emptied map costs as much to range over as it did when full
	}
	t.unsaved += total + int64(len(nodes))*4096
	if err := storeFolder(o, t.top); err != nil {
		return err
	}
	return t.amend()
}

func (t *tracker) readAll(ctx context.Context, nodes []*node, total int64) error {
	group, ctx := errgroup.WithContext(ctx)
	progress := t.scanner.progress.meter("storing files", total)
	var next atomic.Int64
	for range min(workers, len(nodes)) {
		group.Go(func() error {
			w := blobWriter{objects: t.scanner.objects}
			for i := next.Add(1) - 1; i < int64(len(nodes)); i = next.Add(1) - 1 {
				if err := t.read(ctx, nodes[i], &w); err != nil {
					return err
				}
				progress(nodes[i].size)
			}
			return nil
		})
	}
	err := group.Wait()
	for _, n := range nodes {
		if n.kind == absent && n.parent != nil {
			if i, ok := n.parent.dir.search(n.hashedName); ok {
				n.parent.dir.children = slices.Delete(n.parent.dir.children, i, i+1)
			}
		}
	}
	return err
}

func (t *tracker) read(ctx context.Context, n *node, w *blobWriter) error {
	path, began, wasFrozen := n.path(), time.Now().UnixNano(), n.stored() && n.key != key{}
	e, at, err := w.readAt(ctx, unix.AT_FDCWD, path, n.entry, n.stamp)
	switch {
	case err != nil && !t.scanner.objects.healthy():
		return err
	case gone(err):
		e = entry{}
	case denied(err):
		e = n.entry
		e.kind = unreadable
		e = t.scanner.tree.fingerprint(e, path, n.stamp)
	case err != nil:
		return err
	default:
		n.stamp, n.racy = at, stamps.Racy(at.ctime, began)
	}
	t.set(n, e)
	if wasFrozen {
		t.mu.Lock()
		delete(t.unread, n) // set does nothing if the content is still that of the copy
		t.mu.Unlock()
	}
	return nil
}

// healthy tells a failure of the store from one of the file being stored.
func (o *objects) healthy() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failed == nil
}

// readAt stores a file or link that an lstat has shown as e. The stamp that it
// returns is from before the read, so a write during the read shows as a change.
func (w *blobWriter) readAt(ctx context.Context, dir int, name string, e entry, at stamp) (entry, stamp, error) {
	if err := ctx.Err(); err != nil {
		return e, at, err
	}
	if e.kind == link {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if errors.Is(err, unix.EINVAL) {
			err = unix.ENOENT // no longer a link
		}
		if err != nil {
			return e, at, &fs.PathError{Op: "readlink", Path: name, Err: err}
		}
		e.size = int64(n)
		e.key, err = w.put(target[:n])
		return e, at, err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return e, at, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	if err == nil && kindOf(&st) != file {
		err = unix.ENOENT // no longer a file
	}
	if err != nil {
		return e, at, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	e = entryOf(file, &st)
	e.attributes = readAttributes(fd, &st)
	e.key, e.size, err = w.write(source{ctx, fd, name}, st.Size)
	return e, stampOf(&st), err
}

// A source reads a descriptor without the system calls that an os.File spends on setting itself up.
type source struct {
	ctx  context.Context
	fd   int
	name string
}

func (s source) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := unix.Read(s.fd, p)
	switch {
	case errors.Is(err, unix.EINTR):
		return 0, nil
	case err != nil:
		return 0, &os.PathError{Op: "read", Path: s.name, Err: err}
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// gaps lists the first special and unreadable files, which every window of the scope repeats.
func (c *capture) gaps() (list []gap) {
	for _, t := range c.trackers {
		for n := range t.gaps {
			list = append(list, gap{n.path(), n.kind})
		}
	}
	slices.SortFunc(list, func(a, b gap) int { return strings.Compare(a.path, b.path) })
	return list[:min(len(list), 100)]
}
