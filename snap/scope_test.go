package snap

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func TestExclusions(t *testing.T) {
	covered := map[string]bool{
		"a": true, "sub/x.log": true, "web/node_modules/m": true, "kept/c": true, "sub/.venv/v": true, "build/keep/k": true, "keep.tmp": true,
		".git/x": false, "node_modules/m": false, "sub/__pycache__/p": false, "tagged/c": false, "build/o": false, "x.log": false,
		"sub/y.tmp": false, ".grit/policy.toml": false, "sub/.grit/x": false, "keys/k": false,
	}
	bothWays(t, func(f *fixture) {
		f.scope.Exclude = []string{"build/", "*.log", "**/*.tmp", "!keep.tmp", "!web/node_modules", "!kept", "!.venv", "!build/keep", "!sub/.grit"}
		for name := range covered {
			f.write(name, "old")
		}
		f.write("tagged/"+cacheTag, "")
		f.write("kept/"+cacheTag, "")
		id, _ := f.call(func() {
			for name := range covered {
				f.write(name, "new")
			}
		}, ".", ".grit/policy.toml", "keys/k")
		f.rollback(id, Rollback{})
		for name, covered := range covered {
			f.holds(name, map[bool]string{true: "old", false: "new"}[covered])
		}
	})
}

func TestNamedPathsAreCoveredWhenExcluded(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("node_modules/p/node_modules/q", "1")
		f.write("node_modules/r", "2")
		f.must(os.Symlink("node_modules/r", f.path("link")))
		before := f.picture()
		id, r := f.call(func() {
			f.remove("node_modules/p")
			f.write("link", "x")
			f.write(".venv/new/f", "x")
		}, "node_modules/p", "link", ".venv/new/f")
		f.changes(r.Changes, "created .venv", "created .venv/new", "created .venv/new/f",
			"deleted node_modules/p", "deleted node_modules/p/node_modules", "deleted node_modules/p/node_modules/q", "modified node_modules/r")
		f.rollback(id, Rollback{})
		f.looksLike(before)
	})
}

func TestCacheTagCannotHideACall(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("src/a", "1")
		f.write("cache/c", "2")
		f.write("cache/"+cacheTag, "")
		id, r := f.call(func() { f.write("src/"+cacheTag, ""); f.remove("src/a", "cache/"+cacheTag) })
		f.changes(r.Changes, "created src/"+cacheTag, "deleted src/a")
		f.notes(r.Uncovered, Note{"cache", "excluded from snapshots"})
		f.rollback(id, Rollback{})
		f.holds("src/a", "1")
		f.holds("cache/c", "2")
		_, r = f.call(func() { f.write("src/a", "3"); f.write("cache/c", "4") })
		f.changes(r.Changes, "modified cache/c", "modified src/a")
	})
}

func TestOnlyPaths(t *testing.T) {
	f := newFixture(t, true)
	f.scope = Scope{Files: []string{f.out + "/state.json"}}
	f.write("other", "1")
	id, r := f.call(func() { f.write("x/y/a", "a"); f.write("other", "2"); f.write("../OUT/state.json", "{}") }, "x/y/a")
	f.changes(r.Changes, "created "+f.out+"/state.json", "created x", "created x/y", "created x/y/a")
	f.rollback(id, Rollback{})
	f.lacks("x")
	f.lacks("../OUT/state.json")
	f.holds("other", "2")
}

func TestRootsOutsideTheProject(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.scope.Roots = append(f.scope.Roots, f.out, f.path("src"))
		f.write("src/a", "1")
		f.write("../OUT/d/b", "2")
		before := f.picture()
		id, r := f.call(func() { f.remove("src/a", "../OUT") })
		f.changes(r.Changes, "deleted "+f.out, "deleted "+f.out+"/d", "deleted "+f.out+"/d/b", "deleted src/a")
		f.rollback(id, Rollback{})
		f.looksLike(before)
		_, r = f.call(func() { f.write("../OUT/d/b", "3") })
		f.changes(r.Changes, "modified "+f.out+"/d/b")
	})
}

func TestHugeFileIsDeniedFromMetadata(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	f.write("data/disk.img", "")
	f.must(os.Truncate(f.path("data/disk.img"), 10<<30))
	_, err := f.store.Check(background, f.scope)
	f.fails(err, "max_bytes")
	f.lacks(".grit")
	_, err = f.store.Begin(background, f.scope)
	f.fails(err, "data (10.0 GiB)", "2.0 GiB")
	if size, _ := f.store.Size(); size != 0 || !strings.Contains(hint.Of(err), "max_bytes") {
		t.Fatalf("stored %d bytes; hint %q", size, hint.Of(err))
	}
	f.scope.Exclude = []string{"data"}
	f.call(func() {})
}

func TestTooManyFiles(t *testing.T) {
	f := newFixture(t, true)
	for i := range 5 {
		f.write(fmt.Sprint("many/", i), "12")
	}
	if u, err := f.store.Check(background, f.scope); err != nil || u != (Usage{5, 10}) {
		t.Fatal(u, err)
	}
	f.scope.MaxFiles = 4
	_, err := f.store.Begin(background, f.scope)
	f.fails(err, "max_files", "many (5)")
	f.remove("many/0")
	f.call(func() {})
}
