// Package install plans what `grit install` and `grit uninstall` change, and
// carries the plan out. Planning starts no server, and writes nothing.
package install

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
)

// A Plan is what a command would do, file by file.
type Plan struct {
	Parts   []*Part
	Project string   // what will become of the project itself, if anything
	Notes   []string // what a person should know before agreeing

	here          *project.Project
	projects      []*project.Project // those whose servers the plan unwraps
	changeProject func() error
}

// A Part is the plan for one file.
type Part struct {
	File   File   // nil if it could not be read
	Err    error  // why not
	Client string // whose it is, if that is known
	Policy bool   // it is a policy, which applies with no restart
	Lines  []Line

	owner *project.Project // the project that must be prepared before it is saved, if any
}

// A File is a client's configuration or a policy, with its edits.
type File interface {
	Name() string
	Changed() bool
	Diff() (string, error)
	Save() error
}

// A Line says what is planned for one entry, or why it is skipped.
type Line struct {
	What, Said string
	Skipped    error
	Fails      bool // The cause is a fault in grit's own set-up, and fails the command.
}

// A failure is a reason to skip an entry that also fails the command.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func (part *Part) say(what, said string, skipped error) {
	part.Lines = append(part.Lines, Line{what, said, skipped, errors.As(skipped, new(failure))})
}

func (p *Plan) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// Changed reports whether there is anything to do.
func (p *Plan) Changed() bool {
	return p.changeProject != nil || slices.ContainsFunc(p.Parts, (*Part).changed)
}

func (part *Part) changed() bool { return part.File != nil && part.File.Changed() }

// Apply carries the plan out, and tells saved of each file. Policies come
// first, and a failure there ends it, since a server that was wrapped without
// its section would be denied every call. A client's file holds up no other.
func (p *Plan) Apply(saved func(*Part, error)) error {
	var projectErr error
	if p.changeProject != nil {
		projectErr = p.changeProject()
	}
	for _, part := range p.Parts {
		if !part.Policy || !part.changed() {
			continue
		}
		if err := part.savePolicy(); err != nil {
			return errors.Join(projectErr, err)
		}
		saved(part, nil)
	}
	for _, part := range p.Parts {
		if !part.Policy && part.changed() {
			saved(part, part.File.Save())
		}
	}
	return projectErr
}

func (part *Part) savePolicy() error {
	if part.owner != nil {
		if err := part.owner.Prepare(); err != nil {
			return err
		}
	}
	return part.File.Save()
}

// read adds a client's file to the plan, unless it is there already: Gemini CLI
// keeps its servers and its hooks in one. The file is nil if it cannot be read.
func (p *Plan) read(l clients.Location, how func(clients.Location) (*clients.File, error)) (*Part, *clients.File) {
	for _, part := range p.Parts {
		if f, ok := part.File.(*clients.File); ok && pathglob.Real(f.Path) == pathglob.Real(l.Path) {
			return part, f
		}
	}
	f, err := how(l)
	part := &Part{Err: err, Client: l.Client}
	if err == nil {
		part.File = f
	}
	p.Parts = append(p.Parts, part)
	return part, f
}

// readAll adds the files at some locations to the plan, and returns those that could be read.
func (p *Plan) readAll(locations []clients.Location) (files []*clients.File) {
	for _, l := range locations {
		if _, f := p.read(l, clients.Read); f != nil {
			files = append(files, f)
		}
	}
	return files
}

// planServers asks edit what is to be done with each entry that has a command or a URL.
func (p *Plan) planServers(files []*clients.File, edit func(*clients.File, *clients.Server) (said string, skipped error)) {
	for _, f := range files {
		part, _ := p.read(f.Location, clients.Read)
		for _, s := range f.Servers {
			switch {
			case s.SettingsOnly:
				part.say(s.String(), "left alone, since it only has settings for a server that is defined elsewhere", nil)
			case s.Fault != nil:
				part.say(s.String(), "", s.Fault)
			default:
				said, skipped := edit(f, s)
				part.say(s.String(), said, skipped)
			}
		}
	}
}

// Locations returns the file named config, or with none all that exist: the
// project's, those of the folders from there down to the working directory, and the user's.
func Locations(here *project.Project, config string) ([]clients.Location, error) {
	if config != "" {
		path, err := filepath.Abs(config)
		if err == nil {
			_, err = os.Stat(path)
		}
		return []clients.Location{clients.Locate(path, here.Root, here.Home)}, hint.With(err, "give --config a client's configuration file")
	}
	dir, err := project.Resolve(".")
	var subfolders []string
	for ; err == nil && dir != here.Root && pathglob.Under(dir, here.Root); dir = filepath.Dir(dir) {
		subfolders = append(subfolders, dir)
	}
	return clients.Find(here.Root, here.Home, subfolders...), err
}

// ownPath prefers grit's name on PATH, which a package manager keeps across upgrades.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if named, err := exec.LookPath("grit"); err == nil {
		if target, _ := filepath.EvalSymlinks(named); target == self {
			return named, nil
		}
	}
	if !clients.IsGrit(self) {
		return "", hint.With(fmt.Errorf("uninstall would not know %s for grit", self), "rename the program to grit")
	}
	return self, nil
}
