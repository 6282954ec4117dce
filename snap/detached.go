package snap

import (
	"context"
	"fmt"
	"maps"
	"time"
)

// maxDetached is how long a detached window stays open. Its host may have lost
// the id, and until it ends every other call is uncertain.
const maxDetached = time.Hour

// BeginDetached is Begin for a call whose end another process will see. It
// neither waits for the turn nor takes it, and starts no watcher.
//
// Until End or Abandon, the window stays open whether it is closed or its
// process exits, and [Store.Resume] gives it to any process. After an hour it
// counts as interrupted. With no roots in the scope, the cost does not depend
// on the size of the project or the store.
func (s *Store) BeginDetached(ctx context.Context, scope Scope) (*Window, error) {
	ctx = withMaxWait(ctx, scope.MaxWait)
	if err := s.markers.makeDir(); err != nil {
		return nil, s.objects.explain(err)
	}
	w := newDetached(s)
	if err := s.lockedQuickly(ctx, func() error { return w.begin(ctx, scope) }); err != nil {
		return nil, err
	}
	return w, nil
}

// Resume returns a window that BeginDetached opened, even one that has ended.
// For a call whose end never came, call End(false).
func (s *Store) Resume(ctx context.Context, id string) (*Window, error) {
	n, err := parseID(id)
	if err != nil {
		return nil, err
	}
	err = s.lockedQuickly(ctx, func() error {
		r, err := s.records.load(n)
		if err == nil && r.detached == 0 {
			err = fmt.Errorf("snapshot %s is not detached, so only its own process can end it", id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	w := newDetached(s)
	w.id = n
	return w, nil
}

func newDetached(s *Store) *Window { return &Window{store: s, detached: true, release: func() {}} }

// attach makes this process the owner of a detached window that it is about to
// end. If it then dies before Close, another reports the changes, as for any window.
func (w *Window) attach() (err error) {
	if w.detached && w.marker == nil {
		w.marker, err = w.store.markers.attach(w.id)
	}
	return err
}

// EndNamed adds to a window that has ended what has happened since to the paths
// that it named, such as a formatter's edit. It leaves a path that a later call or
// rollback has changed. It returns only the changes that are new or different, each from the state at Begin.
func (w *Window) EndNamed() (result Result, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, ctx := w.store, context.Background()
	err = w.locked(ctx, func() error {
		r, err := s.records.load(w.id)
		if err != nil {
			return err
		}
		if len(r.after) == 0 {
			return nil // it is still open, and End will see the edits, or it was abandoned
		}
		added, err := s.scanner.measureNamed(ctx, r)
		if err != nil || len(added.changes) == 0 {
			return err
		}
		r.extended = time.Now().UnixNano()
		for _, c := range byPath(added.changes) {
			r.override(c)
		}
		maps.DeleteFunc(added.changes, func(_ string, c change) bool { return c.before.same(c.after) })
		result = s.tree.result(r, added)
		return s.records.save(r)
	})
	return result, err
}

// measureNamed returns the changes to a window's named paths that differ from those on record.
func (s *scanner) measureNamed(ctx context.Context, r *record) (*delta, error) {
	c := &capture{scanner: s, ctx: ctx, rules: rules{s.tree, r.exclude}, named: r.named}
	if err := c.scanScope(nil); err != nil {
		return nil, err
	}
	now, err := c.commit(r.budget)
	if err != nil {
		return nil, err
	}
	d, err := s.objects.diff(r.before, now)
	if err != nil {
		return nil, err
	}
	recorded, err := s.records.delta(r)
	if err != nil {
		return nil, err
	}
	for path, old := range recorded.changes {
		fresh, changed := d.changes[path]
		switch {
		case changed && fresh.after.same(old.after):
			delete(d.changes, path)
		case !changed && withinAny(path, r.named):
			d.changes[path] = change{path, old.before, old.before}
		}
	}
	maps.DeleteFunc(d.changes, func(_ string, c change) bool { return !r.names(c) }) // a root may lie above a named path that is gone
	taken, err := s.records.superseded(r)
	for _, c := range taken {
		delete(d.changes, c.path)
	}
	return d, err
}
