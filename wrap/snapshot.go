package wrap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/undo"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

func (g *Gate) openStore() *snap.Store {
	return snap.Open(g.project.Root, snap.Options{
		Private: []string{g.project.Keys()},
		Amended: func(window string, found snap.Result) {
			if _, err := g.ledger.Append(&ledger.Record{Kind: ledger.KindChanges, Window: window, Changes: undo.Changes(g.hideInPaths(found.Changes))}); err != nil {
				g.notef("%v", err)
			}
		},
	})
}

func (c *Call) takeSnapshot() (err error) {
	if c.tool.Snapshot == policy.CoverNone {
		return nil
	}
	scope := undo.Scope(c.gate.project, c.rules.Policy, c.rules.server, c.tool.Tool)
	scope.Named = c.named
	if c.gate.explaining != nil {
		_, err = c.gate.store.Check(c.ctx, scope)
		return err
	}
	if c.window, err = c.gate.store.Begin(c.ctx, scope); err != nil {
		return err
	}

	// The calls that had the turn before may have moved links, and a person may have seen enough.
	c.step("pause", c.notPaused)
	c.step("path", c.pathsUnmoved)
	return nil
}

func (c *Call) pathsUnmoved() error {
	p, err := c.checkPaths()
	if err == nil {
		err = p.err()
	}
	if err == nil && slices.ContainsFunc(p.named, func(path string) bool { return !slices.Contains(c.named, path) }) {
		err = hint.With(errors.New("a link in one of its paths changed while it waited for its turn"), "make the call again")
	}
	return err
}

// dropSnapshot gives up the window of a call that will not leave.
func (c *Call) dropSnapshot() {
	if c.window != nil {
		c.window.Abandon()
		c.window, c.final = nil, true
	}
}

func (c *Call) endTurn() {
	if c.window != nil {
		c.window.Close()
	}
}

func (c *Call) measure() error {
	if c.reply.unsent {
		c.dropSnapshot()
	}
	if c.window == nil || c.final {
		return nil
	}
	measured, err := c.window.End(c.answered())
	if err != nil {
		return err
	}
	c.measured, c.final = measured, c.answered()
	stray := slices.DeleteFunc(c.gate.hideInPaths(measured.Changes), func(change snap.Change) bool { return !change.Stray })
	switch {
	case len(stray) == 0:
	case c.tool.UndoStray && !c.cancelled:
		return deny(c.tool.Rule, "it changed what it did not name: "+listPaths(stray), `name every path in the call, or set the tool's stray to "warn"`)
	case !measured.Shared:
		c.warn(fmt.Sprintf("this call also changed what it did not name: %s; `grit rollback %s` undoes the call", c.detail(listPaths(stray)), c.ID))
	}
	return nil
}

// undoIfRefused rolls back a refused call, once: by the time of a late reply,
// its paths may hold another call's work.
func (c *Call) undoIfRefused() {
	r := c.refusal
	switch {
	case r == nil || r.aftermath != "":
		return
	case c.window == nil && c.tool.Mutates:
		r.aftermath = "the tool ran, and has no snapshot to undo it with"
		return
	case c.window == nil:
		return
	}
	g := c.gate
	record := ledger.Record{Agent: g.agent, Server: g.name, Undoes: c.id}
	report, _, err := undo.Recorded(g.ledger, record, func(starting func(string) error) (snap.Report, error) {
		report, err := c.window.Undo(c.ctx, starting)
		report.Changes = g.hideInPaths(report.Changes)
		return report, err
	})
	c.undone = err == nil && len(report.Changes) > 0
	switch {
	case err != nil:
		r.aftermath = fmt.Sprintf("its changes remain (%s), and `grit rollback %s` can try again", c.detail(err.Error()), c.ID)
	case len(report.Remaining) > 0:
		r.aftermath = "others could write while it ran, so only the paths that it named were undone, and these changes remain: " + c.detail(listPaths(report.Remaining))
	case c.undone:
		r.aftermath = "its changes were undone"
	default:
		r.aftermath = "it had changed no covered file"
	}
}

// hideInPaths masks the vault's values in the names of changed files, for the ledger.
func (g *Gate) hideInPaths(changes []snap.Change) []snap.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Path = g.hideInName(changes[i].Path)
	}
	return changes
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
