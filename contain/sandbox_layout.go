package contain

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// A layout is a sandbox worked out against the file system as it is now.
type layout struct {
	confine.Plan
	rules         *Rules
	project, home string            // resolved
	env           []string          // added to the server's
	gaps          map[string]string // by part, why it cannot hold in full
	searched      int
}

func (s *Sandbox) layOut(cmd *exec.Cmd, host confine.Host) (*layout, error) {
	l := &layout{
		Plan:    confine.Plan{Host: host, Network: s.Network, Rights: map[confine.Right][]string{}, Mounts: map[string]confine.Mount{}},
		rules:   New(s.Config),
		project: pathglob.Real(s.Config.Project),
		home:    pathglob.Real(s.Config.Home),
		gaps:    map[string]string{},
	}
	resolve := func(paths []string, limit verdict) (resolved []string) {
		for _, path := range paths {
			path = pathglob.Real(pathglob.Abs(path, s.Config.Project, s.Config.Home))
			if l.judge(path) <= limit {
				resolved = append(resolved, path)
			}
		}
		return resolved
	}
	prog := findProgram(cmd, l.project, l.home)
	if err := l.refuse(prog); err != nil {
		return nil, err
	}
	exemptRead := l.exemptions(resolve(slices.Concat(s.Read, s.Write), denied), readOnly)
	exemptWrite := l.exemptions(resolve(s.Write, denied), open)
	roots := resolve(slices.Concat(s.Read, s.Write, prog.code, exemptRead), readOnly)
	extraRead, files := resolve(s.ExtraRead, denied), resolve(s.Files, denied)
	write := topFolders(slices.Concat(resolve(s.Write, open), resolve(s.ExtraWrite, denied)))

	l.Rights[confine.Device] = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
	l.Rights[confine.List] = prog.listed
	l.Rights[confine.Read] = slices.Concat(resolve(slices.Concat(systemRoots(), prog.installed), readOnly), roots, extraRead)
	private, err := l.privateFolders(cmd.Args, prog, write)
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot prepare the sandbox: %w", err), "make ~/.cache/grit a folder that you can write")
	}
	l.Rights[confine.Write] = slices.Concat(write, exemptWrite, private)
	fenced := l.allowFiles(files)
	l.skipUnreadableGitConfig(prog)
	if host.NoNamespaces != "" {
		return l, nil
	}

	// Later mounts replace earlier ones at the same path.
	for _, folder := range fenced {
		l.fence(folder, files)
	}
	if host.Landlock >= confine.ABITruncate {
		l.join(write, append(slices.Clone(roots), l.project), fenced)
	}
	if underAny(l.project, l.Rights[confine.Read]) {
		roots = append(roots, l.project) // it may lie in a system folder
	}
	l.mask(slices.Concat(roots, write, extraRead), write, extraRead, exemptRead)
	for _, path := range slices.Concat(write, exemptWrite, fenced) {
		l.Mounts[path] = confine.Writable
	}
	for _, path := range files {
		delete(l.Mounts, path) // a mount point cannot be replaced
	}
	l.maskNamed(slices.Concat(write, files, fenced, extraRead))
	l.showCommitted(resolve(s.Committed, own), roots)
	l.bound()
	return l, nil
}

func systemRoots() []string {
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/proc", "/sys",
		"/etc", "/etc/resolv.conf", "/var/lib/ca-certificates", // the second is often a link into /run
		"/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew",
	}
}

// topFolders replaces "/", which cannot be mounted over, with what is in it.
func topFolders(roots []string) []string {
	if !slices.Contains(roots, "/") {
		return roots
	}
	entries, _ := os.ReadDir("/")
	for _, e := range entries {
		if e.IsDir() && e.Name() != "proc" && e.Name() != "sys" && e.Name() != "dev" {
			roots = append(roots, "/"+e.Name())
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool { return root == "/" })
}

// allowFiles grants the folders of the server's state files, and returns those
// that need a fence. A right on the file alone would stay with its inode, and
// be lost when the server, or a rollback, replaces it.
func (l *layout) allowFiles(files []string) (fenced []string) {
	var grants []string
	for _, file := range files {
		info, err := os.Stat(file)
		folder := filepath.Dir(file)
		switch {
		case underAny(file, l.Rights[confine.Write]) && l.judge(folder) == open:
			continue
		case err == nil && info.IsDir():
			folder = file
		case err == nil && l.Host.NoNamespaces != "" && !holdsOnly(folder, files) || folder == "/":
			grants = append(grants, file)
			continue
		case l.Host.NoNamespaces != "":
			l.gaps["files"] = fmt.Sprintf("all of %s is open, so that %s can be made", folder, filepath.Base(file))
		case pathglob.Under(l.home, folder):
			l.gaps["files"] = fmt.Sprintf("new files can be made in %s; give %s a folder of its own", folder, filepath.Base(file))
		}
		grants, fenced = append(grants, folder), append(fenced, folder)
	}
	l.Rights[confine.Write] = append(l.Rights[confine.Write], grants...)
	return fenced
}

// fence takes back what allowFiles gave away: all else that is in the folder.
func (l *layout) fence(folder string, files []string) {
	if slices.Contains(files, folder) {
		return
	}
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		path := filepath.Join(folder, e.Name())
		switch {
		case slices.ContainsFunc(files, func(f string) bool { return isStateOf(f, path) }):
		case l.judge(path) < denied && (e.Type()&os.ModeSymlink != 0 || underAny(path, l.Rights[confine.Read])):
			l.Mounts[path] = confine.ReadOnly
		default:
			l.Mounts[path] = confine.Hidden
			for _, root := range l.Rights[confine.Read] {
				if root != path && pathglob.Under(root, path) {
					l.Mounts[root] = confine.ReadOnly
				}
			}
		}
	}
}

// holdsOnly reports whether a folder has nothing in it but the server's files.
func holdsOnly(folder string, files []string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && !slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return !slices.ContainsFunc(files, func(f string) bool { return isStateOf(f, filepath.Join(folder, e.Name())) })
	})
}

// isStateOf reports whether path is the file, or a journal that SQLite keeps for it.
func isStateOf(file, path string) bool {
	suffix, ok := strings.CutPrefix(path, file)
	return ok && slices.Contains([]string{"", "-wal", "-shm", "-journal"}, suffix)
}

// join puts the writable roots of one tree on one mount, so that a file can be
// renamed from one to another. Landlock alone then guards what lies between.
func (l *layout) join(write, trees, fenced []string) {
	for _, tree := range trees {
		common := ""
		for _, root := range write {
			if !pathglob.Under(root, tree) {
				continue
			}
			common = cmp.Or(common, root)
			for !pathglob.Under(root, common) {
				common = filepath.Dir(common)
			}
		}
		if common != "" && !pathglob.Under(l.home, common) && !underAny(common, fenced) && l.judge(common) == open {
			l.Mounts[common] = confine.Writable
		}
	}
}

func underAny(path string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pathglob.Under(path, root) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
