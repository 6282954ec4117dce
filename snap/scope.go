package snap

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// A Scope says what a window covers. A relative path starts at the project.
type Scope struct {
	Roots []string // trees to cover, less exclusions; none to cover only Files and Named
	Files []string // a server's own state: always covered, and never stray
	Named []string // what the call names: covered even if excluded, and all else is stray

	// Exclude adds globs to .git, node_modules, .venv, __pycache__ and folders
	// with a CACHEDIR.TAG. "!glob" takes one back, and the last match wins.
	// A glob starts at the project, at "/", or with "~/" at the home folder.
	Exclude []string

	// MaxWait shortens the wait for a process that holds the store: see Options.Waiting.
	MaxWait time.Duration

	// Optional, if set, is asked only when the snapshot would be past its bounds. It
	// returns the paths that may be left out then, such as those that git ignores.
	// The largest of them are, until the rest fits, and are reported as uncovered.
	Optional func(context.Context) []string

	Limits
}

// Limits bound a snapshot and the store. A zero field has its default.
type Limits struct {
	MaxFiles int           // files in one snapshot; 250,000
	MaxBytes int64         // bytes in one snapshot; 2 GiB
	MaxStore int64         // bytes in the store; 4 GiB
	Keep     time.Duration // how long a window can be undone; 30 days
}

func (l Limits) withDefaults() Limits {
	return Limits{cmp.Or(l.MaxFiles, 250_000), cmp.Or(l.MaxBytes, 2<<30), cmp.Or(l.MaxStore, 4<<30), cmp.Or(l.Keep, 30*24*time.Hour)}
}

// rules decide which paths a walk leaves out.
type rules struct {
	tree  *workTree
	globs []string
}

func (w *workTree) rules(globs []string) (rules, error) {
	r := rules{tree: w}
	for _, glob := range globs {
		pattern := strings.TrimPrefix(glob, "!")
		if !doublestar.ValidatePattern(pattern) {
			return rules{}, hint.With(fmt.Errorf("%q is not a valid glob", glob), "mend exclude under [snapshot] in the policy")
		}
		if strings.HasPrefix(pattern, "~/") {
			home, err := os.UserHomeDir()
			if err != nil {
				return rules{}, fmt.Errorf("cannot exclude %s: %w", glob, err)
			}
			glob = strings.Replace(glob, "~", resolve(home), 1)
		}
		r.globs = append(r.globs, glob)
	}
	return r, nil
}

// judge says whether path is excluded, and whether a glob decided that, which overrides a CACHEDIR.TAG.
func (r rules) judge(path string) (exclude, explicit bool) {
	name := path[strings.LastIndexByte(path, '/')+1:]
	builtIn := name == ".git" || name == "node_modules" || name == ".venv" || name == "__pycache__"
	for _, glob := range slices.Backward(r.globs) {
		glob, back := strings.CutPrefix(glob, "!")
		glob = filepath.Clean(glob)
		if back && builtIn && glob == name || r.matches(glob, path) {
			return !back, true
		}
	}
	return builtIn, false
}

func (r rules) matches(glob, path string) bool {
	switch {
	case filepath.IsAbs(glob):
	case strings.HasPrefix(glob, "../"):
		path, _ = filepath.Rel(r.tree.project, path) // both are absolute
	default:
		path = r.tree.relative(path)
		if filepath.IsAbs(path) && !strings.HasPrefix(glob, "**") {
			return false
		}
	}
	return doublestar.MatchUnvalidated(glob, path)
}

// excludedOnTheWay reports whether path, or a folder above it, is excluded by name.
func (r rules) excludedOnTheWay(path string) bool {
	for base := r.tree.base(path); path != base; path = filepath.Dir(path) {
		if exclude, _ := r.judge(path); exclude {
			return true
		}
	}
	return false
}

// reincluded returns the plain paths among the "!" globs. A walk does not enter
// an excluded folder, so one inside such a folder needs a root of its own.
func (r rules) reincluded() (paths []string) {
	for _, glob := range r.globs {
		if path, ok := strings.CutPrefix(strings.TrimSuffix(glob, "/**"), "!"); ok && !strings.ContainsAny(path, `*?[{\`) {
			paths = append(paths, r.tree.absolute(path))
		}
	}
	return paths
}
