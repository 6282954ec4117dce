package doctor

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/smallfile"
)

// layers says where the policy comes from, and what keeps it from applying as written.
func (e *exam) layers() {
	p := e.project
	for _, upper := range []struct{ whose, path string }{{"the organisation's", p.OrganisationPolicy()}, {"your own", p.PersonPolicy()}} {
		if !smallfile.Absent(upper.path) {
			e.add(OK, fmt.Sprintf("%s layer, %s, stands above the project's", upper.whose, upper.path), "")
		}
	}
	if path := p.OrganisationPolicy(); os.Geteuid() != 0 && !smallfile.Absent(path) &&
		(unix.Access(path, unix.W_OK) == nil || unix.Access(filepath.Dir(path), unix.W_OK) == nil) {
		e.add(Warning, "you can change "+path+", and so can any server that runs as you", "have root own it and its folder, and let nobody else write them")
	}
	if used := e.policy.Files[0]; used != p.Path("policy.toml") {
		e.add(OK, fmt.Sprintf("%s has no policy of its own, and obeys %s", p.Root, used), "")
	}
	e.oldPolicy()
	e.oldWrappers()
	monitoring, err := p.Monitor.State()
	if !e.failed(err) && monitoring != nil {
		e.add(Warning, "the project is only monitored, so what the policy would deny is let through", "run `grit monitor off`")
	}
	e.innerProjects()
}

func (e *exam) oldPolicy() {
	changes, err := e.project.PolicyChanges("")
	e.failed(err)
	outcome := "calls must pass both the old policy and the new"
	if _, broken := e.policy.Old(); broken != nil {
		outcome = "the old policy alone holds"
		e.failed(broken)
	}
	for _, change := range changes {
		e.add(Warning, change.Describe(e.project)+", so "+outcome, "run `grit trust` to see the difference and accept it, or put the old text back")
	}
}

// oldWrappers names those that have run since before an upgrade, if that leaves a rule out.
func (e *exam) oldWrappers() {
	ignored := e.project.UnknownToFirstRelease()
	if len(ignored) == 0 {
		return
	}
	running, err := e.project.State.Running()
	e.failed(err)
	for _, w := range running {
		if w.FirstRelease {
			e.add(Problem, fmt.Sprintf("the wrapper of %s, pid %d, is an older grit, which ignores %s", w.Server, w.PID, strings.Join(ignored, " and ")),
				"restart its client; if it comes back as old, run `grit install --all`")
		}
	}
}

// innerProjects names the projects below this one. Most are accidents: a client
// was once started in a subfolder, and its calls are in a log of their own.
func (e *exam) innerProjects() {
	const mostFolders = 100_000
	p := e.project
	if p.Personal {
		return
	}
	seen := 0
	_ = filepath.WalkDir(p.Root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() { // What cannot be read is passed over.
			return nil
		}
		seen++
		switch name := d.Name(); {
		case seen > mostFolders:
			return fs.SkipAll
		case name == ".grit" && path != p.Path():
			e.innerProject(filepath.Dir(path))
			return fs.SkipDir
		case path != p.Root && slices.Contains([]string{".grit", ".git", "node_modules", ".venv"}, name):
			return fs.SkipDir
		}
		return nil
	})
}

func (e *exam) innerProject(root string) {
	inner, err := e.project.Other(root)
	if err != nil || inner.MainWorktree() != "" { // A worktree is meant to be a project.
		return
	}
	name := strings.TrimPrefix(inner.Path(), e.project.Root+"/")
	if !smallfile.Absent(inner.Path("policy.toml")) {
		e.add(OK, name+" is a project with a policy of its own, and this one's does not apply there", "")
		return
	}
	e.add(Warning, name+" makes an inner project: it obeys the policy around it, but keeps its own log and undo",
		"if that is not meant, stop the clients that were started there and delete "+name+", which ends the undo of its calls")
}
