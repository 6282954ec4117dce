package contain

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"
)

// maxTwins bounds the names, equal but for Unicode form, that one argument may
// be followed through.
const maxTwins = 16

// A walk gathers the places that the readings of one argument reach.
type walk struct {
	writes  bool // also gather what only a mutating tool would touch
	paths   []string
	aliases []string
	twins   int
	last    string // most readings are the same as the one before
}

// resolve follows an absolute path as the kernel does, but goes on past what
// does not exist, to where it would be created.
func (w *walk) resolve(path string) error {
	if path == w.last {
		return nil
	}
	w.last = path
	if !mayHaveTwin(path) && !strings.Contains(path, "~") && path == filepath.Clean(path) && hasNoLinks(path) {
		w.paths = distinct.Append(w.paths, path)
		return nil
	}
	return w.follow("/", path, 0)
}

// follow resolves rest from at, which has no links in it.
func (w *walk) follow(at, rest string, links int) error {
	type fork struct {
		at, rest string
		links    int
	}
	var (
		forks   []fork
		touched []string
		missing int // how many components at the end of at do not exist
		final   = true
	)
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			if missing > 0 {
				touched = append(touched, at) // mkdir -p makes it on the way
				missing--
			}
			at = filepath.Dir(at)
			continue
		}
		next := filepath.Join(at, name)
		if missing > 0 {
			at, missing = next, missing+1
			continue
		}
		longNames, err := longNamesOf(at, name)
		if err != nil {
			return err
		}
		for _, long := range longNames {
			forks = append(forks, fork{at, long + "/" + rest, links})
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL):
			at = next
			continue
		// A name too long to exist is missing. A path too long to ask about is not.
		case isMissing(err), errors.Is(err, syscall.ENAMETOOLONG) && len(next) < unix.PathMax:
			twins, err := twinsOf(at, name)
			if err != nil {
				return err
			}
			for _, twin := range twins {
				forks = append(forks, fork{at, twin + "/" + rest, links})
			}
			at, missing = next, 1
			continue
		case err != nil:
			return err
		case pathglob.Under(at, "/proc"):
			return errors.New("a link in /proc means something else to the server")
		}
		links++
		if links > pathglob.MaxLinks {
			return syscall.ELOOP
		}
		if !hasDotDot(rest) {
			w.aliases = distinct.Append(w.aliases, filepath.Join(next, rest))
			if final && filepath.Join(next, rest) == next {
				touched, final = append(touched, next), false // a move or a delete takes the link itself
			}
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest = target + "/" + rest
	}

	w.paths = distinct.Append(w.paths, at)
	if w.writes {
		for _, path := range touched {
			w.paths = distinct.Append(w.paths, path)
		}
	}
	for _, f := range forks {
		w.twins++
		if w.twins > maxTwins {
			return errors.New("too many names differ only in Unicode form, or could have this short name")
		}
		if err := w.follow(f.at, f.rest, f.links); err != nil {
			return err
		}
	}
	return nil
}

// twinsOf lists the entries of a folder that equal a missing name but for
// Unicode form. The reference filesystem server opens such an entry instead.
func twinsOf(folder, name string) ([]string, error) {
	if !mayHaveTwin(name) {
		return nil, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !isMissing(err) {
		return nil, err
	}
	var twins []string
	want := norm.NFC.String(name)
	for _, e := range entries {
		if e.Name() != name && norm.NFC.String(e.Name()) == want {
			twins = append(twins, e.Name())
		}
	}
	return twins, nil
}

// mayHaveTwin is false for ASCII, except for the three characters that others,
// such as the Kelvin sign, normalise to.
func mayHaveTwin(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf || r == 'K' || r == ';' || r == '`' })
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
