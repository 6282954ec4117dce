package snap

import (
	"context"
)

// Undo rolls back a refused call, after End and within its turn if that has not
// run out. Of a call that named paths it restores those, and brings back whatever
// was deleted; the other changes may be a person's, and stay. Of any other call it
// undoes every change that is certain. For starting, see Rollback.Starting.
func (w *Window) Undo(ctx context.Context, starting func(id string) error) (Report, error) {
	return w.undo(ctx, starting, func(r *record, c change) bool { return undoable(r, c) && (!r.stray(c) || c.after.kind == absent) })
}

// UndoAll is Undo, which also undoes the stray changes that are certain.
func (w *Window) UndoAll(ctx context.Context, starting func(id string) error) (Report, error) {
	return w.undo(ctx, starting, undoable)
}

// undoable reports whether grit may take back a change with nobody asked.
func undoable(r *record, c change) bool { return !r.doubts(c) || r.stray(c) && c.after.kind == absent }

func (w *Window) undo(ctx context.Context, starting func(id string) error, only func(*record, change) bool) (Report, error) {
	if !w.detached {
		release, err := w.extendTurn(ctx)
		if err != nil {
			return Report{}, err
		}
		defer release()
	}
	return w.store.rollback(ctx, w.ID(), Rollback{Starting: starting}, only)
}

// extendTurn keeps the window's turn with no deadline, or waits for a new one if that has run out.
func (w *Window) extendTurn(ctx context.Context) (release func(), err error) {
	stopped := w.timer.Stop()
	if stopped && w.hasTurn() {
		w.store.turn.setDeadline(noDeadline)
		return w.releaseTurn, nil
	}
	w.releaseTurn()
	return w.store.takeTurn(ctx)
}

// exportStep marks a step as the target's change to that path is marked.
func (p *plan) exportStep(st *step) Change {
	c := p.store.tree.export(st.change, &record{})
	if undone, ok := p.wanted[st.path]; ok && p.histories == nil {
		c.Stray, c.Uncertain = p.target.stray(undone), p.target.doubts(undone)
	}
	if st.after.kind == file {
		c.Copied = p.target.copiedAt(st.path)
	}
	return c
}
