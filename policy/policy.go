// Package policy reads a project's policy, and decides what it allows.
//
// The policy is TOML, version 1, as grit-policy(5) specifies. An unknown key
// or value is an error that gives its line. A decision is a pure function that
// returns nil to allow, or a [Denial] that names the deciding rule.
//
// [Load] reads a project's file. [LoadLayers] adds a person's and an
// organisation's above it, whose rules the project's cannot lift.
//
// A [Policy], and everything reached through it, is shared between goroutines
// and must not be changed.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// byDefault is the rule for whatever no line of a policy sets.
const byDefault = "built-in default"

// Options say which policy to load.
type Options struct {
	Root, Home string // the project and the home folder, both absolute
	File       string // read in place of Root/.grit/policy.toml; it must exist
	Personal   bool   // Root is the personal project, and so is not itself allowed
}

// A Policy is the merge of its layers, each a policy file with its Cedar file,
// as they were when loaded.
type Policy struct {
	// Hash is the hex SHA-256 of the policy file, which is taken to be empty if
	// there is none. With a Cedar file it is the SHA-256 of the two files'
	// hashes, in hex, each followed by a newline. With several layers it is
	// made in the same way from the three layers' hashes, highest first, of
	// which an absent layer's is empty.
	Hash string

	// Files are the policy, Cedar and hook files, which no tool may reach. The
	// first is the project's policy, whether or not it exists.
	Files []string

	Deny, ReadOnly, Unprotect []Pattern

	// UnprotectWhereAll takes the place of Unprotect when several layers set
	// that. A path is exempt if each list covers it.
	UnprotectWhereAll []Globs `json:",omitzero"`

	RequireToken bool
	Snapshot     Snapshot
	Scan         Scan   // for text that is no tool's result
	Hooks        []Hook // in the order that they run

	Commands    *Commands `json:",omitzero"` // nil if no layer has [commands]
	Notify      []string  `json:",omitzero"` // the command to run when a call is held
	OmitPrompts bool      `json:",omitzero"` // prompts = false

	options Options // Its Root is where relative paths start.
	project string  // It differs from that in a project that obeys the one around it.
	name    string  // of the project's file, as rules give it
	layers  []*layer
	sources *sources
	setBy   map[string]string

	// alone is set if this is one layer by itself. It then refuses only by the
	// rules that the layer sets, and by no default.
	alone bool
	whole *Policy // In [Policy.Organisation], it has all the layers.

	// While an old policy holds, parts stands in place of layers.
	parts    []part[*Policy]
	oldFiles []string
	broken   error
}

// A Denial says which rule refused something, why, and what a person can do.
type Denial struct {
	Rule   string // such as ".grit/policy.toml:9", or "built-in profile git"
	Reason string
	Hint   string
}

// Roots are absolute folders, and the rule that lists them.
type Roots struct {
	Paths []string
	Rule  string
}

// A Pattern is a root or a glob as it was written, and the rule that lists it.
// It starts at the project unless it begins with "/" or "~/".
type Pattern struct {
	Glob string
	Rule string
}

// Globs are roots or globs as they were written, and the rule that lists them.
type Globs struct {
	Globs []string
	Rule  string
}

// Snapshot holds the bounds of the snapshot store.
type Snapshot struct {
	Exclude            []string // as written, and without the built-in exclusions
	MaxFiles           int
	MaxBytes, MaxStore int64
	Keep               time.Duration
}

// A Response is what grit does about something. Each key takes only some.
type Response string

// The responses.
const (
	Allow   Response = "allow"
	Approve Response = "approve"
	Deny    Response = "deny"
	Off     Response = "off"
	Record  Response = "record"
	Warn    Response = "warn"
	Redact  Response = "redact"
	Block   Response = "block"
)

// Scan says what to do about each kind of finding: Off, Record, Warn, Redact
// or Block.
type Scan struct {
	Secrets, PII, Injection Response
	Ignore                  []string // names of scanner rules
}

// A Rate is so many calls in a period. The zero Rate is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
	Rule  string
}

// A Hook is a command that sees calls before or after they run.
type Hook struct {
	After   bool
	Tools   []string // for [MatchTool]
	Command []string
	Timeout time.Duration
	Rule    string
	Trusted bool `json:",omitzero"` // It is an upper layer's, and needs no review.
}

// Root returns the folder that the policy's relative paths start at: the
// project, or the one around it if that is whose policy it obeys.
func (p *Policy) Root() string { return p.options.Root }

// SetBy returns the line that set require_token, or a level such as
// "scan.secrets". It is "" for a default, and where the project's file is all
// of the policy, so that there is no doubt where to look.
func (p *Policy) SetBy(key string) string { return p.setBy[key] }

// layered reports whether there is a layer above the project's.
func (p *Policy) layered() bool { return len(p.layers) > 0 && p.layers[0].rank != project }

// Organisation returns the organisation's layer by itself, or nil if there is
// none. It refuses only by the rules that the layer sets, and by no default, so
// it is what still holds when the rest is merely monitored.
func (p *Policy) Organisation() *Policy {
	var parts []*Policy
	for _, part := range p.parts {
		one := part.value.Organisation()
		if one != nil && (parts == nil || one.Hash != parts[0].Hash) {
			parts = append(parts, one)
		}
	}
	switch {
	case len(parts) == 1:
		return parts[0]
	case len(parts) > 1:
		return both(parts[0], parts[1:])
	case len(p.layers) == 0 || p.layers[0].rank != organisation:
		return nil
	}
	alone := p.byItself(p.layers[0])
	alone.whole = p
	return alone
}

func (p *Policy) byItself(l *layer) *Policy {
	alone := &Policy{Files: p.Files, options: p.options, project: p.project, name: l.name, layers: []*layer{l}, sources: p.sources, alone: true}
	alone.merge()
	if !l.sets("unprotect") {
		alone.Unprotect = []Pattern{{"/", byDefault}}
		return alone
	}
	// Beside a list that covers everything, a refusal names the layer's own.
	alone.Unprotect = nil
	alone.UnprotectWhereAll = []Globs{{globs(l.unprotect), l.top.Get("unprotect").Place()}, {[]string{"/"}, byDefault}}
	return alone
}

// decoder returns one for tables that have been checked, in which it meets no error.
func (p *Policy) decoder() *decoder { return &decoder{options: p.options} }

func sum(data []byte) string {
	h := sha256.Sum256(data)
	return hex.EncodeToString(h[:])
}
