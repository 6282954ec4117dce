package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// A Tool is an entry of a server, with every default resolved.
type Tool struct {
	Server string
	Name   string // as written, so it may be a glob
	Rule   string

	Action   Response // Allow, Approve or Deny
	Mutates  bool
	Snapshot Coverage
	Class    string

	Paths   []string // selectors; nil if paths are to be inferred
	Workdir string   // a selector, if any

	Allow []Roots   // a path must be under a root of each: the server's, then the tool's own, for each layer
	Roots []string  // the folders that are under both
	Deny  []Pattern // the top level's, then the tool's own

	AllowNetwork bool
	Secrets      map[string]string // an argument, and its name in the vault
	MaxResult    int64
	Timeout      time.Duration // zero for none
	Rate         Rate
	UndoStray    bool // stray = "undo"
	Untrusted    bool
	Variable     bool // result = "variable"
	Scan         Scan

	// CommandArguments select the arguments that hold a shell command.
	CommandArguments []string `json:",omitzero"`

	action       setting
	rates        []Rate
	matches      []match
	cleared      bool // clearance = "secret"
	taintedWrite setting
	setBy        map[string]string
	base         string // its server's

	// These are the defaults of a client's own tool.
	domain   string
	coverage Coverage

	entries []*entry         // It has the one that each layer picked.
	alone   map[*layer]*Tool // Where there are several layers, it has the tool as each has it by itself.
	parts   []part[*Tool]    // While an old policy holds, it stands in place of those two.
	whole   *Tool            // For a layer by itself, it is the tool as all the layers have it.
	views   []View
}

const defaultMaxResult = 8 << 20

// A View is a second way to find and judge the paths of a call: that of a layer
// by itself, or of an old policy. A call must pass each view of its tool, so
// that a lower layer's paths, workdir or mutates cannot hide an argument. The
// fields mean what those of a [Tool], a [Server] or a [Policy] do.
type View struct {
	Paths         []string
	Workdir, Base string
	Mutates       bool

	Allow                     []Roots
	Deny, ReadOnly, Unprotect []Pattern
	UnprotectWhereAll         []Globs
}

// Views returns the views that find other paths than the tool's own keys do, or
// that take it to mutate. With one layer there are none.
func (t *Tool) Views() []View { return t.views }

// Rates returns each layer's rate, highest first. A call must be within all.
// Rate is the slowest of them.
func (t *Tool) Rates() []Rate { return t.rates }

// SetBy returns the rule of the entry that decided a key such as "allow" or
// "timeout", or "" if the key has its default.
func (t *Tool) SetBy(key string) string { return t.setBy[key] }

// part returns the tool as one part of the policy has it.
func (t *Tool) part(i int) *Tool {
	if t.parts == nil { // It is a stand-in.
		return t
	}
	return t.parts[i].value
}

// Coverage is what a snapshot holds.
type Coverage string

// The coverages.
const (
	CoverTree  Coverage = "tree"
	CoverPaths Coverage = "paths"
	CoverNone  Coverage = "none"
)

type match struct {
	selector string
	pattern  *regexp.Regexp
	rule     string
}

// Matches reports whether the entry's name, or glob, covers a tool. Another
// entry may still be the one that applies.
func (t *Tool) Matches(name string) bool { return t.Name == name || MatchName(t.Name, name) }

// CheckArguments applies the tool's match rules to a call's arguments, which
// must be valid JSON or empty.
func (t *Tool) CheckArguments(arguments []byte) *Denial {
	if t.parts != nil {
		return firstDenial(t.parts, func(_ int, t *Tool) *Denial { return t.CheckArguments(arguments) })
	}
	for _, m := range t.matches {
		values, err := argpath.Select(rawjson.Of(arguments), m.selector)
		if err != nil {
			return &Denial{Rule: m.rule, Reason: err.Error(), Hint: hint.Of(err)}
		}
		for _, v := range values {
			// The value stays out of the reason: it may have come from a var:// reference.
			if !m.pattern.MatchString(v.Text) {
				return &Denial{
					Rule:   m.rule,
					Reason: fmt.Sprintf("argument %q does not match '%s'", m.selector, m.pattern),
					Hint:   "send a value that matches, or change the tool's match in the policy",
				}
			}
		}
	}
	return nil
}

func (t *Tool) operation() string {
	if t.Mutates {
		return "write"
	}
	return "read"
}

// MatchTool reports whether any of globs covers a server's tool. A glob is for
// the tool's name, or has the form server/tool. A malformed one covers nothing.
func MatchTool(globs []string, server, tool string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		// A server's own name may hold a slash, as the keys in some clients' configuration do.
		for i := range len(glob) {
			if glob[i] == '/' && MatchName(glob[:i], server) && MatchName(glob[i+1:], tool) {
				return true
			}
		}
		return !strings.Contains(glob, "/") && MatchName(glob, tool)
	})
}

// MatchName matches a glob against a name, in which a slash is not special.
func MatchName(glob, name string) bool {
	if glob == "*" {
		return true
	}
	ok, _ := doublestar.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

func matchAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return MatchName(glob, name) })
}

func isGlob(name string) bool { return strings.ContainsAny(name, `*?[{\`) }
