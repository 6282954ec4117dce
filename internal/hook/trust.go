package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

// trustDoc is hooks.json in the key folder, where a cloned repository cannot
// put anything. It maps a project's resolved root, then a hook's id, then each
// file that the command names, to the file's hash.
type trustDoc struct {
	Projects map[string]map[string]map[string]string `json:"projects"`
}

// id covers all that decides what runs and what it is shown.
func (h Hook) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%+q %+q %+q", h.When, h.Tools, h.Command))
	return hex.EncodeToString(sum[:])
}

// A Runner runs the hooks of one project. It is safe for concurrent use.
type Runner struct {
	root     string
	alsoRoot string // What is trusted there is trusted here.
	trusted  jsonfile.File[trustDoc]
	cache    jsonfile.Cache[trustDoc]

	mu     sync.Mutex
	hashes map[string]*hashed
}

// Open returns the runner for the project at root, with that key folder. It touches no file.
func Open(root, keys string) *Runner {
	return &Runner{
		root:    root,
		trusted: jsonfile.File[trustDoc]{Path: filepath.Join(keys, "hooks.json"), Loss: "means running `grit trust` again in each project with hooks"},
		hashes:  map[string]*hashed{},
	}
}

// AlsoTrusting has r accept what was trusted in another folder, wherever the
// hook's files are the same in its own. It returns r.
func (r *Runner) AlsoTrusting(root string) *Runner {
	r.alsoRoot = root
	return r
}

// A Review is a hook as it stood at one moment, set against what was trusted.
type Review struct {
	Hook Hook
	// New is true if this entry of the policy has never been trusted here.
	New bool
	// Files has the SHA-256 of each project file that the command names, by its spelling there.
	Files map[string]string
	// Changed lists the files that have changed, appeared or gone since the hook was trusted.
	Changed []string

	root string
}

// Trusted reports whether the hook may run.
func (v Review) Trusted() bool { return !v.New && len(v.Changed) == 0 }

// Review reads h's files, and compares them with what was trusted. It writes nothing.
func (r *Runner) Review(h Hook) (Review, error) {
	if len(h.Command) == 0 {
		return Review{}, errors.New("a hook has no command")
	}
	if h.Upper {
		return Review{Hook: h}, nil
	}
	root, err := filepath.EvalSymlinks(r.root)
	if err != nil {
		return Review{}, jsonfile.Inaccessible(err)
	}
	files, err := r.files(h, root)
	if err != nil {
		return Review{}, hint.With(fmt.Errorf("cannot check hook %s: %w", h, err), "make the file readable")
	}
	doc, err := r.cache.Read(r.trusted)
	if err != nil {
		return Review{}, err
	}
	was, known := doc.Projects[root][h.id()]
	if there, trusted := doc.Projects[r.alsoRoot][h.id()]; trusted && (!known || maps.Equal(there, files)) {
		was, known = there, true
	}
	v := Review{Hook: h, New: !known, Files: files, root: root}
	if known {
		all := maps.Clone(files)
		maps.Copy(all, was)
		v.Changed = slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return files[name] == was[name] })
	}
	return v, nil
}

// ErrUntrusted is in the error for a hook that waits for a person's review.
var ErrUntrusted = errors.New("not trusted")

// Check returns an error unless h is trusted as it now stands. It writes and runs nothing.
func (r *Runner) Check(h Hook) error {
	v, err := r.Review(h)
	switch {
	case err != nil || v.Trusted():
		return err
	case v.New:
		err = fmt.Errorf("hook %s is %w on this machine", h, ErrUntrusted)
	default:
		err = fmt.Errorf("hook %s is %w, since %s changed", h, ErrUntrusted, strings.Join(v.Changed, ", "))
	}
	return hint.With(err, "review the hook, then run `grit trust`")
}

// Trust accepts a hook as it stood in v, so an edit made while a person was deciding is not accepted.
func (r *Runner) Trust(v Review) error {
	return r.trusted.Update(func(doc *trustDoc) bool {
		if doc.Projects == nil {
			doc.Projects = map[string]map[string]map[string]string{}
		}
		if doc.Projects[v.root] == nil {
			doc.Projects[v.root] = map[string]map[string]string{}
		}
		doc.Projects[v.root][v.Hook.id()] = v.Files
		return true
	})
}
