package history

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/ledger"
)

// Paths are the files and folders that a person asked about. The zero value holds everything.
type Paths struct {
	root     string
	prefixes []string // absolute, each with a slash at its end
}

// NewPaths takes paths from the working directory. They need not exist any
// more. A link stands both for itself and for what it leads to.
func NewPaths(root string, given []string) (Paths, error) {
	p := Paths{root: root}
	for _, path := range given {
		if path == "" { // an unset variable must not mean the whole folder
			return p, errors.New("a path is empty")
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return p, err
		}
		p.prefixes = append(p.prefixes, p.prefix(path))
		for dir := path; dir != "/"; dir = filepath.Dir(dir) {
			target, err := filepath.EvalSymlinks(dir)
			if err == nil {
				p.prefixes = append(p.prefixes, p.prefix(filepath.Join(target, path[len(dir):])))
			}
		}
	}
	return p, nil
}

func (p Paths) prefix(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.root, path)
	}
	return asRecorded(strings.TrimSuffix(path, "/")) + "/"
}

// asRecorded spells a name as the ledger does, with U+FFFD for each byte that is not UTF-8.
func asRecorded(name string) string { return string([]rune(name)) }

// All reports whether no path was given.
func (p Paths) All() bool { return p.prefixes == nil }

// Holds reports whether a path, from the project or else absolute, is at or below one of these.
func (p Paths) Holds(path string) bool {
	if p.All() {
		return true
	}
	path = p.prefix(path)
	return slices.ContainsFunc(p.prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

// leadsTo reports whether one of these paths is below a folder.
func (p Paths) leadsTo(folder string) bool {
	folder = p.prefix(folder)
	return slices.ContainsFunc(p.prefixes, func(prefix string) bool { return strings.HasPrefix(prefix, folder) })
}

func (p Paths) changedBy(c *ledger.Call) bool {
	return slices.ContainsFunc(c.Changes, func(change ledger.Change) bool { return p.Holds(change.Path) })
}
