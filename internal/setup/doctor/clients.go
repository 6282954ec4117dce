package doctor

import (
	"fmt"
	"os/exec"

	"github.com/grit-mcp/grit/internal/setup/clients"
)

func (e *exam) configurations() {
	for _, l := range clients.Find(e.project.Root, e.project.Home) {
		f, err := clients.Read(l)
		if e.failed(err) {
			continue
		}
		for _, s := range f.Servers {
			e.configured(f, s)
		}
	}
}

func (e *exam) configured(f *clients.File, s *clients.Server) {
	what := fmt.Sprintf("%s in %s", s, f.Name())
	switch {
	case s.Project != "" && s.Project != e.project.Root: // for doctor in that project
		return
	case s.HTTP:
		e.add(Warning, what+" is reached by HTTP, which grit does not guard", "start a stdio bridge to it with `grit run`")
		return
	case s.Fault != nil:
		e.failed(fmt.Errorf("%s: %w", what, s.Fault))
		return
	}
	g, err := s.Guard(e.project)
	if err != nil {
		e.failed(fmt.Errorf("%s: %w", what, err))
		return
	}
	install := "`" + clients.Shell("grit", "install", "--config", f.Name()) + "`"
	switch {
	case s.Wrapper == nil && g.Server.Rule == "":
		e.add(Problem, what+" is not wrapped", "run `"+s.InitCommand()+"`, then "+install)
	case s.Wrapper == nil:
		e.add(Problem, what+" is not wrapped", "run "+install)
	case s.Wrapper.Gone():
		e.add(Problem, what+" starts "+s.Wrapper.Program+", which is gone", "run "+install)
	case g.Server.Rule == "":
		e.add(Problem, what+" has no policy or profile, so every call is denied", "run `"+s.InitCommand()+"`")
	default:
		e.servers = append(e.servers, g)
		if _, err := exec.LookPath("grit"); err != nil && s.Wrapper.Program == "grit" {
			e.add(Warning, f.Name()+" starts plain grit, which is not on PATH", "add its folder to PATH before the client starts")
		}
	}
}
