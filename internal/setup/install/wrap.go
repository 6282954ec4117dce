package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
)

// An installer plans an install.
type installer struct {
	*Plan
	all, http bool
	self      string // the absolute path of grit

	// files are those that may be changed. known also has the project's and the user's others.
	files, known []*clients.File
}

// A Scope says what an install takes besides the stdio servers that a section or a profile already covers.
type Scope struct{ All, HTTP bool }

// Wrap plans to put grit in front of the servers at some locations.
func Wrap(ctx context.Context, here *project.Project, locations []clients.Location, scope Scope) (*Plan, error) {
	all := scope.All
	self, err := ownPath()
	if err != nil {
		return nil, err
	}
	if all && here.Personal {
		return nil, hint.With(errors.New("there is no project here to guard"), "run `grit install --all` in a project's folder, and not in / or your home folder")
	}
	in := &installer{Plan: &Plan{here: here}, all: all, http: scope.HTTP, self: self}
	in.files = in.readAll(locations)
	in.known = slices.Clone(in.files)
	for _, l := range clients.Find(here.Root, here.Home) {
		if slices.Contains(locations, l) {
			continue
		}
		if f, err := clients.Read(l); err == nil { // One that is not to be changed need not be sound.
			in.known = append(in.known, f)
		}
	}
	in.planServers(in.files, in.wrap)
	if !all {
		return in.Plan, nil
	}
	if err := in.addHooks(); err != nil {
		return nil, err
	}
	rules, err := here.Policy()
	if err != nil {
		return nil, err
	}
	in.excludeOversized(ctx, rules)
	in.noteOwnToolRules(ctx)
	return in.Plan, nil
}

func (in *installer) guard(s *clients.Server) (*clients.Guard, error) {
	if in.all {
		return s.GuardOnceMade(in.here)
	}
	return s.Guard(in.here)
}

func (in *installer) wrap(f *clients.File, s *clients.Server) (string, error) {
	var needs string
	switch {
	case s.HTTP:
		var err error
		needs, err = in.checkHTTP(f, s)
		if err != nil {
			return "", err
		}
	case s.Wrapper != nil:
		return in.mend(f, s)
	case s.StartsGritItself():
		return "left alone, since it starts grit in a way of its own", nil
	case s.OnWindows():
		return "", errors.New("it runs on Windows, which cannot start this grit")
	}
	g, err := in.guard(s)
	switch {
	case in.all && errors.Is(err, clients.ErrNoFolder):
		return "", err
	case err != nil:
		return "", failure{err}
	case g.Server.Rule == "" && !in.all:
		return "", hint.With(errors.New("it has no policy or profile"), "run `%s`, then install again; or run `grit install --all`", s.InitCommand())
	}
	name := in.nameFor(g)
	program, remark := in.programFor(f, s)
	if err := errors.Join(s.CheckWrap(program, name), s.CheckOverlays(in.here.Root, in.here.Home, in.files)); err != nil {
		return "", err
	}
	said := "wrap, under " + g.Server.Rule
	if g.Server.Rule == "" {
		said, err = in.declareAll(f, g, name)
	}
	if err != nil {
		return "", failure{err}
	}
	if s.HTTP {
		s.WrapHTTP(program, name)
		return said + remark + needs, nil
	}
	s.Wrap(program, name)
	return said + remark + in.limits(f, g), nil
}

// mend plans for an entry that is wrapped, but may no longer work.
func (in *installer) mend(f *clients.File, s *clients.Server) (string, error) {
	said := "already wrapped"
	switch err := s.CheckProgram(s.Wrapper.Program, in.here.Home); {
	case err == nil, errors.Is(err, clients.ErrNotOnPath):
	case errors.Is(err, clients.ErrOtherGrit) && s.Wrapper.Program == "grit":
		in.noteOtherGrit(err)
	case errors.Is(err, clients.ErrOtherGrit) && !in.all: // It works, and only --all moves everything to this grit.
	default:
		program, _ := in.programFor(f, s)
		s.SetProgram(program)
		said = "wrap again, since " + err.Error()
	}
	// Its section may be in a file that was never committed, or is another person's.
	g, err := in.guard(s)
	if !in.all || err != nil || g.Server.Rule != "" || s.Wrapper.Policy != "" {
		return said, nil
	}
	declared, err := in.declareAll(f, g, g.Launch.Name)
	if err != nil {
		return "", failure{err}
	}
	return said + strings.TrimPrefix(declared, "wrap"), nil
}

// programFor returns the path by which an entry is to start grit. A project's
// file is shared with people whose grit is elsewhere, so it gets the plain name
// if that works. A desktop client does not have the shell's PATH.
func (in *installer) programFor(f *clients.File, s *clients.Server) (program, remark string) {
	if f.Root == "" {
		return in.self, ""
	}
	err := s.CheckProgram("grit", in.here.Home)
	if errors.Is(err, clients.ErrNotOnPath) && !in.all {
		in.note("A project's file starts plain `grit`, which is not on PATH; add %s to it.", filepath.Dir(in.self))
		err = nil
	}
	if errors.Is(err, clients.ErrOtherGrit) {
		in.noteOtherGrit(err)
		err = nil
	}
	if err != nil {
		return in.self, fmt.Sprintf("; it gets this machine's path to grit, since %v", err)
	}
	return "grit", ""
}

// noteOtherGrit is for an entry that keeps the plain name, since the file may be shared.
func (in *installer) noteOtherGrit(why error) {
	in.note("An entry starts plain `grit`, and %v; replace that one, or put %s before it on PATH.", why, filepath.Dir(in.self))
}

// limits says what will not work as it did before the server was wrapped.
func (in *installer) limits(f *clients.File, g *clients.Guard) (said string) {
	if g.Roams && g.Server.Profile == "" && g.Server.Rule != "" && !in.here.IsUpper(g.Server.Rule) {
		said += " (in another project, it needs a section there)"
	}
	if folders := g.OutOfReach(); folders != nil {
		said += "; calls in " + strings.Join(folders, ", ") + " will be denied until that is in the policy's allow"
	}
	switch {
	case g.Server.Rule == "" && len(g.Server.Allow.Paths) == 0:
		said += "; it starts outside any project, so a call that names a file is denied until its folder is in allow in " + g.Policy.Files[0]
	case f.Root != "" && g.Project.Root != in.here.Root && in.all:
		said += "; its project is " + g.Project.Root + ", since it starts there"
	case f.InContainer():
		said += "; the container must have grit on its PATH"
	}
	return said
}
