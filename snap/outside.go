package snap

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"
)

// How many windows back Begin looks for the last capture of a root. A named path
// may never have been captured, and that must not cost a search of the store.
const (
	lookBackForTree = 4096
	lookBackForPath = 32
)

// A baseline is what the store last knew of one root.
type baseline struct {
	last   *record   // the window with the latest capture of it; nil if none was found
	others []*record // the windows that may have been written since, in the order of their ends
}

// state returns the latest capture of a window that has ended.
func (r *record) state() []root {
	if r.abandoned() {
		return r.before
	}
	return r.after
}

// stateTime returns when the disk was last seen to be as a window says, in nanoseconds since 1970.
func (r *record) stateTime() int64 {
	if r.abandoned() {
		return min(r.ended, int64(r.id)*1000)
	}
	return r.ended
}

// covers reports whether a window's capture shows what is at path.
func (rs *records) covers(r *record, path string) bool {
	e, err := rs.objects.lookup(r.before, path)
	return err == nil && e.covered()
}

// baselineOf finds the last capture of a root, and what calls have done there since.
func (rs *records) baselineOf(path string, lookBack int) (b baseline, err error) {
	var ids []uint64
	for id := rs.objects.windowBefore(math.MaxInt64); id != 0 && len(ids) < lookBack; id = rs.objects.windowBefore(id) {
		r, err := rs.load(id)
		ids = append(ids, id)
		if errors.Is(err, ErrPruned) {
			break // what lies beyond may have been changed by the calls that were pruned
		} else if errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return baseline{}, err
		}
		b.others = append(b.others, r)
		if r.ended != 0 && rs.covers(r, path) {
			b.last = r
			break
		}
	}
	if b.last == nil {
		return baseline{}, nil
	}
	// A window that began before that one may have ended after it.
	earlier := slices.Concat(b.last.overlaps, rs.objects.rewrittenAfter(b.last.id))
	slices.Sort(earlier)
	more, err := rs.loadAll(slices.DeleteFunc(slices.Compact(earlier), func(id uint64) bool { return id >= b.last.id }))
	for _, r := range more {
		if r.stateTime() > b.last.stateTime() && rs.covers(r, path) {
			b.last = r
		}
	}
	b.others = append(b.others, more...)
	slices.SortFunc(b.others, func(a, b *record) int { return cmp.Compare(max(a.ended, a.extended), max(b.ended, b.extended)) })
	return b, err
}

// changesSince returns what differs between a baseline and the root as it is now, less what calls and rollbacks account for.
func (rs *records) changesSince(b baseline, now root) (map[string]change, error) {
	d, err := rs.objects.diff(b.last.state(), []root{now})
	if err != nil {
		return nil, err
	}
	for _, r := range b.others {
		if err := rs.deduct(d, r, b.last, now); err != nil {
			return nil, err
		}
	}
	for _, r := range b.others {
		// An amendment has a path's state from after its window's capture.
		for _, c := range r.overrides {
			if found, ok := d.changes[c.path]; ok && r.isCall() && found.after.same(c.after) && !c.before.same(c.after) {
				delete(d.changes, c.path)
			}
		}
	}
	return d.changes, nil
}

// deduct makes each change in d start from where r left its path, if r came after the last capture.
func (rs *records) deduct(d *delta, r, last *record, now root) error {
	onlyNamed := r.ended <= last.stateTime()
	if onlyNamed && r.extended <= last.stateTime() || len(r.overrides) == 0 && !touches(r.after, now.path) {
		return nil
	}
	own, err := rs.delta(r)
	if err != nil {
		return err
	}
	for _, c := range own.changes {
		if !within(c.path, now.path) || onlyNamed && !r.names(c) {
			continue
		}
		found, err := rs.stateIn([]root{now}, c.path, c.after)
		if err != nil {
			return err
		}
		d.set(change{c.path, c.after, found})
	}
	return nil
}

// outsideChanges returns what has changed in a new capture with no call at work. What an open window covers is left to that.
func (rs *records) outsideChanges(roots []root, baselines []baseline, open []*record) (*delta, error) {
	d := &delta{changes: map[string]change{}}
	for i, now := range roots {
		if baselines[i].last == nil {
			continue
		}
		changes, err := rs.changesSince(baselines[i], now)
		if err != nil && !errors.Is(err, errDamaged) { // damage to an old snapshot must not stop a new call
			return nil, err
		}
		maps.Copy(d.changes, changes)
	}
	for _, c := range rs.tree.placeholders(d, func(change) bool { return false }) {
		delete(d.changes, c.path)
	}
	maps.DeleteFunc(d.changes, func(path string, _ change) bool {
		return slices.ContainsFunc(open, func(r *record) bool { return rs.covers(r, path) })
	})
	return d, nil
}

// saveOutside stores outside changes as a window that has ended. The next sync makes it durable.
func (rs *records) saveOutside(d *delta) (amendment, error) {
	r := &record{id: rs.objects.nextID(), ended: time.Now().UnixNano(), overrides: byPath(d.changes), annex: annex{outside: true}}
	return amendment{id: r.id, result: rs.tree.result(r, d), outside: true}, rs.save(r)
}
