package snap

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A workTree is the files that snapshots are taken of. It knows how their paths
// are spelt in the store, which of them are grit's own, and how to reach one safely.
type workTree struct {
	project string
	private []string
}

func newWorkTree(project string, private []string) *workTree {
	if abs, err := filepath.Abs(project); err == nil {
		project = resolve(abs)
	}
	w := &workTree{project: project}
	for _, path := range private {
		w.private = append(w.private, resolve(w.absolute(path)))
	}
	return w
}

const ownFolder = ".grit"

func isOwn(name string) bool { return strings.EqualFold(name, ownFolder) }

// forbidden reports whether path is grit's own, and so never captured or restored.
func (w *workTree) forbidden(path string) bool {
	// Only a name that starts with a dot needs a look, which keeps a deep path cheap.
	for rest := path[len(w.base(path))-1:]; strings.Contains(rest, "/."); {
		rest = rest[strings.Index(rest, "/.")+1:]
		if name, _, _ := strings.Cut(rest, "/"); isOwn(name) {
			return true
		}
	}
	return withinAny(path, w.private)
}

// base returns the project for a path inside it, and "/" for any other.
func (w *workTree) base(path string) string {
	if within(path, w.project) {
		return w.project
	}
	return "/"
}

// relative gives a path as it is stored and shown: from the project, or else absolute.
func (w *workTree) relative(path string) string {
	if !within(path, w.project) {
		return path
	}
	return cmp.Or(strings.TrimPrefix(path[len(w.project):], "/"), ".")
}

func (w *workTree) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(w.project, path)
}

// resolve follows the links in as much of path as exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return resolveParent(path)
}

func resolveParent(path string) string {
	if path == "/" {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// withTargets returns the paths, and for each link what it leads to: a call that
// names a link may change either. So too a database comes with its side files.
func (w *workTree) withTargets(paths []string) pathSet {
	var all []string
	seen := map[string]bool{}
	for _, path := range paths {
		for path = resolveParent(w.absolute(path)); !seen[path]; {
			all, seen[path] = append(all, path), true
			if target, err := os.Readlink(path); err != nil {
				break
			} else if filepath.IsAbs(target) {
				path = resolveParent(filepath.Clean(target))
			} else {
				path = resolveParent(filepath.Join(filepath.Dir(path), target))
			}
		}
	}
	return newPathSet(withSideFiles(all))
}

// anchor returns the highest path that a call would have to create to reach path.
func anchor(path string) string {
	for {
		info, err := os.Lstat(filepath.Dir(path))
		if err == nil && info.IsDir() || errors.Is(err, fs.ErrPermission) {
			return path
		}
		path = filepath.Dir(path)
	}
}

// at calls do with a handle on the folder that holds path. It follows no link
// on the way there, so nothing done through the handle can land elsewhere.
func (w *workTree) at(path string, do func(dir int, name string) error) error {
	const flags = searchOnly | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if path == "/" {
		return do(unix.AT_FDCWD, path)
	}
	parent := filepath.Dir(path)
	base := w.base(parent)
	dir, err := unix.Open(base, flags, 0)
	if err != nil {
		return err
	}
	for _, name := range components(parent, base) {
		next, err := unix.Openat(dir, name, flags, 0)
		_ = unix.Close(dir)
		if err != nil {
			return err
		}
		dir = next
	}
	defer unix.Close(dir)
	return do(dir, filepath.Base(path))
}

func (w *workTree) lstat(path string, st *unix.Stat_t) error {
	return w.at(path, func(dir int, name string) error { return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) })
}

// fingerprint stands in for the key of content that is not stored. It survives
// a rename there and back, and a move of the project.
func (w *workTree) fingerprint(e entry, path string, at stamp) entry {
	if e.kind == special {
		at.mtime = 0 // moves with every write to a pipe
	}
	var b encoder
	b.string(w.relative(path))
	b.number(at.inode)
	b.signed(at.size)
	b.signed(at.mtime)
	e.key = sha256.Sum256(b)
	return e
}
