// Package policy reads a project's policy, and decides what it allows.
//
// The policy is TOML, version 1, as grit-policy(5) specifies. An unknown key
// or value is an error that gives its line. A decision is a pure function that
// returns nil to allow, or a [Denial] that names the deciding rule.
//
// A [Policy], and everything reached through it, is shared between goroutines
// and must not be changed.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// byDefault is the rule for whatever no line of a policy sets.
const byDefault = "built-in default"

// Options say which policy to load.
type Options struct {
	Root, Home string // the project and the home folder, both absolute
	File       string // read in place of Root/.grit/policy.toml; it must exist
	Personal   bool   // Root is the personal project, and so is not itself allowed
}

// A Policy is a policy file, with its Cedar file, as they were when loaded.
type Policy struct {
	// Hash is the hex SHA-256 of the policy file, which is taken to be empty if
	// there is none. With a Cedar file it is the SHA-256 of the two files'
	// hashes, in hex, each followed by a newline.
	Hash string

	// Files are the policy, Cedar and hook files, which no tool may reach.
	Files []string

	Deny, ReadOnly, Unprotect []Pattern

	RequireToken bool
	Snapshot     Snapshot
	Scan         Scan // for text that is no tool's result
	Hooks        []Hook

	options           Options
	name              string // of the file, as rules give it
	allow             Roots
	untrusted, secret []*pathglob.Glob
	agents            map[string]*Agent
	servers           map[string]*node
	cedar             *cedarFile
	sources           []*source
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
}

// Load reads a policy. With no policy file it gives the defaults, under which
// only the built-in profiles declare any tool.
func Load(o Options) (*Policy, error) {
	path := filepath.Join(o.Root, ".grit", "policy.toml")
	if o.File != "" {
		var err error
		if path, err = filepath.Abs(o.File); err != nil {
			return nil, err
		}
	}
	p := &Policy{
		Files:    []string{path},
		Snapshot: Snapshot{MaxFiles: 250_000, MaxBytes: 2 << 30, MaxStore: 4 << 30, Keep: 30 * 24 * time.Hour},
		Scan:     Scan{Secrets: Redact, PII: Record, Injection: Warn},
		options:  o,
		allow:    Roots{Paths: []string{o.Root}, Rule: byDefault},
		agents:   map[string]*Agent{"default": newAgent("default", byDefault)},
		servers:  map[string]*node{},
	}
	if o.Personal {
		p.allow.Paths = nil
	}
	p.name = p.display(path)

	text, err := p.read(path)
	if _, absent := os.Lstat(path); o.File == "" && errors.Is(err, fs.ErrNotExist) && absent != nil {
		p.Hash = sum(nil)
		return p, nil
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the policy: %w", err), "make %s a readable file", p.name)
	}
	p.Hash = sum(text)
	// An editor empties a file before it fills it, and that must not lift every rule.
	if len(text) == 0 {
		return nil, hint.With(fmt.Errorf("%s is empty", p.name), "start it with the line: version = 1")
	}
	top, err := parse(p.name, text)
	if err != nil {
		return nil, err
	}
	if err := p.decode(top); err != nil {
		return nil, err
	}
	return p, nil
}

// Edited reports whether the policy or Cedar file now differs from what was
// loaded. Once the files are a few seconds old it costs one stat for each.
func (p *Policy) Edited() bool {
	return slices.ContainsFunc(p.sources, (*source).edited)
}

func (p *Policy) abs(path string) string {
	return pathglob.Abs(path, p.options.Root, p.options.Home)
}

// display names a file as a person would look for it.
func (p *Policy) display(path string) string {
	if rel, err := filepath.Rel(p.options.Root, path); err == nil && filepath.IsLocal(rel) && !p.options.Personal {
		return rel
	}
	return path
}

func sum(data []byte) string {
	h := sha256.Sum256(data)
	return hex.EncodeToString(h[:])
}
