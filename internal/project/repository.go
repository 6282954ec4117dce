package project

import (
	"context"
	"os"
	"path/filepath"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/git"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

// Conversations returns what coding clients' hooks remember, in this project and the person's others.
func (p *Project) Conversations() conversation.Store { return conversation.Open(p.Keys()) }

// Ignored returns what git ignores in the project. A folder that is ignored whole stands for all that it holds.
func (p *Project) Ignored(ctx context.Context) []string {
	paths := git.Fields(git.Output(ctx, p.Root, "", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	for i, path := range paths {
		paths[i] = filepath.Join(p.Root, path)
	}
	return paths
}

// MainWorktreeOf returns the main worktree of the linked one whose top is dir, or else "".
func MainWorktreeOf(dir string) string { return worktreeAt(dir).main }

// AtRepositoryTop opens the project for the whole of the git repository that
// holds dir. Outside a repository it is dir itself. That project need not be the
// one that Find gives, until it has been prepared.
func (p *Project) AtRepositoryTop(dir string) (*Project, error) {
	dir, err := Resolve(dir)
	if err != nil {
		return nil, err
	}
	home := pathglob.Real(filepath.Clean(p.Home))
	if dir == "/" || dir == home {
		return p.Other(dir)
	}
	// People keep their dot-files in a repository at home, which is no project.
	for top := dir; top != "/" && top != home; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return open(top, p.Home, false, p.options), nil
		}
	}
	return open(dir, p.Home, false, p.options), nil
}
