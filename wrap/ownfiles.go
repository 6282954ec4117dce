package wrap

import (
	"errors"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// Two things that a call can change lie outside its snapshot: grit's own files,
// which are put back at once, and git's refs, which are only recorded.

// reachesBeyond reports whether the call could change either. A client's own
// tool that writes one file, or a command of its that only reads, cannot.
func (d *decision) reachesBeyond() bool {
	if d.gate.builtin {
		return d.window != nil && d.tool.Snapshot == policy.CoverTree
	}
	return d.tool.Mutates
}

// noteGit puts git's state in the record of a call that is about to leave.
func (d *decision) noteGit(record *ledger.Record) {
	if d.window == nil && !d.reachesBeyond() {
		return
	}
	state := d.gate.project.Git.Read()
	record.GitHead, record.GitBranch = state.Head, state.Branch
	if d.reachesBeyond() {
		d.git = state
	}
}

// checkOwnFiles tells a record that cannot be put back from a policy that cannot be read.
func (d *decision) checkOwnFiles() {
	if errors.As(d.policyErr, new(backup.Error)) {
		d.step("ledger", d.readPolicy)
	}
}

// protectOwnFiles follows the call's record, so that the backup holds that too.
func (d *decision) protectOwnFiles(id ledger.ID, record *ledger.Record) error {
	if !d.reachesBeyond() {
		return nil
	}
	return d.gate.project.Own.Protect(id, record, d.gate.served.keeper, len(d.named) > 0 && len(d.tool.CommandArguments) == 0)
}

// restoreOwnFiles comes before the call is measured, which needs the store.
func (c *completion) restoreOwnFiles() error {
	if !c.tool.Mutates || c.final {
		return nil
	}
	own := c.gate.project.Own
	release := own.Release
	if !c.toolStopped() {
		release = own.ReleaseLater
	}
	restored, err := release(c.id)
	switch {
	case err != nil || !restored:
	case own.KeepsSnapshots():
		c.addWarning(".grit/ was deleted while this call ran; it holds the project's record and undo, so grit has put it back")
	default:
		c.addWarning(".grit/ was deleted while this call ran; grit has put back the project's record, but no call so far can be undone")
		c.endTurn()
		c.window = nil
	}
	return err
}

// movedRefs returns what has moved in git since the call left.
func (c *completion) movedRefs() []ledger.RefMove {
	// By the time of a second result, the tool has long stopped.
	if c.git.Head == "" && c.git.Branch == "" || c.Unsent || c.refsRecorded {
		return nil
	}
	c.refsRecorded = c.toolStopped()
	moves := gitrefs.Moves(c.git, c.gate.project.Git.Read())
	for i, m := range moves {
		hide := c.gate.project.HideInName
		moves[i] = ledger.RefMove{Ref: hide(m.Ref), Old: hide(m.Old), New: hide(m.New)}
	}
	return moves
}

// adviseOnGit adds to a refusal what its undo has left standing in git.
func (c *completion) adviseOnGit(moves []ledger.RefMove) {
	if c.refusal == nil || c.completed || moves == nil {
		return
	}
	if command := gitrefs.PutBack(moves, c.gate.project.Git.Read()); command != "" {
		c.refusal.aftermath += "; what it moved in git stays, and `" + c.detail(command) + "` puts that back"
	}
}
