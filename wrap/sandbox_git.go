package wrap

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/proc/git"
	"github.com/grit-mcp/grit/policy"
)

// admitGit widens a sandbox so that git works in it. Any server can read the
// repository of a root. The git server and a shell also get the person's
// settings. Only the git server may write the repository unasked, since a
// script that could would have a way to make git run code outside the sandbox.
func admitGit(s *contain.Sandbox, server *policy.Server, policyFiles []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	isGit := server.Profile == "git"
	isShell := slices.ContainsFunc(server.Tools, func(t *policy.Tool) bool { return t.Action != policy.Deny && len(t.CommandArguments) > 0 })
	roots := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Read, s.Write))))
	s.Read = slices.Clone(s.Read)
	for _, root := range roots {
		repo, found := repositoryAt(root)
		if !found {
			continue
		}
		if repo.own != repo.common {
			s.Read = append(s.Read, repo.common)
		}
		s.Committed = append(s.Committed, committedOwnFiles(ctx, pathglob.Real(root), policyFiles)...)
		link := filepath.Join(root, ".git")
		if isGit && slices.Contains(s.Write, root) || isShell && slices.Contains(s.ExtraWrite, link) {
			s.ExtraWrite = slices.DeleteFunc(s.ExtraWrite, func(path string) bool { return path == link })
			repo.allowCommits(s)
		}
	}
	if isGit {
		s.ExtraRead = append(s.ExtraRead, "~/.gitconfig", "~/.config/git/config", "~/.config/git/ignore", "~/.config/git/attributes")
	}
	if isGit || isShell {
		s.Read = append(s.Read, gitSettings(ctx, s.Config.Project, s.Config.Home)...)
	}
}

// A repository is where git keeps the state of one worktree, and what all of
// them share. For the main worktree the two are one folder.
type repository struct{ own, common string }

// repositoryAt returns the repository whose worktree is top. A tool can write a
// .git file, so that counts only if the repository names it in turn.
func repositoryAt(top string) (repository, bool) {
	link := filepath.Join(pathglob.Real(top), ".git")
	info, err := os.Lstat(link)
	switch {
	case err != nil:
		return repository{}, false
	case info.IsDir():
		return repository{link, link}, true
	case !info.Mode().IsRegular():
		return repository{}, false
	}
	follow := func(file string) string {
		text, _ := smallfile.Read(file) // A file that cannot be read names its own folder, which fails the check.
		path := strings.TrimPrefix(strings.TrimSpace(string(text)), "gitdir: ")
		return pathglob.Real(pathglob.Abs(path, filepath.Dir(file), "/"))
	}
	own := follow(link)
	common := filepath.Dir(filepath.Dir(own))
	isEntry := filepath.Base(filepath.Dir(own)) == "worktrees" && !smallfile.Absent(filepath.Join(common, "HEAD")) && !pathglob.Under(own, filepath.Dir(link))
	return repository{own, common}, isEntry && follow(filepath.Join(own, "gitdir")) == link
}

// allowCommits lets the server write the repository, but not the parts of it
// that run code, or that say where those are.
func (r repository) allowCommits(s *contain.Sandbox) {
	s.ExtraWrite = append(s.ExtraWrite, r.common)
	for _, path := range []string{r.common + "/hooks", r.common + "/config", r.own + "/config.worktree", r.own + "/commondir", r.own + "/gitdir"} {
		s.Config.ReadOnly = append(s.Config.ReadOnly, contain.Pattern{Glob: path})
	}
}

// committedOwnFiles returns those of grit's files below top that git tracks. A
// server that can write the index could list any file there, so the private ones never count.
func committedOwnFiles(ctx context.Context, top string, policyFiles []string) (files []string) {
	args := []string{"ls-files", "-z", "--", ":(glob)**/.grit/**"}
	for _, private := range []string{"audit*", "audit*/**", "snapshots/**", "state/**", "vault.*"} {
		args = append(args, ":(glob,exclude)**/.grit/"+private)
	}
	for _, file := range policyFiles {
		if file = pathglob.Real(file); pathglob.Under(file, top) {
			args = append(args, ":(literal)"+file)
		}
	}
	for _, name := range git.Fields(git.Output(ctx, top, "", args...)) {
		// A link could lead to a private file, and so could a name that git would not have written.
		if file := top + "/" + name; pathglob.Real(filepath.Clean(file)) == file {
			files = append(files, file)
		}
	}
	return files
}

// gitSettings returns the files of the person's own git configuration, with
// those that it includes. What a repository's configuration names does not count.
func gitSettings(ctx context.Context, project, home string) []string {
	folder := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	files := []string{filepath.Join(home, ".gitconfig"), filepath.Join(folder, "config"), filepath.Join(folder, "ignore"), filepath.Join(folder, "attributes")}
	listing := git.Fields(git.Output(ctx, project, "", "config", "--list", "--show-scope", "--show-origin", "-z"))
	for entry := range slices.Chunk(listing, 3) {
		if len(entry) < 3 || entry[0] != "global" {
			continue
		}
		origin := pathglob.Abs(strings.TrimPrefix(entry[1], "file:"), project, home)
		files = append(files, origin)
		switch key, value, _ := strings.Cut(entry[2], "\n"); {
		case key == "include.path", strings.HasPrefix(key, "includeif."):
			files = append(files, pathglob.Abs(value, filepath.Dir(origin), home))
		case key == "core.excludesfile", key == "core.attributesfile", key == "commit.template":
			files = append(files, pathglob.Abs(value, project, home))
		}
	}
	return slices.DeleteFunc(files, func(file string) bool {
		info, err := os.Stat(file)
		return err != nil || !info.Mode().IsRegular()
	})
}
