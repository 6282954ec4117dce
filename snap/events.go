package snap

import (
	"maps"
	"slices"
)

// A dirent is a name in a folder, which may have no node yet.
type dirent struct {
	dir  *node
	name string
}

// eventMask is what the watcher has said about a dirent.
type eventMask uint8

const (
	touched      eventMask = 1 << iota // created, removed, renamed or given new attributes
	written                            // written to
	writerClosed                       // closed by a writer, whose mappings are gone too
)

// startWatching takes effect with the next walk, which adds each folder.
func (t *tracker) startWatching() {
	if !t.watchTried {
		t.watchTried, t.stale = true, true
		t.watcher = newWatcher(t.top.name)
	}
}

// stopWatching leaves the tracker to walk, and gives its watches back to the user's other programs.
func (t *tracker) stopWatching() {
	if t.watcher != nil {
		t.watcher.close()
		t.watcher = nil
		clear(t.watched)
	}
}

func (t *tracker) watch(n *node, path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watcher == nil {
		return
	}
	var id int32
	err := t.scanner.objects.attempt("watch", func() (err error) {
		id, err = t.watcher.add(path)
		return err
	})
	switch {
	case gone(err) || denied(err): // the folder above reports the end of that
	case err != nil:
		t.stopWatching()
	default:
		if id != n.watch {
			t.unwatch(n)
		}
		n.watch, t.watched[id] = id, n
	}
}

// unwatch leaves alone a watch that has followed a renamed folder to another node.
func (t *tracker) unwatch(n *node) {
	if n.watch != 0 && t.watched[n.watch] == n {
		t.watcher.remove(n.watch)
		delete(t.watched, n.watch)
	}
	n.watch = 0
}

// drain collects the events so far. The kernel queues one before the system
// call that caused it returns, so there is nothing to wait for.
func (t *tracker) drain() {
	if t.watcher == nil {
		return
	}
	complete := t.watcher.read(func(id int32, name string, what eventMask) {
		switch n := t.watched[id]; {
		case n == nil:
		case n.kind == folder && name != "" && name != cacheTag:
			t.events[dirent{n, name}] |= what
		case n.parent == nil:
			t.stale = true
		default:
			t.events[dirent{n.parent, n.name}] |= touched
		}
	})
	if !complete {
		t.stale, t.lossy = true, true
	}
}

// dirents returns what to look at again, the highest first, so that a path is not
// followed through a folder that has been replaced.
func (w *walk) dirents(named []string) []dirent {
	depths := map[dirent]int{}
	add := func(at dirent) {
		depths[at] = 0
		for n := at.dir; n != nil; n = n.parent {
			depths[at]++
		}
	}
	for at := range w.events {
		add(at)
	}
	for _, path := range named {
		if within(path, w.top.name) {
			if n, missing := w.nearest(path); missing == "" {
				add(dirent{n.parent, n.name})
			}
		}
	}
	if w.polling {
		for n := range w.linked {
			add(dirent{n.parent, n.name})
		}
	}
	return slices.SortedFunc(maps.Keys(depths), func(a, b dirent) int { return depths[a] - depths[b] })
}
