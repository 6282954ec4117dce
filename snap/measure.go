package snap

import (
	"context"
	"time"
)

// recapture stores the present state of what a window covered when it began.
func (s *scanner) recapture(ctx context.Context, r *record) (*capture, []root, *delta, error) {
	c := &capture{scanner: s, ctx: ctx, rules: rules{s.tree, r.exclude}, named: newPathSet(r.named, r.files)}
	c.frozen = s.records.frozenIn(r, r.before)
	for next := r.before; ; {
		for _, tree := range next {
			if err := c.scan(tree); err != nil {
				return nil, nil, nil, err
			}
		}
		now, err := c.commit(r.budget)
		if err != nil {
			return nil, nil, nil, err
		}
		d, err := s.objects.diff(r.before, now)
		if err != nil {
			return nil, nil, nil, err
		}
		// What was covered stays covered, even if the call has put a CACHEDIR.TAG
		// in it. So does a new folder that is excluded, if a named path is in it.
		next = nil
		for _, u := range byPath(d.unknown) {
			if u.after.kind == excluded && u.before.covered() && (u.before.kind != absent || c.named.reachesInto(u.path)) {
				next = append(next, root{path: u.path, unfiltered: true})
			}
		}
		if next == nil {
			return c, now, d, nil
		}
	}
}

// measure fills in the second half of a record. It is late if other windows may have come and gone since the call.
func (s *scanner) measure(ctx context.Context, r *record, late bool) (*delta, error) {
	c, now, d, err := s.recapture(ctx, r)
	if err != nil {
		return nil, err
	}
	r.after, r.overrides, r.ended = now, nil, time.Now().UnixNano()
	for _, t := range c.incremental {
		t.unverified = append(t.unverified, measurement{r.id, r.ended})
	}
	if late {
		r.overrides, err = s.records.superseded(r)
		if err != nil {
			return nil, err
		}
	}
	c.noteLive(r)
	return d, s.records.attribute(r, d)
}

// belongsTo reports whether c is under one of paths, or is a folder made on the way to one.
func (c change) belongsTo(paths pathSet) bool {
	return paths.covers(c.path) || c.before.kind == absent && c.after.isDir() && paths.reachesInto(c.path)
}
