package project

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/smallfile"
)

// A worktree is a linked git worktree. The zero value is none.
type worktree struct {
	top  string
	main string // It is empty for the worktree of a bare repository.
}

// worktreeAt returns the linked worktree whose top is dir. Any tool can write a
// .git file, so the repository must also name dir as its worktree.
func worktreeAt(dir string) worktree {
	link := filepath.Join(dir, ".git")
	info, err := os.Lstat(link)
	if err != nil || !info.Mode().IsRegular() {
		return worktree{}
	}
	private := pathIn(link, "gitdir: ")
	if private == "" || pathIn(filepath.Join(private, "gitdir"), "") != link {
		return worktree{}
	}
	common := pathIn(filepath.Join(private, "commondir"), "")
	if filepath.Base(common) != ".git" {
		return worktree{top: dir}
	}
	return worktree{dir, filepath.Dir(common)}
}

// pathIn returns the resolved path that one of git's files holds after prefix, or "".
func pathIn(file, prefix string) string {
	text, _ := smallfile.Read(file) // A file that cannot be read names no path.
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return pathglob.Real(filepath.Clean(path))
}

// worktreeAround returns the nearest linked worktree at or above dir.
func worktreeAround(dir string) worktree {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if tree := worktreeAt(dir); tree.top != "" {
			return tree
		}
	}
	return worktree{}
}

// inMain returns the main worktree's counterpart of a folder in w, or "".
func (w worktree) inMain(dir string) string {
	if w.main == "" || !pathglob.Under(dir, w.top) {
		return ""
	}
	return filepath.Join(w.main, dir[len(w.top):])
}

// project returns the project for work that starts in dir, in a worktree that
// has no .grit/ yet: where the main worktree has one, else the top. It reports
// whether the main worktree has one.
func (w worktree) project(dir string) (root string, known bool) {
	for ; w.inMain(dir) != ""; dir = filepath.Dir(dir) {
		if hasOwnFolder(w.inMain(dir)) {
			return dir, true
		}
	}
	return w.top, false
}

func hasOwnFolder(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ownFolder))
	return err == nil
}

// MainWorktree returns the project's counterpart in the main worktree, or "" if
// the project is not in a linked one.
func (p *Project) MainWorktree() string { return worktreeAround(p.Root).inMain(p.Root) }

// vaultFolder returns the folder of the project's vault, which for a worktree
// with none of its own is the main worktree's.
func (p *Project) vaultFolder() string {
	const vaultFile = "vault.json"
	if !smallfile.Absent(p.Path(vaultFile)) {
		return p.Path()
	}
	main := p.MainWorktree()
	if main == "" || smallfile.Absent(filepath.Join(main, ownFolder, vaultFile)) {
		return p.Path()
	}
	return filepath.Join(main, ownFolder)
}
