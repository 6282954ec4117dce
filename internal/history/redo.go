package history

import (
	"context"
	"errors"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

// Redo reverses the newest undo that stands, and keeps later edits as Undo
// does. It takes no range or paths.
func Redo(ctx context.Context, p *project.Project, how Options) (*Result, error) {
	c := newChooser(ctx, p, how.Choice)
	defer c.stop()
	u := &undoing{chooser: c, how: how, record: ledger.Record{Name: redoName}}
	for {
		entry, err := c.read()
		switch {
		case err != nil:
			return nil, err
		case entry == nil:
			return nil, hint.With(errors.New("there is no undo to reverse"), "to reverse a rollback, give its id to `grit rollback`")
		case entry.Kind != ledger.KindRollback || !c.isCallers(entry):
			continue
		}
		stopped, plan, err := u.unfinished(func(r *ledger.Call) bool { return r == entry })
		stands := entry.Outcome == ledger.Rollback && c.undone.entry(entry).UndoneBy == 0
		switch {
		case err != nil:
			return nil, err
		case stopped != nil && entry.Name == redoName:
			return u.finish(stopped, plan)
		case entry.Name == undoName && (stands || stopped != nil):
			return u.reverse(entry)
		}
	}
}

func (u *undoing) reverse(undo *ledger.Call) (*Result, error) {
	attempts, all, err := u.withEarlierAttempts(undo)
	if err != nil {
		return nil, err
	}
	s := &Selection{Entries: attempts}
	s.changes = slices.DeleteFunc(all, func(c change) bool { return u.undone.at(undo, recordedPath(u.project, c.Path)) != 0 })
	if first := named(undo)[0]; first != undo.Undoes { // an undo names its prompt before its calls
		u.result.RedonePrompt = findPrompt(u.project.Chain(), first)
	}
	return u.takeBack(s)
}
