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

	Allow []Roots   // a path must be under a root of each: the server's, then the tool's own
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

	actionRule   string
	matches      []match
	cleared      bool // clearance = "secret"
	taintedWrite setting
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
func (t *Tool) Matches(name string) bool { return t.Name == name || matchName(t.Name, name) }

// CheckArguments applies the tool's match rules to a call's arguments, which
// must be valid JSON or empty.
func (t *Tool) CheckArguments(arguments []byte) *Denial {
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

func (t *Tool) denied() *Denial {
	return &Denial{
		Rule:   t.actionRule,
		Reason: fmt.Sprintf("the entry %q denies the tool", t.Name),
		Hint:   `to allow it, set that entry's action to "allow" or "approve"`,
	}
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
			if glob[i] == '/' && matchName(glob[:i], server) && matchName(glob[i+1:], tool) {
				return true
			}
		}
		return !strings.Contains(glob, "/") && matchName(glob, tool)
	})
}

// matchName matches a glob against a name, in which a slash is not special.
func matchName(glob, name string) bool {
	if glob == "*" {
		return true
	}
	ok, _ := doublestar.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

func isGlob(name string) bool { return strings.ContainsAny(name, `*?[{\`) }
