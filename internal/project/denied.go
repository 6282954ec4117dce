package project

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/stamp"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
)

// Every call looks at these files, and a client's hook reads them anew, so they are bounded.
const (
	maxDeniedFiles = 64
	maxDeniedSize  = 256 << 10
	maxListed      = 1000 // names in one folder

	// maxUnlisted is how many files may be added to the tree before the list
	// names a newer snapshot. A new process compares the two, and so pays for each.
	maxUnlisted = 200
)

// deniedFiles finds the secrets in the files that the policy lets no tool read:
// those at the project's top, those that it names, and those that a snapshot has seen.
// Nothing that fails here stops a call: a file that cannot be read has no secret to learn.
type deniedFiles struct {
	mu      sync.Mutex
	policy  *policy.Policy
	rules   *contain.Rules
	named   []string // the paths that deny names without a wildcard
	folders map[string]*listedFolder
	read    map[string]*stamp.Proof
	seen    jsonfile.Cache[state.DeniedFiles]
	window  string // the last snapshot that this process has looked through
}

type listedFolder struct {
	proof          stamp.Proof
	files, folders []string // the denied ones
}

func (d *deniedFiles) inUse() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rules != nil
}

// use forgets all that depends on an earlier policy. rules is nil if the policy
// does not load. The caller holds mu.
func (d *deniedFiles) use(p *Project, rules *policy.Policy) {
	if d.policy == rules && d.rules != nil {
		return
	}
	config := contain.Config{Project: p.Root, Home: p.Home}
	if rules == nil {
		rules = new(policy.Policy)
	} else {
		config.Project = rules.Root()
	}
	d.named = nil
	for _, pattern := range rules.Deny {
		config.Deny = append(config.Deny, contain.Pattern(pattern))
		path := pathglob.Abs(pattern.Glob, config.Project, p.Home)
		if !strings.ContainsAny(pattern.Glob, `*?[{\`) && pathglob.Under(path, config.Project) {
			d.named = append(d.named, path)
		}
	}
	for _, pattern := range rules.Unprotect {
		config.Unprotect = append(config.Unprotect, contain.Pattern(pattern))
	}
	for _, list := range rules.UnprotectWhereAll {
		config.UnprotectWhereAll = append(config.UnprotectWhereAll, contain.Globs(list))
	}
	config.Allow = []contain.Roots{{Paths: []string{"/"}}}
	d.policy, d.rules, d.window = rules, contain.New(config), ""
	d.folders, d.read = map[string]*listedFolder{}, map[string]*stamp.Proof{}
}

func (d *deniedFiles) denies(path string) bool {
	denial := d.rules.Judge(path, contain.Read)
	return denial != nil && (denial.Kind == contain.Denied || denial.Kind == contain.Secret)
}

// newSecrets returns the secrets in the files that are new or have changed since it was last called.
func (d *deniedFiles) newSecrets(p *Project, rules *policy.Policy) (secrets []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.use(p, rules)
	paths := d.candidates(p)
	for _, path := range paths {
		if d.read[path] == nil {
			d.read[path] = new(stamp.Proof)
		}
		_ = d.read[path].Check(path, func() error {
			secrets = append(secrets, secretsIn(path)...)
			return nil
		})
	}
	if len(d.read) > 2*maxDeniedFiles {
		maps.DeleteFunc(d.read, func(path string, _ *stamp.Proof) bool { return !slices.Contains(paths, path) })
	}
	return secrets
}

func (d *deniedFiles) candidates(p *Project) []string {
	top := d.list(p.Root)
	paths := slices.Concat(top.files, d.named)
	for _, folder := range firstDenied(slices.Concat(top.folders, d.named)) {
		paths = append(paths, d.list(folder).files...)
	}
	// The list may be of an earlier policy.
	seen, _ := d.seen.Read(p.State.DeniedFiles())
	for _, name := range seen.Paths {
		if path := filepath.Join(p.Root, name); filepath.IsLocal(name) && (seen.Policy == d.policy.Hash || d.denies(path)) {
			paths = append(paths, path)
		}
	}
	return firstDenied(paths)
}

// firstDenied returns the paths that are likeliest to hold secrets, each once, and no more than are read.
func firstDenied(paths []string) []string {
	rank := func(path string) int {
		depth := strings.Count(path, "/")
		if strings.HasPrefix(filepath.Base(path), ".env") {
			return depth
		}
		return depth + 1000
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	paths = slices.Compact(paths)
	return paths[:min(len(paths), maxDeniedFiles)]
}

// list returns what is denied in a folder. While that is unchanged, it costs one system call.
func (d *deniedFiles) list(dir string) *listedFolder {
	if d.folders[dir] == nil {
		d.folders[dir] = new(listedFolder)
	}
	f := d.folders[dir]
	_ = f.proof.Check(dir, func() error {
		f.files, f.folders = nil, nil
		entries := firstEntries(dir)
		for _, entry := range entries {
			switch path := filepath.Join(dir, entry.Name()); {
			case !d.denies(path):
			case entry.IsDir():
				f.folders = append(f.folders, path)
			default:
				f.files = append(f.files, path)
			}
		}
		if env := filepath.Join(dir, ".env"); len(entries) == maxListed && d.denies(env) {
			f.files = append(f.files, env)
		}
		f.files = firstDenied(f.files)
		return nil
	})
	return f
}

func firstEntries(dir string) []os.DirEntry {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(maxListed)
	return entries
}

// secretsIn returns the secrets in a file, less those that an example beside it has too.
func secretsIn(path string) []string {
	content := readSmall(path)
	if len(content) == 0 {
		return nil
	}
	secrets := scan.SecretsInFile(path, content)
	dir, name := filepath.Split(path)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	examples := []string{
		name + ".example", name + ".sample", stem + ".example" + filepath.Ext(name),
		".env.example", ".env.sample", ".env.template", ".env.dist", ".env.defaults",
	}
	for _, other := range examples {
		if len(secrets) > 0 && other != name {
			example := readSmall(dir + other)
			secrets = slices.DeleteFunc(secrets, func(secret string) bool { return bytes.Contains(example, []byte(secret)) })
		}
	}
	return secrets
}

// readSmall returns nothing unless path is a small regular file. Some password
// managers serve .env through a pipe, and ask their owner whenever it is opened.
func readSmall(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxDeniedSize {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxDeniedSize))
	return content
}

// NoteSnapshot lists the denied files that a measured window has seen, so that
// every process masks their secrets. whole says that it covers the project's tree.
func (p *Project) NoteSnapshot(ctx context.Context, rules *policy.Policy, window string, whole bool, changes []snap.Change) {
	d := &p.denied
	d.mu.Lock()
	d.use(p, rules)
	since := d.window
	d.mu.Unlock()
	file := p.State.DeniedFiles()
	old, err := d.seen.Read(file)
	if err != nil {
		_ = jsonfile.Remove(file.Path) // it is damaged, and can be made again
	}
	if old.Policy != rules.Hash {
		old.Window, since = "", ""
	}

	var paths []string
	for _, change := range changes {
		paths = append(paths, pathglob.Abs(change.Path, p.Root, p.Home))
	}
	next := state.DeniedFiles{Policy: rules.Hash, Window: old.Window}
	if whole {
		// The store is not called under mu, since it may call back to have a name masked.
		added, err := p.Store().NewFiles(ctx, window, cmp.Or(since, old.Window))
		if err != nil {
			return
		}
		paths, since = append(paths, added...), window
		if old.Window == "" || len(added) > maxUnlisted {
			next.Window = window
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.use(p, rules)
	d.window = since
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return !pathglob.Under(path, p.Root) || !d.denies(path) || slices.Contains(old.Paths, p.relative(path))
	})
	if len(paths) == 0 && next.Window == old.Window {
		return
	}
	_ = file.Update(func(doc *state.DeniedFiles) bool {
		next.Paths = d.stillDenied(p, paths, doc.Paths)
		*doc = next
		return true
	})
}

// stillDenied joins new paths to the listed names, and leaves out what is gone.
func (d *deniedFiles) stillDenied(p *Project, paths, listed []string) (names []string) {
	paths = slices.Clone(paths)
	for _, name := range listed {
		paths = append(paths, filepath.Join(p.Root, name))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || info.Size() > maxDeniedSize || !d.denies(path)
	})
	for _, path := range firstDenied(paths) {
		names = append(names, p.relative(path))
	}
	return names
}

func (p *Project) relative(path string) string { return strings.TrimPrefix(path, p.Root+"/") }

// DeniedPaths returns a function that says whether the policy lets no tool read
// a path, from the project or else absolute. The file need not exist any more.
// With a broken policy, only the built-in protection denies.
func (p *Project) DeniedPaths() func(path string) bool {
	rules, _ := p.Policy()
	d := new(deniedFiles)
	d.use(p, rules)
	return func(path string) bool {
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.Root, path)
		}
		return d.denies(path)
	}
}
