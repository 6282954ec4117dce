package install

import (
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
)

// Unwrap plans to take grit out of the entries at some locations.
func Unwrap(here *project.Project, locations []clients.Location) *Plan {
	p := &Plan{here: here}
	p.planServers(p.readAll(locations), p.unwrap)
	return p
}

func (p *Plan) unwrap(_ *clients.File, s *clients.Server) (string, error) {
	if s.Wrapper == nil {
		return "not wrapped", nil
	}
	said := "unwrap"
	if g, err := s.Guard(p.here); err == nil { // A broken policy must not keep anyone in.
		p.projects = append(p.projects, g.Project)
		if len(g.Server.Child.SecretEnv) > 0 {
			said += "; it will no longer get its secret_env from the vault"
		}
	}
	if s.IsRemote() {
		return said, s.UnwrapHTTP()
	}
	s.Unwrap()
	return said, nil
}

// Remains lists the data that an uninstall leaves, each as "path: what it is".
func (p *Plan) Remains() (remains []string) {
	add := func(path, what string) {
		if line := path + ": " + what; !smallfile.Absent(path) && !slices.Contains(remains, line) {
			remains = append(remains, line)
		}
	}
	const ofProject = "policy, audit chain, snapshots and vault"
	for _, other := range append(p.projects, p.here) {
		add(other.Path(), ofProject)
	}
	add(filepath.Join(p.here.PersonalRoot(), ".grit"), ofProject)
	add(p.here.Keys(), "keys; without them no vault can be read")
	add(p.here.PersonPolicy(), "your own layer of the policy")
	add(filepath.Join(p.here.Home, ".cache", "grit"), "the caches of confined servers")
	return remains
}
