// Package project finds the folder that grit guards, and makes its .grit/ ready.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
)

const ownFolder = ".grit"

// The patterns also cover temporary files and chains that were set aside.
const gitignore = `# Written by grit. Commit policy.toml and pins.json; the rest is private.
/.*
!/.gitignore
/audit*/
/snapshots/
/state/
/vault.*
`

// A Project is a folder that holds, or will hold, a .grit/.
type Project struct {
	Root     string // absolute, with links resolved
	Home     string // the user's home folder
	Personal bool   // the stand-in for clients that start servers in / or Home
}

// Find returns the project for work that starts in dir: the nearest folder at
// or above it that holds .grit/, else dir itself. The root of the file system
// and the home folder are never a project; they give the personal one.
func Find(dir string) (Project, error) { return locate(dir, true) }

// Existing is like Find, but gives the personal project outside any other.
func Existing(dir string) (Project, error) { return locate(dir, false) }

func locate(dir string, startNew bool) (Project, error) {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return Project{}, hint.With(errors.New("HOME is not set to an absolute path"), "set HOME; grit keeps its keys in ~/.config/grit")
	}
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Project{}, fmt.Errorf("cannot use the working directory: %w", err)
	}
	realHome := pathglob.Real(filepath.Clean(home))
	personal := Project{Home: home, Personal: true}
	personal.Root = pathglob.Real(personal.PersonalRoot())
	at := func(root string) Project { return Project{Root: root, Home: home, Personal: root == personal.Root} }
	for d := dir; d != "/"; d = filepath.Dir(d) {
		if _, err := os.Lstat(filepath.Join(d, ownFolder)); err == nil && d != realHome {
			return at(d), nil
		}
	}
	if !startNew || dir == "/" || dir == realHome {
		return personal, nil
	}
	return at(dir), nil
}

// Path returns the place of a file in .grit/, or with no argument .grit/ itself.
func (p Project) Path(elem ...string) string {
	return filepath.Join(p.Root, ownFolder, filepath.Join(elem...))
}

// Keys returns the key folder. It follows HOME alone, because most clients
// drop XDG_* from a server's environment.
func (p Project) Keys() string { return filepath.Join(p.Home, ".config", "grit") }

// PersonalRoot returns the personal project's folder, whether or not p is that project.
func (p Project) PersonalRoot() string { return filepath.Join(p.Home, ".local", "share", "grit") }

// Check refuses a .grit/ that is, or holds, a symbolic link: a cloned
// repository could aim grit's own writes anywhere with one. It writes nothing.
func (p Project) Check() error {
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
func (p Project) Prepare() error {
	if err := p.Check(); err != nil {
		return err
	}
	if _, err := os.Lstat(p.Path(".gitignore")); err == nil {
		return nil
	}
	if err := os.MkdirAll(p.Path(), 0o700); err != nil {
		return p.unusable(err)
	}
	return p.unusable(renameio.WriteFile(p.Path(".gitignore"), []byte(gitignore), 0o644, renameio.WithTempDir(p.Path())))
}

func (p Project) unusable(err error) error {
	if err == nil {
		return nil
	}
	return hint.With(fmt.Errorf("cannot use %s: %w", p.Path(), err), "make it a folder that you can read and write, or choose another project with -C")
}
