package cli

import (
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A gitAdvice is what the calls of a rollback moved in git, which grit does not move back.
type gitAdvice struct {
	moves   []ledger.RefMove
	command string // empty if none of them still stands
}

// adviseOnGit has nothing to say of a rollback of some paths, which is not meant to undo the whole call.
func adviseOnGit(p *project.Project, target *ledger.Call, how snap.Rollback) gitAdvice {
	if how.Paths != nil {
		return gitAdvice{}
	}
	moves := slices.Clone(target.Refs)
	if how.AndLater {
		for later, err := range p.Chain().Calls(target.ID + 1) {
			// Advice for only some of the calls would mislead.
			if err != nil {
				return gitAdvice{}
			}
			moves = append(moves, later.Refs...)
		}
	}
	moves = gitrefs.Combine(moves)
	return gitAdvice{moves, gitrefs.PutBack(moves, p.Git.Read())}
}

func (a gitAdvice) print() {
	if a.command == "" {
		return
	}
	const most = 5
	var said []string
	for _, m := range a.moves[:min(len(a.moves), most)] {
		said = append(said, gitrefs.Describe(m))
	}
	if len(a.moves) > most {
		said = append(said, "and more")
	}
	sayf("not undone: in the repository, it %s; to put that back, run:", strings.Join(said, ", "))
	sayf("  %s", a.command)
}
