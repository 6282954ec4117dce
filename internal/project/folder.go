package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
)

const ownFolder = ".grit"

// The patterns also cover temporary files, chains that were set aside, and this
// file. Were it committed on one branch and written again on another, git would refuse to merge them.
const gitignore = `# Written by grit. Commit policy.toml and pins.json; the rest is private.
/.*
/audit*/
/snapshots/
/state/
/vault.*
`

// git refuses to remove a worktree that has an untracked file, so there the pins are ignored too.
const worktreeGitignore = `# Written by grit. Only a policy of this worktree's own is for git.
*
!/policy.toml
`

// Find opens the project for work that starts in dir: the nearest folder at
// or above it that holds .grit/ or is a linked git worktree, else dir itself. The
// root of the file system and the home folder are never a project; they give
// the personal one.
func Find(dir string, options Options) (*Project, error) { return locate(dir, true, options) }

// Existing is like Find, but gives the personal project outside any other.
func Existing(dir string, options Options) (*Project, error) { return locate(dir, false, options) }

// Other is Find with p's options, less its policy file.
func (p *Project) Other(dir string) (*Project, error) {
	options := p.options
	options.PolicyFile = ""
	return Find(dir, options)
}

func locate(dir string, startNew bool, options Options) (*Project, error) {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return nil, hint.With(errors.New("HOME is not set to an absolute path"), "set HOME; grit keeps its keys in ~/.config/grit")
	}
	dir, err = Resolve(dir)
	if err != nil {
		return nil, err
	}
	keys := keyFolder(home, options)
	if err := recoverAbove(dir, keys); err != nil {
		return nil, err
	}
	realHome := pathglob.Real(filepath.Clean(home))
	personal := pathglob.Real(personalRoot(home))
	at := func(root string) *Project { return open(root, home, root == personal, options) }
	linked := "" // It is the project in the nearest linked worktree, which no folder above can claim.
	for d := dir; d != "/"; d = filepath.Dir(d) {
		if d == realHome {
			continue
		}
		found, err := isProject(d, keys)
		if err != nil {
			return nil, err
		}
		if found {
			return at(cmp.Or(linked, d)), nil
		}
		if tree := worktreeAt(d); tree.top != "" && linked == "" {
			root, known := tree.project(dir)
			if known || startNew {
				return at(root), nil
			}
			linked = root
		}
	}
	if !startNew || dir == "/" || dir == realHome {
		return at(personal), nil
	}
	return at(dir), nil
}

// Resolve returns a working directory as an absolute path with no links.
func Resolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the working directory: %w", err)
	}
	return dir, nil
}

// Path returns the place of a file in .grit/, or with no argument .grit/ itself.
func (p *Project) Path(elem ...string) string {
	return filepath.Join(p.Root, ownFolder, filepath.Join(elem...))
}

// Keys returns the key folder. By default it follows HOME alone, because most
// clients drop XDG_* from a server's environment.
func (p *Project) Keys() string { return keyFolder(p.Home, p.options) }

func keyFolder(home string, options Options) string {
	return cmp.Or(options.KeyDir, filepath.Join(home, ".config", "grit"))
}

// PersonalRoot returns the personal project's folder, whether or not p is that project.
func (p *Project) PersonalRoot() string { return personalRoot(p.Home) }

func personalRoot(home string) string { return filepath.Join(home, ".local", "share", "grit") }

// Check refuses a .grit/ that is, or holds, a symbolic link: a cloned
// repository could aim grit's own writes anywhere with one. It writes nothing.
func (p *Project) Check() error {
	return filepath.WalkDir(p.Path(), func(path string, d fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist): // absent, or removed by another wrapper during the walk
			return nil
		case err != nil:
			return p.unusable(err)
		case d.Type()&fs.ModeSymlink != 0:
			return hint.With(fmt.Errorf("%s is a symbolic link", path), "replace it with a real file or folder; grit follows no link in .grit/")
		}
		return nil
	})
}

// Prepare checks .grit/, and creates it and its .gitignore if they are absent.
func (p *Project) Prepare() error {
	if err := p.Check(); err != nil {
		return err
	}
	path := p.Path(".gitignore")
	var missing bool
	look := func() error {
		_, err := os.Lstat(path)
		missing = err != nil
		return nil
	}
	err := look()
	if missing { // a new one must not replace one that a call is deleting
		err = p.Own.backup.Confirm(look)
	}
	if !missing || err != nil {
		return err
	}
	patterns := gitignore
	if p.MainWorktree() != "" {
		patterns = worktreeGitignore
	}
	return p.Own.backup.Save(path, func() error {
		if err := os.MkdirAll(p.Path(), 0o700); err != nil {
			return p.unusable(err)
		}
		return p.unusable(durable.File{Path: path, Perm: 0o644}.Replace([]byte(patterns)))
	})
}

func (p *Project) unusable(err error) error {
	if err == nil {
		return nil
	}
	return hint.With(fmt.Errorf("cannot use %s: %w", p.Path(), err), "make it a folder that you can read and write, or choose another project with -C")
}
