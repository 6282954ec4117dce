package project

import (
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state/guarded"
)

func (p *Project) marks() guarded.Marks { return guarded.Open(p.Keys(), p.Path("state")) }

// relatedRoots returns the project's root, and the main worktree's, whose policy and vault it may use.
func (p *Project) relatedRoots() []string {
	if main := p.MainWorktree(); main != "" {
		return []string{p.Root, main}
	}
	return []string{p.Root}
}

// MarkGuarded says that whatever runs below a process is inside a guarded call
// of this project, until UnmarkGuarded is called with the same process and id,
// or that process ends. what names the call in a message, as in "the server git".
func (p *Project) MarkGuarded(below lineage.Process, id, what string) error {
	return p.marks().Add(guarded.Mark{Below: below, ID: id, What: what, Projects: p.relatedRoots()})
}

// UnmarkGuarded ends what MarkGuarded began, which may have been in another process.
func (p *Project) UnmarkGuarded(below lineage.Process, id string) error {
	return p.marks().Remove(below, id)
}

// CheckPerson refuses a person's command that is run in this project from
// inside a guarded call, if it could change or bypass what guards that call.
func (p *Project) CheckPerson(command guarded.Command) error {
	reach := command.Reach()
	if reach == guarded.Nothing {
		return nil
	}
	around, err := p.marks().Around()
	if err != nil {
		return err
	}
	for _, mark := range around {
		if reach == guarded.Everywhere || slices.ContainsFunc(p.relatedRoots(), mark.Concerns) {
			return hint.With(fmt.Errorf("refused `grit %s`: only a person may run it, and this is inside a guarded call, below %s", command, mark.What),
				"ask the person to run it in a terminal of their own")
		}
	}
	return nil
}

// InsideGuardedCall reports whether this process is below a wrapper's server, or
// in a client's shell call. If that cannot be told, it is taken to be.
func (p *Project) InsideGuardedCall() bool {
	around, marksErr := p.marks().Around()
	conversation, err := p.Conversations().Inside(p.Root)
	return marksErr != nil || err != nil || len(around) > 0 || conversation != ""
}
