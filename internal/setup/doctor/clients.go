package doctor

import (
	"errors"
	"fmt"

	"github.com/grit-mcp/grit/internal/setup/clients"
)

const pointHere = "run `grit install --all` with the grit that you mean to keep"

func (e *exam) configurations() {
	for _, l := range clients.Find(e.project.Root, e.project.Home) {
		f, err := clients.Read(l)
		if e.failed(err) {
			e.coverageOf(l.Client).add("those in "+l.Name(), "it cannot be read")
			continue
		}
		for _, s := range f.Servers {
			// An entry for another project is for doctor there.
			if (s.Project == "" || s.Project == e.project.Root) && !s.SettingsOnly && !(s.Disabled && s.Wrapper == nil) {
				e.coverageOf(l.Client).add(s.Key, e.configured(f, s))
			}
		}
	}
}

// configured examines one entry. It returns why the server is not guarded, in a few words, or "".
func (e *exam) configured(f *clients.File, s *clients.Server) (gap string) {
	what := fmt.Sprintf("%s in %s", s, f.Name())
	install := "`" + clients.Shell("grit", "install", "--config", f.Name()) + "`"
	merged := s.CheckMerged()
	switch {
	case s.HTTP:
		e.add(Warning, what+" is reached by HTTP, and is not wrapped", "run `grit install --all --http`")
		return "HTTP"
	case s.Fault != nil:
		e.failed(fmt.Errorf("%s: %w", what, s.Fault))
		return "faulty entry"
	case merged != nil:
		e.add(Problem, fmt.Sprintf("%s: %v", what, merged), "run `grit install --all`")
		return "cannot start"
	case s.StartsGritItself():
		e.add(OK, what+" starts grit in a way of its own, which is not examined", "")
		return ""
	case s.Wrapper == nil && s.OnWindows():
		e.add(Warning, what+" runs on Windows, which cannot start this grit", "run the client and the server inside WSL")
		return "Windows"
	}
	g, err := s.Guard(e.project)
	if err != nil {
		e.failed(fmt.Errorf("%s: %w", what, err))
		return "cannot start"
	}
	switch {
	case s.Wrapper != nil:
		return e.wrapped(what, install, s, g)
	case g.Server.Rule == "":
		e.add(Problem, what+" is not wrapped", "run `"+s.InitCommand()+"`, then "+install+"; or run `grit install --all`")
	default:
		e.add(Problem, what+" is not wrapped", "run "+install)
	}
	return "not wrapped"
}

func (e *exam) wrapped(what, install string, s *clients.Server, g *clients.Guard) (gap string) {
	switch err := s.CheckProgram(s.Wrapper.Program, e.project.Home); {
	case errors.Is(err, clients.ErrNotOnPath):
		e.add(Warning, what+" starts plain grit, which is not on PATH", "add its folder to PATH before the client starts")
	case errors.Is(err, clients.ErrOtherGrit) && s.Wrapper.Program == "grit":
		e.add(Warning, fmt.Sprintf("%s may start another version: %v", what, err), "replace that one, or put this grit's folder before it on PATH")
	case errors.Is(err, clients.ErrOtherGrit):
		e.add(Warning, fmt.Sprintf("%s may start another version: %v", what, err), pointHere)
	case err != nil:
		e.add(Problem, fmt.Sprintf("%s cannot start grit: %v", what, err), "run "+install)
		return "cannot start"
	}
	if s.Wrapper.Policy != "" {
		e.add(OK, what+" has --policy, so it obeys "+clients.Nearby(g.Policy.Files[0])+" in place of the project's", "")
	}
	if s.Wrapper.Monitor {
		e.add(Warning, what+" has --monitor, so what the policy would deny is let through", "take --monitor out of its args")
		gap = "only monitored"
	}
	switch {
	case g.Server.Rule == "":
		e.add(Problem, what+" has no policy or profile, so every call is denied", "run `"+s.InitCommand()+"`")
		return "every call is denied"
	case len(g.Server.Tools) == 0:
		e.add(Problem, fmt.Sprintf("%s has no tools in its section (%s), so every call is denied", what, g.Server.Rule), "run `"+s.InitCommand()+"`")
		gap = "every call is denied"
	}
	e.servers = append(e.servers, g)
	return gap
}
