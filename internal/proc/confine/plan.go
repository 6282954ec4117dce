// Package confine holds the kernel mechanics of the sandbox. It starts the
// importing program again in new namespaces, where an init function mounts,
// drops every capability, applies one Landlock ruleset, and becomes the server.
// What to confine is package contain's business.
package confine

import (
	"maps"
	"path/filepath"
	"slices"
)

// A Host is what the kernel lets this user do.
type Host struct {
	Landlock int // the ABI's version, or 0

	// Why there are no user, mount and process namespaces, and why no network
	// namespace; empty if there are.
	NoNamespaces, NoNetNamespace string
}

// AppArmor is in the reason for missing namespaces if that is what forbids them.
const AppArmor = "AppArmor"

// The Landlock versions from which each of these is under control.
const (
	ABITruncate = 3
	ABISignals  = 6
	ABISockets  = 9
)

// A Right is what Landlock allows at a path and below it.
type Right byte

const (
	List   Right = 'l' // the names in folders
	Read   Right = 'r' // and contents, and running programs
	Write  Right = 'w' // everything but making devices
	Device Right = 'd' // reading and writing one device
)

// A Mount is what a path and all below it become. The rest is read-only, which
// stops what Landlock does not: changes of mode, owner and time.
type Mount byte

const (
	Writable Mount = 'W'
	ReadOnly Mount = 'R'
	Hidden   Mount = 'H' // an empty folder, or a file that cannot be opened
	Scratch  Mount = 'S' // a new folder in memory, of bounded size
)

// A Plan is one sandbox. Its paths are absolute, with no link before their
// last component; those that do not exist are left out.
type Plan struct {
	Host    Host
	Network bool
	Rights  map[Right][]string
	Mounts  map[string]Mount

	// Copies are folders that appear under their own names in CopiesIn, which
	// is inside a Scratch mount. Changes to them stay in memory, and count against
	// its size: a whole file, as soon as it is opened for writing or linked to.
	Copies   []string
	CopiesIn string
}

// Enclosing returns the nearest mount strictly above path.
func (p *Plan) Enclosing(path string) (string, Mount) {
	for path != "/" {
		path = filepath.Dir(path)
		if m, ok := p.Mounts[path]; ok {
			return path, m
		}
	}
	return "/", ReadOnly
}

// Order returns the mounts that change something, each after those above it.
// Leaving the others out matters: a file cannot be renamed across a mount.
func (p *Plan) Order() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Mounts)), func(path string) bool {
		_, above := p.Enclosing(path)
		return above == p.Mounts[path]
	})
}
