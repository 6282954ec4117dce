package snap

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func TestStrayDeletionComesBack(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		f.write("b", "2")
		before := f.picture()
		id, r := f.call(func() { f.write("a", "x"); f.remove("b") }, "a")
		f.changes(r.Changes, "modified a", "deleted b stray")
		f.changes(f.rollback(id, Rollback{}).Changes, "modified a", "created b stray")
		f.looksLike(before)
	})
}

func TestRollbackLeavesLaterWork(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		f.write("b", "2")
		f.write("c", "3")
		id, _ := f.call(func() { f.write("a", "x") }, "a")
		f.write("out/data", "mine")
		f.write("b", "mine")
		others := func() string { return f.identity("b") + f.identity("c") + f.identity("out") + f.identity("out/data") }
		before := others()
		f.rollback(id, Rollback{})
		f.holds("a", "1")
		f.holds("b", "mine")
		if others() != before {
			f.Fatalf("other files were touched")
		}
	})
}

func TestConflictAndForce(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	f.write("b", "2")
	id, _ := f.call(func() { f.write("a", "x"); f.write("b", "y") })
	f.write("a", "mine")
	edited := f.picture()

	report, err := f.try(id, Rollback{})
	if !errors.Is(err, ErrConflict) {
		t.Fatal(err)
	}
	f.notes(report.Conflicts, Note{"a", "changed since"})
	f.changes(f.rollback(id, Rollback{Force: true, DryRun: true}).Changes, "modified a", "modified b")
	f.looksLike(edited)

	forced := f.rollback(id, Rollback{Force: true})
	f.holds("a", "1")
	f.rollback(forced.ID, Rollback{})
	f.looksLike(edited)
}

func TestEveryKindReturnsExactly(t *testing.T) {
	t.Setenv("PATH", "") // git has no part in it
	bothWays(t, func(f *fixture) {
		files := map[string]string{
			"run.sh": "#!/bin/sh\n", "private": "p", "ignored.log": "i", "nested/file": "n", "crlf.txt": "a\r\nb\r\n",
			"empty": "", "bad\xff\nname": "x", "chunks": noise(1, 2*chunkSize+5), "one chunk": noise(2, chunkSize),
		}
		for name, content := range files {
			f.write(name, content)
		}
		f.write(".gitignore", "*.log\n")
		f.write(".gitattributes", "* text=auto\n")
		f.write("nested/.git/HEAD", "ref")
		f.must(os.Chmod(f.path("run.sh"), 0o755|fs.ModeSetgid))
		f.must(os.Chmod(f.path("private"), 0o600))
		f.must(os.Symlink("nowhere", f.path("link")))
		f.must(os.Mkdir(f.path("hollow"), 0o710))
		before := f.picture()
		id, _ := f.call(func() {
			for name := range files {
				f.remove(name)
			}
			f.remove("link", "hollow")
		})
		f.rollback(id, Rollback{})
		f.looksLike(before)
	})
}

func TestRestoreWritesThroughNoLink(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("d/a", "inside")
		f.write("e/a", "inside")
		f.write("h", "inside")
		f.write("../OUT/a", "outside")
		before, outside := f.picture(), f.identity("../OUT/a")
		id, _ := f.call(func() {
			f.remove("d", "e/a", "h")
			f.must(os.Symlink(f.out, f.path("d")))
			f.must(os.Link(f.out+"/a", f.path("h")))
		})
		f.remove("e")
		f.must(os.Symlink(f.out, f.path("e")))
		report, _ := f.try(id, Rollback{})
		f.notes(report.Conflicts, Note{"e", "changed since"})
		f.rollback(id, Rollback{Force: true})
		f.looksLike(before)
		if f.identity("../OUT/a") != outside {
			f.Fatalf("OUT was written")
		}
	})
}

func TestGitStateStays(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	f := newFixture(t, true)
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args...)...)
		cmd.Dir, cmd.Env = f.root, []string{"HOME=" + f.out, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	f.write("a", "1")
	git("init")
	id, r := f.call(func() { f.write("a", "2"); git("add", "a") }, "a")
	f.notes(r.Uncovered, Note{".git", "excluded from snapshots"})
	git("commit", "-m", "two")
	state := func() string { return git("show-ref", "--head") + f.identity(".git/index") + f.identity(".git/HEAD") }
	before := state()
	f.rollback(id, Rollback{})
	f.holds("a", "1")
	if state() != before {
		t.Fatal("git's state changed")
	}
}

// corrupt flips a bit in the stored copy of some content.
func (f *fixture) corrupt(content string) {
	f.Helper()
	name := f.store.objects.last.file.Name()
	data, err := os.ReadFile(name)
	f.must(err)
	data[strings.Index(string(data), content)] ^= 1
	f.must(os.WriteFile(name, data, 0o600))
}

func TestDamagedObjectStopsRollback(t *testing.T) {
	for _, indexed := range []bool{false, true} { // corrupt if the index lists it, and missing if not
		f := newFixture(t, true)
		f.write("a", "first content")
		f.write("b", "second content")
		id, _ := f.call(func() { f.remove("a", "b") })
		if indexed {
			f.must(f.store.locked(background, f.store.objects.writeIndex))
		}
		f.corrupt("second content")
		after := f.picture()
		_, err := f.try(id, Rollback{})
		f.fails(err, "nothing was rolled back", "b:", "damaged")
		f.looksLike(after)
		if h, err := f.open().Verify(background); err != nil || len(h.Damage) != 1 || len(h.Broken) != 1 || h.Broken[0] != id {
			t.Fatalf("%+v, %v", h, err)
		}
		f.rollback(id, Rollback{Paths: []string{"a"}})
		f.holds("a", "first content")
	}
}

func TestRollbackDoesNotTrustARottenCopy(t *testing.T) {
	f := newFixture(t, true)
	id, _ := f.call(func() { f.write("a", "the only copy") })
	f.must(f.store.locked(background, f.store.objects.writeIndex))
	f.corrupt("the only copy")
	f.rollback(f.rollback(id, Rollback{}).ID, Rollback{})
	f.holds("a", "the only copy")
}

func TestUnwritableTargetStopsRollback(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	f := newFixture(t, true)
	f.write("a", "1")
	f.write("z/b", "2")
	id, _ := f.call(func() { f.write("a", "x"); f.write("z/b", "y") })
	f.must(os.Chmod(f.path("z"), 0o555))
	after := f.picture()
	report, err := f.try(id, Rollback{})
	f.fails(err, "z/b", "not writable")
	f.looksLike(after)
	if report.ID != "" {
		t.Fatal("it started")
	}
}

func TestPermissionsThatACallTookAway(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		f.write("d/b", "2")
		before := f.picture()
		id, r := f.call(func() {
			f.write("a", "x")
			f.write("ro/c", "3")
			f.must(errors.Join(os.Chmod(f.path("a"), 0), os.Chmod(f.path("d"), 0), os.Chmod(f.path("ro"), 0o555)))
		})
		f.changes(r.Changes, "modified a", "modified d", "created ro", "created ro/c")
		_, r = f.call(func() {})
		f.notes(r.Uncovered, Note{"a", "not readable"}, Note{"d", "not readable"})
		undone := f.rollback(id, Rollback{})
		f.looksLike(before)
		f.rollback(undone.ID, Rollback{})
		f.must(os.Chmod(f.path("a"), 0o600))
		f.holds("a", "x")
		f.holds("ro/c", "3")
	})
}

func TestUnwritableStoreDeniesTheCall(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	f := newFixture(t, true)
	f.write("a", "1")
	f.call(func() {})
	for _, name := range []string{".grit/snapshots/open", ".grit/snapshots/000001.pack"} {
		f.must(os.Chmod(f.path(name), 0o500))
		s := f.open()
		_, err := s.Begin(background, f.scope)
		if f.fails(err, "snapshot store", "permission denied"); hint.Of(err) == "" {
			t.Fatal("no hint")
		}
		f.must(os.Chmod(f.path(name), 0o700))
		f.store = s
		f.call(func() {})
	}
	f.sound()
}

func TestWhatIsTooLargeIsMoved(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		id, r := f.call(func() { f.must(os.Truncate(f.path("a"), 10<<30)) })
		f.changes(r.Changes, "modified a")
		huge := f.identity("a")
		undone := f.rollback(id, Rollback{})
		f.holds("a", "1")
		_, err := f.store.Prune(background, Limits{})
		f.must(err)
		f.rollback(undone.ID, Rollback{})
		if f.identity("a") != huge || f.store.objects.size() > 1<<20 {
			f.Fatalf("the file was copied")
		}
	})
}

func TestSpecialFiles(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		f.must(unix.Mkfifo(f.path("pipe"), 0o600))
		before := f.picture()
		id, r := f.call(func() { f.remove("a"); f.must(unix.Mkfifo(f.path("a"), 0o600)) })
		f.changes(r.Changes, "modified a")
		f.notes(f.rollback(id, Rollback{}).Uncovered, Note{"pipe", "a special file"})
		f.looksLike(before)
	})
}

func TestRollbackOfSomePaths(t *testing.T) {
	f := newFixture(t, true)
	f.write("d/e/a", "1")
	f.write("d/b", "2")
	f.must(os.Chmod(f.path("d"), 0o750))
	id, _ := f.call(func() { f.remove("d"); f.write("c", "3") })
	_, err := f.try(id, Rollback{Paths: []string{"typo"}})
	f.fails(err, "no change to undo at typo")
	report := f.rollback(id, Rollback{Paths: []string{"d/e/a"}})
	f.changes(report.Changes, "created d", "created d/e", "created d/e/a")
	f.changes(report.Remaining, "created c", "deleted d/b")
	f.changes(f.rollback(id, Rollback{}).Changes, "deleted c", "created d/b")
	if again := f.rollback(id, Rollback{}); again.ID != "" || again.Changes != nil {
		t.Fatalf("%+v", again)
	}
}

func TestFolderThatSomeoneHasAddedTo(t *testing.T) {
	f := newFixture(t, true)
	f.write("was a file", "1")
	id, _ := f.call(func() { f.write("new/a", "x"); f.remove("was a file"); f.write("was a file/d/a", "x") })
	f.write("new/mine", "m")
	f.write("was a file/d/sub/mine", "m")
	edited := f.picture()
	if _, err := f.try(id, Rollback{}); !errors.Is(err, ErrConflict) {
		t.Fatal(err)
	}
	report := f.rollback(id, Rollback{Force: true})
	f.changes(report.Remaining, "created new")
	f.holds("new/mine", "m")
	f.holds("was a file", "1")
	f.rollback(report.ID, Rollback{})
	f.looksLike(edited)
}

func TestAndLater(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		f.write("node_modules/m", "m")
		before := f.picture()
		first, _ := f.call(func() { f.write("a", "2") })
		f.call(func() { f.write("a", "3"); f.write("node_modules/m", "n") }, "a", "node_modules/m")
		third, _ := f.call(func() { f.write("b/c", "4") })
		f.rollback(third, Rollback{})
		f.call(func() { f.write("../OUT/o", "5") }, f.out+"/o")
		after := f.picture()
		undone := f.rollback(first, Rollback{AndLater: true})
		f.looksLike(before)
		f.rollback(undone.ID, Rollback{})
		f.looksLike(after)

		f.write("mine", "m")
		f.write("a", "mine")
		f.call(func() { f.write("a", "mine, and more") })
		report, _ := f.try(first, Rollback{AndLater: true})
		f.notes(report.Conflicts, Note{"a", "changed by no call"}, Note{"mine", "changed by no call"})
		f.rollback(first, Rollback{AndLater: true, Force: true})
		f.looksLike(before)
	})
}

func TestStartingComesFirst(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	id, _ := f.call(func() { f.write("a", "2") })
	after := f.picture()
	_, err := f.try(id, Rollback{Starting: func(string) error { f.looksLike(after); return errors.New("no ledger") }})
	f.fails(err, "no ledger")
	f.looksLike(after)

	_, err = f.try(id, Rollback{Starting: func(string) error { f.write("a", "just now"); return nil }})
	f.fails(err, "changed during the rollback")
	f.holds("a", "just now")
}

func TestContentOfAChange(t *testing.T) {
	f := newFixture(t, true)
	long := noise(3, chunkSize+1)
	f.write("a", long)
	id, _ := f.call(func() { f.remove("a"); f.must(os.Symlink("target", f.path("a"))) })
	s := f.open()
	r, err := s.Changes(background, id)
	f.must(err)
	c := r.Changes[0]
	for v, want := range map[Version]string{c.Before: long, c.After: "target"} {
		if got, err := io.ReadAll(s.Content(v)); err != nil || string(got) != want || v.Size != int64(len(want)) {
			t.Fatalf("%.20q, %v", got, err)
		}
	}
	if !c.Before.Mode.IsRegular() || c.After.Mode.Type() != fs.ModeSymlink {
		t.Fatalf("%+v", c)
	}
}

func TestProjectCanBeMoved(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	id, _ := f.call(func() { f.write("a", "2") })
	f.must(os.Rename(f.root, f.root+"2"))
	f.root += "2"
	f.store = f.open()
	f.rollback(id, Rollback{})
	f.holds("a", "1")
}
