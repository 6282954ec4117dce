package wrap

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/policy"
)

// The reference filesystem server drops the folders of its command line once
// the client has sent roots, and starts a relative path at the first of those.
// The gate must do the same, or it would check one file and send another.
// Roots never widen a policy.

// maxProjects bounds the projects that one server is followed into.
const maxProjects = 32

// clientRoots are the folders that a client has named.
type clientRoots struct {
	folders []string
	trouble error // why the policy of the first one's project is not in use
}

// followRoots takes the URIs of the client's roots, and returns the gate for the calls from now on.
// It returns nil if they change nothing.
func (g *Gate) followRoots(uris []string) *Gate {
	roots := &clientRoots{folders: g.rootFolders(uris)}
	if len(roots.folders) == 0 || !g.servesFiles() {
		return nil
	}
	next, err := g.gateFor(roots.folders)
	if err != nil {
		next, roots.trouble = g, err
		g.notef("the policy of %s is not in use: %v", roots.folders[0], err)
	}
	next.served.roots.Store(roots)
	return next
}

// servesFiles also knows the server by its command, since a section of its own switches its profile off.
func (g *Gate) servesFiles() bool {
	if g.config.URL != "" {
		return false
	}
	name, _ := policy.ServerName(g.config.Command) // a command that gives no name is another server's
	return name == "filesystem" || g.rules.Load().server.Profile == "filesystem"
}

// rootFolders reads roots as the server does: it skips what is not a folder, and resolves links.
func (g *Gate) rootFolders(uris []string) (folders []string) {
	for _, path := range uris {
		if strings.HasPrefix(path, "file://") {
			u, err := url.Parse(strings.ReplaceAll(path, " ", "%20"))
			if err != nil || u.Host != "" && u.Host != "localhost" {
				continue
			}
			path = u.Path
		}
		path = pathglob.Abs(path, g.config.Dir, g.project.Home)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, pathglob.Real(path))
		}
	}
	return folders
}

// gateFor returns the gate of the project that the first folder is in, if the
// server was started outside any project, and otherwise g.
func (g *Gate) gateFor(folders []string) (*Gate, error) {
	if !g.project.Personal || g.config.Policy != "" {
		return g, nil
	}
	p, err := g.project.Other(folders[0])
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(p.Path()); err != nil || p.Personal {
		return g, nil
	}
	// If the personal policy already serves roots in several projects, one project's would deny the others.
	_, denial := g.rules.Load().resource.paths().Check(contain.Request{Path: folders[0]})
	if denial == nil && slices.ContainsFunc(folders, func(folder string) bool { return !pathglob.Under(folder, p.Root) }) {
		return g, nil
	}

	s := &g.served
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.others[p.Root] != nil:
		return s.others[p.Root], nil
	case s.closed:
		return g, nil
	case len(s.others) == maxProjects:
		return nil, fmt.Errorf("the server has been in %d projects since it started", maxProjects)
	}
	next, err := g.takeOver(p.Root)
	if err != nil {
		return nil, err
	}
	if s.others == nil {
		s.others = map[string]*Gate{}
	}
	s.others[p.Root] = next
	return next, nil
}

// startOf returns the folder that the call's relative paths start at, given the policy's.
func (d *decision) startOf(base string) string {
	if roots := d.gate.served.roots.Load(); roots != nil {
		base = roots.folders[0]
	}
	return cmp.Or(d.origin.Dir, base)
}

// rootHint names the fix for a path in one of the client's roots that the
// personal project does not allow. It is empty for any other path.
func (d *decision) rootHint(paths []string) string {
	roots, p := d.gate.served.roots.Load(), d.gate.project
	if roots == nil || !p.Personal {
		return ""
	}
	for _, folder := range roots.folders {
		switch {
		case !slices.ContainsFunc(paths, func(path string) bool { return pathglob.Under(path, folder) }):
		case roots.trouble != nil:
			return fmt.Sprintf("the policy of %s is not in use (%v); put `-C %[1]s` before `run` in the client's entry, and restart the server", folder, roots.trouble)
		default:
			return fmt.Sprintf("the server was started outside any project; put `-C %s` before `run` in the client's entry, "+
				"or make that folder a project with `grit install --all` in it, or add %[1]q to allow in %s", folder, p.Path("policy.toml"))
		}
	}
	return ""
}
