// Package pathglob gives the roots and globs of a policy their meaning.
//
// A pattern starts at the project unless it begins with "/" or "~/", and
// covers everything below what it matches. Its leading folders match both as
// they were written and as they resolved when the pattern was compiled.
package pathglob

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// MaxLinks is how many symbolic links Linux follows in one path.
const MaxLinks = 40

const wildcards = `*?[{\`

// A Glob is a compiled pattern.
type Glob struct {
	exact, folded matcher
}

// A matcher keeps folders apart from the glob below them, so that a project
// whose own name has a bracket in it needs no escaping.
type matcher struct {
	literals []string // the whole pattern, taken as a plain path
	folders  []string
	glob     string // empty for a plain root
	roams    bool
}

// Compile prepares a pattern that doublestar.ValidatePattern accepts.
func Compile(pattern, project, home string) *Glob {
	// A link's own name counts too, wherever the folders above it lead.
	spellings := func(written string) []string {
		path := Abs(written, project, home)
		named := filepath.Join(Real(filepath.Dir(path)), filepath.Base(path))
		return slices.Compact([]string{path, named, Real(path)})
	}
	m := matcher{literals: spellings(pattern), roams: strings.HasPrefix(pattern, "**/")}
	if i := strings.IndexAny(pattern, wildcards); i >= 0 {
		cut := strings.LastIndexByte(pattern[:i], '/') + 1
		m.folders = spellings(pattern[:cut])
		m.glob = filepath.Clean(pattern[cut:])
	}
	return &Glob{m, matcher{foldAll(m.literals), foldAll(m.folders), Fold(m.glob), m.roams}}
}

// Escape returns a glob that matches name and nothing else.
func Escape(name string) string {
	if !strings.ContainsAny(name, wildcards) {
		return name
	}
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "}", `\}`).Replace(name)
}

// Covers reports whether the pattern covers path, letter for letter. It is
// for rules that permit.
func (g *Glob) Covers(path string) bool { return g.exact.covers(path, false) }

// MayCover is Covers for rules that restrict. It also compares without letter
// case and Unicode form, and lets a glob that starts with "**/" reach outside
// the project. folded is Fold(path).
func (g *Glob) MayCover(path, folded string) bool {
	if g.folded.covers(folded, true) {
		return true
	}
	// Folding can take a name out of a class such as [!a-z], or change its length.
	return strings.ContainsAny(g.exact.glob, "[?") && g.exact.covers(path, true)
}

// IsRoot reports whether the pattern has no wildcard.
func (g *Glob) IsRoot() bool { return g.exact.glob == "" }

// StartsIn reports whether all that the pattern names is in the folder whose
// folded path is given.
func (g *Glob) StartsIn(folded string) bool {
	starts := g.folded.folders
	if g.IsRoot() {
		starts = g.folded.literals
	}
	return slices.ContainsFunc(starts, func(s string) bool { return Under(s, folded) })
}

func (m *matcher) covers(path string, roam bool) bool {
	for _, literal := range m.literals {
		if Under(path, literal) {
			return true
		}
	}
	inside := false
	for _, folder := range m.folders {
		if Under(path, folder) {
			inside = true
			if m.coversBelow(path[len(folder):]) {
				return true
			}
		}
	}
	return roam && m.roams && !inside && m.coversBelow(path)
}

func (m *matcher) coversBelow(rest string) bool {
	rest = strings.TrimPrefix(rest, "/")
	for rest != "" {
		if doublestar.MatchUnvalidated(m.glob, rest) {
			return true
		}
		rest = rest[:max(strings.LastIndexByte(rest, '/'), 0)]
	}
	return m.glob == "**"
}

// Abs returns the clean absolute form of a path as a policy writes it.
func Abs(path, project, home string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(project, path)
}

// Real resolves the links in a clean absolute path, dangling ones too. What
// does not exist is kept as written.
func Real(path string) string {
	tail := ""
	for links := 0; links <= MaxLinks; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
			return filepath.Join(resolved, tail)
		}
		target, err := os.Readlink(path)
		switch {
		case err != nil:
			path, tail = filepath.Dir(path), filepath.Join(filepath.Base(path), tail)
			continue
		case filepath.IsAbs(target):
			path = filepath.Clean(target)
		default:
			path = filepath.Join(Real(filepath.Dir(path)), target)
		}
		links++
	}
	return filepath.Join(path, tail)
}

// Under reports whether path is root or below it. Both are clean and absolute.
func Under(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

// Fold maps every spelling that some file system takes for the same name to
// one string: letter case, Unicode form, and the invisible characters that
// HFS+ ignores.
func Fold(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(s)
	}
	s = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, s)
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(s)))
}

func foldAll(paths []string) []string {
	folded := make([]string, len(paths))
	for i, p := range paths {
		folded[i] = Fold(p)
	}
	return folded
}
