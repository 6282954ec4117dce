package snap

import (
	"slices"
	"sort"
	"sync"

	"golang.org/x/sys/unix"
)

// A stamp is the metadata that shows a file to be unchanged.
type stamp struct {
	inode              uint64
	size, mtime, ctime int64
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()} }

func entryOf(k kind, st *unix.Stat_t) entry {
	e := entry{kind: k, mode: uint32(st.Mode) & 0o7777, uid: st.Uid, gid: st.Gid} //nolint:unconvert // it is 16 bits on macOS
	if k == link {
		e.mode = 0
	}
	if k != folder && k != unlistable && k != excluded {
		e.size = st.Size
	}
	return e
}

// A node is what a tracker last saw at one path.
type node struct {
	hashedName
	entry
	stamp  stamp
	parent *node
	dir    *directory // if the kind is folder
	watch  int32
	racy   bool // read in the tick of its last write, so the stamp may hide another
	linked bool // in the tracker's set
	mapped bool // perhaps mapped for writing, and such writes need not move the stamp
}

type directory struct {
	children []*node        // in the order of their hashed names
	parts    map[uint64]key // stored parts that still hold, by part
	depth    int            // the deepest of those
	stored   bool           // the node's key still holds
}

// part names the part of a folder that holds l at depth.
func (l hashedName) part(depth int) uint64 { return 1<<(fanBits*depth) | l.hash>>(64-fanBits*depth) }

func (d *directory) search(l hashedName) (int, bool) {
	return slices.BinarySearchFunc(d.children, l, func(n *node, l hashedName) int { return n.compare(l) })
}

func (n *node) path() string {
	if n.parent == nil {
		return n.name
	}
	return join(n.parent.path(), n.name)
}

// A tracker mirrors one root in memory, so that a capture reads and stores only what changed.
type tracker struct {
	scanner                *scanner
	top                    *node // its name is the root's path
	unfiltered, persistent bool
	frozen                 map[string]frozenFile // in the latest capture
	rules                  rules
	used                   int // when it was last in a capture
	epoch                  int // of the objects, when its keys were last checked against them

	stale      bool                 // events cannot be relied on until the next full walk
	watchTried bool                 // a watcher that failed is not started again
	events     map[dirent]eventMask // received, and not acted on yet
	lossy      bool                 // some were dropped, so no event does not mean a hidden write
	unverified []measurement        // windows measured from events alone since the last full walk
	unsaved    int64                // the work that a new process would have to do again

	mu          sync.Mutex // for the nodes' entries and all below, during a walk
	watcher     *watcher
	watched     map[int32]*node
	nodes       int
	files       int
	bytes       int64
	unread      map[*node]bool
	gaps        map[*node]bool
	linked      map[*node]bool  // files that have other names, through which they can change unheard
	unannounced map[*node]entry // changed with no event; the entry is the earlier one
}

// A measurement is a window, and when it was measured.
type measurement struct {
	id    uint64
	ended int64
}

// set gives a node a new entry. The content of a file or link with no key is still to be read.
func (t *tracker) set(n *node, e entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.kind == folder && n.kind == folder {
		e.key = n.key
	}
	if e == n.entry {
		return
	}
	t.replace(n, e)
	for ; n.parent != nil; n = n.parent {
		d := n.parent.dir
		d.stored = false
		for depth := 1; depth <= d.depth; depth++ {
			delete(d.parts, n.part(depth))
		}
	}
}

func (t *tracker) replace(n *node, e entry) {
	if n.dir != nil && e.kind != folder {
		for _, c := range n.dir.children {
			t.replace(c, entry{})
		}
		n.dir = nil
	} else if n.dir == nil && e.kind == folder {
		n.dir = &directory{}
	}
	if e.kind != folder && e.kind != excluded {
		t.unwatch(n)
	}
	if e.kind == absent || e.kind == folder {
		n.linked = false
		delete(t.linked, n)
	}
	t.count(n.entry, -1)
	t.count(e, +1)
	n.entry = e
	setMember(t.unread, n, e.kind == large || e.stored() && e.key == key{})
	setMember(t.gaps, n, e.kind == unreadable || e.kind == special || e.kind == unlistable)
}

func setMember(set map[*node]bool, n *node, in bool) {
	if in {
		set[n] = true
	} else {
		delete(set, n)
	}
}

// weight is what e counts towards max_files and max_bytes.
func (e entry) weight() (files int, bytes int64) {
	if e.stored() || e.kind == large {
		return 1, e.size
	}
	return 0, 0
}

func (t *tracker) count(e entry, sign int) {
	files, bytes := e.weight()
	t.files += sign * files
	t.bytes += int64(sign) * bytes
	if e.kind != absent {
		t.nodes += sign
	}
}

// nearest returns the node at path, or else the last one on the way there and the name that it lacks.
func (t *tracker) nearest(path string) (n *node, missing string) {
	n = t.top
	for _, name := range components(path, n.name) {
		if n.dir == nil {
			return n, name
		}
		i, ok := n.dir.search(hashName(name))
		if !ok {
			return n, name
		}
		n = n.dir.children[i]
	}
	return n, ""
}

// covers reports whether a change at path would show in this tracker.
func (t *tracker) covers(path string) bool {
	if !within(path, t.top.name) {
		return false
	}
	n, missing := t.nearest(path)
	return n.kind != excluded && (n.kind != unlistable || missing == "")
}

// reconcile forgets the keys of objects that a prune or a lost write has taken away.
func (t *tracker) reconcile(o *objects) {
	if t.epoch == o.epoch {
		return
	}
	var visit func(*node)
	visit = func(n *node) {
		if n.dir != nil {
			n.dir.parts, n.dir.stored = nil, false
			for _, c := range n.dir.children {
				visit(c)
			}
		} else if e := n.entry; e.stored() && !o.hasBlob(e) {
			e.key = key{}
			t.replace(n, e)
		}
	}
	visit(t.top)
	t.epoch = o.epoch
}

// storeFolder stores the listings that changed at and below n.
func storeFolder(o *objects, n *node) (err error) {
	if n.dir != nil && !n.dir.stored {
		n.key, err = storePart(o, n.dir, n.dir.children, 0)
		n.dir.stored = err == nil
	}
	return err
}

func storePart(o *objects, d *directory, nodes []*node, depth int) (key, error) {
	var l listing
	if len(nodes) <= leafSize || depth == maxDepth {
		l.children = make([]child, 0, leafSize) // a constant size stays on the stack, and a cold capture builds every listing
		for _, n := range nodes {
			if err := storeFolder(o, n); err != nil {
				return key{}, err
			}
			l.children = append(l.children, child{n.hashedName, n.entry})
		}
		return o.putListing(l)
	}
	if d.parts == nil {
		d.parts = map[uint64]key{}
	}
	d.depth = max(d.depth, depth+1)
	l.parts = make([]key, fanOut)
	for len(nodes) > 0 {
		branch, part := nodes[0].branch(depth), nodes[0].part(depth+1)
		end := sort.Search(len(nodes), func(i int) bool { return nodes[i].branch(depth) > branch })
		if _, ok := d.parts[part]; !ok {
			k, err := storePart(o, d, nodes[:end], depth+1)
			if err != nil {
				return key{}, err
			}
			d.parts[part] = k
		}
		l.parts[branch], nodes = d.parts[part], nodes[end:]
	}
	return o.putListing(l)
}
