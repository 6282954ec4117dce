package snap

import (
	"maps"
	"slices"
)

// A spot is a name in a folder, which may have no node yet.
type spot struct {
	dir  *node
	name string
}

// news is what the watcher has said about a spot.
type news uint8

const (
	touched  news = 1 << iota // created, removed, renamed or given new attributes
	written                   // written to
	released                  // closed by a writer, whose mappings are gone too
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
	err := t.store.objects.attempt("watch", func() (err error) {
		id, err = t.watcher.add(path)
		return err
	})
	switch {
	case gone(err) || barred(err): // the folder above reports the end of that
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
	complete := t.watcher.read(func(id int32, name string, what news) {
		switch n := t.watched[id]; {
		case n == nil:
		case n.kind == folder && name != "" && name != cacheTag:
			t.events[spot{n, name}] |= what
		case n.parent == nil:
			t.stale = true
		default:
			t.events[spot{n.parent, n.name}] |= touched
		}
	})
	if !complete {
		t.stale, t.lossy = true, true
	}
}

// spots returns what to look at again, the highest first, so that a path is not
// followed through a folder that has been replaced.
func (w *walk) spots(named []string) []spot {
	depths := map[spot]int{}
	add := func(at spot) {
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
				add(spot{n.parent, n.name})
			}
		}
	}
	if w.polling {
		for n := range w.linked {
			add(spot{n.parent, n.name})
		}
	}
	return slices.SortedFunc(maps.Keys(depths), func(a, b spot) int { return depths[a] - depths[b] })
}
