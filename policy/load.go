package policy

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// Layers name the policy files besides the project's own. Each may be absent.
type Layers struct {
	Organisation, Person string // They are absolute paths, or empty.

	// Fallbacks stand in for a project with no policy: the first that exists.
	Fallbacks []Fallback

	// Old holds earlier texts of files, by path and oldest first, with nil for a
	// file that was absent. A call must also pass the policies that they make.
	Old map[string][][]byte

	// Checkout, if set, is a copy of the project, for one that has moved or is on
	// another machine. A Cedar file below the project's root is read from there.
	Checkout string
}

// A Fallback is a policy file, and the folder that its relative paths start at.
type Fallback struct {
	File, Root string
}

// A rank is a layer's place. The highest comes first.
type rank int

const (
	organisation rank = iota
	person
	project
)

// A layer is one policy file, decoded. What it does not set is zero.
type layer struct {
	rank rank
	name string // of the file, as rules give it
	hash string
	top  *node

	files                     []string // the Cedar file, and those that its commands name
	allow                     Roots
	deny, readOnly, unprotect []Pattern
	requireToken, prompts     bool
	notify                    []string
	scan                      Scan
	untrusted, secret         []*pathglob.Glob
	hooks                     []Hook
	commands                  *Commands
	agents                    map[string]agentSection
	cedar                     *cedarFile
}

func (l *layer) sets(key string) bool { return l.top.Get(key) != nil }

// Load reads a project's policy as the only layer. With no policy file it gives
// the defaults, under which only the built-in profiles declare any tool.
func Load(o Options) (*Policy, error) { return LoadLayers(o, Layers{}) }

// LoadLayers reads a project's policy and the layers above it, and merges them.
func LoadLayers(o Options, layers Layers) (*Policy, error) {
	now := newLoader(o, new(sources))
	fresh, broken := now.load(layers)
	old, changed, err := loadOld(o, layers, now)
	if err != nil && broken == nil {
		return nil, hint.With(fmt.Errorf("the old policy still holds, and does not load: %w", err), trustAdvice)
	}
	if len(old) == 0 {
		return fresh, broken
	}
	p := both(fresh, old)
	p.oldFiles, p.broken = changed, broken
	return p, nil
}

// A loader reads the layers of one policy.
type loader struct {
	options Options
	project string
	sources *sources

	checkout string

	// instead may give a text to read in place of what is on disk, with nil for no file.
	instead func(*source) (text []byte, replaced bool)
}

func newLoader(o Options, read *sources) *loader {
	return &loader{options: o, project: o.Root, sources: read, instead: func(*source) ([]byte, bool) { return nil, false }}
}

// read returns a file's text, which is nil only if the file is absent.
func (ld *loader) read(path string) ([]byte, error) {
	onDisk := ld.sources.open(path)
	text, replaced := ld.instead(onDisk)
	switch {
	case !replaced:
		return onDisk.text, onDisk.err
	case text == nil:
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return text, nil
}

// inCheckout returns where a file of the project is to be read.
func (ld *loader) inCheckout(path string) string {
	if ld.checkout == "" || !pathglob.Under(path, ld.project) {
		return path
	}
	return filepath.Join(ld.checkout, path[len(ld.project):])
}

func (ld *loader) load(layers Layers) (*Policy, error) {
	ld.checkout = layers.Checkout
	path, err := ld.choose(layers.Fallbacks)
	if err != nil {
		return nil, err
	}
	p := &Policy{Files: []string{path}, options: ld.options, project: ld.project, name: ld.display(path), sources: ld.sources}
	for r, path := range []string{organisation: layers.Organisation, person: layers.Person, project: path} {
		if path == "" {
			continue
		}
		// A tool that could make an absent layer could widen the ones below it.
		p.Files = distinct.Append(p.Files, path)
		l, err := ld.layer(rank(r), path)
		if err != nil {
			return nil, err
		}
		if l != nil {
			p.layers = append(p.layers, l)
		}
	}
	p.merge()
	return p, nil
}

// choose returns the file of the project's layer, and sets the root to go with it.
func (ld *loader) choose(fallbacks []Fallback) (string, error) {
	if ld.options.File != "" {
		return filepath.Abs(ld.options.File)
	}
	own := filepath.Join(ld.options.Root, ".grit", "policy.toml")
	for _, candidate := range append([]Fallback{{own, ld.options.Root}}, fallbacks...) {
		if text, _ := ld.read(candidate.File); text != nil {
			ld.options.Root = candidate.Root
			return candidate.File, nil
		}
	}
	return own, nil
}

// layer returns nil if there is no such file.
func (ld *loader) layer(r rank, path string) (*layer, error) {
	text, err := ld.read(path)
	required := r == project && ld.options.File != ""
	if text == nil && !required {
		return nil, nil
	}
	l := &layer{rank: r, name: path, agents: map[string]agentSection{}}
	if r == project {
		l.name = ld.display(path)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the policy: %w", err), "make %s a readable file", l.name)
	}
	l.hash = sum(text)
	// An editor empties a file before it fills it, and that must not lift every rule.
	if len(text) == 0 {
		return nil, hint.With(fmt.Errorf("%s is empty", l.name), "start it with the line: version = 1")
	}
	l.top, err = parse(l.name, text)
	if err != nil {
		return nil, err
	}
	d := &decoder{options: ld.options, layer: l, loader: ld}
	d.policy(l.top)
	return l, d.err
}

// display names a file as a person would look for it. One that belongs to the
// project around this one has its whole path.
func (ld *loader) display(path string) string {
	rel, err := filepath.Rel(ld.project, path)
	if err == nil && filepath.IsLocal(rel) && !ld.options.Personal {
		return rel
	}
	return path
}
