package clients

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/policy"
)

// A Guard is what "grit run" finds, or would find, when the client starts a server.
type Guard struct {
	Project *project.Project
	Policy  *policy.Policy
	Launch  policy.Launch
	Server  *policy.Server // its Rule is empty if every call would be denied
	// Roams says that the server starts wherever the client does, so that the
	// rest is true only of the working directory.
	Roams bool
	// Wrapper is the entry's, if it has one.
	Wrapper *Wrapper
}

// Guard looks up the policy for a server that has a Command or a URL. One that is not
// wrapped is named by its key, unless only the name that its command gives has
// a section.
func (s *Server) Guard(from *project.Project) (*Guard, error) { return s.guard(from, false) }

// GuardOnceMade is Guard as it will be once from has its .grit/, and so claims the folders below it.
func (s *Server) GuardOnceMade(from *project.Project) (*Guard, error) { return s.guard(from, true) }

// ErrNoFolder marks a server whose working directory is not on this machine.
var ErrNoFolder = errors.New("which is not on this machine")

func (s *Server) guard(from *project.Project, made bool) (*Guard, error) {
	home := from.Home
	dir := s.Dir(home)
	g := &Guard{Roams: dir == "", Wrapper: s.Wrapper}
	dir, err := filepath.Abs(dir)
	if err == nil {
		g.Project, err = from.Other(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it starts in %s, %w", dir, ErrNoFolder)
	}
	if err != nil {
		return nil, fmt.Errorf("it starts in %s: %w", dir, err)
	}
	inner := pathglob.Under(g.Project.Root, from.Root) && (!smallfile.Absent(g.Project.Path()) || project.MainWorktreeOf(g.Project.Root) != "")
	if made && pathglob.Under(pathglob.Real(dir), from.Root) && !inner {
		g.Project = from
	}
	var file string
	if s.Wrapper != nil && s.Wrapper.Policy != "" {
		file, _ = s.expand(s.Wrapper.Policy, home)
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
	}
	g.Policy, err = g.Project.PolicyFrom(file)
	if err != nil {
		return nil, err
	}

	// A placeholder that only the client can fill in does not change the policy.
	command, env, _ := s.Launch(home)
	g.Launch = policy.Launch{Name: s.Key, Command: command, Dir: dir, Env: append(os.Environ(), env...), Remote: s.IsRemote()}
	derived, err := policy.ServerName(command)
	switch {
	case s.HTTP:
		g.Launch.Command, env = s.remoteLaunch(home)
		g.Launch.Env = append(g.Launch.Env, env...)
	case s.Wrapper == nil:
		g.Launch.Name = policyName(g.Policy, s.Key, command)
	case s.IsRemote(): // grit fills in its placeholders itself, which keeps them off the command line.
		g.Launch.Name, g.Launch.Command, err = s.Wrapper.Name, s.Command, errors.New("it gives grit a URL, and no --name")
	default:
		g.Launch.Name = cmp.Or(s.Wrapper.Name, derived)
	}
	if g.Launch.Name == "" && err != nil {
		return nil, err
	}
	g.Server = g.Policy.Server(g.Launch)
	return g, nil
}

// GuardOf returns the guard of the wrapped server that a client starts under
// that name in p, or nil. A file or an entry that cannot be read has none.
func GuardOf(p *project.Project, name string) *Guard {
	for _, l := range Find(p.Root, p.Home) {
		f, err := Read(l)
		if err != nil {
			continue
		}
		for _, s := range f.Servers {
			if s.Wrapper == nil || s.Fault != nil {
				continue
			}
			if g, err := s.Guard(p); err == nil && g.Project.Root == p.Root && g.Launch.Name == name {
				return g
			}
		}
	}
	return nil
}

// OutOfReach returns the folders on a filesystem server's command line that the
// policy allows no part of. They worked before the server was wrapped.
func (g *Guard) OutOfReach() (folders []string) {
	if g.Server.Profile != "filesystem" || len(g.Launch.Command) == 0 {
		return nil
	}
	for _, word := range g.Launch.Command[1:] {
		folder := pathglob.Abs(word, g.Launch.Dir, g.Project.Home)
		if info, err := os.Stat(folder); err == nil && info.IsDir() && !Overlaps(folder, g.Server.Allow.Paths) {
			folders = append(folders, word)
		}
	}
	return folders
}

// Overlaps reports whether path is under one of the roots, or holds one.
func Overlaps(path string, roots []string) bool {
	path = pathglob.Real(path)
	return slices.ContainsFunc(roots, func(root string) bool {
		root = pathglob.Real(root)
		return pathglob.Under(path, root) || pathglob.Under(root, path)
	})
}
