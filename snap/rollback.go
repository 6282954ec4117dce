package snap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// ErrConflict is returned, with the paths in the report, by a rollback that
// would undo a change that was not its target's, or replace a file that a process
// has open for writing. Nothing has been touched.
var ErrConflict = errors.New("nothing was rolled back, because of later changes")

// Rollback says how to undo a window.
type Rollback struct {
	Paths    []string // undo only what is at or under these; a relative one starts at the project
	AndLater bool     // put back all that was covered, as it was before the window
	DryRun   bool     // check and report, and touch no file
	Force    bool     // go ahead despite conflicts, but for files in use; what is replaced is stored, as always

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
	Shared    bool   // the target was shared
	InUse     []Note // the conflicts that Force does not override, each naming the process
	Warnings  []Note // what could not be put back, such as an owner, or could not be checked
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
	return s.rollback(ctx, id, how, nil)
}

func (s *Store) rollback(ctx context.Context, id string, how Rollback, only func(*record, change) bool) (report Report, err error) {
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
			d, err = p.widen(d)
			if err != nil {
				return err
			}
		}
		report.Uncovered, report.Shared = s.tree.uncovered(target, d), target.shared
		chosen, err := p.choose(only)
		if err == nil {
			err = p.make(chosen)
		}
		if err != nil {
			return err
		}
		p.describe(&report, chosen)
		err = p.refusal()
		if err == nil {
			err = p.check()
		}
		if err == nil && !how.DryRun && len(p.steps) > 0 {
			err = p.carryOut(&report)
		}
		if err == nil {
			report.Changes = p.changes()
		}
		return err
	})
	return report, err
}

// choose returns the changes that are to be undone.
func (p *plan) choose(only func(*record, change) bool) (map[string]change, error) {
	s := p.store
	var paths pathSet
	for _, given := range p.how.Paths {
		path := s.tree.absolute(given)
		changed := p.choices()
		if !holdsAny(path, changed) { // as typed comes first: the call may have put a link on the way
			path = resolveParent(path)
		}
		if !holdsAny(path, changed) {
			return nil, hint.With(fmt.Errorf("there is no change to undo at %s", s.tree.relative(path)), "`grit show` lists what a call changed")
		}
		paths = newPathSet(paths, p.withDatabase(path))
	}
	return without(p.wanted, func(path string, c change) bool {
		return s.tree.forbidden(path) || paths != nil && !c.belongsTo(paths) || only != nil && !only(p.target, c)
	}), nil
}

// without returns changes itself if none is to be left out, which saves a copy of a map that may be vast.
func without(changes map[string]change, leave func(string, change) bool) map[string]change {
	for path, c := range changes {
		if leave(path, c) {
			rest := maps.Clone(changes)
			maps.DeleteFunc(rest, leave)
			return rest
		}
	}
	return changes
}

// changes returns the steps for a report. They take as much memory as the plan, so it pays to ask late.
func (p *plan) changes() []Change {
	changes := slices.Grow([]Change(nil), len(p.steps))
	for _, st := range p.ordered() {
		if !st.unrecorded {
			changes = append(changes, p.exportStep(st))
		}
	}
	return changes
}

// describe fills in all of the report but its changes.
func (p *plan) describe(report *Report, chosen map[string]change) {
	tree := p.store.tree
	report.Conflicts, report.InUse, report.Warnings = tree.notes(p.conflicts), tree.notes(p.inUse), p.warnings.export(tree)
	remaining := map[string]change{}
	for path, c := range p.wanted {
		if _, ok := chosen[path]; !ok && p.steps[path] == nil || p.kept[path] {
			remaining[path] = c
		}
	}
	for _, c := range byPath(remaining) {
		report.Remaining = append(report.Remaining, tree.export(c, p.target))
	}
}
