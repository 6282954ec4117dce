package snap

import (
	"os"
	"testing"
	"time"
)

func TestSlowCallIsStillCertain(t *testing.T) {
	f := newFixture(t, true)
	f.store.turn.length = time.Nanosecond
	w := f.begin()
	f.write("a", "1")
	f.changes(f.end(w).Changes, "created a")
	_, err := w.Undo(background, nil)
	f.must(err)
	f.lacks("a")
}

func TestOverlappingCallsAreUncertain(t *testing.T) {
	f := newFixture(t, true)
	first, second := f.detach(f.scope), f.detach(f.scope, "b")
	f.write("a", "1")
	f.write("b", "1")
	f.changes(f.finish(first).Changes, "created a uncertain")
	f.changes(f.finish(second).Changes, "created a stray uncertain", "created b")
	_, r := f.call(func() { f.write("c", "1") })
	f.changes(r.Changes, "created c")
	f.changes(f.rollback(first, Rollback{}).Changes, "deleted a uncertain")
	f.holds("b", "1")
}

func TestCallThatNeverLeftOverlapsNothing(t *testing.T) {
	f := newFixture(t, true)
	id := f.detach(f.scope)
	f.resume(f.detach(f.scope, "a")).Abandon()
	f.write("a", "1")
	f.changes(f.finish(id).Changes, "created a")
}

func TestPathBelongsToTheCallThatNamedIt(t *testing.T) {
	f := newFixture(t, true)
	names := []string{"theirs", "before", "after", "both"}
	for _, name := range names {
		f.write(name, "old")
	}
	shell := f.detach(f.scope)
	f.write("before", "shell")
	f.write("both", "shell")
	write := f.detach(Scope{}, names...)
	for _, name := range names {
		f.write(name, "write")
	}
	f.finish(write)
	f.write("after", "shell")
	f.write("both", "shell again")
	f.changes(f.finish(shell).Changes, "modified after", "modified before", "modified both")
	f.rollback(shell, Rollback{Paths: []string{"after"}})
	f.holds("after", "write")
	f.rollback(write, Rollback{Paths: []string{"theirs", "before", "after"}})
	f.holds("before", "shell")
	f.rollback(shell, Rollback{Paths: []string{"before", "both"}})
	for _, name := range names {
		f.holds(name, "old")
	}
}

func TestRollbackInsideACallIsNotItsChange(t *testing.T) {
	f := newFixture(t, true)
	earlier, _ := f.call(func() { f.write("a", "1") })
	id := f.detach(f.scope)
	f.rollback(earlier, Rollback{})
	f.write("b", "1")
	f.changes(f.finish(id).Changes, "created b")
}

func TestUndoOfARefusedCall(t *testing.T) {
	for _, all := range []bool{false, true} {
		f := newFixture(t, true)
		f.write("mine", "1")
		f.write("gone/deep", "1")
		before := f.picture()
		w := f.begin("a")
		f.write("a", "1")
		f.write("mine", "2")
		f.write("new/file", "1")
		f.remove("gone")
		f.end(w)
		if all {
			_, err := w.UndoAll(background, nil)
			f.must(err)
			f.looksLike(before)
			continue
		}
		report, err := w.Undo(background, nil)
		f.must(err)
		f.changes(report.Changes, "deleted a", "created gone stray", "created gone/deep stray")
		f.changes(report.Remaining, "modified mine stray", "created new stray", "created new/file stray")
		f.holds("mine", "2")
	}
}

func TestUndoLeavesWhatIsUncertain(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	f.detach(f.scope)
	w := f.begin()
	f.remove("a")
	f.end(w)
	report, err := w.UndoAll(background, nil)
	f.must(err)
	f.changes(report.Remaining, "deleted a uncertain")
	f.lacks("a")
}

func TestSandboxPlaceholdersAreNoChange(t *testing.T) {
	f := newFixture(t, true)
	f.keepOutside()
	empty := func(names ...string) {
		for _, name := range names {
			f.write(name, "")
			f.must(os.Chmod(f.path(name), 0o444))
		}
	}
	f.write("src/a", "1")
	empty("src/.keep")
	f.call(func() {})
	empty(".bashrc", ".claude/commands")
	id, r := f.call(func() { f.remove(".bashrc", ".claude", "src"); empty(".zshrc", "plain", ".named") }, ".named")
	f.changes(r.Changes, "created .named", "created plain stray", "deleted src stray", "deleted src/.keep stray", "deleted src/a stray")
	f.remove(".zshrc")
	f.call(func() {})
	f.rollback(id, Rollback{AndLater: true})
	f.lacks(".bashrc")
	f.lacks(".claude")
	f.holds("src/.keep", "")
	f.foundOutside()
}
