package snap

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// tb is what both testing and rapid offer.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A fixture is a project, W, with a folder beside it, OUT.
type fixture struct {
	tb
	root, out string
	store     *Store
	scope     Scope
	watching  bool

	mu      sync.Mutex
	amended map[string][]string

	keepsOutside bool
	outside      []string
	outsideID    string // the newest
}

func newFixture(t tb, watching bool) *fixture {
	base, err := os.MkdirTemp("", "snap")
	base = resolve(base)
	f := &fixture{tb: t, root: base + "/W", out: base + "/OUT", watching: watching, amended: map[string][]string{}}
	f.must(err)
	t.Cleanup(func() {
		_ = filepath.WalkDir(base, func(path string, d fs.DirEntry, _ error) error {
			if d != nil && d.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		f.must(os.RemoveAll(base))
	})
	f.must(os.Mkdir(f.root, 0o755))
	f.must(os.Mkdir(f.out, 0o755))
	f.scope.Roots = []string{f.root}
	f.store = f.open()
	return f
}

// open stands for another process. Its work for idle times runs only when a test asks.
func (f *fixture) open() *Store {
	s := Open(f.root, Options{Private: []string{"keys"}, Amended: func(id string, r Result) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.amended[id] = append(f.amended[id], summary(r.Changes)...)
	}})
	if f.keepsOutside {
		s.options.Outside = func(id string, r Result) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.outside, f.outsideID = append(f.outside, summary(r.Changes)...), id
		}
	}
	s.scanner.noWatcher, s.scanner.smallTree, s.idle.delay = !f.watching, 0, time.Hour
	f.Cleanup(func() { _ = s.Close() })
	return s
}

// keepOutside makes the fixture's stores record what changes between calls.
func (f *fixture) keepOutside() {
	f.keepsOutside = true
	f.store = f.open()
}

func bothWays(t *testing.T, test func(*fixture)) {
	t.Run("watching", func(t *testing.T) { test(newFixture(t, true)) })
	t.Run("walking", func(t *testing.T) { test(newFixture(t, false)) })
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%v", err)
	}
}

func (f *fixture) path(name string) string { return f.store.tree.absolute(name) }

func (f *fixture) write(name, content string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) remove(names ...string) {
	f.Helper()
	for _, name := range names {
		f.must(os.RemoveAll(f.path(name)))
	}
}

func (f *fixture) holds(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(f.path(name)); err != nil || string(got) != want {
		f.Fatalf("%s holds %.60q (%v), want %.60q", name, got, err, want)
	}
}

func (f *fixture) lacks(name string) {
	f.Helper()
	if _, err := os.Lstat(f.path(name)); err == nil {
		f.Fatalf("%s exists", name)
	}
}

func (f *fixture) begin(named ...string) *Window {
	f.Helper()
	scope := f.scope
	scope.Named = named
	w, err := f.store.Begin(background, scope)
	f.must(err)
	f.Cleanup(w.Close)
	return w
}

func (f *fixture) end(w *Window) Result {
	f.Helper()
	r, err := w.End(true)
	f.must(err)
	return r
}

// call runs a tool in a window.
func (f *fixture) call(tool func(), named ...string) (string, Result) {
	f.Helper()
	w := f.begin(named...)
	defer w.Close()
	tool()
	return w.ID(), f.end(w)
}

// try rolls back as the command does, from a process of its own.
func (f *fixture) try(id string, how Rollback) (Report, error) {
	s := f.open()
	defer s.Close()
	return s.Rollback(background, id, how)
}

func (f *fixture) rollback(id string, how Rollback) Report {
	f.Helper()
	report, err := f.try(id, how)
	if err != nil {
		f.Fatalf("rollback: %v %v", err, report.Conflicts)
	}
	return report
}

func (f *fixture) sound() {
	f.Helper()
	h, err := f.open().Verify(background)
	if err != nil || len(h.Damage)+len(h.Broken) > 0 {
		f.Fatalf("verify: %+v, %v", h, err)
	}
}

func summary(changes []Change) (lines []string) {
	for _, c := range changes {
		line := string(c.Kind) + " " + c.Path
		if c.Stray {
			line += " stray"
		}
		if c.Uncertain {
			line += " uncertain"
		}
		lines = append(lines, line)
	}
	return lines
}

func (f *fixture) changes(got []Change, want ...string) {
	f.Helper()
	if !slices.Equal(summary(got), want) {
		f.Fatalf("changes are %q, want %q", summary(got), want)
	}
}

func (f *fixture) notes(got []Note, want ...Note) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Fatalf("notes are %q, want %q", got, want)
	}
}

func (f *fixture) fails(err error, words ...string) {
	f.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			f.Fatalf("got error %v, want one that says %q", err, word)
		}
	}
}

// A picture describes every path of W and OUT, by means that share nothing with the package.
type picture map[string]string

func (f *fixture) picture() picture {
	f.Helper()
	p := picture{}
	f.must(filepath.WalkDir(filepath.Dir(f.root), func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if path == f.root+"/.grit" {
			return fs.SkipDir
		}
		info, err := d.Info()
		var content []byte
		if d.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		p[path] = fmt.Sprint(info.Mode(), " ", target, string(content))
		return err
	}))
	return p
}

func (f *fixture) looksLike(want picture) {
	f.Helper()
	got := f.picture()
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if got[path] != want[path] {
			f.Fatalf("%s is %.80q, want %.80q", path, got[path], want[path])
		}
	}
}

// identity changes if a file is replaced or touched.
func (f *fixture) identity(name string) string {
	f.Helper()
	info, err := os.Lstat(f.path(name))
	f.must(err)
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.ModTime())
}
