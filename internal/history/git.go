package history

import (
	"fmt"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/history/repo"
	"github.com/grit-mcp/grit/ledger"
)

// checkHead refuses to take one branch's changes out of another's files.
func (u *undoing) checkHead(first *ledger.Call) error {
	head := repo.HeadSince(u.ctx, u.project.Root, repo.Start{Time: first.Time, Commit: first.GitHead})
	u.result.Committed = head.Committed
	if head.Obstacle == "" || u.how.Force {
		return nil
	}
	return hint.With(fmt.Errorf("nothing was changed, because %s", head.Obstacle),
		"run `%s` first, or pass --force to go on with the files as they are", strings.Join(head.Remedy, " "))
}
