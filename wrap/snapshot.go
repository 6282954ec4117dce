package wrap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

func (d *decision) takeSnapshot() (err error) {
	if d.tool.Snapshot == policy.CoverNone || d.onlyReads {
		return nil
	}
	scope := d.gate.project.Scope(d.rules.Policy, d.rules.server, d.tool.Tool)
	scope.Named, scope.MaxWait = d.named, d.timeout()
	if d.gate.hooked {
		scope.Optional = d.gate.project.Ignored
	}
	if d.gate.explaining() {
		_, err = d.gate.project.Store().Check(d.ctx, scope)
		return err
	}
	if d.gate.hooked {
		return d.beginDetached(scope)
	}
	d.window, err = d.gate.project.Store().Begin(d.ctx, scope)
	return err
}

func (d *decision) pathsUnmoved() error {
	p, err := d.checkPaths()
	if err == nil {
		err = p.err()
	}
	captured := slices.Sorted(slices.Values(d.named))
	isNew := func(path string) bool {
		_, found := slices.BinarySearch(captured, path)
		return !found
	}
	if err == nil && !d.rules.alone && slices.ContainsFunc(p.named, isNew) {
		err = hint.With(errors.New("a link in one of its paths changed while it waited for its turn"), "make the call again")
	}
	return err
}

func (c *completion) endTurn() {
	if c.window != nil {
		c.window.Close()
	}
}

func (c *completion) measure() error {
	if c.windowErr != nil { // The output may still be shown, and nothing could be undone by refusing it.
		c.addWarning("what this call changed cannot be measured or undone: " + c.detail(c.windowErr.Error()))
	}
	if c.Unsent && c.window != nil {
		c.window.Abandon()
		c.window = nil
	}
	if c.window == nil || c.final {
		return nil
	}
	measured, err := c.window.End(c.toolStopped())
	if err != nil {
		return err
	}
	if c.doubtful {
		for i := range measured.Changes {
			measured.Changes[i].Uncertain = true
		}
	}
	c.found, c.final = measured, c.toolStopped()
	if forbidden := c.markOffLimits(measured.Changes); len(forbidden) > 0 {
		return c.reportOffLimits(forbidden)
	}
	stray := slices.DeleteFunc(c.gate.project.HideInPaths(measured.Changes), func(change snap.Change) bool { return !change.Stray })
	certain := certainOf(stray)
	switch {
	case len(stray) == 0:
	case c.tool.UndoStray && !c.cancelled:
		return deny(c.tool.ruleOf("stray"), "it changed what it did not name: "+listPaths(stray), `name every path in the call, or set the tool's stray to "warn"`)
	case len(certain) > 0:
		c.addWarning(fmt.Sprintf("this call also changed what it did not name: %s; `grit rollback %s` undoes the call", c.detail(listPaths(certain)), c.id))
	}
	return nil
}

// certainOf returns the changes that an agent is warned of. It might undo another call's work if it were told of the rest.
func certainOf(changes []snap.Change) []snap.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change snap.Change) bool { return change.Uncertain })
}

// undoIfRefused rolls back a refused call, once: by the time of a late reply,
// its paths may hold another call's work.
func (c *completion) undoIfRefused() {
	r := c.refusal
	switch {
	case r == nil || r.aftermath != "":
		return
	case c.window == nil && c.mutates():
		r.aftermath = "the tool ran, and has no snapshot to undo it with"
		return
	case c.window == nil:
		return
	}
	g := c.gate
	record := ledger.Record{Agent: g.agent, Server: g.name, Undoes: c.id}
	report, _, err := g.project.RecordRollback(record, func(starting func(string) error) (snap.Report, error) {
		if c.tool.UndoStray {
			return c.window.UndoAll(c.ctx, starting)
		}
		return c.window.Undo(c.ctx, starting)
	})
	c.undone = err == nil && len(report.Changes) > 0
	if err != nil {
		r.aftermath = fmt.Sprintf("its changes remain (%s), and `grit rollback %s` can try again", c.detail(err.Error()), c.id)
		return
	}
	// What was left may be a person's. The mark also keeps the call within reach of `rollback last`.
	c.found.Shared = c.found.Shared || len(report.Remaining) > 0
	r.aftermath = c.describeUndo(report)
	for _, n := range report.Warnings[:min(len(report.Warnings), 5)] {
		r.aftermath += "; " + c.detail(fmt.Sprintf("%.200q: %s", n.Path, n.Reason))
	}
}

// describeUndo lists each file that an automatic undo touched or left.
func (c *completion) describeUndo(report snap.Report) string {
	// Past this many the agent's context is worth more than the names, which the log has in full.
	const most = 50
	list := func(changes []snap.Change) string {
		paths := c.detail(listSome(c.gate.project.HideInPaths(changes), most))
		if len(changes) > most {
			paths += fmt.Sprintf(" (`grit show %s` lists them)", c.id)
		}
		return paths
	}
	switch {
	case len(report.Changes)+len(report.Remaining) == 0:
		return "it had changed no covered file"
	case len(report.Remaining) == 0:
		return "its changes were undone: " + list(report.Changes)
	}
	undone := "nothing was undone"
	if len(report.Changes) > 0 {
		undone = "undone: " + list(report.Changes)
	}
	return fmt.Sprintf("%s; these changes remain, as it did not name them and they may be someone else's: %s; `grit rollback %s` takes them back too",
		undone, list(report.Remaining), c.id)
}

func listPaths(changes []snap.Change) string { return listSome(changes, 5) }

func listSome(changes []snap.Change, most int) string {
	var paths []string
	for _, change := range changes[:min(len(changes), most)] {
		paths = append(paths, fmt.Sprintf("%.200q", change.Path))
	}
	if len(changes) > most {
		paths = append(paths, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(paths, ", ")
}
