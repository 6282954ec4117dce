package snap

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// coversTree reports whether a window covers more than the paths that it names.
func (r *record) coversTree() bool {
	return slices.ContainsFunc(r.before, func(tree root) bool { return tree.persistent })
}

func (r *record) isCall() bool { return r.undoes == 0 && !r.outside }

// abandoned reports whether a window's call never left.
func (r *record) abandoned() bool { return r.isCall() && r.ended != 0 && len(r.after) == 0 }

// names reports whether a change is to one of the call's own paths.
func (r *record) names(c change) bool { return c.belongsTo(r.named) || c.belongsTo(r.files) }

// stray reports whether a call that named some paths changed another.
func (r *record) stray(c change) bool { return len(r.named) > 0 && !r.names(c) }

// doubts reports whether someone else may well have made a change.
func (r *record) doubts(c change) bool { return (r.uncertain || r.interrupted) && !r.names(c) }

// override puts c in the place of whatever the record says of its path.
func (r *record) override(c change) {
	r.overrides = append(slices.DeleteFunc(r.overrides, func(old change) bool { return old.path == c.path }), c)
}

// overlapping returns the calls and rollbacks that have run since r began, oldest first.
func (rs *records) overlapping(r *record) ([]*record, error) {
	others, err := rs.loadAll(slices.Concat(r.overlaps, rs.objects.windows(r.id+1)))
	return slices.DeleteFunc(others, func(other *record) bool { return other.outside || other.abandoned() }), err
}

// attribute takes out of a window's fresh measurement what was not its call's
// work, and notes whether the rest is certain. What it takes out is kept as overrides.
func (rs *records) attribute(r *record, d *delta) error {
	others, err := rs.overlapping(r)
	if err != nil {
		return err
	}
	corrected := map[string]change{}
	correct := func(c change) {
		corrected[c.path] = c
		d.set(c)
	}
	for _, c := range r.overrides {
		correct(c)
	}
	for _, c := range slices.Concat(rs.tree.placeholders(d, r.names), liveSideFiles(d, r.live)) {
		correct(change{c.path, c.before, c.before})
	}
	for _, other := range others {
		r.shared = r.shared || other.isCall()
		r.uncertain = r.uncertain || other.coversTree()
		parts, err := rs.partsOf(other, d, other.id > r.id)
		if err != nil {
			return err
		}
		for _, part := range parts {
			if c, ok := d.changes[part.path]; ok && !r.names(c) {
				correct(c.without(part))
			}
		}
	}
	r.overrides = byPath(corrected)
	return nil
}

// partsOf returns what another window did to those of d's paths that are its
// own. Where it began earlier or is still open, d's states stand in for its own.
func (rs *records) partsOf(other *record, d *delta, beganLater bool) (parts []change, err error) {
	if other.undoes != 0 {
		return other.overrides, nil
	}
	for _, c := range d.changes {
		if !other.names(c) {
			continue
		}
		if beganLater {
			c.before, err = rs.stateIn(other.before, c.path, c.before)
		}
		if err == nil && other.ended != 0 {
			c.after, err = rs.stateIn(other.after, c.path, c.after)
		}
		if errors.Is(err, errDamaged) {
			return nil, nil // its changes stay with the window that can undo them
		} else if err != nil {
			return nil, err
		}
		parts = append(parts, c)
	}
	return parts, nil
}

// stateIn returns what a capture had at path, or fallback if it did not cover that.
func (rs *records) stateIn(roots []root, path string, fallback entry) (entry, error) {
	e, err := rs.objects.lookup(roots, path)
	if err != nil || !e.covered() {
		return fallback, err
	}
	return e.shallow(), nil
}

// without returns what is left of c when part of it was another's. If the path
// changed both before and after that part, no two states can say so, and c stays whole.
func (c change) without(part change) change {
	switch {
	case part.after.same(c.after):
		c.after = part.before
	case part.before.same(c.before):
		c.before = part.after
	}
	return c
}

// placeholders returns the changes that only show a sandbox at work. To keep a
// command from creating a dot-file, a client mounts over an empty read-only one,
// which it makes for the while, with any folder that this needs.
func (w *workTree) placeholders(d *delta, named func(change) bool) (found []change) {
	byFolder := map[string][]change{}
	for _, c := range d.changes {
		if e := c.madeOrRemoved(); e.kind == file && e.size == 0 && e.mode&0o222 == 0 && strings.Contains(c.path, "/.") && !named(c) {
			top := c.path
			for d.changes[filepath.Dir(top)].madeOrRemoved().isDir() && top != "/" {
				top = filepath.Dir(top)
			}
			byFolder[top] = append(byFolder[top], c)
		}
	}
	for top, files := range byFolder {
		if !strings.Contains("/"+w.relative(top), "/.") {
			continue
		}
		all := files
		if top != files[0].path {
			all = slices.DeleteFunc(slices.Collect(maps.Values(d.changes)), func(c change) bool { return !within(c.path, top) })
		}
		// A folder that came or went with real files in it is real, and so is all of it.
		if !slices.ContainsFunc(all, func(c change) bool { return !c.madeOrRemoved().isDir() && !slices.Contains(files, c) }) {
			found = append(found, all...)
		}
	}
	return found
}

// madeOrRemoved returns the state of a path that exists on only one side of c, and otherwise nothing.
func (c change) madeOrRemoved() entry {
	switch {
	case c.before.kind == absent:
		return c.after
	case c.after.kind == absent:
		return c.before
	}
	return entry{}
}
