package snap

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func (r *record) mayHoldPersonsWork() bool { return r.undoes != 0 && !r.onlyCallsWork }

func (p *plan) replacesOnlyCallsWork(steps []*step) bool {
	t := p.target
	if len(p.conflicts) > 0 || t.shared || t.outside || t.mayHoldPersonsWork() {
		return false
	}
	return !slices.ContainsFunc(steps, func(st *step) bool { return st.before.kind != absent && t.stray(st.change) })
}

// record returns the plan as a window, and gives each step its place in it.
func (p *plan) record(steps []*step) *record {
	r := &record{undoes: p.target.id, overrides: make([]change, 0, len(steps)+len(p.unchanged))}
	for _, st := range steps {
		if !st.unrecorded {
			st.index = len(r.overrides)
			r.overrides = append(r.overrides, st.change)
		}
	}
	r.overrides = append(r.overrides, p.unchanged...)
	r.onlyCallsWork = p.replacesOnlyCallsWork(steps)
	return r
}

// carryOut records the plan as a window, applies it, and adds to the report what came of that.
func (p *plan) carryOut(report *Report) error {
	s, steps := p.store, p.ordered()
	r := p.record(steps)
	marker, err := s.records.open(r)
	if err != nil {
		return err
	}
	if p.how.Starting != nil {
		err = p.how.Starting(formatID(r.id))
	}
	if err == nil {
		report.ID = formatID(r.id)
		err = p.apply(r, steps, report)
		if err != nil {
			if reverseErr := p.reverse(r, steps); reverseErr != nil {
				_ = marker.Unlock() // the window becomes an orphan, as if the process had been killed
				return hint.With(fmt.Errorf("the rollback stopped part way: %w", err), "nothing is lost; mend the cause, and run it again to finish")
			}
			if len(p.inUse) == 0 { // that error says so itself
				err = fmt.Errorf("nothing was rolled back: %w", err)
			}
		}
	}
	r.ended = time.Now().UnixNano()
	if err != nil {
		r.overrides = nil
	}
	saveErr := s.records.save(r)
	if saveErr == nil {
		saveErr = s.objects.sync() // Without this, a power cut would make it pass for interrupted.
	}
	if saveErr == nil {
		s.markers.drop(marker)
	} else {
		s.objects.discard() // the files are right, and recovery closes the window with its plan
		_ = marker.Unlock()
	}
	return err
}

// apply looks for writers once more before it replaces a file, since staging may have taken long.
func (p *plan) apply(r *record, steps []*step, report *Report) error {
	tree := p.store.tree
	run := restoration{p.store.restorer, r.id, steps, &p.warnings}
	err := run.apply(func() error {
		p.findUsers(steps)
		return p.refusal()
	})
	report.Conflicts, report.InUse = tree.notes(p.conflicts), tree.notes(p.inUse)
	if err == nil {
		report.Warnings = p.warnings.export(tree)
	}
	return err
}

// reverse takes back the part of a rollback that was applied before it failed.
func (p *plan) reverse(r *record, steps []*step) error {
	p.store.restorer.removeStaged(r)
	back := newPlan(context.Background(), p.store, r, Rollback{DryRun: true})
	done := back.useCursor()
	defer done()
	back.variants = variantsOf(p.wanted)
	for _, st := range steps {
		begun := st.begun || st.inside != nil && st.inside.begun
		if !begun || st.unrecorded { // any difference is someone's new work
			continue
		}
		now, err := back.inspect(st.path, st.before, st.after)
		if err != nil {
			return err
		}
		switch {
		case now.before.same(st.before):
		case now.before.same(st.after) || st.passesThrough(now.before):
			now.after = st.before
			back.put(now)
		default: // new work on top of ours, so the plan has the only copy of what was there
			return errChanged
		}
	}
	backSteps := back.ordered()
	if err := back.planHardLinks(backSteps); err != nil {
		return err
	}
	undo := back.record(backSteps)
	undo.id = r.id
	defer p.store.restorer.removeStaged(undo)
	run := restoration{p.store.restorer, r.id, backSteps, &back.warnings}
	return run.apply(func() error { return nil })
}

// passesThrough reports whether applying c, or reversing it after a failure, can leave its path as e for a moment.
func (c change) passesThrough(e entry) bool {
	if e.kind == absent {
		return c.clears() || c.before.kind == absent
	}
	return e.isDir() && (c.before.isDir() && e.mode == c.before.mode|0o700 || c.after.isDir() != c.before.isDir())
}
