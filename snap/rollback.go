package snap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// ErrConflict is returned, with the paths in the report, by a rollback that
// would undo a change that was not its target's. Nothing has been touched.
var ErrConflict = errors.New("nothing was rolled back, because of later changes")

// Rollback says how to undo a window.
type Rollback struct {
	Paths    []string // undo only what is at or under these; a relative one starts at the project
	AndLater bool     // put back all that was covered, as it was before the window
	DryRun   bool     // check and report, and touch no file
	Force    bool     // go ahead despite conflicts; what is replaced is stored, as always

	// Starting gets the id of the rollback's own window, once that is durable and
	// before any file is touched. An error stops the rollback. It is not called if
	// there is nothing to do. The store is locked, so it must not use the store.
	Starting func(id string) error
}

// A Report is what a rollback did, or would do.
type Report struct {
	ID        string   // the rollback's own window; "" if it did not start
	Changes   []Change // Before is what it found, and After what it put back
	Conflicts []Note   // with Force, these were overridden
	Remaining []Change // changes of the target that were left in place
	Uncovered []Note
	Shared    bool // the target was shared
}

// Rollback puts back what a window changed, and leaves the rest. It does all of
// that or none; one that is killed is finished by running it again.
func (s *Store) Rollback(ctx context.Context, id string, how Rollback) (Report, error) {
	if !how.DryRun {
		release, err := s.takeTurn(ctx)
		if err != nil {
			return Report{}, err
		}
		defer release()
	}
	return s.rollback(ctx, id, how, false)
}

// Undo rolls back a refused call, after End and within its turn if that has not
// run out. Of a shared window it undoes only the paths that the call named.
// For starting, see Rollback.Starting.
func (w *Window) Undo(ctx context.Context, starting func(id string) error) (Report, error) {
	defer w.releaseTurn()
	stopped := w.timer.Stop()
	if stopped && w.hasTurn() {
		w.store.turn.setDeadline(noDeadline)
	} else {
		w.releaseTurn()
		release, err := w.store.takeTurn(ctx)
		if err != nil {
			return Report{}, err
		}
		defer release()
	}
	return w.store.rollback(ctx, w.ID(), Rollback{Starting: starting}, true)
}

func (s *Store) rollback(ctx context.Context, id string, how Rollback, refused bool) (report Report, err error) {
	err = s.locked(ctx, func() error {
		if _, err := s.recovery.closeOrphans(ctx); err != nil {
			return err
		}
		target, d, err := s.recovery.measured(ctx, id)
		if err != nil {
			return err
		}
		p := newPlan(ctx, s, target, how)
		p.wanted = d.changes
		if how.AndLater {
			if d, err = p.widen(d); err != nil {
				return err
			}
		}
		report.Uncovered, report.Shared = s.tree.uncovered(target, d), target.shared
		chosen, err := p.choose(refused && target.shared)
		if err == nil {
			err = p.make(chosen)
		}
		if err != nil {
			return err
		}
		p.describe(&report, chosen)
		if len(report.Conflicts) > 0 && !how.Force {
			report.Changes = nil
			return hint.With(ErrConflict, "name the paths to put back, or pass --force; what that replaces is stored, and can be had back")
		}
		err = p.check()
		if err == nil && !how.DryRun && len(p.steps) > 0 {
			report.ID, err = p.carryOut()
		}
		if err != nil {
			report.Changes = nil
		}
		return err
	})
	return report, err
}

// choose returns the changes that are to be undone.
func (p *plan) choose(onlyNamed bool) (map[string]change, error) {
	s, chosen := p.store, maps.Clone(p.wanted)
	var paths []string
	for _, given := range p.how.Paths {
		path := s.tree.absolute(given)
		changed := slices.Collect(maps.Keys(chosen))
		if !holdsAny(path, changed) { // as typed comes first: the call may have put a link on the way
			path = resolveParent(path)
		}
		if !holdsAny(path, changed) {
			return nil, hint.With(fmt.Errorf("there is no change to undo at %s", s.tree.relative(path)), "`grit show` lists what a call changed")
		}
		paths = append(paths, path)
	}
	if onlyNamed {
		paths = p.target.named
	}
	maps.DeleteFunc(chosen, func(path string, c change) bool {
		return s.tree.forbidden(path) || (onlyNamed || paths != nil) && !c.belongsTo(paths)
	})
	return chosen, nil
}

func (p *plan) describe(report *Report, chosen map[string]change) {
	s := p.store
	for _, st := range p.ordered() {
		report.Changes = append(report.Changes, s.tree.export(st.change, false))
	}
	for _, path := range slices.Sorted(maps.Keys(p.conflicts)) {
		report.Conflicts = append(report.Conflicts, Note{s.tree.relative(path), p.conflicts[path]})
	}
	for _, c := range byPath(p.wanted) {
		if _, ok := chosen[c.path]; !ok && p.steps[c.path] == nil || p.kept[c.path] {
			report.Remaining = append(report.Remaining, s.tree.export(c, p.target.stray(c)))
		}
	}
}

// carryOut records the plan as a window, and then applies it.
func (p *plan) carryOut() (id string, err error) {
	s, steps := p.store, p.ordered()
	r := &record{undoes: p.target.id}
	for _, st := range steps {
		r.overrides = append(r.overrides, st.change)
	}
	marker, err := s.records.open(r)
	if err != nil {
		return "", err
	}
	if p.how.Starting != nil {
		err = p.how.Starting(formatID(r.id))
	}
	if err == nil {
		id = formatID(r.id)
		err = s.restorer.apply(r, steps)
		if err != nil {
			if reverseErr := p.reverse(r, steps); reverseErr != nil {
				_ = marker.Unlock() // the window becomes an orphan, as if the process had been killed
				return id, hint.With(fmt.Errorf("the rollback stopped part way: %w", err), "nothing is lost; mend the cause, and run it again to finish")
			}
			err = fmt.Errorf("nothing was rolled back: %w", err)
		}
	}
	r.ended = time.Now().UnixNano()
	if err != nil {
		r.overrides = nil
	}
	if saveErr := s.records.save(r); saveErr == nil {
		s.markers.drop(marker)
	} else {
		s.objects.discard() // the files are right, and recovery closes the window with its plan
		_ = marker.Unlock()
	}
	return id, err
}

// reverse takes back the part of a rollback that was applied before it failed.
func (p *plan) reverse(r *record, steps []*step) error {
	p.store.restorer.removeStaged(r)
	back := newPlan(context.Background(), p.store, r, Rollback{DryRun: true})
	back.variants = variantsOf(p.wanted)
	for _, st := range steps {
		now, err := back.inspect(st.path, st.before, st.after)
		if err != nil {
			return err
		}
		switch {
		case now.before.same(st.before) || !st.begun: // any difference is someone's new work
		case now.before.same(st.after) || st.passesThrough(now.before):
			now.after = st.before
			back.steps[st.path] = now
		default: // new work on top of ours, so the plan has the only copy of what was there
			return errChanged
		}
	}
	undo := &record{id: r.id}
	for _, st := range back.ordered() {
		undo.overrides = append(undo.overrides, st.change)
	}
	defer p.store.restorer.removeStaged(undo)
	return p.store.restorer.apply(undo, back.ordered())
}

// passesThrough reports whether applying c can leave its path as e for a moment.
func (c change) passesThrough(e entry) bool {
	if e.kind == absent {
		return c.clears() || c.before.kind == absent
	}
	return e.isDir() && (c.before.isDir() && e.mode == c.before.mode|0o700 || c.after.isDir() && !c.before.isDir())
}
