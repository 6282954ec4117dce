package contain

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// maxMounts keeps a plan within what one exec can carry.
const maxMounts = 4000

// A verdict is how far the rules keep every tool from a path. Each includes
// the ones before it.
type verdict int

const (
	open verdict = iota
	readOnly
	denied
	own
)

func (l *layout) judge(path string) verdict {
	folded := pathglob.Fold(path)
	switch {
	case l.rules.owned(folded) != nil:
		return own
	case l.rules.restricted(path, folded, WorkIn) == nil:
		return open
	case l.rules.restricted(path, folded, Read) == nil:
		return readOnly
	}
	return denied
}

// restrict masks a path, and never loosens a mask that is there.
func (l *layout) restrict(path string, v verdict) {
	if v >= denied {
		l.Mounts[path] = confine.Hidden
	} else if l.Mounts[path] != confine.Hidden && underAny(path, l.Rights[confine.Write]) && !l.concealed(path) {
		l.Mounts[path] = confine.ReadOnly
	}
}

// concealed reports whether the nearest mount above path hides it.
func (l *layout) concealed(path string) bool {
	_, above := l.Enclosing(path)
	return above == confine.Hidden
}

// mask searches the roots for what the rules deny or make read-only.
func (l *layout) mask(roots, write, extraRead, exempt []string) {
	slices.Sort(roots)
	roots = slices.Compact(roots)
	for _, root := range roots {
		// A root that wins over a rule does so for all that is in it.
		v := l.judge(root)
		if v == denied && slices.Contains(extraRead, root) && !slices.Contains(write, root) {
			l.Mounts[root] = confine.ReadOnly
		}
		// This comes before its search, which does not mask what is hidden already.
		if l.concealed(root) && slices.Contains(exempt, root) {
			l.Mounts[root] = confine.ReadOnly
		}
		l.search(root, v, roots)
	}
}

// search masks what in dir is more restricted than floor. It leaves the roots
// inside dir to their own search.
func (l *layout) search(dir string, floor verdict, roots []string) {
	entries, err := os.ReadDir(dir)
	if os.IsPermission(err) {
		l.restrict(dir, denied) // the server could make it readable
	}
	for _, e := range entries {
		l.searched++
		if l.searched > maxBelow {
			l.gaps["masks"] = fmt.Sprintf("the roots hold over %d files", maxBelow)
			return
		}
		path := filepath.Join(dir, e.Name())
		v := l.judge(path)
		if v > floor {
			l.restrict(path, v)
			if e.Type()&fs.ModeSymlink != 0 {
				l.restrictTarget(path, v, roots)
			}
		}
		_, isRoot := slices.BinarySearch(roots, path)
		if e.IsDir() && !isRoot && (v < denied || v == floor) && !isBulk(path) {
			l.search(path, max(v, floor), roots)
		}
	}
}

// restrictTarget treats a file as it does the link by which it is used.
func (l *layout) restrictTarget(link string, v verdict, roots []string) {
	target := pathglob.Real(link)
	holdsRoot := slices.ContainsFunc(roots, func(root string) bool { return pathglob.Under(root, target) })
	if underAny(target, roots) && !holdsRoot {
		l.restrict(target, v)
	}
}

// isBulk names the folders that would make every start slow. They are masked
// as a whole, or by a rule that names a path in them, but not searched.
func isBulk(path string) bool {
	switch filepath.Base(path) {
	case ".git", "node_modules", ".venv", "__pycache__":
		return true
	}
	return path == "/proc" || path == "/sys" || path == "/dev"
}

// maskNamed masks what can be found with no search, wherever it is.
func (l *layout) maskNamed(granted []string) {
	named := []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"}
	hostKeys, _ := filepath.Glob("/etc/ssh/ssh_host_*_key")
	named = append(named, hostKeys...)
	if l.Host.Landlock < confine.ABISockets {
		named = append(named, slices.DeleteFunc(boundSockets(), func(path string) bool { return underAny(path, l.Rights[confine.Write]) })...)
	}
	restrictAll := func(paths []string, v verdict) {
		for _, path := range paths {
			path = pathglob.Real(path)
			if path != "/" && !slices.Contains(granted, path) && exists(path) {
				l.restrict(path, v)
			}
		}
	}
	restrictAll(named, denied)
	for v, patterns := range map[verdict][]rule{denied: l.rules.deny, readOnly: l.rules.readOnly} {
		for _, p := range patterns {
			restrictAll([]string{pathglob.Abs(p.Pattern.Glob, l.project, l.home)}, v)
		}
	}
	for _, o := range l.rules.own {
		if o.path == pathglob.Real(o.path) {
			l.restrict(o.path, own)
		}
	}
}

// boundSockets lists the host's Unix sockets. A daemon behind one, such as
// Docker or the session bus, would act for the server outside the sandbox.
func boundSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if i := strings.Index(line, " /"); i >= 0 {
			path := strings.TrimSuffix(line[i+1:], "\n")
			if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
				paths = append(paths, pathglob.Real(path))
			}
		}
	}
	return paths
}

// bound drops masks past the limit, the deepest first, and says so. Those of
// grit's own files always stay.
func (l *layout) bound() {
	paths := l.Order()
	if len(paths) <= maxMounts {
		return
	}
	l.gaps["masks"] = fmt.Sprintf("over %d paths need one; deny their folders instead", maxMounts)
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, path := range paths[maxMounts:] {
		if m := l.Mounts[path]; (m == confine.Hidden || m == confine.ReadOnly) && l.judge(path) != own {
			delete(l.Mounts, path)
		}
	}
}
