package history

import (
	"fmt"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/ledger"
)

// checkHead refuses to take one branch's changes out of another's files.
func (u *undoing) checkHead(first *ledger.Call) error {
	head := gitrefs.Open(u.project.Root).Since(gitrefs.Start{Time: first.Time, Commit: first.GitHead})
	u.result.Committed = head.Committed
	if head.Obstacle == "" || u.how.Force {
		return nil
	}
	return hint.With(fmt.Errorf("nothing was changed, because %s", head.Obstacle),
		"run `%s` first, or pass --force to go on with the files as they are", head.Remedy)
}
