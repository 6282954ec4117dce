package shell

import (
	"context"
	"path/filepath"
	"time"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/git"
)

const (
	// maxSearched is how many folders are searched for nested repositories
	// below one deleted path, the nearest first.
	maxSearched = 500

	// maxQueries is how many nested repositories git is asked about.
	maxQueries = 16

	gitTimeout = 2 * time.Second
)

// Committed reports whether a file is in the commit that its repository has
// checked out. It starts git, so ask only where the answer matters.
func Committed(path string) bool {
	return gitPrints("-C", filepath.Dir(path), "--literal-pathspecs", "ls-tree", "HEAD", "--", filepath.Base(path))
}

// unpushedUnder returns a repository, at or below a folder of the project, with
// commits that no remote has. A snapshot leaves out .git, so they would be lost.
// A worktree or a submodule has a file for .git, and keeps its commits elsewhere.
func (r *reader) unpushedUnder(path string) string {
	project := pathglob.Real(r.at.Project)
	if path == project || !pathglob.Under(path, project) || pathglob.Real(path) != path {
		return ""
	}
	folders := []string{path}
	for i := 0; i < min(len(folders), maxSearched); i++ {
		for _, entry := range r.list(folders[i]) {
			below := filepath.Join(folders[i], entry.Name())
			switch {
			case !entry.IsDir() || entry.Name() == "node_modules":
			case entry.Name() != ".git":
				folders = append(folders, below)
			case r.hasUnpushed(below):
				return folders[i]
			}
		}
	}
	return ""
}

func (r *reader) hasUnpushed(gitDir string) bool {
	r.queries++
	// A clone of one tag has no remote branch, so what a tag holds is left out.
	return r.queries <= maxQueries &&
		(gitPrints("--git-dir", gitDir, "rev-list", "-n1", "--branches", "--not", "--remotes") ||
			gitPrints("--git-dir", gitDir, "rev-list", "-n1", "HEAD", "--not", "--remotes", "--tags"))
}

// gitPrints reports whether git succeeds and prints something.
func gitPrints(args ...string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	out, err := git.Command(ctx, "", args...).Output()
	return err == nil && len(out) > 0
}
