// Package contain keeps a server inside its roots: by checking the paths that
// a call names, and by confining the child in the kernel.
//
// Servers disagree on what a path means, so [Rules.Check] resolves every
// reading that one could give it, and allows the path only if all pass. A
// check cannot see a recursive read, a hard link, or a symbolic link that is
// swapped afterwards.
package contain

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// Config is what a policy says about the paths of one tool.
type Config struct {
	// Project and Home are absolute. Relative roots and patterns start at
	// Project, and "~/" at Home.
	Project, Home string

	// Own lists grit's files and folders, which nothing exempts: the keys, and
	// the policy, Cedar and hook files. Every .grit folder is covered already.
	Own []string

	// A path must be under a root of each set. With no set, none is allowed.
	Allow []Roots

	Deny      []Pattern
	ReadOnly  []Pattern
	Unprotect []Pattern // exempt from the built-in protection

	// UnprotectWhereAll also exempts a path that each of its lists covers. It
	// is for several policies that must agree.
	UnprotectWhereAll []Globs
}

// Globs are roots or globs, and the rule that lists them.
type Globs struct {
	Globs []string
	Rule  string
}

// Roots are folders, and the rule that lists them.
type Roots struct {
	Paths []string
	Rule  string
}

// A Pattern is a root or a glob, and the rule that lists it.
type Pattern struct {
	Glob string
	Rule string
}

// Access is what a tool may do with a path.
type Access int

const (
	// Read is any path of a tool that does not mutate.
	Read Access = iota
	// Write may create, change, move or remove the path and all below it.
	Write
	// WorkIn is the working folder of a mutating tool. It may not be
	// read-only, but may hold files that are.
	WorkIn
)

// A Request is one path argument.
type Request struct {
	Path   string   // a path or a file: URI, as the call gave it
	Bases  []string // the absolute folders that a relative path may start at
	Access Access

	// Rewrite promises that the caller sends Result.Forward, if there is one,
	// in place of Path. That rules out readings which would otherwise be judged.
	Rewrite bool
}

// A Result is what a path may mean. It is filled in for a denied path too, as
// far as that could be resolved.
type Result struct {
	// Paths are the resolved readings, the kernel's first. For Write they
	// include a final link itself, as well as its target.
	Paths []string

	// Aliases are the names by which links led to Paths.
	Aliases []string

	// Forward is the absolute form to send, with its last component
	// unresolved. It is empty if Path can be sent as it is.
	Forward string

	// Below has the first files and folders that were found below Paths, for
	// Write. MoreBelow is set if there were others.
	Below     []string
	MoreBelow bool
}

// A Denial says which rule refused a path, why, and what a person can do.
type Denial struct {
	Rule, Reason, Hint string

	// Own is set if the path is, holds, or cannot be told from one of grit's
	// own files. Such a denial is preferred to any other.
	Own bool

	Kind Kind
}

// A Kind says what sort of rule refused a path. The graver kinds come first.
type Kind int

// The kinds.
const (
	Unresolved Kind = iota + 1 // grit cannot tell where the path leads, or what it holds.
	OwnFile                    // It is one of grit's own files.
	Denied                     // A deny covers it.
	ReadOnly                   // A read_only covers it.
	Git                        // It is, or is in, a .git.
	Secret                     // By its name it is an environment file or a private key.
	Protected                  // Changing it could run code, unwrap grit or dodge a snapshot.
	Outside                    // It is under none of the allowed roots.
)

const (
	builtIn    = "built-in protection"
	resolution = "path resolution"
)

// Rules are a compiled Config. They are safe for concurrent use.
type Rules struct {
	home      string
	project   string // resolved
	folded    string // project, folded
	own       []ownPath
	allow     []Roots // resolved
	deny      []rule
	readOnly  []rule
	unprotect []rule
	agreeing  []ruleList // UnprotectWhereAll
}

type ruleList struct {
	rules []rule
	rule  string
}

type ownPath struct{ path, folded string }

type rule struct {
	Pattern
	*pathglob.Glob
}

// New compiles c. Links in roots and patterns are resolved now, so that
// turning a root into a link does not widen rules that are in use.
func New(c Config) *Rules {
	compile := func(patterns []Pattern) (rules []rule) {
		for _, p := range patterns {
			rules = append(rules, rule{p, pathglob.Compile(p.Glob, c.Project, c.Home)})
		}
		return rules
	}
	project := pathglob.Real(c.Project)
	r := &Rules{
		home:      c.Home,
		project:   project,
		folded:    pathglob.Fold(project),
		deny:      compile(c.Deny),
		readOnly:  compile(c.ReadOnly),
		unprotect: compile(c.Unprotect),
	}
	for _, list := range c.UnprotectWhereAll {
		var patterns []Pattern
		for _, glob := range list.Globs {
			patterns = append(patterns, Pattern{glob, list.Rule})
		}
		r.agreeing = append(r.agreeing, ruleList{compile(patterns), list.Rule})
	}
	for _, own := range append([]string{".grit"}, c.Own...) {
		path := pathglob.Abs(own, c.Project, c.Home)
		r.own = append(r.own, ownPath{pathglob.Real(path), pathglob.Fold(pathglob.Real(path))})
		// Replacing a link on the way to one of these files would replace the file.
		var w walk
		if w.resolve(path) == nil {
			for _, alias := range w.aliases {
				r.own = append(r.own, ownPath{alias, pathglob.Fold(alias)})
			}
		}
	}
	for _, set := range c.Allow {
		resolved := Roots{Rule: set.Rule}
		for _, root := range set.Paths {
			resolved.Paths = append(resolved.Paths, pathglob.Real(pathglob.Abs(root, c.Project, c.Home)))
		}
		r.allow = append(r.allow, resolved)
	}
	if len(r.allow) == 0 {
		r.allow = []Roots{{Rule: "no roots"}}
	}
	return r
}

// Check resolves a path and judges it. The denial is nil if it is allowed.
func (r *Rules) Check(q Request) (Result, *Denial) {
	w := walk{writes: q.Access == Write}
	forward, err := w.read(q, r.home)
	res := Result{Paths: w.paths, Aliases: w.aliases, Forward: forward}
	if err != nil {
		return res, &Denial{
			Rule:   resolution,
			Reason: fmt.Sprintf("cannot tell where %s leads: %v", shorten(q.Path), err),
			Hint:   "name the file by its plain absolute path; if the argument is not a path, list those that are in the tool's paths",
			Own:    true,
			Kind:   Unresolved,
		}
	}
	denial := r.judgeAll(q, res, res.search)
	return res, denial
}

// CheckAgain judges what [Rules.Check] once found for q, perhaps under other
// rules. It reads no disk, so it sees only those files of a folder that are in res.Below.
func (r *Rules) CheckAgain(q Request, res Result) *Denial { return r.judgeAll(q, res, res.recall) }

func (r *Rules) judgeAll(q Request, res Result, contents func(folder string) listing) (denial *Denial) {
	for i, path := range slices.Concat(res.Paths, res.Aliases) {
		f := r.judge(path, q.Access, i < len(res.Paths), contents)
		if f == nil || denial != nil && !f.Own {
			continue
		}
		denial = describe(q, path, f)
		if denial.Own {
			break
		}
	}
	return denial
}

// Judge applies the rules to a path that is already resolved, such as one of a
// [Result], and returns the gravest kind of denial, or nil. It reads no disk.
// So for Write it sees the roots and grit's own files that lie below the path,
// but no file that only a search of the folder would find.
func (r *Rules) Judge(path string, access Access) *Denial {
	folded := pathglob.Fold(path)
	d := r.owned(folded)
	if d == nil {
		d = r.restricted(path, folded, access)
	}
	if access == Write {
		below := r.rootsBelow(folded)
		if d == nil || below != nil && below.Kind < d.Kind {
			d = below
		}
	}
	if d == nil {
		d = r.outside(path)
	}
	if d != nil {
		d.Reason = fmt.Sprintf("%s is %s", r.spell(path), d.Reason)
	}
	return d
}

// judge applies every rule to one name. Only a place that a tool may reach
// must be under the roots; a name that merely leads there need not be.
func (r *Rules) judge(path string, access Access, reached bool, contents func(folder string) listing) *Denial {
	folded := pathglob.Fold(path)
	d := r.owned(folded)
	if d != nil {
		return d
	}
	if reached {
		d = r.outside(path)
	}
	if d == nil {
		d = r.restricted(path, folded, access)
	}
	if access == Write && reached {
		return r.below(path, folded, d, contents(path))
	}
	return d
}

func (r *Rules) outside(path string) *Denial {
	for _, set := range r.allow {
		if !slices.ContainsFunc(set.Paths, func(root string) bool { return pathglob.Under(path, root) }) {
			advice := fmt.Sprintf("to allow it, add %q to allow", r.spell(path))
			// That root is the default, which a person's first allow would replace.
			if slices.Equal(set.Paths, []string{r.project}) {
				advice += `, beside "."`
			}
			return &Denial{Rule: set.Rule, Reason: "outside the allowed roots", Hint: advice, Kind: Outside}
		}
	}
	return nil
}

func (r *Rules) restricted(path, folded string, access Access) *Denial {
	for _, p := range r.deny {
		if p.MayCover(path, folded) {
			return p.denial(Denied, "denied by %q", "deny")
		}
	}
	if access != Read {
		for _, p := range r.readOnly {
			if p.MayCover(path, folded) {
				return p.denial(ReadOnly, "read-only under %q", "read_only")
			}
		}
	}
	return r.protected(path, folded, access)
}

func (p rule) denial(kind Kind, format, key string) *Denial {
	return &Denial{
		Rule:   p.Rule,
		Reason: fmt.Sprintf(format, p.Pattern.Glob),
		Hint:   fmt.Sprintf("to allow it, take %q out of %s", p.Pattern.Glob, key),
		Kind:   kind,
	}
}

// describe completes a reason, which so far is a bare predicate, with the path
// as it was given and the reading that failed.
func describe(q Request, path string, d *Denial) *Denial {
	given := filepath.Clean(q.Path)
	if given == path || len(q.Bases) > 0 && filepath.IsLocal(given) && filepath.Join(q.Bases[0], given) == path {
		d.Reason = fmt.Sprintf("%s is %s", given, d.Reason)
	} else {
		d.Reason = fmt.Sprintf("%s resolves to %s, %s", q.Path, path, d.Reason)
	}
	return d
}

// spell writes a path as a policy that is shared between machines would.
func (r *Rules) spell(path string) string {
	if rel, err := filepath.Rel(r.project, path); err == nil && filepath.IsLocal(rel) {
		if strings.ContainsAny(rel[:1], "~$!") {
			return "./" + rel
		}
		return rel
	}
	if rel, err := filepath.Rel(r.home, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join("~", rel)
	}
	return path
}

func shorten(path string) string {
	if len(path) > 200 {
		return fmt.Sprintf("%.200q...", path)
	}
	return fmt.Sprintf("%q", path)
}
