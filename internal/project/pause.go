package project

import (
	"path/filepath"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/state"
)

// PausedMain returns the project's counterpart in the main worktree if that is
// paused, and else "". Such a pause holds here too, since one agent may work in
// both. Outside a linked worktree it makes no system call once the policy has been read.
func (p *Project) PausedMain() (string, error) {
	if p.Personal {
		return "", nil
	}
	main := p.worktree().inMain(p.Root)
	if main == "" {
		return "", nil
	}
	own := filepath.Join(main, ownFolder)
	paused, err := state.Open(filepath.Join(own, "state"), backup.Of(own, p.Keys())).Paused()
	if !paused || err != nil {
		return "", err
	}
	return main, nil
}
