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
	scope.Named = d.named
	if d.gate.explaining() {
		_, err = d.gate.project.Store().Check(d.ctx, scope)
		return err
	}
	d.window, err = d.gate.project.Store().Begin(d.ctx, scope)
	return err
}

func (d *decision) pathsUnmoved() error {
	p, err := d.checkPaths()
	if err == nil {
		err = p.err()
	}
	if err == nil && !d.rules.alone && slices.ContainsFunc(p.named, func(path string) bool { return !slices.Contains(d.named, path) }) {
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
	c.found, c.final = measured, c.toolStopped()
	if forbidden := c.markOffLimits(measured.Changes); len(forbidden) > 0 {
		return c.reportOffLimits(forbidden)
	}
	stray := slices.DeleteFunc(c.gate.project.HideInPaths(measured.Changes), func(change snap.Change) bool { return !change.Stray })
	switch {
	case len(stray) == 0:
	case c.tool.UndoStray && !c.cancelled:
		return deny(c.tool.ruleOf("stray"), "it changed what it did not name: "+listPaths(stray), `name every path in the call, or set the tool's stray to "warn"`)
	case !measured.Shared:
		c.addWarning(fmt.Sprintf("this call also changed what it did not name: %s; `grit rollback %s` undoes the call", c.detail(listPaths(stray)), c.id))
	}
	return nil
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
		return c.window.Undo(c.ctx, starting)
	})
	c.undone = err == nil && len(report.Changes) > 0
	switch {
	case err != nil:
		r.aftermath = fmt.Sprintf("its changes remain (%s), and `grit rollback %s` can try again", c.detail(err.Error()), c.id)
	case len(report.Remaining) > 0:
		r.aftermath = "others could write while it ran, so only the paths that it named were undone, and these changes remain: " + c.detail(listPaths(report.Remaining))
	case c.undone:
		r.aftermath = "its changes were undone"
	default:
		r.aftermath = "it had changed no covered file"
	}
}

func listPaths(changes []snap.Change) string {
	const most = 5
	var paths []string
	for _, change := range changes[:min(len(changes), most)] {
		paths = append(paths, fmt.Sprintf("%.200q", change.Path))
	}
	if len(changes) > most {
		paths = append(paths, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(paths, ", ")
}
