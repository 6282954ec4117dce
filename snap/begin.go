package snap

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// begin captures a scope, and stores the window. It runs under the store's lock.
func (w *Window) begin(ctx context.Context, scope Scope) error {
	s, limits := w.store, scope.withDefaults()
	r := &record{budget: limits.budget(), named: s.tree.withTargets(scope.Named), files: s.tree.withTargets(scope.Files)}
	if w.detached {
		r.detached = time.Now().UnixNano()
		s.objects.shortLived = true
	}
	// A process that captures a few named paths and exits leaves maintenance to the one in many that rewrites the index.
	if !w.detached || len(scope.Roots) > 0 || s.objects.indexDue() {
		s.limits = &limits
		if err := s.objects.checkIndex(); err != nil {
			return err
		}
	}
	s.scanner.forgetUnused()
	open, err := s.recovery.closeOrphans(ctx)
	if err != nil {
		return err
	}
	r.shared, r.overlaps = len(open) > 0, open

	o := &opening{scanner: s.scanner, records: s.records, record: r}
	if err := o.scan(ctx, scope, !s.scanner.noWatcher && !w.detached); err != nil {
		return err
	}
	outside, err := o.commit(ctx, limits)
	if err != nil {
		return err
	}
	if len(outside.changes) > 0 && s.options.Outside != nil {
		found, err := s.records.saveOutside(outside)
		if err != nil {
			return err
		}
		s.amendments.add(found)
	}
	if err := s.makeRoom(ctx, limits, o.capture, r); err != nil {
		return err
	}
	w.marker, err = s.records.open(r)
	if err != nil {
		return err
	}
	w.id, w.omitted = r.id, o.newlyOmitted
	if w.detached {
		_ = w.marker.Unlock() // its name keeps it
		w.marker = nil
	}
	return nil
}

// makeRoom prunes the store if a new window would crowd it, and keeps the index up to date.
func (s *Store) makeRoom(ctx context.Context, limits Limits, c *capture, r *record) error {
	if s.pruner.nearCap(limits) {
		if err := s.objects.checkIndex(); err != nil {
			return err
		}
		_, err := s.pruner.prune(ctx, limits, false, r)
		if errors.Is(err, errNoRoom) {
			return c.tooBig("more than the store may, "+byteSize(limits.MaxStore), "max_store", false)
		} else if err != nil {
			return err
		}
	}
	if s.objects.indexDue() {
		return s.objects.writeIndex()
	}
	return nil
}

// An opening is a window's first capture, while it is being taken.
type opening struct {
	scanner *scanner
	records *records
	record  *record

	capture      *capture
	baselines    []baseline // of each of the capture's roots
	newlyOmitted []string
}

// scan looks at the scope, and finds what the store last knew of each root.
func (o *opening) scan(ctx context.Context, scope Scope, watch bool) (err error) {
	found := map[string]baseline{}
	var earlier omission
	for _, path := range scope.Roots {
		if path != o.scanner.tree.project { // which is resolved already
			path = resolve(o.scanner.tree.absolute(path))
		}
		b, err := o.records.baselineOf(path, lookBackForTree)
		if err != nil {
			return err
		}
		found[path] = b
		if b.last != nil && len(b.last.omitted.paths) > 0 {
			earlier = b.last.omitted
		}
	}
	o.capture, o.record.omitted, err = o.scanner.scanOmitting(ctx, scope, watch, earlier)
	if err != nil {
		return err
	}
	for _, path := range o.record.omitted.paths {
		if !slices.Contains(earlier.paths, path) {
			o.newlyOmitted = append(o.newlyOmitted, o.scanner.tree.relative(path))
		}
	}
	o.records.loaded = map[uint64]*record{}
	defer func() { o.records.loaded = nil }()
	for _, t := range o.capture.trackers {
		b, ok := found[t.top.name]
		if !ok {
			b, err = o.records.baselineOf(t.top.name, lookBackForPath)
		}
		if err != nil {
			return err
		}
		o.baselines = append(o.baselines, b)
	}
	return nil
}

// commit stores what the scan found, but for the live files, and returns the outside changes.
func (o *opening) commit(ctx context.Context, limits Limits) (*delta, error) {
	c, r := o.capture, o.record
	review := &liveReview{c, r, time.Now().UnixNano(), map[string]frozenFile{}, map[string]bool{}, map[string]bool{}}
	open, err := o.records.loadAll(r.overlaps)
	if err != nil {
		return nil, err
	}
	var unseen []string
	for i, b := range o.baselines {
		if b.last != nil {
			review.carryOver(o.records.frozenIn(b.last, b.last.state()))
		} else if len(open) == 0 {
			unseen = append(unseen, review.justWrittenIn(c.trackers[i])...)
		}
	}
	c.frozen = maps.Clone(review.live)
	r.before, err = c.commit(limits.MaxBytes)
	if err != nil {
		return nil, err
	}
	outside, err := o.records.outsideChanges(r.before, o.baselines, open)
	if err != nil {
		return nil, err
	}

	for path, renewed := range review.renewed {
		if renewed {
			change := outside.changes[path]
			review.adopt(path, change.after.size > change.before.size)
		}
	}
	for path, change := range outside.changes {
		if change.before.kind == file && change.after.kind == file && change.before.key != change.after.key {
			review.adopt(path, change.after.size > change.before.size)
		} else if at, ok := c.stampAt(path); ok && change.before.kind == absent && at.size > 0 && review.now-at.mtime < int64(justWritten) && len(unseen) < maxLive {
			unseen = append(unseen, path)
		}
	}
	review.watch(ctx, unseen)
	r.live = review.list()
	for _, f := range r.live {
		delete(outside.changes, f.path)
	}
	for _, side := range liveSideFiles(outside, r.live) {
		delete(outside.changes, side.path)
	}

	r.exclude, r.gaps = c.rules.globs, c.gaps()
	for _, path := range r.omitted.paths {
		r.gaps = append(r.gaps, gap{path, large})
	}
	return outside, nil
}
